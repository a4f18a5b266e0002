package translate

import (
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// A historyFix answers a fault of one conversation. It is never remembered, since the
// next conversation may not have the fault, and would lose its reasoning for nothing.
type historyFix int

const (
	// forgetReasoning takes out all earlier reasoning.
	forgetReasoning historyFix = iota
	// fillReasoning gives blank reasoning to each earlier answer that has none.
	fillReasoning
	// skipThinking turns thinking off for a tool loop that began without it.
	skipThinking
)

func findReasoning(_ *Prepared, r *failure.Refusal) []fix {
	switch {
	case r.Says(failure.StaleReasoning):
		return []fix{forgetReasoning}
	case r.Says(failure.MissingReasoning):
		return []fix{fillReasoning}
	case r.Says(failure.LoopWithoutThinking):
		return []fix{skipThinking}
	}
	return nil
}

func (h historyFix) apply(p *Prepared) bool {
	return p.edit(func(fit *protocol.Fit) bool {
		switch h {
		case forgetReasoning:
			fit.Forget = true
			p.Protocol.Conform(fit)
			return fit.Forgot
		case fillReasoning:
			fit.Quirks |= vendors.NeedsReasoning | vendors.NoEmptyReasoning
			p.Protocol.Conform(fit)
		case skipThinking:
			fit.Drop("thinking")
		}
		return fit.Body.Len() != p.Body.Len()
	})
}

func (h historyFix) name() string {
	if h == forgetReasoning {
		return "earlier_reasoning"
	}
	return ""
}

// A roleFix gives the messages of a role the nearest other role.
type roleFix struct {
	role string

	// sparesLeading keeps the role of the conversation's first message.
	sparesLeading bool
}

// isRoleFix reports whether a fix changes only the roles of messages, or how they follow each other.
func isRoleFix(f fix) bool {
	switch f.(type) {
	case roleFix, turnsFix:
		return true
	}
	return false
}

func findRole(p *Prepared, r *failure.Refusal) []fix {
	later := roleFix{role: "system", sparesLeading: true}
	if r.Says(failure.MisplacedRole) || (r.Says(failure.NeedsUserLast) && p.endsWithInstructions()) {
		return []fix{roleFix{role: "developer"}, later}
	}
	if r.Says(failure.NeedsUserLast) {
		return nil // The last turn may be a prefill, and stays.
	}
	if r.Says(failure.UnknownRole) && !r.Mentions("got tool") {
		return p.firstThatChanges(roleFix{role: "developer"}, later, roleFix{role: "system"})
	}
	if !r.Says(failure.OfRole) || (r.Says(failure.OfOrder) && !r.Mentions("system") && !r.Mentions("developer")) {
		return nil
	}

	// An error may name the role that it refuses, or list all those that it takes.
	refuses := func(role string) bool {
		return r.Mentions(role) && (r.Says(failure.Unsupported) || r.Says(failure.OfValue)) || r.Allows("user") && !r.Allows(role)
	}
	if developer := (roleFix{role: "developer"}); refuses("developer") && p.wouldChange(developer) {
		return []fix{developer}
	}
	// Google calls all instructions the developer's.
	refusesInstructions := r.Mentions("developer instruction") && r.Says(failure.Unsupported)
	if !refuses("system") && !refusesInstructions {
		return nil
	}
	// Many targets take instructions only at the start, so those are the last to go.
	return p.firstThatChanges(later, roleFix{role: "system"})
}

// endsWithInstructions reports whether the last message is the system's or the developer's.
func (p *Prepared) endsWithInstructions() bool {
	last := p.Body.Get(p.Protocol.Layout().History).Last()
	role := last.Get("role").Str()
	return role == "system" || role == "developer"
}

// firstThatChanges returns the first of some fixes that has anything to edit, if any has.
func (p *Prepared) firstThatChanges(fixes ...fix) []fix {
	if i := slices.IndexFunc(fixes, p.wouldChange); i >= 0 {
		return fixes[i : i+1]
	}
	return nil
}

// wouldChange reports whether a fix has anything to edit.
func (p *Prepared) wouldChange(f fix) bool {
	trial := *p
	return f.apply(&trial)
}

func (f roleFix) apply(p *Prepared) bool {
	changed := f.applyToMessages(p)
	if f.role == "system" && !f.sparesLeading {
		changed = p.edit(func(fit *protocol.Fit) bool { return fit.RecastInstructions(p.Protocol) }) || changed
	}
	return changed
}

func (f roleFix) applyToMessages(p *Prepared) bool {
	return p.edit(func(fit *protocol.Fit) bool {
		if f.role == "system" && p.Protocol.Layout().NoSystemRole {
			// Such a protocol has rules of its own for where the text may go.
			fit.Quirks |= vendors.NoSystemTurn
			if !f.sparesLeading {
				fit.Quirks |= vendors.NoInstructions
			}
			p.Protocol.Conform(fit)
			return fit.Body.Len() != p.Body.Len()
		}
		return fit.Recast(p.Protocol, f.role, f.sparesLeading)
	})
}

func (f roleFix) name() string { return "role:" + f.role }

// A jsonWordFix asks for JSON in words too. OpenAI gives JSON only to a conversation that
// has the word in it, which a client of another protocol has no reason to know.
type jsonWordFix struct{}

func findJSONWord(p *Prepared, r *failure.Refusal) []fix {
	if p.Exchange != nil && r.Says(failure.NeedsJSONWord) && !slices.Contains(p.fixes, fix(jsonWordFix{})) {
		return []fix{jsonWordFix{}}
	}
	return nil
}

func (jsonWordFix) apply(p *Prepared) bool {
	return p.edit(func(fit *protocol.Fit) bool { return fit.InstructWithin(p.Protocol, "Answer in JSON.") })
}

func (jsonWordFix) name() string { return "asked:json" }
