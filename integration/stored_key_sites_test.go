package integration

import (
	"net/http"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness/live"
)

// storeKey stores a key with the terms in a JSON object, and returns its secret.
func storeKey(w *live.Caddy, terms string) string {
	return w.Post("http://"+w.Config.Admin+"/combos/keys", terms, "Content-Type", "application/json").Get("key").Str
}

func TestStoredKeyHasEachClientsLimitsOnEverySite(t *testing.T) {
	const low, high = "each_client {; budget 10 day; }", "each_client {; budget 500 day; }"
	for name, c := range map[string]struct{ first, second, terms, want string }{
		"written on the first":    {first: low, want: "gg--"},
		"written on the second":   {second: low, want: "gg--"},
		"lower on one":            {first: high, second: low, want: "gg--"},
		"a rate":                  {first: "each_client {; rate_limit 2 requests 1h; }", want: "gg--"},
		"the key's own is higher": {first: low, terms: `,"budget":"500 day"`, want: "gggg"},
	} {
		t.Run(name, func(t *testing.T) {
			w := twoSites(t, sharedG+"stored_keys", c.second)
			w.Load(alice("") + ";" + c.first)
			secret := storeKey(w, `{"name":"bob"`+c.terms+`}`)
			var winners string
			for range 2 {
				winners += w.Winners(1, question{Header: bearer(secret)}) + w.Winners(1, atSecond(secret))
			}
			w.Equal("winners", winners, c.want)
		})
	}
}

func TestStoredKeyIsFreeOfASiteThatDoesNotAcceptIt(t *testing.T) {
	w := twoSites(t, sharedG, "stored_keys")
	w.Load("client_key other {; name ann; }; each_client {; budget 1 day; }")
	w.Equal("winners", w.Winners(3, atSecond(storeKey(w, `{"name":"bob"}`))), "ggg")
}

func TestSignedInUserIsHeldToTheStoredKeyOfThatName(t *testing.T) {
	const hash = "$2a$04$TzFRvsnDDUMXcOBEtW3qyuw0putsqhzD.NFCx.dB5HsG7XuExrTnO" // This is of "password".
	as := func(user string) question {
		r := http.Request{Header: make(http.Header)}
		r.SetBasicAuth(user, "password")
		return question{Header: []string{"Authorization", r.Header.Get("Authorization")}}
	}
	for _, terms := range []string{`"budget":"10 day"`, `"team":"search"`} {
		t.Run(terms, func(t *testing.T) {
			w := twoSites(t, sharedG+"team search {; budget 10 day; }", "stored_keys")
			w.Site += "basic_auth /v1/* {; ann " + hash + "; ben " + hash + "; };"
			w.Load("allow_anonymous")
			storeKey(w, `{"name":"ann",`+terms+`}`)
			w.Equal("ann's answers", w.Winners(3, as("ann")), "gg-")
			w.Equal("ben's answers", w.Winners(3, as("ben")), "ggg")

			keys(t, w, "revoke", "ann")
			w.Equal("ann's answer once the key is gone", w.Winners(1, as("ann")), "g")
		})
	}
}
