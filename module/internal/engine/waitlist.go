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

// park adds a candidate that lists its full keys. The caller must then
// leave it alone: another worker may take it at once.
func (w *waitlist) park(candidates ...*candidate) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.candidates = append(w.candidates, candidates...)
}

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
	type owner struct{ candidate, key int }
	var claims []slot.Claim
	var owners []owner
	for i, c := range candidates {
		model := c.member.Target.(*Model)
		for _, key := range c.fullKeys {
			claims = append(claims, slot.Claim{Limits: model.limits(c, key), Queue: model.Provider.Queue, Deadline: c.call.limit.deadline})
			owners = append(owners, owner{i, key})
		}
	}
	if w.since.IsZero() { // only a loop's driver gets here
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
	i := owners[claim].candidate
	c := candidates[i]
	c.granted, c.firstKey = granted, owners[claim].key
	x.readmit(c.member.Target.(*Model).exclusion(receipt.Saturated))
	w.park(append(candidates[:i], candidates[i+1:]...)...)
	return c
}
