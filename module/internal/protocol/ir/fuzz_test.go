package ir

import (
	"encoding/json"
	"testing"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// FuzzSeal checks that a seal opens to what was put in it, and that whatever
// opens is fit to be written as JSON.
func FuzzSeal(f *testing.F) {
	f.Add("chat a", "a \"thought\"\n", "c2ln", "e30")
	f.Add("", "", "", "eyJ0ZXh0IjoiYSIsImRldGFpbHMiOlsxXX0")
	opened := func(opaque rawjson.Text) *Seal { return unseal(rawjson.Value(`"` + opaque + `"`)) }
	f.Fuzz(func(t *testing.T, source, text, signature, forged string) {
		want := Seal{Source: rawjson.Escape(source), Text: rawjson.Escape(text), Signature: rawjson.Escape(signature)}
		if got := opened(want.encode()); got == nil || *got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		if s := opened(Marker + rawjson.Escape(forged)); s != nil {
			again := opened(s.encode())
			if again == nil || *again != *s || !json.Valid([]byte(`"`+s.Text+s.Signature+s.ID+`"`)) {
				t.Fatalf("%+v came back as %+v", s, again)
			}
		}
	})
}
