package caddyfile

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/caddycombo/caddy-combo/module"
)

// FuzzDirective checks that a directive which is accepted has JSON that reads back
// as the same.
func FuzzDirective(f *testing.F) {
	files, _ := filepath.Glob("testdata/*.txt") // the pattern is valid
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		site, _, _ := strings.Cut(string(text), divider)
		_, directive, _ := strings.Cut(site, "combos")
		f.Add(directive)
	}
	f.Fuzz(func(t *testing.T, directive string) {
		tokens, err := caddyfile.Tokenize([]byte("combos"+directive), "Caddyfile")
		if err != nil {
			return
		}
		handler, err := parseDirective(httpcaddyfile.Helper{Dispenser: caddyfile.NewDispenser(tokens)})
		if err != nil {
			return
		}
		adapted, err := json.Marshal(handler)
		if err != nil {
			t.Fatal(err)
		}
		var read module.Handler
		if err := json.Unmarshal(adapted, &read); err != nil {
			t.Fatalf("%s: %v", adapted, err)
		}
		if again, err := json.Marshal(&read); err != nil || !bytes.Equal(again, adapted) {
			t.Fatalf("%s came back as %s: %v", adapted, again, err)
		}
	})
}
