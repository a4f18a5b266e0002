package translate

import (
	"cmp"
	"slices"
)

const minBudget = 1024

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
func readThinking(r *request, thinking value, effort string) {
	r.effort = effort
	switch thinking.kind() {
	case "":
		return
	case "disabled":
		r.leaveOut("thinking") // most models refuse an effort of none
		return
	case "enabled":
		r.effort = cmp.Or(effort, effortOf(thinking.get("budget_tokens").count()))
	}
	r.showThought = thinking.get("display").str() != "omitted"
}

// writeThinking asks a Messages upstream to think, where its rules allow. It
// reports whether it did, and the effort that belongs in output_config.
func writeThinking(w *writer, r *request) (thinks bool, effort text) {
	adaptive, budget := thinksAdaptively(r.Model), budgets[r.effort]
	switch {
	case r.effort == "", r.effort == "none" && !adaptive:
		return false, ""
	case budget == 0, r.choice.mode == chooseRequired:
	case adaptive:
		w.typed("thinking", "adaptive").text("display", "summarized").end()
		if r.effort == "minimal" {
			return true, "low"
		}
		return true, text(r.effort)
	case r.limit > minBudget && !r.continuesWithoutThought():
		// Half of the limit is kept for the answer.
		w.typed("thinking", "enabled").int("budget_tokens", max(min(budget, r.limit/2), minBudget)).end()
		return true, ""
	}
	r.leaveOut("reasoning_effort")
	return false, ""
}

// continuesWithoutThought reports whether a tool loop is under way that did not
// begin with this upstream's thinking. A budget cannot be turned on midway.
func (r *request) continuesWithoutThought() bool {
	var first *turn
	for _, t := range slices.Backward(r.turns) {
		if len(t.calls) > 0 {
			first = t
		} else if t.role == roleAssistant || first != nil {
			break
		}
	}
	return first != nil && len(first.thoughts) == 0
}
