package module_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const usageChunk = `{"choices":[],"usage":{"prompt_tokens":11,"completion_tokens":7}}`

// usageIfAsked plays a Chat provider, which reports a stream's usage only on request.
func usageIfAsked(h *script.Hit) script.Reply {
	events := chat.Preamble() + chat.Text("hi") + script.Chunk("{}", `"stop"`)
	if h.Get("stream_options.include_usage").Bool() {
		events += script.Data(usageChunk)
	}
	return script.Stream(script.Say(events, script.Done))
}

func TestAStreamIsAskedForUsageWhereThatCounts(t *testing.T) {
	for config, asked := range map[string]bool{
		pricedA: true,
		"combo combo a/m;" + alice("rate_limit 99 tokens"): true,
		"combo combo a/m": false,
	} {
		harness.InMemory(t, config, func(w *world) {
			w.Set(usageIfAsked, "a")
			a := w.Ask(question{Stream: true})
			w.Equal("asked, and estimated", []bool{w.LastHit().Get("stream_options").Exists(), a.Receipt().Get("usage_estimated").Bool()}, []bool{asked, !asked})
			w.Lacks(a.Body, usageChunk)
			w.Has(w.Ask(question{Stream: true, Fields: []string{`"stream_options":{"include_usage":true}`}}).Body, usageChunk)
		})
	}
}

func TestACutStreamCostsWhatItShowed(t *testing.T) {
	for _, p := range script.Protocols {
		harness.InMemory(t, pricedA, func(w *world) {
			w.Reply(script.Stream(script.Say(p.Preamble(), strings.Repeat(p.Text("four words of text "), 100)), script.Pause(time.Second), script.Reset), "a")
			receipt := w.Ask(question{Protocol: p, Stream: true}).Receipt()
			if cost := receipt.Get("cost").Float(); cost < 300 || cost > 700 || !receipt.Get("usage_estimated").Bool() {
				t.Errorf("%s: 400 words gave %s", p, receipt)
			}
		})
	}
}

func TestAReportedCostComesBetweenThePrices(t *testing.T) {
	for provider, cost := range map[string]string{"": "0.25", "vendor openai": "0.25", "model gpt-4o-mini {; price 0 1000000; }": "7"} {
		harness.InMemory(t, "provider a {;"+provider+"; }; combo combo a/gpt-4o-mini", func(w *world) {
			w.Reply(usageReply(`"prompt_tokens":11,"completion_tokens":7,"cost":0.25`), "a")
			w.Equal(provider, w.Ask(question{}).Receipt().Get("cost"), cost)
		})
	}
}

// A watchingClient looks at the ledger at each write.
type watchingClient struct {
	*httptest.ResponseRecorder
	look func()
}

func (c watchingClient) Write(p []byte) (int, error) {
	c.look()
	return c.ResponseRecorder.Write(p)
}

func TestTheChargeIsPostedBeforeTheLastBytes(t *testing.T) {
	for _, p := range script.Protocols {
		for _, stream := range []bool{false, true} {
			withLedger(t, pricedA+alice("budget 100 day"), func(w *world, _ string) {
				w.Set(func(h *script.Hit) script.Reply { return script.Healthy(h).Then(script.Pause(time.Second / 2)) }, "a")
				var atLastWrite []any
				client := watchingClient{httptest.NewRecorder(), func() { atLastWrite = []any{spent(w, "client"), w.Handler.Ledger().Reservations()} }}
				w.Must(w.Serve(client, w.Request(w.Context(), question{Protocol: p, Stream: stream})))
				w.Equal(string(p), atLastWrite, "[alice 1 $7 0]")
			})
		}
	}
}
