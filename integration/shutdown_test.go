package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestRequestsThatOutlastAShutdownAreToldAndRecorded(t *testing.T) {
	w := live.New(t)
	w.Config.Global = "grace_period 100ms"
	config := pricedA + alice("") + "; combo held b/m"
	process := w.Spawn(config)
	w.Set(func(h *script.Hit) script.Reply {
		return script.Stream(script.Say(h.Protocol().Opening(), h.Protocol().Text("half")), script.Pause(time.Minute))
	}, "a")
	w.Slow(time.Minute, "b")

	var streams []*harness.Answer
	for _, p := range []script.Protocol{script.Chat, script.Responses, script.Messages} {
		a := w.Start(question{Protocol: p, Stream: true})
		w.Eventually("the first words", func() bool { return strings.Contains(a.SoFar(), "half") })
		streams = append(streams, a)
	}
	held := w.Start(question{Model: "held"})
	w.Eventually("the fourth attempt", func() bool { return len(w.Hits()) == 4 })

	w.Must(process.Terminate())
	w.Eventually("the shutdown", func() bool { return strings.Contains(w.Logged(), "shutdown complete") })

	held.Wait().Failed(503, "shutting_down")
	for _, a := range streams {
		w.Has(a.Wait().Body, "half", "the gateway is shutting down")
		w.Equal("the receipt", a.Receipt().Get("terminal_reason").Str, "shutting_down")
	}

	process.Stop()
	w.Spawn(config)
	awaitCost(w, "3") // a token of each stream
	w.Equal("requests", w.Admin("/combos/usage", "").Get("rows.0.requests").Num, 4.0)
}
