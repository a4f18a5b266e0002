package engine

import (
	"errors"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// prepare gives the candidate the request as the model is to get it, and reports
// whether the model can take it. If not, the model is excluded.
func (m *Model) prepare(c *candidate) bool {
	if c.call.spent != nil && slices.Contains(c.call.spent, m.Name()) {
		return false
	}
	m.dropImages(c)
	why, message := m.cannotTake(c.call), ""
	if why == "" {
		why, message = m.translate(c)
	}
	if why == "" {
		why, message = m.cannotCharge(c.call, c.prepared)
	}
	if why == "" {
		return true
	}
	exclusion := m.exclusion(why)
	exclusion.Message = message
	c.call.exec.exclude(exclusion)
	return false
}

// cannotTake returns why the model cannot take a call, as far as that shows before
// translation, or "".
func (m *Model) cannotTake(c call) receipt.Why {
	r, traits, job := c.request, &m.Traits, &c.exec.job
	if holder, bound := c.holder(); bound && m.seatAt(holder) == nil {
		return receipt.ForeignState
	}
	if m.lacksThread(c) || m.lacksItems(c) || c.losesHistory() {
		return receipt.ForeignState
	}
	if r.Operation.OneModel && !m.sameAs(job.Combo.firstModel()) {
		return receipt.DifferentModel
	}
	if why := m.budgetExclusion(job.Ticket); why != "" {
		return why
	}
	switch {
	case traits.LacksVision && r.HasImages():
		return receipt.Vision
	case traits.LacksTools && r.OffersTools():
		return receipt.Tools
	case traits.Facts.ContextWindow > 0 && r.Operation.Generates && r.Exceeds(traits.Facts.ContextWindow):
		return receipt.ContextWindow
	}
	return ""
}

// translate puts the model's request in the candidate, or returns why there is none.
func (m *Model) translate(c *candidate) (why receipt.Why, message string) {
	x := c.call.exec
	target := translate.Target{
		Protocols:       m.protocols(),
		Vendor:          m.Provider.Vendor,
		Origin:          m.Provider.Origin,
		Model:           m.ID,
		Rules:           m.Rules,
		MaxOutputTokens: m.Traits.Facts.MaxOutputTokens,
		ReasoningBuffer: m.Traits.ReasoningBuffer,
		Buffer:          x.job.Caller.Buffer,
		AskUsage:        x.meters(m),
	}
	outside, _ := x.job.Caller.Quotable(c.call.request.Body)
	target.Header, target.Query = outside.Header, outside.Query
	for _, member := range c.call.path {
		target.Edits = append(target.Edits, member.Edits...)
	}

	c.prefix = x.prefix.Text
	var err error
	switch {
	case x.operation.Relayed:
		c.prepared, err = translate.Relay(c.call.request, target)
	case c.prefix == "" || c.call.forText:
		c.prepared, err = translate.Prepare(m.withoutUselessThread(c.call.request), target)
	default: // The client has the start of an answer, which the model is to go on with.
		c.prepared, c.echo, err = translate.Continue(c.call.request, target, m.Provider.BasePath(), x.prefix)
	}

	if errors.Is(err, translate.ErrNoPrefill) {
		return receipt.NoPrefill, ""
	}
	if err != nil {
		return receipt.Untranslatable, failure.Clamp(err.Error(), failure.MaxMessage)
	}

	if c.droppedImages {
		c.prepared.LeaveOut("images")
	}
	x.engine.Lessons.recall(x.job.Owner, m, c.prepared)
	c.checkWhatIsAskedInWords()
	return "", ""
}

// cannotCharge returns why the client's limits could not be held if the model were
// sent that request, or "".
func (m *Model) cannotCharge(c call, sent *translate.Prepared) (why receipt.Why, message string) {
	if c.exec.job.Confined {
		if key := vendors.PicksModels(m.Provider.Vendor, c.request.Body, sent.Body); key != "" {
			return receipt.Unpriced, "this client may not pick other models, as " + key + " does"
		}
		if m.picksFurtherModel(sent) {
			return receipt.Unpriced, "this client may not pick other models, as an advisor or a list of fallbacks does"
		}
	}
	if message := m.unpriced(c, sent); message != "" {
		return receipt.Unpriced, message
	}
	return "", ""
}

// meters reports whether the usage of an attempt at m is charged for, or counts
// toward a limit.
func (x *execution) meters(m *Model) bool { return m.Traits.Price != nil || x.limitsUsage(m) }

// firstModel returns the first declared target, through any nested combos.
func (c *Combo) firstModel() *Model {
	if nested, ok := c.Members[0].Target.(*Combo); ok {
		return nested.firstModel()
	}
	return c.Members[0].Target.(*Model)
}

// sameAs reports whether two models go by one id, whoever publishes it.
func (m *Model) sameAs(other *Model) bool {
	ids := other.bareIDs()
	return slices.ContainsFunc(m.bareIDs(), func(id string) bool { return slices.Contains(ids, id) })
}

// bareIDs returns the model's ids, less all up to their last slash.
func (m *Model) bareIDs() (ids []string) {
	for _, id := range [...]string{m.ID, m.Traits.SameAs} {
		if id != "" {
			ids = append(ids, id[strings.LastIndexByte(id, '/')+1:])
		}
	}
	return ids
}
