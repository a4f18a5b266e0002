package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/balance"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/preflight"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// An attempt is one dispatch to a seat, from taking its slot to its last byte.
type attempt struct {
	exec  *execution
	model *Model
	seat  *Seat

	// It holds these until it is released.
	health health.Attempt
	slot   *slot.Slot
	pass   *ledger.Pass   // under the provider's limits
	visit  *balance.Visit // nil unless the seat is at a replica

	entry *receipt.Attempt // its record, which outlives all the rest
	index int              // of the entry in the receipt
	meter *health.Meter    // the model's
	began time.Time
	stall time.Duration // the stall_timeout that applies to it

	// The seat's meter watches the flight, so that an operator is told of a silence.
	seatMeter *health.Meter
	flight    health.Flight

	reply    *preflight.Reply
	room     *slot.Share // counts the reply while it is held in memory
	echo     string      // the end of the client's text, which the reply repeats
	inFlight bool        // it is counted in the meter, until it is released
	finished bool

	// These say who may keep its response.
	stored     bool // the provider may, or would if the request had not been translated
	mayKeep    bool // we may
	translated bool
	thread     bool // the provider holds it as a thread
	asAsked    bool // the provider got the client's conversation, and not one that we made of it

	// notContinued is whether the config keeps the provider from being asked to continue it.
	notContinued bool

	// lacksContinued is whether its reply will not name the response that the client continues.
	lacksContinued bool

	sent atomic.Bool // the provider was reached
	billing
}

// dispatch sends the candidate's request and runs preflight. It returns neither
// an answer nor a failure if the request has no attempt left to spend.
func (a *attempt) dispatch(ctx context.Context, c *candidate) (found *answer, f *failure.Failure) {
	defer func() { // This is deferred so that a panic frees the slot too.
		if found == nil {
			a.release()
		}
	}()
	if !a.enter(c) {
		return nil, nil
	}
	c.call.start()

	f = a.preflight(ctx, c)
	a.learnFromVerdict(f)
	a.noteRequest(c.call.request, c.prepared)
	if f != nil {
		if f.Reason == failure.RequestRejected && a.exec.measured() {
			a.exec.noteRejection(rejection{model: a.model, request: c.call.request})
		}
		a.finish(f)
		return nil, f
	}
	a.entry.Status = a.reply.Status
	a.rememberConversation(c.prepared)
	a.exec.engine.Lessons.learn(&a.exec.job, a.model, c.prepared)
	if !c.call.request.Stream {
		a.finish(nil)
	}
	return newAnswer(a, c), nil
}

// enter puts the attempt in the receipt, if the request has an attempt left to spend.
func (a *attempt) enter(c *candidate) (ok bool) {
	a.entry = &receipt.Attempt{
		Provider: a.model.Provider.Name,
		Model:    a.model.Name(),
		Key:      a.seat.Upstream.Position,
		LeftOut:  c.prepared.LeftOut,
		Repair:   c.repaired,
	}
	if c.prepared.Exchange != nil {
		a.entry.Translated = c.prepared.Protocol.Name()
	}
	a.index, ok = c.call.spend(a.entry)
	if !ok {
		return false
	}
	a.began, a.stall, a.inFlight = time.Now(), c.combo.StallTimeout, true
	a.meter = &a.model.Health.Keep(health.Tried).Meter
	a.meter.InFlight.Add(1)
	a.seatMeter = &a.seat.Health.Model.Keep(health.Tried).Meter
	a.seatMeter.Watch(&a.flight, a.began)
	// A model that is only now in the table took its first turn before it had a meter.
	a.meter.Requests.CompareAndSwap(0, 1)
	a.visitReplica(c)
	return true
}

// preflight sends the request, and returns the verdict of preflight and the checks.
func (a *attempt) preflight(ctx context.Context, c *candidate) *failure.Failure {
	x, request, prepared := a.exec, c.call.request, c.prepared
	a.echo = c.echo
	a.noteKeeping(c)
	if !request.Stream || c.call.holdAnswer {
		a.room = x.newRoom()
	}

	send := upstream.Bind(x.job.Caller, a.seat.Upstream, upstream.Attempt{
		Model:      a.model.ID,
		Path:       prepared.Path,
		Addresser:  a.model.addresser(prepared.Protocol),
		Body:       prepared.Body,
		Header:     prepared.Header,
		Stream:     request.Stream,
		Translated: prepared.Exchange != nil,
		Sent:       &a.sent,
	})
	a.reply = preflight.Run(ctx, preflight.Spec{
		Request:      request,
		Upstream:     prepared.Protocol,
		Exchange:     prepared.Exchange,
		ForText:      c.call.forText,
		AcceptFinish: a.model.Provider.AcceptFinish,
		Stall:        a.stall,
		Timeout:      x.job.Combo.Timeout,
		HideUsage:    prepared.HideUsage,
		Metered:      x.meters(a.model),
		HoldAnswer:   c.call.holdAnswer,
		Room:         a.room,
		Waits:        a.flight.Waits,
		Working:      c.call.hedge.setWorking,
	}, send)

	f := a.reply.Failure
	if f == nil {
		f = c.call.runChecks(ctx, a.reply)
		if f == nil {
			return nil
		}
		if c.call.holdAnswer { // The answer had held off any hedge, and now counts for nothing.
			c.call.hedge.setWorking(false)
		}
	}
	return a.interpret(ctx, c, f)
}

// interpret returns a failure as it reads to one who knows the request, and puts an
// account of it in the receipt.
func (a *attempt) interpret(ctx context.Context, c *candidate, f *failure.Failure) *failure.Failure {
	job := &a.exec.job
	if len(c.call.checks) > 0 && a.reply.HasBadCall() {
		// Preflight refused the call before a check could. It is a failed check all the same.
		f = failure.New(failure.InvalidAnswer, f.Note)
	}
	if f.Reason == failure.EmptyOutput && c.prefix != "" {
		// The text that the model was to go on with may well have been whole.
		f = failure.New(f.Reason, f.Note)
		f.Excused = true
	}

	quotable, partial := job.Caller.Quotable(c.prepared.Body)
	sent := &quotable
	sent.Steered = vendors.Steers(a.model.Provider.Vendor, job.Request.Body, c.prepared.Body)
	f = f.Given(sent)
	if a.reply.OutputTokens() == 0 {
		f = blameSilence(ctx, f, time.Since(a.began))
	}
	if partial { // The provider may quote a file, so none of its words are safe to log.
		sent = nil
	}
	a.entry.Message = f.Account(job.Caller.Redactor(), sent)
	return f
}

// finish closes the reply, posts the charge, tells health how the attempt went and
// releases it. The failure is nil for an answer that is whole.
//
// A whole answer finishes as soon as it has been read. If it then turns out to be
// unwanted, it is finished again with the reason, and only the receipt changes.
func (a *attempt) finish(f *failure.Failure) {
	if f != nil {
		a.entry.Status, a.entry.Reason = f.Status, f.Reason
		a.exec.noteFailure(a.index, a.seat, f)
		if a.room != nil {
			a.room.Release()
		}
	}
	if a.finished {
		return
	}
	a.finished = true
	defer a.release()

	a.reply.Close()
	a.entry.Duration = time.Since(a.began)
	a.charge()
	a.reportToReplica(f)
	a.learnFromEnd(f)
}

// release gives back the slot and any right to probe. It may be called again.
func (a *attempt) release() {
	a.health.End()
	if a.visit != nil {
		a.visit.End(time.Now())
	}
	a.slot.Release()
	a.pass.End()
	if a.inFlight {
		a.inFlight = false
		a.meter.InFlight.Add(-1)
		a.seatMeter.Unwatch(&a.flight)
	}
}
