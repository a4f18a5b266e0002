package engine

import (
	"context"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/handover"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

// handoverMode returns how far the call's stream may get and still be taken over.
func (c call) handoverMode() handover.Mode {
	r := c.request
	if !r.Stream || !r.Operation.Generates || r.WantsSeveral() || c.holdAnswer || c.handover == 0 {
		return handover.Off
	}
	if c.handover == handover.Text && !r.WantsPlainText() {
		return handover.Reasoning // Another model cannot go on from the middle of a format.
	}
	return c.handover
}

// relayStream sends a streamed answer. Each time that it is cut, it looks for another
// attempt to take it over. It returns why the client's answer is not whole, if it is not.
func (x *execution) relayStream(a *answer) *failure.Failure {
	if a.mode == handover.Reasoning && a.attempt.reply.Progress().SaidText {
		a.mode = handover.Off // Its first events already take it past a takeover.
	}
	x.stream.Follow(a.mode, x.dropRequest)

	firstCut := x.relay(a, x.stream)
	if firstCut == nil {
		return nil
	}
	// If nobody finishes the answer, the client is told of the first cut.
	firstError := a.attempt.reply.Break(firstCut, x.job.Caller.Redactor())

	for cut := firstCut; cut != nil; {
		if cut.Reason == failure.Cancelled { // Nobody takes over, but the client may still be reading.
			x.stream.BreakOff(firstError)
			return cut
		}
		a = x.takeOver(a, cut)
		if a == nil {
			x.stream.BreakOff(firstError)
			return firstCut
		}
		x.commit(a)
		x.stream.TakeOver(a.attempt.echo)
		cut = x.relay(a, x.stream)
	}
	return nil
}

// takeOver goes on with the loops that led to an answer which has been cut,
// innermost first, until another attempt can carry on its stream.
func (x *execution) takeOver(cut *answer, f *failure.Failure) (next *answer) {
	text, canContinue := x.stream.Text()
	if !x.stream.CanHandOver() || !canContinue {
		return nil
	}
	// The next attempt gets what is left of the output limit. An estimate from the
	// text's size is too low for short tokens, but each delta is at least one.
	spent := max(int(cut.attempt.entry.Usage.Output), cut.attempt.reply.Progress().Outputs)
	x.prefix = translate.Prefix{Text: text, Spent: x.prefix.Spent + spent}
	cut.candidate.cut = cutAttempt{seat: cut.attempt.seat, failure: f}

	x.stream.Wait()
	defer x.stream.Resume()
	for i, l := range cut.loops {
		if x.ctx.Err() != nil || l.call.limit.passed() {
			continue
		}
		x.guard(func() {
			next = x.within(x.ctx, l.call.limit, func(ctx context.Context) *answer { return l.resume(ctx, cut.candidate) })
		})
		if next != nil {
			next.loops = append(next.loops, cut.loops[i+1:]...)
			next.attempt.entry.TookOver = true
			x.noteAbandoned(x.stream.Thoughts())
			return next
		}
	}
	return nil
}

// A cutAttempt is where and how a candidate's stream was cut.
type cutAttempt struct {
	seat    *Seat
	failure *failure.Failure
}

// resume runs a loop again after its answer has been cut. It tries the retries of
// the candidate that gave the answer, then the members that lost a hedge to it, and
// then the rest.
func (l *loop) resume(ctx context.Context, cut *candidate) *answer {
	l.mu.Lock()
	l.ctx = ctx
	l.winner, l.workers, l.call.hedge = nil, nil, nil
	l.members = slices.Concat(l.outrun, l.members)
	l.outrun = nil
	if cut.loop == l {
		l.again = cut
	}
	l.mu.Unlock()
	return l.run()
}
