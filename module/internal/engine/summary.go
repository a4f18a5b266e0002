package engine

import "github.com/caddycombo/caddy-combo/module/internal/protocol"

// A Summary has a job answered with a model's summary of its conversation, and not
// with the model's answer to it.
type Summary struct {
	// Request asks for the summary's text, in a whole reply.
	Request *protocol.Request

	// Stored is whether the client lets its reply be kept.
	Stored bool

	// Reply returns all that the client is sent, given that text, what it took, and
	// whether the reply is to be kept.
	Reply func(summary string, usage protocol.Usage, kept bool) []byte
}

// forSummary returns the job's first call as it asks for a summary, if the job wants one.
// The summary is judged as any text for a model is, so one that was cut fails over.
func (c call) forSummary() call {
	summary := c.exec.job.Summary
	if summary == nil {
		return c
	}
	c = c.forModel()
	c.request = summary.Request
	return c
}

// wantsOneModel reports whether one model is to serve the call, even in a pipeline or a fusion.
func (c call) wantsOneModel() bool {
	return !c.request.Operation.Generates || c.exec.job.Summary != nil
}

// wrapSummary puts the client's reply in place of the answer that has a summary.
func (x *execution) wrapSummary(a *answer) {
	if summary := x.job.Summary; summary != nil {
		text := a.text(summary.Request.Protocol)
		kept := a.attempt.mayKeep && x.job.OnHolding != nil
		a.attempt.reply.Body = summary.Reply(text, a.attempt.entry.Usage, kept)
	}
}

// CanCompact reports whether a provider may be left to compact a conversation itself.
// Only the account that did so can read the result, so the combo must lead to one
// upstream, whose vendor is known to compact in that protocol.
func (c *Combo) CanCompact(p protocol.Protocol) bool {
	can := c.onlyFailsOver() && !c.HasSeveralUpstreams()
	c.EachModel(func(m *Model) {
		vendor := m.Provider.Vendor
		can = can && vendor != nil && vendor.Compacts && m.speaks(p)
	})
	return can
}

// onlyFailsOver reports whether there is no pipeline or fusion in the combo, or under it.
func (c *Combo) onlyFailsOver() bool {
	switch c.Runner.(type) {
	case Pipeline, Fusion:
		return false
	}
	for _, member := range c.Members {
		if nested, ok := member.Target.(*Combo); ok && !nested.onlyFailsOver() {
			return false
		}
	}
	return true
}
