package slot

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Pool hands out slots. One lock covers all of its counters, so a slot is taken
// at several at once or at none. The zero value is ready to use.
type Pool struct {
	mu      sync.Mutex
	waiters []*waiter // in order of arrival
}

// A Counter counts the slots held at one place, such as an upstream.
type Counter struct{ held int }

// A Line counts the requests that are queued for one provider.
type Line struct{ waiting int }

// A Limit is the most slots that may be held at a counter; zero is no limit.
type Limit struct {
	Counter *Counter
	Max     int
}

// A Queue is how many may wait in a line, and for how long.
type Queue struct {
	Line *Line
	Size int
	Wait time.Duration
}

// A Claim is one way for a request to proceed: under all of these limits.
type Claim struct {
	Limits []Limit
	Queue  Queue

	// Deadline, if set, is when the claim lapses.
	Deadline time.Time

	// Closed, if set, reports whether the claim cannot be met now, whatever is free.
	// It is called under the pool's lock. See Reconsider.
	Closed func() bool
}

// A Slot is a place under some limits. A nil Slot holds nothing.
type Slot struct {
	pool   *Pool
	limits []Limit // nil once released

	// group and name are set if the slot was taken with TakeIn.
	group *Group
	name  string
}

// A waiter is a request that is queued.
type waiter struct {
	claims []Claim
	lines  []*Line // those in which it has a place

	// ready is closed when it is granted a slot. claim is then the index of the
	// claim that was met.
	ready chan struct{}
	slot  *Slot
	claim int
}

// Take returns a slot, or nil if a limit is reached. It cannot jump the queue:
// a slot that a waiter could use is handed over as it is released.
func (p *Pool) Take(limits []Limit) *Slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.take(limits)
}

// take is Take for a caller that has the lock.
func (p *Pool) take(limits []Limit) *Slot {
	for _, l := range limits {
		if l.Max > 0 && l.Counter.held >= l.Max {
			return nil
		}
	}
	for _, l := range limits {
		l.Counter.held++
	}
	return &Slot{pool: p, limits: limits}
}

// Wait queues, first in, first out, until one of the claims can be met, and
// returns its slot and index. The slot is nil if every line is full, if the
// longest wait since that moment is over, or if ctx ends.
func (p *Pool) Wait(ctx context.Context, claims []Claim, since time.Time) (*Slot, int) {
	w := &waiter{claims: claims, ready: make(chan struct{})}
	if longest := p.enqueue(w, since); longest > 0 {
		select {
		case <-w.ready:
		case <-ctx.Done():
		case <-time.After(longest):
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.waiters, w); i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
		w.leaveLines()
	}
	return w.slot, w.claim
}

// enqueue gives w a place in each of its lines that has room, and returns how long
// it may wait. That is zero if it got a slot at once, or no place.
func (p *Pool) enqueue(w *waiter, since time.Time) (longest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.grant(w) {
		return 0
	}
	for _, c := range w.claims {
		q := c.Queue
		if !slices.Contains(w.lines, q.Line) {
			if q.Line.waiting >= q.Size {
				continue
			}
			q.Line.waiting++
			w.lines = append(w.lines, q.Line)
		}
		wait := q.Wait - time.Since(since)
		if !c.Deadline.IsZero() {
			wait = min(wait, time.Until(c.Deadline))
		}
		longest = max(longest, wait)
	}
	p.waiters = append(p.waiters, w)
	return longest
}

// grant gives w a slot if one of its claims can be met, and reports whether it did.
func (p *Pool) grant(w *waiter) bool {
	for i, c := range w.claims {
		if !c.Deadline.IsZero() && time.Until(c.Deadline) <= 0 {
			continue
		}
		if c.Closed != nil && c.Closed() {
			continue
		}
		w.slot = p.take(c.Limits)
		if w.slot != nil {
			w.claim = i
			w.leaveLines()
			close(w.ready)
			return true
		}
	}
	return false
}

func (w *waiter) leaveLines() {
	for _, line := range w.lines {
		line.waiting--
	}
}

// Release frees the slot. It may be called again.
func (s *Slot) Release() {
	if s == nil {
		return
	}
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	limits := s.limits
	s.limits = nil
	for _, l := range limits {
		l.Counter.held--
		if l.Counter.held == 0 && s.group != nil {
			delete(s.group.counters, s.name)
		}
	}
	if limits != nil { // Offer the freed slot to the waiters, in their order.
		p.waiters = slices.DeleteFunc(p.waiters, p.grant)
	}
}

// Reconsider offers the free slots to the waiters. It is for when a closed claim may have opened.
func (p *Pool) Reconsider() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiters = slices.DeleteFunc(p.waiters, p.grant)
}

// Held returns how many slots are held at a counter.
func (p *Pool) Held(c *Counter) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return c.held
}

// Waiting returns how many requests are in a line.
func (p *Pool) Waiting(l *Line) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return l.waiting
}
