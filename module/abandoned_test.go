package module_test

import (
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestLeavingAWholeAnswerCostsTheTimeWaited(t *testing.T) {
	with := func(fields ...string) question { return question{Fields: fields} }
	at := func(path, fields string) question {
		return question{Path: "/v1/" + path, Body: `{"model":"combo",` + fields + `}`}
	}
	for name, c := range map[string]struct {
		asked question
		wait  time.Duration
		want  int64
	}{
		"Chat":            {question{}, 10 * time.Second, 500},
		"Responses":       {question{Protocol: responses}, 10 * time.Second, 500},
		"Messages":        {at("messages", `"max_tokens":9000,"messages":[]`), 10 * time.Second, 500},
		"up to its limit": {with(`"max_tokens":300`), 10 * time.Second, 300},
		"a high limit":    {with(`"max_tokens":9000`), 2 * time.Minute, 6000},
		"no limit":        {question{}, 2 * time.Minute, 4096},
		"several answers": {with(`"n":3`, `"max_tokens":300`), 10 * time.Second, 900},
		"several prompts": {at("completions", `"prompt":["a","b"],"best_of":3`), 10 * time.Second, 3000},
		"reasoning, once": {with(`"reasoning_effort":"high"`), 10 * time.Second, 500},
		"a silent stream": {question{Stream: true}, 10 * time.Second, 0},
		"a prewarm":       {with(`"max_tokens":0`), 10 * time.Second, 0},
		"embeddings":      {at("embeddings", `"input":"a"`), 10 * time.Second, 0},
	} {
		harness.InMemory(t, pricedA, func(w *world) {
			w.Reply(script.Hung, "a")
			receipt := leaveAfter(w, c.wait, c.asked)
			w.Equal(name, []int64{receipt.Get("usage.output_tokens").Int(), receipt.Get("cost").Int()}, []int64{c.want, c.want})
		})
	}
}

func TestAHungTargetThatWeGiveUpOnCostsNoOutput(t *testing.T) {
	const priced = "provider a {; model m {; price 0 1000000; }; };"
	for _, config := range []string{"hedge_after 5s; combo combo a/m b/m", "combo combo a/m {; timeout 20s; }"} {
		harness.InMemory(t, priced+config, func(w *world) {
			w.Reply(script.Hung, "a")
			attempt := w.Ask(question{}).Receipt().Get("attempts.0")
			w.Equal(config, []any{attempt.Get("model").Str, attempt.Get("cost").Raw}, []any{"a/m", "0"})
		})
	}
}

func TestLeavingAFusionCostsItsWholePanel(t *testing.T) {
	const config = "provider a {; model m {; price 0 1000000; }; model n {; price 0 1000000; }; }; combo combo a/m a/n {; strategy fusion; }"
	harness.InMemory(t, config, func(w *world) {
		w.Reply(script.Hung, "a")
		w.Equal("cost", leaveAfter(w, 10*time.Second, question{Stream: true}).Get("cost").Num, 1000.0)
	})
}
