package translate

import (
	"maps"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// MaxRepairs is how often one target may be asked again. Most providers name one fault
// at a time, and an agent's request may have several that a cloud refuses.
const MaxRepairs = 8

// A fix is one thing that a request gives up. It is a small value that refers to neither
// the request nor the error, so it can be kept and applied to a later request.
type fix interface {
	// apply edits the request, and reports whether there was anything to edit.
	apply(p *Prepared) bool

	// name is what receipts call the thing. It is never free text of the client's.
	name() string
}

// A finder returns the fixes that a refusal calls for, if it is of the finder's kind.
type finder func(p *Prepared, r *failure.Refusal) []fix

// finders are asked in turn, until one's fixes change the request. The narrow kinds come
// first, since an error about a schema or a flag may have a hint's name in it too.
var finders = []finder{
	findReasoning,
	findFlags,
	findRoot,
	findKeywords,
	findForcedCall,
	findTurns,
	findRole,
	findJSONWord,
	findAdvisedProtocol,
	findMarks,
	findLimit,
	findLeastReasoning,
	findNamedHints,
	findToolHints,
	findEmptyFields,
	findVagueHint,
	findConditionalHint,
	findUsageOption,
	findToolsProtocol,
}

// Refusal reads a failure as the target's refusal of this request. It returns nil for a
// failure of any other kind.
func (p *Prepared) Refusal(f *failure.Failure) *failure.Refusal {
	// An error must quote a flag to name it, so the flags do not count as quotable.
	header := maps.Clone(p.target.Header)
	delete(header, p.Protocol.Layout().FlagsHeader)
	return f.Refusal(&failure.Request{Body: p.Body, Header: header, Query: p.target.Query})
}

// Repair changes the request to get past a target's refusal. It reports whether the
// request changed, and so is worth sending again.
func (p *Prepared) Repair(f *failure.Failure) bool {
	if p.request == nil || p.Repairs == MaxRepairs {
		return false
	}
	refusal := p.Refusal(f)
	if refusal == nil {
		return false
	}

	inTurn := finders
	if p.request.Operation.Relayed {
		inTurn = []finder{findRelayed}
	}
	shape := p.Shape()
	for _, find := range inTurn {
		fixes := find(p, refusal)
		if !refusal.Rejected {
			// Of a server's errors, only a chat template's complaint about roles is believed.
			fixes = slices.DeleteFunc(fixes, func(f fix) bool { return !isRoleFix(f) })
		}
		if p.mend(fixes) {
			p.shape = shape
			p.Repairs++
			if refusal.Says(failure.OfOneTurn) {
				p.passing = slices.Concat(p.passing, fixes)
			}
			return true
		}
	}
	return false
}

// mend applies fixes, and reports whether any changed the request. It leaves the request
// as it was if they would turn a prewarm into a request for an answer.
func (p *Prepared) mend(fixes []fix) bool {
	next := *p
	changed := false
	for _, f := range fixes {
		if !f.apply(&next) {
			continue
		}
		changed = true
		next.fixes = append(slices.Clip(next.fixes), f)
		next.LeaveOut(f.name())
	}
	if !changed || next.losesPrewarm() {
		return false
	}

	// One edit may call for another: without thinking, there is none to clear.
	if !p.request.Operation.Relayed {
		next.edit(func(fit *protocol.Fit) bool {
			next.Protocol.Conform(fit)
			return true
		})
	}
	next.HideUsage = next.HideUsage && next.asksForUsage()
	*p = next
	return true
}

// edit gives the request to a function that may change it, and keeps the result if that
// reports a change.
func (p *Prepared) edit(change func(fit *protocol.Fit) bool) bool {
	// Only the rules that a repair can break are applied again. The others have been
	// applied, and a second time they could undo the operator's edits.
	fit := p.fit()
	fit.Quirks = p.quirks & (vendors.BudgetThinking | vendors.NeedsSignature | vendors.OwnItems)
	if !change(fit) || fit.Err != nil {
		return false
	}
	p.Body = fit.Body
	p.LeftOut = fit.LeftOut
	return true
}

// fit returns the request in a form that can be read by path, and edited without effect on p.
func (p *Prepared) fit() *protocol.Fit {
	return &protocol.Fit{Body: p.Body, LeftOut: p.LeftOut}
}

// LeaveOut records something that the target is not given.
func (p *Prepared) LeaveOut(name string) {
	if name == "" {
		return
	}
	fit := p.fit()
	fit.LeaveOut(name)
	p.LeftOut = fit.LeftOut
}

// losesPrewarm reports whether the client asked for a prewarm, and the target would not be.
func (p *Prepared) losesPrewarm() bool {
	asked := p.request.Operation.Generates && protocol.IsPrewarm(p.request.Protocol, p.request.Body)
	return asked && !protocol.IsPrewarm(p.Protocol, p.Body)
}
