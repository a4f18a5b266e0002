package messages

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

const effortPath = "output_config.effort"

// minThinkingTopP is the lowest top_p that Claude takes while it thinks.
const minThinkingTopP = 0.95

func (messages) Conform(f *protocol.Fit) {
	if f.Limit > 0 && f.Get("max_tokens") == "" {
		f.Set("max_tokens", rawjson.Value(strconv.Itoa(f.Limit)))
	}
	conformThinking(f)
	f.FitHints(effortPath)

	// A budget cannot be turned on midway through a tool loop.
	budgeted := f.Get("thinking").Kind() == "enabled" && (f.Translated || f.Has(vendors.BudgetThinking))
	quirks := vendors.NeedsResults | vendors.StrictBlocks | vendors.NoSystemTurn
	if f.Translated {
		quirks = 0
	}
	if (budgeted || f.MustRead(layout.History, quirks)) && conformHistory(f) && budgeted {
		f.Drop("thinking")
	}

	kind := f.Get("thinking").Kind()
	thinks := kind == "enabled" || kind == "adaptive"
	if f.Has(vendors.OnlyAdaptive) {
		f.DropSampling(1)
	} else if thinks && (f.Translated || f.Has(vendors.OneSampler)) {
		f.DropSampling(minThinkingTopP)
	}
	if f.Has(vendors.OneSampler) && f.Get("temperature") != "" {
		f.Drop("top_p")
	}
	clears := func(edit rawjson.Value) bool { return strings.HasPrefix(edit.Kind(), "clear_thinking") }
	if edits := f.Get("context_management.edits"); !thinks && f.Has(vendors.BudgetThinking) && edits.Any(clears) {
		f.Set("context_management.edits", rawjson.ValueOf(edits.Without(nil, clears)))
	}
}

// conformThinking asks for thinking in the form that the model has.
func conformThinking(f *protocol.Fit) {
	thinking, effort := f.Get("thinking"), f.Get(effortPath).Str()
	switch kind := thinking.Kind(); {
	case kind == "enabled" && f.Has(vendors.OnlyAdaptive):
		f.Set("thinking.type", `"adaptive"`)
		f.Set("thinking.display", cmp.Or(thinking.Get("display"), `"summarized"`)) // as with a budget
		f.Drop("thinking.budget_tokens")
		if effort == "" {
			f.Set(effortPath, protocol.Quoted(rawjson.Text(effortOf(thinking.Get("budget_tokens").Count()))))
		}
	case kind == "adaptive" && f.Has(vendors.BudgetThinking):
		limit, choice := cmp.Or(f.Get("max_tokens").Count(), 2*budgets["max"]), f.Get("tool_choice").Kind()
		if limit <= minBudget || choice == "any" || choice == "tool" {
			f.Drop("thinking")
			return
		}
		f.Set("thinking.type", `"enabled"`)
		f.Set("thinking.budget_tokens", rawjson.Value(strconv.FormatInt(within(limit, cmp.Or(budgets[effort], budgets["high"])), 10)))
	}
}
