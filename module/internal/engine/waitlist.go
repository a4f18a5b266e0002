package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// A waitlist holds the candidates of models that were full. Nested loops share the
// outermost one's, so a request queues only when nothing at all is free.
type waitlist struct {
	mu         sync.Mutex
	candidates []*candidate
	since      time.Time // when the request first queued
}

// park adds a candidate that lists its full seats. The caller must then
// leave it alone: another worker may take it at once.
func (w *waitlist) park(candidates ...*candidate) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.candidates = append(w.candidates, candidates...)
}

// take empties the list, and returns what it held.
func (w *waitlist) take() []*candidate {
	w.mu.Lock()
	defer w.mu.Unlock()
	candidates := w.candidates
	w.candidates = nil
	return candidates
}

// await queues for all the candidates at once and returns the first to be granted a
// slot. If none is, they have had their chance.
func (w *waitlist) await(ctx context.Context, candidates []*candidate) *candidate {
	// There is one claim for each full seat of each candidate, and for each whose replica may come back.
	type claimant struct {
		candidate *candidate
		seat      *Seat
	}
	var claims []slot.Claim
	var claimants []claimant
	for _, c := range candidates {
		for _, seat := range c.fullSeats {
			claims = append(claims, c.claim(seat))
			claimants = append(claimants, claimant{candidate: c, seat: seat})
		}
		for _, seat := range c.downSeats {
			claim := c.claim(seat)
			claim.Closed = func() bool { return seat.Upstream.Replica.WhyDown() != "" }
			claims = append(claims, claim)
			claimants = append(claimants, claimant{candidate: c, seat: seat})
		}
	}
	if w.since.IsZero() { // Only a loop's driver gets here, so this needs no lock.
		w.since = time.Now()
	}
	candidates[0].call.start()

	x := candidates[0].call.exec
	granted, claim := x.engine.Slots.Wait(ctx, claims, w.since)
	if granted == nil {
		if slices.ContainsFunc(candidates, func(c *candidate) bool { return c.call.limit.passed() }) {
			x.noteTimeout()
		}
		return nil
	}

	c := claimants[claim].candidate
	c.granted, c.firstSeat = granted, claimants[claim].seat
	x.readmit(c.member.Target.(*Model).exclusion(receipt.Saturated))
	// The others go back on the list, in case this one fails.
	w.park(slices.DeleteFunc(candidates, func(other *candidate) bool { return other == c })...)
	return c
}

// claim returns the candidate's claim to a slot at one of its model's seats.
func (c *candidate) claim(seat *Seat) slot.Claim {
	queue := c.member.Target.(*Model).Provider.Queue
	return slot.Claim{Limits: c.limits(seat), Queue: queue, Deadline: c.call.limit.deadline}
}
