package engine

import (
	"context"
	"errors"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/price"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

// billing is what an attempt keeps in order to be charged.
type billing struct {
	clues   protocol.Clues
	charged bool
}

// unpriced returns why the client's or the provider's limits could not count the call at m, or "".
func (m *Model) unpriced(c call, sent *translate.Prepared) string {
	ticket, op, tariff := c.exec.job.Ticket, c.request.Operation, m.Traits.Price
	if !c.exec.limitsUsage(m) || !op.Measured {
		return ""
	}
	whose := "this client"
	if !ticket.Metered() || !ticket.Budgeted() && m.Provider.budgeted() {
		whose = "this provider"
	}

	// A background request is answered before it has used anything.
	if protocol.RunsInBackground(op, sent.Body) && (ticket.LimitsTokens() || m.Provider.limitsTokens() || !tariff.Free()) {
		return whose + " has a budget or a token limit, which cannot count a background request"
	}
	if !ticket.Budgeted() && !m.Provider.budgeted() {
		return ""
	}
	order := protocol.ReadOrder(op, sent.Protocol, sent.Body)
	if what := tariff.Unpriced(time.Now(), order, protocol.Options(sent.Protocol, sent.Body)); what != "" {
		return whose + " has a budget, and the gateway has no price for " + what
	}
	return ""
}

// picksFurtherModel reports whether a request has the provider call a model other
// than m, as an advisor or a fallback.
func (m *Model) picksFurtherModel(sent *translate.Prepared) bool {
	for option := range protocol.Options(sent.Protocol, sent.Body) {
		if option.Kind == protocol.ModelOption && option.Name != m.ID {
			return true
		}
	}
	return false
}

// noteRequest keeps what the charge needs of the request, which is let go long
// before a stream ends.
func (a *attempt) noteRequest(r *protocol.Request, sent *translate.Prepared) {
	job, reply := &a.exec.job, a.reply.Work()
	a.clues.Order = protocol.ReadOrder(r.Operation, sent.Protocol, sent.Body)
	a.clues.Sent = a.began
	a.clues.Abandoned = a.wasLeft() && r.AsksForWholeAnswer()
	if reply.Usage.Input > 0 || !a.billed() {
		return
	}
	a.clues.Upload = job.Caller.Size()
	if a.exec.limitsUsage(a.model) {
		a.clues.Prompt = r.CarefullyEstimatedTokens()
	} else {
		a.clues.Prompt = r.EstimatedTokens()
	}
	if r.Continues() != "" { // The stored conversation is billed again.
		a.clues.Prompt += job.Continued.Tokens
	}
}

// wasLeft reports whether the attempt was cancelled because its client hung up. The
// gateway gives a cause whenever it ends a request for reasons of its own.
func (a *attempt) wasLeft() bool {
	f := a.reply.Failure
	return f != nil && f.Reason == failure.Cancelled && errors.Is(context.Cause(a.exec.ctx), context.Canceled)
}

// billed reports whether the provider may have worked on the request.
func (a *attempt) billed() bool {
	op, reply := a.exec.operation, a.reply.Work()
	if !a.exec.measured() || a.reply.Status != 0 && a.reply.Status/100 != 2 {
		return false
	}
	if !op.ByToken && !a.model.Traits.Price.Covers(time.Now(), a.clues.Order.Product) {
		return false // There is nothing to estimate it in.
	}
	f := a.reply.Failure
	if f == nil || reply.ShowsWork() {
		return true
	}
	switch f.Reason {
	case failure.Reason(failure.UpstreamStallTimeout), failure.BuffersFull:
		return a.sent.Load() // We hung up on it.
	case failure.Reason(failure.AdapterEOF):
		return !a.exec.job.Receipt.Stream // It broke off while sending a whole answer.
	default:
		return f.CalledOff() && a.sent.Load()
	}
}

// work returns what the provider did, by its own word as far as that goes.
func (a *attempt) work() protocol.Work {
	reply := a.reply.Work()
	if reply.UsageIsFinal() || !a.billed() {
		return reply.ReportedWork(a.clues.Order)
	}
	a.clues.HidesReasoning = price.HidesReasoning(a.model.ID, a.model.Traits.SameAs, reply.Bill.Model)
	return reply.EstimatedWork(a.clues)
}

// charge puts the attempt's usage and cost in its entry and in the ledger, once.
func (a *attempt) charge() {
	if a.charged {
		return
	}
	a.charged = true

	x, entry, work := a.exec, a.entry, a.work()
	entry.Label = x.engine.Proven.label(a.model, a.reply.Failure == nil)
	entry.Usage = work.Total()
	entry.UsageEstimated = work.Estimated
	if x.measured() {
		entry.Cost = a.model.Traits.Price.Cost(time.Now(), a.clues.Order, work)
	}
	if work.Estimated {
		x.mu.Lock()
		x.job.Receipt.UsageEstimated = true
		x.mu.Unlock()
	}

	used := ledger.Totals{Input: entry.Usage.Input, Output: entry.Usage.Output, Cached: entry.Usage.Cached, CacheWrite: entry.Usage.CacheWrite}
	if entry.Cost != nil {
		used.Cost = *entry.Cost
	}
	x.job.Ticket.Charge(entry.Label, used)
	a.pass.Charge(used)
}
