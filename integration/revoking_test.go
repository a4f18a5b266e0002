package integration

import (
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestARevokedKeysWaitingRequestIsNotSent(t *testing.T) {
	w := live.New(t)
	w.Spawn(pricedA + "stored_keys;" + alice(""))
	secret := w.Admin("/combos/keys", `{"name":"dave","budget":"100 day"}`).Get("key").Str
	running := func(want int64) func() bool {
		return func() bool { return w.Admin("/combos/receipts?outcome=running", "").Get("#").Int() == want }
	}

	// The first request reserves the whole budget, so the second waits for it.
	w.Set(script.Endless, "a")
	first := w.Start(question{Header: bearer(secret), Stream: true})
	w.Eventually("the first request", func() bool { return len(w.Hits()) == 1 })
	second := w.Start(question{Header: bearer(secret), Stream: true})
	w.Eventually("the second request", running(2))

	// Whoever finds a leaked key has only its secret.
	output, code := keys(t, w, "revoke", secret)
	w.Equal("the exit code", code, 0)
	w.Has(output, "of dave")
	again, _ := keys(t, w, "revoke", secret)
	w.Has(again, "no stored key")

	first.Leave()
	first.Wait()
	w.Equal("the waiting request", second.Wait().Status, 401)
	w.Has(second.Body, "revoked")
	w.Equal("requests that reached the provider", len(w.Hits()), 1)
	w.Lacks(output+again+w.Logged(), secret)
}

func TestStoredKeysThatWouldMislead(t *testing.T) {
	const config = pricedA + "combo other a/m; stored_keys; team search {; combos other; }; team ads;"
	w := live.New(t)
	w.Spawn(config + alice(""))
	for body, want := range map[string]string{
		`{"name":"erin","team":"search","combos":["combo"]}`:    "could use nothing",
		`{"name":"erin","expires":"9999-12-31T23:59:59-10:00"}`: "the year 9999",
		`{"name":".."}`:           "cannot be",
		`{"name":"sk-combo-abc"}`: "looks like a client key",
	} {
		answer := w.Admin("/combos/keys", body)
		w.Equal(body, answer.Status, 400)
		w.Has(answer.Body, want)
	}
	output, _ := keys(t, w, "revoke", "alice")
	w.Has(output, "that client is in the config")

	w.Equal("a key with one combo that is allowed", w.Admin("/combos/keys", `{"name":"erin","team":"search","combos":["combo","other"]}`).Status, 200)
	w.Load(config + alice("") + "; client_key of-erin {; name erin; team ads; }")
	w.Equal("the team that is billed", w.Admin("/combos/keys", "").Get("0.team").Str, "ads")
}
