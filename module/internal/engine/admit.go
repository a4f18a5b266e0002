package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// admit finds a key that may be used now and takes its slot. If there is none,
// it postpones the turn, parks it, or records why the model was passed over.
func (m *Model) admit(ctx context.Context, t *turn) *attempt {
	granted := t.granted
	defer func() { granted.Release() }() // unless it is used
	t.granted, t.full = nil, nil

	now, suspect := time.Now(), false
	var passed receipt.Exclusion
	for i := range m.Seats {
		key := (t.first + i) % len(m.Seats)
		if ctx.Err() != nil {
			return nil
		}
		if slices.Contains(t.spent, key) {
			continue
		}
		if e, barred := m.unusable(t, key, now); barred {
			if passed.Reason == "" || e.Model != "" { // not the whole provider, then
				passed = e
			}
			continue
		}

		a := &attempt{trip: t.trip, model: m, key: key}
		if !a.visit(now) && !t.lastResort && a.seat().ID != t.home {
			a.health.End()
			suspect = true
			continue
		}
		if i == 0 && granted != nil {
			a.slot, granted = granted, nil
			return a
		}
		granted.Release() // it may hold the member's limit against this key
		if a.slot = t.engine.Slots.Take(m.limits(t, key)); a.slot != nil {
			return a
		}
		a.health.End()
		t.full = append(t.full, key)
	}

	switch {
	case suspect:
		t.postpone()
	case len(t.full) > 0:
		t.exclude(m.exclusion(receipt.Saturated))
		t.waitlist.park(t)
	case len(t.spent) == 0 && t.retries == 0:
		t.exclude(passed)
	}
	return nil
}

// unusable reports whether, and why, a key may not be tried at all.
func (m *Model) unusable(t *turn, key int, now time.Time) (receipt.Exclusion, bool) {
	seat := m.Seats[key]
	if why := t.bar(seat.Key); why != "" {
		return receipt.Exclusion{Provider: m.Provider.Name, Reason: why}, true
	}
	why := t.bar(seat.Model)
	if status := seat.Status(now); status.Condition == health.Waiting {
		t.noteBack(status.Until)
		why = cmp.Or(why, receipt.CoolingDown)
	}
	return m.exclusion(why), why != ""
}

func (m *Model) exclusion(why receipt.Why) receipt.Exclusion {
	return receipt.Exclusion{Provider: m.Provider.Name, Model: m.ID, Reason: why}
}

func (m *Model) limits(t *turn, key int) []slot.Limit {
	limits := append(make([]slot.Limit, 0, len(t.path)+1), m.Provider.Keys[key])
	for _, member := range t.path {
		limits = append(limits, slot.Limit{Gate: &member.Memory.Gate, Max: member.MaxConcurrent})
	}
	return limits
}
