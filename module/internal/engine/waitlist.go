package engine

import (
	"context"
	"sync"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// A waitlist holds the turns of models that were full. Nested loops share the
// outermost one's, so a request queues only when nothing at all is free.
type waitlist struct {
	mu    sync.Mutex
	turns []*turn
	since time.Time // when the request first queued
}

// park adds a turn whose progress lists its full seats. The caller must then
// leave it alone: another lane may take it at once.
func (w *waitlist) park(turns ...*turn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.turns = append(w.turns, turns...)
}

func (w *waitlist) take() []*turn {
	w.mu.Lock()
	defer w.mu.Unlock()
	turns := w.turns
	w.turns = nil
	return turns
}

// await queues for all the turns at once and returns the first to be granted a
// slot. If none is, they have had their chance.
func (w *waitlist) await(ctx context.Context, turns []*turn) *turn {
	type owner struct{ turn, key int }
	var claims []slot.Claim
	var owners []owner
	for i, t := range turns {
		model := t.member.Target.(*Model)
		for _, key := range t.full {
			claims = append(claims, slot.Claim{Limits: model.limits(t, key), Queue: model.Provider.Queue})
			owners = append(owners, owner{i, key})
		}
	}
	if w.since.IsZero() { // only a loop's driver gets here
		w.since = time.Now()
	}
	turns[0].start()
	granted, claim := turns[0].engine.Slots.Wait(ctx, claims, w.since)
	if granted == nil {
		return nil
	}
	i := owners[claim].turn
	t := turns[i]
	t.granted, t.first = granted, owners[claim].key
	t.readmit(t.member.Target.(*Model).exclusion(receipt.Saturated))
	w.park(append(turns[:i], turns[i+1:]...)...)
	return t
}
