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

	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

var toldToWait = script.Error(429, "", "slow down").With("Retry-After", "600")

func TestMetrics(t *testing.T) {
	w := serve(t, "provider b {; max_concurrent 1; model m {; price 1000000 0; }; };"+pair, "")
	w.reply(toldToWait, "a")
	w.receipt(w.ask(chat, true))
	w.send(chat.Path(), `{"model":"a name that a client made up"}`)
	w.client.CloseIdleConnections()
	w.must(w.reload())

	finish := make(chan struct{})
	w.reply(script.Stream(script.Say(chat.Text("hi")), script.Until(finish)), "b")
	held := w.open(chat.Path(), chat.Request("combo", true, "q"))
	queued := make(chan answer)
	go func() { queued <- w.ask(chat, true) }()
	w.eventually("the queue", func() bool { return strings.Contains(w.admin("/metrics", "").body, `queue_depth{provider="b"} 1`) })

	metrics := strings.ReplaceAll(w.admin("/metrics", "").body, "caddy_combos_", "")
	w.has(metrics, `requests_total{combo="combo",outcome="rescued"} 1`, `requests_in_flight{combo="combo"} 2`,
		`attempts_total{model="m",provider="a",reason="rate_limited"} 1`, `attempts_total{model="m",provider="b",reason="ok"} 1`,
		`first_output_seconds_count{combo="combo"} 1`, `attempt_seconds_count{model="m",provider="a"} 1`,
		`tokens_total{model="m",provider="b",type="output"} 7`, `cost_total{model="m",provider="b"} 11`,
		`target_state{model="m",provider="a",state="cooling_down"} 1`, `target_state{model="m",provider="a",state="available"} 0`)
	w.lacks(metrics, "made up")

	close(finish)
	w.read(held)
	<-queued
	w.has(w.admin("/metrics", "").body, `outcome="cut"} 2`, `requests_in_flight{combo="combo"} 0`)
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
	w := newWorld(t)
	w.Global = "events {\non combo_target_unavailable record\non combo_target_recovered record\n}"
	w.serve("max_fails 2;"+pair, "")
	w.reply(down, "a")
	rescued := w.ask(chat, false)
	w.equal("events after one failure", len(recordedEvents), 0)
	w.ask(chat, false)
	w.equal("event", <-recordedEvents, "combo_target_unavailable a/m upstream_error")

	w.Set(script.Healthy, "a")
	w.reply(toldToWait, "b")
	w.ask(chat, false)
	w.equal("events", <-recordedEvents+", "+<-recordedEvents, "combo_target_unavailable b/m rate_limited, combo_target_recovered a/m <nil>")
	w.equal("state", w.admin("/combos", "").get("combos.0.[name,strategy,requests.rescued,targets.#.[target,state,reason]]"),
		`["combo","priority",3,[["a/m","available"],["b/m","cooling_down","rate_limited"]]]`)

	w.equal("a receipt", w.admin("/combos/receipts/"+rescued.trace(), "").get("attempts.#.status"), "[500,200]")
	w.equal("all receipts", w.admin("/combos/receipts", "").get("#"), 3)
	for path, want := range map[string]int{"/combos/receipts/unknown": 404, "/combos/clear": 405} {
		w.equal(path, w.admin(path, "").StatusCode, want)
	}
	for body, want := range map[string]int{`{"target":"b/m"}`: 200, `{"target":"b/typo"}`: 404, `nonsense`: 400} {
		w.equal(body, w.admin("/combos/clear", body).StatusCode, want)
	}
	w.equal("once cleared", w.admin("/combos", "").get("combos.0.targets.1.state"), "available")
	w.equal("event", <-recordedEvents, "combo_target_recovered b/m <nil>")
}

func TestSpans(t *testing.T) {
	w := newWorld(t)
	w.reply(script.JSON(200, ""), "collector")
	w.reply(down, "a")
	w.spawn("combo combo a/first b/second", "tracing", "OTEL_BSP_SCHEDULE_DELAY=20",
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT="+w.providers.URL+"/collector")
	a := w.ask(chat, true)

	var exported string
	w.eventually("the spans", func() bool {
		exported = ""
		for _, hit := range w.Hits()[2:] {
			exported += hit.Body
		}
		return strings.Contains(exported, a.trace())
	})
	w.equal("spans", strings.Count(exported, "gen_ai.operation.name"), 2)
	w.has(exported, "chat first", "chat second", "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.usage.output_tokens", "upstream_error")
	w.lacks(exported, "the question", "answer from", "key-of")
}

// combos runs `caddy combos args...`, and returns its output and exit code.
func (w *world) combos(args ...string) (string, int) {
	cmd := rig.Command(w.TempDir(), append([]string{"combos"}, args...)...)
	output, _ := cmd.CombinedOutput() // the code says it
	return strings.Join(strings.FieldsFunc(string(output), func(c rune) bool { return c == ' ' }), " "), cmd.ProcessState.ExitCode()
}

func TestStatusAndTraceCommands(t *testing.T) {
	w := newWorld(t)
	w.spawn(pair, "")
	w.reply(script.Error(429, "", "slow \x1b[2Jdown").With("Retry-After", "600"), "a")
	a := w.ask(chat, true)

	table, code := w.combos("status", "--config", w.file)
	w.has(table, "combo (priority)", "1 requests, 1 rescued", "a/m cooling_down rate_limited ", "b/m available - - 100% ")
	story, traceCode := w.combos("trace", a.trace(), "--address", w.Admin)
	w.has(story, "key-1 asked combo (chat)", "a/m 429 rate_limited", "slow [2Jdown", "b/m 200 answered", "rescued by b/m", "11 tokens in, 7 out")
	missing, missingCode := w.combos("trace", "unknown", "--address", w.Admin)
	w.has(missing, "is not among the last 1000 requests")
	w.equal("exit codes", []int{code, traceCode, missingCode}, "[0 0 1]")
}

func TestCheckCommand(t *testing.T) {
	w := newWorld(t)
	w.configure("provider a {; key wrong-key; }; provider b {; protocol messages; }; provider here next;"+
		"combo combo a/m b/m here/m; combo backup a/m c/typo", app)
	file := filepath.Join(t.TempDir(), "combos.conf")
	w.must(os.WriteFile(file, w.Caddyfile(), 0o600))
	w.reply(script.Error(404, "model_not_found", "no such model"), "c")
	w.Set(func(h *script.Hit) script.Reply {
		if h.Header.Get("Authorization") == "Bearer wrong-key" {
			return script.Error(401, "", "wrong-key is not valid")
		}
		return script.Healthy(h)
	}, "a")

	output, code := w.combos("check", "--config", file, "--adapter", "caddyfile")
	warning, results, _ := strings.Cut(output, "This spends tokens.")
	w.lacks(warning, "a/m")
	w.has(results, "ok a/m (key 1)", "FAIL a/m (key 2): 401 auth_failed: [redacted] is not valid", "ok b/m", "ok here/m",
		"FAIL c/typo: 404 model_unavailable", "3 ok, 2 failed")
	w.equal("requests and exit code", []int{len(w.Hits()), code}, "[5 1]")
	w.equal("it started a server", rig.Listens(w.Address), false)

	w.Set(script.Healthy, "a", "c")
	_, code = w.combos("check", "--config", file, "--adapter", "caddyfile")
	w.equal("exit code when all is well", code, 0)
}
