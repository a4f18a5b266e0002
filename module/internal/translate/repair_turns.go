package translate

import (
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// A turnsFix makes the user and the assistant take turns, as many chat templates demand.
type turnsFix struct {
	// recastsInstructions makes even the leading instructions the user's. Some templates
	// count them as a turn that is out of order.
	recastsInstructions bool
}

// findTurns tries the least change first, since such errors do not say which turn is at fault.
func findTurns(p *Prepared, r *failure.Refusal) []fix {
	if !r.Says(failure.OutOfTurn) {
		return nil
	}
	return p.firstThatChanges(turnsFix{}, turnsFix{recastsInstructions: true})
}

func (f turnsFix) apply(p *Prepared) bool {
	changed := roleFix{role: "developer"}.apply(p)
	join := func(fit *protocol.Fit) bool { return fit.JoinTurns(p.Protocol) }

	// The leading instructions are joined first, so that all of them keep their role.
	changed = p.edit(join) || changed
	changed = roleFix{role: "system", sparesLeading: !f.recastsInstructions}.apply(p) || changed
	changed = p.edit(join) || changed
	return p.edit(func(fit *protocol.Fit) bool { return fit.FillTurns(p.Protocol) }) || changed
}

func (f turnsFix) name() string {
	if f.recastsInstructions {
		return roleFix{role: "system"}.name()
	}
	return "turns"
}
