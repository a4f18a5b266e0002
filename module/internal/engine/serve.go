package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/handover"
	"github.com/caddycombo/caddy-combo/module/internal/preflight"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// Serve tries the job's combo until it has an answer, and writes that to the client,
// or else the error that says why there is none. When it returns, no attempt is
// running, and the receipt is complete but for its duration.
//
// The request is called off when ctx ends. Unless the cause is a *failure.Failure for
// shutting down, the client is taken to have left. It is sent an error either way: one
// that has closed only its sending half still reads, and must not take a part for the whole.
//
// The context must be the request's own, since Serve ends it too, with halt.
func (e *Engine) Serve(ctx context.Context, halt context.CancelCauseFunc, job Job, client Client) {
	x := &execution{engine: e, job: job, client: client, operation: job.Request.Operation, ctx: ctx, halt: halt}
	x.storeTime.Store(int64(job.Continued.lookUpTime))
	if job.Request.Returns() == protocol.Events {
		x.stream = handover.NewStream(x, handover.Options{
			Protocol:  x.operation.Protocol,
			Model:     job.Combo.Requested(),
			KeepAlive: job.Combo.KeepAlive,
			Guard:     x.guard,
		})
	}
	defer x.end()

	if answer := x.findAnswer(); answer != nil {
		x.deliver(answer)
	} else {
		x.fail()
	}
}

// findAnswer runs the requested combo, and keeps a stream alive meanwhile.
func (x *execution) findAnswer() (found *answer) {
	if x.stream != nil {
		x.stream.Wait()
		defer x.stream.Resume()
	}
	x.guard(func() {
		x.recallCut()
		x.request = x.withoutAbandoned(x.job.Request)
		if short := x.job.Continued.Short; short != nil {
			x.job.Continued.Short = x.withoutAbandoned(short)
		}
		combo := x.job.Combo
		root := call{
			exec:     x,
			request:  x.request,
			lead:     x.job.Continued.servedBy,
			handover: combo.Handover,
			limit:    timeLimit{}.narrowed(x.job.Receipt.Start, combo.Timeout),
		}
		run := func(ctx context.Context) *answer { return combo.runGivingUpImages(ctx, root.forSummary()) }
		found = x.cancelAt(x.ctx, x.halt, root.limit, run)
	})
	return found
}

// opened reports whether the response has begun ahead of any answer.
func (x *execution) opened() bool { return x.stream != nil && x.stream.Resume() }

// deliver sends the client an answer, and puts how that went in the receipt.
func (x *execution) deliver(a *answer) {
	x.job.Receipt.FirstOutput = time.Since(x.job.Receipt.Start)
	x.wrapSummary(a)
	x.commit(a)
	if !x.opened() {
		x.client.Begin(a.attempt.reply.Head())
	}

	var cut *failure.Failure
	if x.stream != nil {
		cut = x.relayStream(a)
	} else {
		x.dropRequest()
		cut = x.relay(a, x)
	}
	if cut != nil {
		x.job.Receipt.Status, x.job.Receipt.TerminalReason = cut.Status, string(cut.Reason)
	}
}

// commit notes that an answer is the client's.
func (x *execution) commit(a *answer) {
	x.committed = a
	r, model := x.job.Receipt, a.attempt.model
	r.Status, r.Provider, r.Model = a.attempt.reply.Status, model.Provider.Name, model.ID
	x.rememberResponse(a.attempt)
	x.rememberItems(a.attempt)
	x.showContinued(a.attempt)
}

// relay sends what one attempt has to say, and finishes the attempt.
func (x *execution) relay(a *answer, to preflight.Client) *failure.Failure {
	f := a.attempt.reply.Relay(to)
	if x.stream != nil {
		x.stream.Resume()
	}
	if !a.attempt.finished { // A whole answer's attempt finished when it had been read.
		a.attempt.finish(f)
	}
	for _, pin := range a.pins {
		pin.finish(f)
	}
	if f == nil {
		return nil
	}

	a.attempt.entry.Message = f.Account(x.job.Caller.Redactor(), nil)
	x.noteCut(a.attempt, f)
	if f.BlamesTarget() { // These members no longer count as the last that served.
		for _, member := range a.path {
			member.Memory.served.Store(0)
		}
	}
	return f
}

// fail tells the client why it has no answer.
func (x *execution) fail() {
	calledOff := x.calledOff()
	if !calledOff {
		for _, pin := range x.sessionPins {
			pin.fail()
		}
	}
	need := diagnostics.NeedOf(x.job.Request)
	x.dropRequest()
	x.Ending()

	shuttingDown := calledOff && preflight.Interrupted(x.ctx).Reason == failure.ShuttingDown
	opened := x.opened()
	response := diagnostics.Terminal(diagnostics.Facts{
		Operation:      x.operation,
		Receipt:        x.job.Receipt,
		Causes:         x.causes,
		Redact:         x.job.Caller.Redactor(),
		ClientLeft:     calledOff && !shuttingDown,
		ShuttingDown:   shuttingDown,
		Limit:          diagnostics.BudgetLimit(x.job.Ticket, x.job.Receipt),
		Need:           need,
		OtherUpstreams: need != 0 && x.job.Combo.HasSeveralUpstreams(),
		HasAuto:        x.job.HasAuto,
	})
	if opened {
		x.stream.BreakOff(response.Break)
	} else {
		x.client.Fail(response)
	}
}

// Open implements handover.Client.
func (x *execution) Open() { x.client.Open() }

// Send implements preflight.Client.
func (x *execution) Send(p []byte, last bool) error {
	if x.continuedToShow != "" {
		p = protocol.ShowContinuedInStream(p, x.continuedToShow)
	}
	return x.client.Send(p, last)
}

// Ending implements preflight.Client. It posts the last charge and frees the slots,
// so that the client's next request finds its budget true and its place free. It
// does so once, and end calls it if nothing else has.
func (x *execution) Ending() {
	if x.accounted {
		return
	}
	x.accounted = true

	// The request counts for the target that answered it, or else was tried last.
	var target string
	if x.committed != nil {
		a := x.committed.attempt
		a.charge()
		a.release()
		if x.stream != nil { // Only now is the size of the conversation known.
			x.rememberResponse(a)
		}
		target = a.entry.Label
	} else {
		for _, entry := range x.job.Receipt.Attempts {
			target = cmp.Or(entry.Label, target)
		}
	}
	x.job.Ticket.End(target)
	if x.job.OnEnding != nil {
		x.job.OnEnding()
	}
}

// dropRequest lets go of the request's body, once no other attempt can be made. A
// stream may run for minutes after that, and an agent's conversation is large.
func (x *execution) dropRequest() {
	if x.job.Request == nil {
		return
	}
	x.job.Request, x.rejections, x.prefix.Text = nil, nil, ""
	x.request, x.job.Continued.Short = nil, nil
	x.job.Summary = nil
	if a := x.committed; a != nil {
		for _, l := range a.loops {
			l.forget()
		}
		a.candidate, a.loops = nil, nil
	}
	if x.job.OnRequestUnused != nil {
		x.job.OnRequestUnused()
		x.job.OnRequestUnused = nil
	}
}

// end is the one place where a request ends, however it went, a panic included.
// It gives back whatever has not been given back on the way.
func (x *execution) end() {
	if x.stream != nil {
		x.stream.Close()
	}
	if x.committed != nil && !x.committed.attempt.finished {
		x.committed.attempt.finish(failure.New(failure.Cancelled, ""))
	}
	x.halt(nil)
	x.Ending()
	x.dropRequest()
	for _, room := range x.rooms {
		room.Release()
	}
}
