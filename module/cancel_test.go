package module_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// Go cancels a request when its client closes the sending half of the connection, though
// that client may still be reading. In memory, a client that leaves reads on in the same way.

func TestACancelledStreamEndsInAnError(t *testing.T) {
	for _, provider := range script.AllProtocols {
		for moment, reply := range map[string]script.Reply{
			"while it is kept alive": script.Hung,
			"while the model thinks": script.Stream(script.Say(provider.Opening(), provider.Thinking()), script.Hang),
			"within the text":        script.Stream(script.Say(provider.Opening(), provider.Text("half")), script.Hang),
		} {
			for _, client := range script.AllProtocols {
				t.Run(fmt.Sprint(provider, " to ", client, " ", moment), func(t *testing.T) {
					config := fmt.Sprintf("keep_alive 1s; provider a {; protocol %s; }; combo combo a/m b/m {; hedge_after off; }", provider)
					harness.InMemory(t, config, func(w *world) {
						w.Reply(reply, "a")
						a := w.Start(question{Protocol: client, Stream: true})
						time.Sleep(2 * time.Second)
						a.Leave()
						a.Wait().Went("a/m:cancelled")
						w.Equal("status, and the receipt's", []any{a.Status, a.Receipt().Get("status").Raw}, []any{200, "499"})
						w.Equal("errors", len(a.Read().Errors), 1)
						w.Has(a.Body, "The request was cancelled")
					})
				})
			}
		}
	}
}

func TestACancelledJSONArrayEndsInAnError(t *testing.T) {
	harness.InMemory(t, pair, func(w *world) {
		w.Set(script.Endless, "a")
		a := w.Start(question{Protocol: script.Gemini, Stream: true, Path: "/v1beta/models/combo:streamGenerateContent"})
		a.Leave()
		w.Has(a.Wait().Get("@reverse.0.error.message").Str, "The request was cancelled")
	})
}

func TestACancelledRequestIsToldWhy(t *testing.T) {
	for _, client := range script.AllProtocols {
		harness.InMemory(t, pair, func(w *world) {
			w.Reply(script.Hung, "a")
			a := w.Start(question{Protocol: client})
			a.Leave()
			w.Equal("status", a.Wait().Status, 499)
			w.Has(a.Get("error.message").Str, "The request was cancelled")
		})
	}
}
