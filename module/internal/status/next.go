package status

import (
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// nextOf words what happens next to a target or a provider key that is unwell.
// lastResort is whether something fitter is tried before it.
func nextOf(s Standing, lastResort bool) string {
	left := Span(time.Duration(s.Cooldown) * time.Second)
	switch {
	case s.OnlyTroubled():
		return "still tried in its turn"
	case s.State == Available:
		return ""
	case s.Reason == string(upstream.NoReplicas):
		return "not tried until its source names a replica"
	case s.State == Down:
		return "not tried until it passes a health check"
	case s.Reason == string(receipt.BudgetExhausted) && s.Cooldown == 0:
		return "not tried until that budget is raised"
	case s.State == CoolingDown:
		return "not tried for another " + left
	case !lastResort:
		return "still tried on every request, as nothing is fitter"
	case s.Cooldown > 0:
		return "still tried when the others fail; next probe in " + left
	}
	return "still tried when the others fail; the next request in its turn probes it"
}

// sayWhatIsNext fills in the Next of a combo's targets, and of their provider keys and replicas.
func (c Combo) sayWhatIsNext() {
	anyAvailable := slices.ContainsFunc(c.Targets, func(t Target) bool { return t.State == Available })
	for i := range c.Targets {
		t := &c.Targets[i]
		t.Next = nextOf(t.Standing, anyAvailable)
		for k := range t.Keys {
			t.Keys[k].Next = nextOf(t.Keys[k], anyAvailable)
		}
		for k := range t.Replicas {
			t.Replicas[k].Next = nextOf(t.Replicas[k].Standing, anyAvailable)
		}
	}
}

// TroubleWords words all of a target's trouble and what happens next, in sentences
// that lack only the target's name at their start.
func (t Target) TroubleWords() string {
	return strings.Join(t.Trouble, "; it ") + ". It is " + t.Next + "."
}
