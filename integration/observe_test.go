package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

var toldToWait = script.Limited("600")

func TestMetrics(t *testing.T) {
	w := live.Run(t, "provider b {; max_concurrent 1; model m {; price 1000000 0; }; };"+pair, "")
	w.Reply(toldToWait, "a")
	w.Ask(question{Stream: true}).Receipt()
	w.Post(chat.Path(), `{"model":"a name that a client made up"}`)
	w.Must(w.Reload())

	finish := make(chan struct{})
	w.Reply(script.Stream(script.Say(chat.Text("hi")), script.Until(finish)), "b")
	held := w.Start(question{Stream: true})
	w.Eventually("the stream", func() bool { return held.SoFar() != "" })
	queued := w.Start(question{Stream: true})
	w.Eventually("the queue", func() bool { return strings.Contains(w.Admin("/metrics", "").Body, `queue_depth{provider="b"} 1`) })

	metrics := strings.ReplaceAll(w.Admin("/metrics", "").Body, "caddy_combos_", "")
	w.Has(metrics, `requests_total{combo="combo",outcome="rescued"} 1`, `requests_in_flight{combo="combo"} 2`,
		`attempts_total{model="m",provider="a",reason="rate_limited"} 1`, `attempts_total{model="m",provider="b",reason="ok"} 1`,
		`first_output_seconds_count{combo="combo"} 1`, `attempt_seconds_count{model="m",provider="a"} 1`,
		`tokens_total{model="m",provider="b",type="output"} 7`, `cost_total{model="m",provider="b"} 11`,
		`target_state{model="m",provider="a",state="cooling_down"} 1`, `target_state{model="m",provider="a",state="available"} 0`)
	w.Lacks(metrics, "made up")

	close(finish)
	held.Wait()
	queued.Wait()
	w.Has(w.Admin("/metrics", "").Body, `outcome="cut"} 2`, `requests_in_flight{combo="combo"} 0`)
}

// eventRecorder is an event handler that passes events to the test.
type eventRecorder struct{}

var recordedEvents = make(chan string, 10)

func init() { caddy.RegisterModule(eventRecorder{}) }

func (eventRecorder) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "events.handlers.record", New: func() caddy.Module { return new(eventRecorder) }}
}

func (eventRecorder) UnmarshalCaddyfile(*caddyfile.Dispenser) error { return nil }

func (eventRecorder) Handle(_ context.Context, e caddy.Event) error {
	recordedEvents <- fmt.Sprint(e.Name(), " ", e.Data["target"], " ", e.Data["reason"])
	return nil
}

func TestEventsAndTheAdminAPI(t *testing.T) {
	w := live.New(t)
	w.Config.Global = "events {\non combo_target_unavailable record\non combo_target_recovered record\n}"
	w.Load("max_fails 2;" + pair)
	w.Reply(script.Down, "a")
	rescued := w.Ask(question{})
	w.Equal("events after one failure", len(recordedEvents), 0)
	w.Ask(question{})
	w.Equal("event", <-recordedEvents, "combo_target_unavailable a/m upstream_error")

	w.Set(script.Healthy, "a")
	w.Reply(toldToWait, "b")
	w.Ask(question{})
	w.Equal("events", <-recordedEvents+", "+<-recordedEvents, "combo_target_unavailable b/m rate_limited, combo_target_recovered a/m <nil>")
	w.Equal("state", w.Admin("/combos", "").Get("combos.0.[name,strategy,requests.rescued,targets.#.[target,state,reason]]").Raw,
		`["combo","priority",3,[["a/m","available"],["b/m","cooling_down","rate_limited"]]]`)

	w.Equal("a receipt", w.Admin("/combos/receipts/"+rescued.Trace(), "").Get("attempts.#.status").Raw, "[500,200]")
	w.Equal("all receipts", w.Admin("/combos/receipts", "").Get("#").Num, 3.0)
	for path, want := range map[string]int{"/combos/receipts/unknown": 404, "/combos/clear": 405} {
		w.Equal(path, w.Admin(path, "").Status, want)
	}
	for body, want := range map[string]int{`{"target":"b/m"}`: 200, `{"target":"b/typo"}`: 404, `nonsense`: 400} {
		w.Equal(body, w.Admin("/combos/clear", body).Status, want)
	}
	w.Equal("once cleared", w.Admin("/combos", "").Get("combos.0.targets.1.state").Str, "available")
	w.Equal("event", <-recordedEvents, "combo_target_recovered b/m <nil>")
}

func TestSpans(t *testing.T) {
	w := live.New(t)
	w.Reply(script.JSON(200, ""), "collector")
	w.Reply(script.Down, "a")
	w.Site = "tracing"
	w.Spawn("combo combo a/first b/second", "OTEL_BSP_SCHEDULE_DELAY=20",
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT="+w.Providers.URL+"/collector")
	a := w.Ask(question{Stream: true})

	var exported string
	w.Eventually("the spans", func() bool {
		exported = ""
		for _, hit := range w.Hits()[2:] {
			exported += hit.Body
		}
		return strings.Contains(exported, a.Trace())
	})
	w.Equal("spans", strings.Count(exported, "gen_ai.operation.name"), 2)
	w.Has(exported, "chat first", "chat second", "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.usage.output_tokens", "upstream_error")
	w.Lacks(exported, "the question", "answer from", "key-of")
}

// combos runs `caddy combos args...`, and returns its output and exit code.
func combos(t *testing.T, args ...string) (string, int) {
	cmd := rig.Command(t.TempDir(), append([]string{"combos"}, args...)...)
	output, _ := cmd.CombinedOutput() // the code says it
	return strings.Join(strings.FieldsFunc(string(output), func(c rune) bool { return c == ' ' }), " "), cmd.ProcessState.ExitCode()
}

func TestStatusAndTraceCommands(t *testing.T) {
	w := live.New(t)
	process := w.Spawn(pair)
	w.Reply(script.Error(429, "", "slow \x1b[2Jdown").With("Retry-After", "600"), "a")
	a := w.Ask(question{Stream: true})

	table, code := combos(t, "status", "--config", process.File)
	w.Has(table, "combo (priority)", "1 request, 1 rescued", "a/m cooling_down rate_limited ", "b/m available - 100% ")
	story, traceCode := combos(t, "trace", a.Trace(), "--address", w.Config.Admin)
	w.Has(story, "key-1 asked combo (chat)", "a/m 429 rate_limited", "slow [2Jdown", "b/m 200 answered", "rescued by b/m", "11 tokens in, 7 out")
	missing, missingCode := combos(t, "trace", "unknown", "--address", w.Config.Admin)
	w.Has(missing, "is not among the last 1000 requests")
	w.Equal("exit codes", []int{code, traceCode, missingCode}, []int{0, 0, 1})
}

func TestCheckCommand(t *testing.T) {
	w := live.New(t)
	w.Site = live.App
	w.Configure("provider a {; key wrong-key; }; provider b {; protocol messages; }; provider here next;" +
		"combo combo a/m b/m here/m; combo backup a/m c/typo")
	file := filepath.Join(t.TempDir(), "combos.conf")
	w.Must(os.WriteFile(file, w.Config.Caddyfile(), 0o600))
	w.Reply(script.Error(404, "model_not_found", "no such model"), "c")
	w.Set(func(h *script.Hit) script.Reply {
		if h.Header.Get("Authorization") == "Bearer wrong-key" {
			return script.Error(401, "", "wrong-key is not valid")
		}
		return script.Healthy(h)
	}, "a")

	output, code := combos(t, "check", "--config", file, "--adapter", "caddyfile")
	warning, results, _ := strings.Cut(output, "This spends tokens.")
	w.Lacks(warning, "a/m")
	w.Has(results, "ok a/m (key 1)", "FAIL a/m (key 2): 401 auth_failed: [redacted] is not valid", "ok b/m", "ok here/m",
		"FAIL c/typo: 404 model_unavailable", "3 ok, 2 failed")
	// The model that is not found is also asked at the four other endpoints.
	w.Equal("requests and exit code", []int{len(w.Hits()), code}, []int{9, 1})
	w.Equal("it started a server", rig.Listens(w.Config.Address), false)

	w.Set(script.Healthy, "a", "c")
	_, code = combos(t, "check", "--config", file, "--adapter", "caddyfile")
	w.Equal("exit code when all is well", code, 0)
}
