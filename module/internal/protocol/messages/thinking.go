package messages

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

const minBudget = protocol.MinThinkingBudget

// budgets gives the tokens of thinking that each effort stands for.
var budgets = map[string]int64{
	"minimal": minBudget, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 32768, "max": 32768,
}

// effortOf stops at high, since few models know the efforts above it.
func effortOf(budget int64) string {
	switch {
	case budget < 2*budgets["low"]:
		return "low"
	case budget < budgets["high"]:
		return "medium"
	default:
		return "high"
	}
}

// readThinking reads how hard a Messages client wants the model to think.
func readThinking(r *ir.Request, thinking rawjson.Value, effort string) {
	r.Effort = effort
	switch thinking.Kind() {
	case "":
		return
	case "disabled":
		r.LeaveOut("thinking") // most models refuse an effort of none
		return
	case "enabled":
		r.Effort = cmp.Or(effort, effortOf(thinking.Get("budget_tokens").Count()))
	}
	r.ShowThought = thinking.Get("display").Str() != "omitted"
}

// within keeps half of the limit for the answer.
func within(limit, budget int64) int64 { return max(min(budget, limit/2), minBudget) }

// writeThinking asks a Messages upstream to think, where its rules allow. It
// returns the effort that belongs in output_config.
func writeThinking(w *rawjson.Writer, r *ir.Request) (effort rawjson.Text) {
	adaptive, budget := r.Quirks.Has(vendors.AdaptiveThinking), budgets[r.Effort]
	switch {
	case r.Effort == "", r.Effort == "none" && !adaptive:
		return ""
	case budget == 0, r.Choice == ir.ChooseRequired:
	case adaptive:
		w.Typed("thinking", "adaptive").Text("display", "summarized").End()
		if r.Effort == "minimal" {
			return "low"
		}
		return rawjson.Text(r.Effort)
	case r.Limit > minBudget:
		w.Typed("thinking", "enabled").Int("budget_tokens", within(r.Limit, budget)).End()
		return ""
	}
	r.LeaveOut("reasoning_effort")
	return ""
}
