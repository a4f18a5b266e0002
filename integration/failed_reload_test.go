package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// failToReload has Caddy try a config whose port is taken, so that it loads and then
// cannot start. The config has those lines in its directive, and no global options.
func failToReload(w *live.Caddy, combos string) {
	taken := httptest.NewServer(http.NotFoundHandler())
	defer taken.Close()
	running := w.Config
	w.Config.Address = taken.Listener.Addr().String()
	w.Config.Global = ""
	w.Configure(combos)

	// Caddy starts its apps in a random order. Ours must come before the server at least once.
	for range 40 {
		w.Has(fmt.Sprint(w.Reload()), "http app module: start")
	}
	w.Config = running
}

func TestFailedReloadLeavesKeptResponses(t *testing.T) {
	const config = "provider a {; protocol chat; }; combo combo a/m;"
	for _, setting := range []string{"off", "1ms", "1h 1KiB"} {
		t.Run(setting, func(t *testing.T) {
			w := live.Run(t, config, "")
			begin := func() string {
				long := `"instructions":"` + strings.Repeat("x", 4096) + `"`
				return w.Ask(question{Protocol: script.Responses, Fields: []string{long}}).Get("id").Str
			}
			continuing := func(id string) int {
				return w.Ask(question{Protocol: script.Responses, Fields: []string{`"previous_response_id":"` + id + `"`}}).Status
			}

			earlier := begin()
			failToReload(w, config+"keep_responses "+setting)
			w.Equal("continuing an earlier response", continuing(earlier), 200)
			w.Equal("continuing a later one", continuing(begin()), 200)

			w.Load(config + "keep_responses off")
			w.Load(config)
			w.Equal("after a reload that did keep nothing", continuing(earlier), 404)
		})
	}
}

func TestFailedReloadLeavesTheBudgetsEvents(t *testing.T) {
	w := live.New(t)
	w.Config.Global = "events {\non combo_budget_exhausted record\n}"
	w.Load(pricedA + alice("budget 5 total"))
	failToReload(w, pricedA+alice("budget 5 total"))

	w.Equal("answers", w.Winners(2, question{}), "a-")
	w.Eventually("the event", func() bool { return len(recordedEvents) == 1 })
	w.Has(<-recordedEvents, "combo_budget_exhausted")
}
