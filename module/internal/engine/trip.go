package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// A call is a request on its way down through combos. Each level passes on its
// own copy.
type call struct {
	*trip
	request  *protocol.Request
	forModel bool

	// path is the members passed on the way down, and pins those of their combos.
	path []*Member
	pins []*pin

	lead   health.ID // the seat to try first, if any
	pinned bool      // a combo further up is keeping the session's pin

	watch    *watch    // tells hedging loops above that a target is thinking
	waitlist *waitlist // where full targets are parked

	// started, if set, is told when the call has dispatched or has to queue.
	started func()
}

func (c call) start() {
	if c.started != nil {
		c.started()
	}
}

// A trip is what all the calls of one request share: the budget and the trace.
type trip struct {
	engine *Engine
	job    Job
	halt   context.CancelCauseFunc

	// home is the seat that issued the response which the request continues. No
	// other account can, so it is tried even if suspect.
	home health.ID

	storeTime atomic.Int64 // spent waiting for the shared store

	mu          sync.Mutex // guards the following, and the receipt's lists
	defeat      Defeat
	sessionPins []*pin                        // all that the request has consulted
	barred      map[*health.State]receipt.Why // keys and seats that this request has worn out
}

// spend enters an attempt in the trace and returns its index, unless the budget
// refuses it.
func (t *trip) spend(entry *receipt.Attempt) (int, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.job.Receipt
	if len(r.Attempts) >= t.job.Combo.MaxAttempts {
		r.Refused = true
		return 0, false
	}
	entry.Offset = time.Since(r.Start)
	r.Attempts = append(r.Attempts, entry)
	t.defeat.Failures = append(t.defeat.Failures, nil)
	t.defeat.TimedOut = false // it was a nested combo's timeout, and we went on
	return len(r.Attempts) - 1, true
}

// budget reports whether an attempt is left, and whether one has been refused.
func (t *trip) budget() (left, refused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.job.Receipt.Attempts) < t.job.Combo.MaxAttempts, t.job.Receipt.Refused
}

// noteFailure keeps an attempt's failure and draws its lessons for this request.
func (t *trip) noteFailure(index int, seat health.Seat, f *failure.Failure) {
	if f.Reason == failure.ContentPolicy {
		t.halt(errPolicy)
	}
	if f.Wait > 0 && f.BlamesKey() {
		t.noteBack(time.Now().Add(min(f.Wait, health.MaxWait)))
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.defeat.Failures[index] = f
	why, state := receipt.AuthFailed, seat.Model
	switch f.Reason {
	case failure.QuotaExhausted:
		why = receipt.Exhausted
	case failure.AuthFailed:
	default:
		return
	}
	if f.SpoilsKey() {
		state = seat.Key
	}
	if t.barred == nil {
		t.barred = make(map[*health.State]receipt.Why)
	}
	t.barred[state] = why
}

func (t *trip) noteBack(when time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.defeat.Back = health.Sooner(t.defeat.Back, when)
}

// bar returns why this request may not use a state again, or "".
func (t *trip) bar(state *health.State) receipt.Why {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.barred[state]
}

func (t *trip) exclude(e receipt.Exclusion) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.job.Receipt; !slices.Contains(r.Excluded, e) {
		r.Excluded = append(r.Excluded, e)
	}
}

// readmit takes back an exclusion.
func (t *trip) readmit(e receipt.Exclusion) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.job.Receipt
	r.Excluded = slices.DeleteFunc(r.Excluded, func(other receipt.Exclusion) bool { return other == e })
}

func (t *trip) counting() bool { return t.job.Receipt.Counting }
