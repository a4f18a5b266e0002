package module_test

import (
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestAnthropicsRefusalOfAKeyCanBeRead(t *testing.T) {
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		w.Reply(script.JSON(401, `{"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}`), "a")
		a := w.Ask(question{Protocol: messages, Header: []string{"X-Api-Key", harness.ClientKey}})
		w.Equal("the receipt's message", a.Receipt().Get("attempts.0.message").Str, "invalid x-api-key")
	})
}
