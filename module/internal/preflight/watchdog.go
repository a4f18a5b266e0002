package preflight

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

// A watchdog cancels an exchange that takes too long, which is the only way to
// interrupt a read of a response's body.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func newWatchdog(ctx context.Context) *watchdog {
	w := new(watchdog)
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	return w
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

func (w *watchdog) close() {
	w.disarm()
	w.cancel(nil)
}

// explain returns f, unless it was our own cancelling that caused it.
func (w *watchdog) explain(f *failure.Failure) *failure.Failure {
	if w.ctx.Err() == nil {
		return f
	}
	return Interrupted(w.ctx)
}

// calledOff reports whether the attempt was cancelled from outside.
func (w *watchdog) calledOff() bool { return w.ctx.Err() != nil && Interrupted(w.ctx).CalledOff() }

// Interrupted returns the failure of an attempt whose context has ended.
func Interrupted(ctx context.Context) *failure.Failure {
	if cause, ok := errors.AsType[*failure.Failure](context.Cause(ctx)); ok {
		return cause
	}
	return failure.New(failure.Cancelled, "")
}

// timedReader allows each read a limited silence.
type timedReader struct {
	io.Reader
	watchdog *watchdog
	silence  time.Duration
}

func (r timedReader) Read(p []byte) (int, error) {
	r.watchdog.arm(r.silence)
	return r.Reader.Read(p)
}
