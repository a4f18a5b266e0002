package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/handover"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

// An execution is one request as it is served: what all its calls share.
type execution struct {
	engine *Engine
	job    Job
	client Client

	// operation is the request's. It is still known after the request has been dropped.
	operation *protocol.Operation

	// request is the job's, as the requested combo gets it. It is nil once it has been dropped.
	request *protocol.Request

	// ctx is the context of all its attempts, and halt ends them.
	ctx  context.Context
	halt context.CancelCauseFunc

	// stream is the client's, if the answer is an event stream.
	stream *handover.Stream

	// committed is the answer that the client is getting, once there is one.
	committed *answer

	// continuedToShow is the id of the response that the request continues, if the
	// committed answer's events lack that.
	continuedToShow string

	// accounted is whether the last charge has been posted, and the slots freed.
	accounted bool

	// session is set if a cut is to be remembered for the next request. avoid is the
	// id of the seat that cut the session's last stream, if one did.
	session, avoid health.ID

	// prefix is the text that the client has, when its stream is being handed over.
	prefix translate.Prefix

	// storeTime is how long the request has waited for the shared store.
	storeTime atomic.Int64

	// mu guards the fields below, and the receipt's lists. Hedges and panels run
	// several attempts at once.
	mu          sync.Mutex
	causes      diagnostics.Causes
	sessionPins []*pin        // all that the request has consulted
	rooms       []*slot.Share // of the replies that have been held in memory
	rejections  []rejection
	blind       []string // names the models that have refused the request's images

	// barred has the upstreams and seats that this request has found to be out of
	// quota or refused. It does not try them again, even for another combo.
	barred map[health.ID]receipt.Why
}

// errPolicy ends a request that a target has refused on policy grounds. Asking
// another target would be a way round the policy.
var errPolicy = errors.New("a target refused on policy grounds")

// errPanic ends a request in which something has panicked.
var errPanic = errors.New("panic")

// calledOff reports whether the request has been ended from outside, and not by the engine.
func (x *execution) calledOff() bool {
	cause := context.Cause(x.ctx)
	_, timedOut := errors.AsType[timeLimit](cause)
	return cause != nil && !timedOut && cause != errPolicy && !errors.Is(cause, errPanic)
}

// A rejection is a model's refusal of a request that another may yet serve.
type rejection struct {
	model   *Model
	request *protocol.Request
}

// measured reports whether the request counts for health and strategies.
func (x *execution) measured() bool { return x.job.Receipt.Measured }

// guard runs work, and turns a panic in it into the end of the request. Hedges, panels
// and timers have goroutines of their own, where a panic would end the whole server.
func (x *execution) guard(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			err := fmt.Errorf("%w: %v\n%s", errPanic, cause, debug.Stack())
			x.engine.Logger.Error("request ended by a panic", zap.String("trace", x.job.Receipt.Trace), zap.Error(err))
			x.mu.Lock()
			x.causes.Panic = err
			x.mu.Unlock()
			x.halt(err)
		}
	}()
	work()
}

// newRoom returns a share of max_buffered for one reply. It is released when the
// request ends, if not before.
func (x *execution) newRoom() *slot.Share {
	room := x.job.Room.Sibling()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.rooms = append(x.rooms, room)
	return room
}

// barringReasons are the failures after which a request leaves a target alone.
var barringReasons = map[failure.Reason]receipt.Why{
	failure.QuotaExhausted: receipt.Exhausted,
	failure.AuthFailed:     receipt.AuthFailed,
}

// noteFailure keeps an attempt's failure, and draws its lessons for this request.
func (x *execution) noteFailure(index int, seat *Seat, f *failure.Failure) {
	if f.Reason == failure.ContentPolicy {
		x.halt(errPolicy)
	}
	if f.Wait > 0 && f.BlamesKey() {
		x.noteBack(time.Now().Add(min(f.Wait, health.MaxWait)))
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	x.causes.Failures[index] = f
	why := barringReasons[f.Reason]
	if why == "" || !f.BlamesTarget() {
		return
	}
	if x.barred == nil {
		x.barred = make(map[health.ID]receipt.Why)
	}
	if f.SpoilsKey() {
		x.barred[seat.Upstream.ID()] = why
	} else {
		x.barred[seat.ID()] = why
	}
}

// noteBack notes when a target that is waiting may be tried again.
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

// countRejections is called when a model has served a request. That shows that the
// request was good, so the rejections of it now lower the other models' success rates.
func (x *execution) countRejections(request *protocol.Request, served *Model) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.rejections = slices.DeleteFunc(x.rejections, func(r rejection) bool {
		if r.request == request && r.model != served {
			r.model.Meter().Outcome(time.Now(), false)
		}
		return r.request == request
	})
}

// whyBarred returns why this request may not use an upstream or a seat again, or "".
func (x *execution) whyBarred(id health.ID) receipt.Why {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.barred[id]
}

// exclude puts in the receipt that a target was passed over, unless it is there.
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
