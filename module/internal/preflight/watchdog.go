package preflight

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// usageWait is how long a metered reply is read on for its usage, once the answer
// itself is over or its client has left.
const usageWait = 2 * time.Second

// A watchdog cancels an exchange that takes too long, which is the only way to
// interrupt a read of a response's body.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer

	// usageIsNear is whether a metered stream seems to have finished, so that only
	// its usage is yet to come.
	usageIsNear atomic.Bool

	// attempt is set for a metered stream. It is the context that ctx follows, and
	// unfollow stops that.
	attempt  context.Context
	unfollow func() bool
}

// newWatchdog returns one whose exchange ends when the attempt's context does.
func newWatchdog(attempt context.Context) *watchdog {
	w := new(watchdog)
	w.ctx, w.cancel = context.WithCancelCause(attempt)
	return w
}

// newMeteredWatchdog returns one whose exchange may outlive its client for a moment.
//
// A provider reports its usage after the answer. Were the exchange cancelled as soon
// as the client left, a client could take the whole answer, hang up, and pay only an
// estimate that knows nothing of hidden reasoning.
func newMeteredWatchdog(attempt context.Context) *watchdog {
	w := newWatchdog(context.WithoutCancel(attempt))
	w.attempt = attempt
	w.unfollow = context.AfterFunc(attempt, func() {
		if w.clientHasLeft() && w.usageIsNear.Load() {
			select {
			case <-time.After(usageWait):
			case <-w.ctx.Done():
			}
		}
		w.cancel(context.Cause(attempt))
	})
	return w
}

// clientHasLeft reports whether a metered stream's client has hung up. The gateway
// gives a cause whenever it ends an attempt for reasons of its own.
func (w *watchdog) clientHasLeft() bool {
	return w.attempt != nil && w.attempt.Err() != nil && Interrupted(w.attempt).Reason == failure.Cancelled &&
		errors.Is(context.Cause(w.attempt), context.Canceled)
}

// noteProgress is told of a metered stream's progress before the client is.
func (w *watchdog) noteProgress(p *protocol.Progress) {
	near := p.SeemsFinished() || p.Ended
	w.usageIsNear.Store(near)
	if !near && w.clientHasLeft() { // The model has gone on, and nobody is listening.
		w.cancel(context.Canceled)
	}
}

// arm cancels the exchange as stalled after d, unless armed again or disarmed.
func (w *watchdog) arm(d time.Duration) {
	if w.timer == nil {
		w.timer = time.AfterFunc(d, func() { w.cancel(failure.UpstreamStallTimeout.Failure()) })
	} else {
		w.timer.Reset(d)
	}
}

func (w *watchdog) disarm() {
	if w.timer != nil {
		w.timer.Stop()
	}
}

// close ends the exchange. It may be called again.
func (w *watchdog) close() {
	w.disarm()
	if w.unfollow != nil {
		w.unfollow()
	}
	w.cancel(nil)
}

// explain returns f, unless it was our own cancelling that caused it.
func (w *watchdog) explain(f *failure.Failure) *failure.Failure {
	if w.ctx.Err() == nil {
		return f
	}
	return Interrupted(w.ctx)
}

// broken returns the failure of a reply whose reading ended in err too soon.
func (w *watchdog) broken(err error) *failure.Failure {
	if f := failureIn(err); f != nil {
		return f
	}
	switch err {
	case sse.ErrTooLarge, content.ErrTooLarge:
		return invalid("a reply or an event is larger than 64 MiB")
	case slot.ErrFull:
		return failure.New(failure.BuffersFull, "holding the answer would pass max_buffered")
	case io.EOF:
		return w.explain(failure.MissingTerminalEvent.Failure())
	}
	return w.explain(failure.AdapterEOF.Failure())
}

// calledOff reports whether the attempt was cancelled from outside.
func (w *watchdog) calledOff() bool { return w.ctx.Err() != nil && Interrupted(w.ctx).CalledOff() }

// Interrupted returns the failure of an attempt whose context has ended.
func Interrupted(ctx context.Context) *failure.Failure {
	if f := failureIn(context.Cause(ctx)); f != nil {
		return f
	}
	return failure.New(failure.Cancelled, "")
}

// failureIn returns the failure that an error holds, or nil. It is a copy, since one
// cause may end many attempts, and each may add to its failure.
func failureIn(err error) *failure.Failure {
	if shared, ok := errors.AsType[*failure.Failure](err); ok {
		return new(*shared)
	}
	return nil
}

// A timedReader allows each read a limited silence.
type timedReader struct {
	from     io.Reader
	watchdog *watchdog
	silence  time.Duration
}

func (r timedReader) Read(p []byte) (int, error) {
	r.watchdog.arm(r.silence)
	return r.from.Read(p)
}
