package messages

import (
	"cmp"
	"slices"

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

// writeThinking asks a Messages upstream to think, where its rules allow. It
// reports whether it did, and the effort that belongs in output_config.
func writeThinking(w *rawjson.Writer, r *ir.Request) (thinks bool, effort rawjson.Text) {
	adaptive, budget := r.Quirks.Has(vendors.AdaptiveThinking), budgets[r.Effort]
	switch {
	case r.Effort == "", r.Effort == "none" && !adaptive:
		return false, ""
	case budget == 0, r.Choice == ir.ChooseRequired:
	case adaptive:
		w.Typed("thinking", "adaptive").Text("display", "summarized").End()
		if r.Effort == "minimal" {
			return true, "low"
		}
		return true, rawjson.Text(r.Effort)
	case r.Limit > minBudget && !continuesWithoutThought(r):
		// Half of the limit is kept for the answer.
		w.Typed("thinking", "enabled").Int("budget_tokens", max(min(budget, r.Limit/2), minBudget)).End()
		return true, ""
	}
	r.LeaveOut("reasoning_effort")
	return false, ""
}

// continuesWithoutThought reports whether a tool loop is under way that did not
// begin with this upstream's thinking. A budget cannot be turned on midway.
func continuesWithoutThought(r *ir.Request) bool {
	looping, thought, interrupted := false, false, false
	for role, parts := range r.Turns() {
		switch {
		case !parts.HasCall():
			looping, interrupted = looping && role != ir.Assistant, true
		case !looping || interrupted:
			looping, interrupted = true, false
			thought = slices.ContainsFunc(parts, func(p ir.Part) bool { return p.Thought != nil })
		}
	}
	return looping && !thought
}
