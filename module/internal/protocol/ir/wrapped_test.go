package ir

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

func TestWrapperComesOffWhereverTheTextIsSplit(t *testing.T) {
	allEscaped := func(s string) rawjson.Text {
		var escaped strings.Builder
		for _, c := range s {
			_, _ = fmt.Fprintf(&escaped, `\u%04x`, c)
		}
		return rawjson.Text(escaped.String())
	}
	for text, want := range map[string]string{
		`{"value":[1, {"a":"é}"}]}`:        `[1, {"a":"é}"}]`,
		"\n{\n \"value\" : [\n1\n]\n}\n":   "[\n1\n]",
		`{"value":" a \"}, \\" , "b":2}`:   `" a \"}, \\"`,
		`{"value": -1.5 }`:                 `-1.5`,
		`{"value":null}`:                   `null`,
		`{"value":{"value":1}}`:            `{"value":1}`,
		`{"value":["cut by the lim`:        `["cut by the lim`,
		`["a server ignored the schema"] `: `["a server ignored the schema"] `,
		`{"values":[1]}`:                   `{"values":[1]}`,
		`{"va lue":1}`:                     `{"va lue":1}`,
	} {
		characters := []rune(text)
		for at := range characters {
			for _, escape := range []func(string) rawjson.Text{rawjson.Escape, allEscaped} {
				var u unwrapper
				b := new(Block)
				got := u.unwrap(b, escape(string(characters[:at]))) + u.unwrap(b, escape(string(characters[at:])))
				if got.Decode() != want {
					t.Errorf("%q split at %d gives %q, want %q", text, at, got.Decode(), want)
				}
			}
		}
	}
}

func TestWrapperComesOffAnAnswerThatFollowsOtherText(t *testing.T) {
	var u unwrapper
	said := u.unwrap(new(Block), "Let me look.")
	answer := u.unwrap(new(Block), rawjson.Escape(`{"value":[1]}`))
	if said != "Let me look." || answer != "[1]" {
		t.Errorf("got %q and %q", said, answer)
	}
}
