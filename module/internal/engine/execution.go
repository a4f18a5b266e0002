package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/check"
	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/handover"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

// A call is a request on its way down through combos. Each level passes on its
// own copy.
type call struct {
	exec    *execution
	request *protocol.Request
	forText bool // its answer is for another model to read
	limit   timeLimit

	// These are the options of the combos passed on the way down.
	handover   handover.Mode
	holdAnswer bool
	checks     []check.Check

	// path is the members passed on the way down, and pins those of their combos.
	path []*Member
	pins []*pin

	lead   health.ID // the KeyModel to try first, if any
	pinned bool      // a combo further up is keeping the session's pin

	hedge    *hedgeTimer // tells hedging loops above that a target is at work
	waitlist *waitlist   // where full targets are parked
	reserve  *reserve    // attempts that are not this call's to spend

	// started, if set, is told when the call has dispatched or has to queue.
	started func()
}

func (c call) start() {
	if c.started != nil {
		c.started()
	}
}

// A reserve is part of the budget that is kept for later.
type reserve struct {
	attempts int
	reached  atomic.Bool // a call has been held back for it
}

func (r *reserve) size() int {
	if r == nil {
		return 0
	}
	return r.attempts
}

// An execution is what all the calls of one request share: the budget and the trace.
type execution struct {
	engine    *Engine
	job       Job
	operation *protocol.Operation // outlives the job's request
	ctx       context.Context     // of all its attempts
	halt      context.CancelCauseFunc

	// session is set if a cut is to be remembered, and avoid is the KeyModel that
	// cut its last stream.
	session, avoid health.ID

	// prefix is what the client has, when its stream is being handed over.
	prefix translate.Prefix

	storeTime atomic.Int64 // spent waiting for the shared store

	mu          sync.Mutex // guards the following, and the receipt's lists
	causes      diagnostics.Causes
	sessionPins []*pin                        // all that the request has consulted
	barred      map[*health.State]receipt.Why // keys and models that this request has worn out
	rejections  []rejection
}

// A rejection is a model's refusal of a request that another may yet serve.
type rejection struct {
	model   *Model
	request *protocol.Request
}

// measured reports whether the request counts for health and strategies.
func (x *execution) measured() bool { return x.job.Receipt.Measured }

// guard turns a panic into the end of the request. Most of a request's work is
// beyond the reach of the server's own recovery, and must still unwind.
func (x *execution) guard(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			err := fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			x.engine.Logger.Error("request ended by a panic", zap.String("trace", x.job.Receipt.Trace), zap.Error(err))
			x.mu.Lock()
			x.causes.Panic = err
			x.mu.Unlock()
			x.halt(err)
		}
	}()
	work()
}

// spend enters an attempt in the trace and returns its index, unless the budget
// refuses it.
func (c call) spend(entry *receipt.Attempt) (int, bool) {
	x := c.exec
	x.mu.Lock()
	defer x.mu.Unlock()
	r := x.job.Receipt
	switch {
	case len(r.Attempts)+c.reserve.size() < x.job.Combo.MaxAttempts:
	case c.reserve.size() > 0:
		c.reserve.reached.Store(true)
		return 0, false
	default:
		r.Refused = true
		return 0, false
	}
	entry.Offset = time.Since(r.Start)
	r.Attempts = append(r.Attempts, entry)
	x.causes.Failures = append(x.causes.Failures, nil)
	x.causes.TimedOut = false // it was a nested combo's timeout, and we went on
	return len(r.Attempts) - 1, true
}

// budget returns how many attempts the call has left, and whether it has been
// refused one.
func (c call) budget() (left int, refused bool) {
	x := c.exec
	x.mu.Lock()
	defer x.mu.Unlock()
	r := x.job.Receipt
	return x.job.Combo.MaxAttempts - len(r.Attempts) - c.reserve.size(), r.Refused || c.reserve != nil && c.reserve.reached.Load()
}

// noteFailure keeps an attempt's failure and draws its lessons for this request.
func (x *execution) noteFailure(index int, target health.KeyModel, f *failure.Failure) {
	if f.Reason == failure.ContentPolicy {
		x.halt(errPolicy)
	}
	if f.Wait > 0 && f.BlamesKey() {
		x.noteBack(time.Now().Add(min(f.Wait, health.MaxWait)))
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	x.causes.Failures[index] = f
	why := map[failure.Reason]receipt.Why{failure.QuotaExhausted: receipt.Exhausted, failure.AuthFailed: receipt.AuthFailed}[f.Reason]
	if why == "" || !f.BlamesTarget() {
		return
	}
	if x.barred == nil {
		x.barred = make(map[*health.State]receipt.Why)
	}
	if f.SpoilsKey() {
		x.barred[target.Key] = why
	} else {
		x.barred[target.Model] = why
	}
}

func (x *execution) noteBack(when time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.causes.Back = health.Sooner(x.causes.Back, when)
}

func (x *execution) noteTimeout() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.causes.TimedOut = true
}

func (x *execution) noteRejection(r rejection) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !slices.Contains(x.rejections, r) {
		x.rejections = append(x.rejections, r)
	}
}

// countRejections holds it against the models that rejected a request that
// another has now served, which shows that it could be.
func (x *execution) countRejections(request *protocol.Request, served *Model) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.rejections = slices.DeleteFunc(x.rejections, func(r rejection) bool {
		if r.request == request && r.model != served {
			r.model.Meter.Outcome(time.Now(), false)
		}
		return r.request == request
	})
}

// bar returns why this request may not use a state again, or "".
func (x *execution) bar(state *health.State) receipt.Why {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.barred[state]
}

func (x *execution) exclude(e receipt.Exclusion) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if r := x.job.Receipt; !slices.Contains(r.Excluded, e) {
		r.Excluded = append(r.Excluded, e)
	}
}

// readmit takes back an exclusion.
func (x *execution) readmit(e receipt.Exclusion) {
	x.mu.Lock()
	defer x.mu.Unlock()
	r := x.job.Receipt
	r.Excluded = slices.DeleteFunc(r.Excluded, func(other receipt.Exclusion) bool { return other == e })
}
