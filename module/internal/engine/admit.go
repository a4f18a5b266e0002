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

// admit finds a seat that may be used now, and takes its slot. If there is none, it
// postpones the candidate, parks it, or records why the model was passed over.
func (m *Model) admit(ctx context.Context, c *candidate) *attempt {
	// After queueing, the candidate has been granted a slot at its first seat.
	x, granted := c.call.exec, c.granted
	c.granted, c.fullSeats, c.downSeats = nil, nil, nil
	defer func() { granted.Release() }() // It is nil by then if it has been used.

	// A suspect is tried if it is the last resort, or has the response to be continued.
	_, bound := c.call.holder()
	takesSuspects := c.lastResort || bound

	now := time.Now()
	var sawSuspect bool
	var exclusion receipt.Exclusion
	for seat := range m.seatsFor(c, granted != nil) {
		if ctx.Err() != nil {
			return nil
		}
		if !c.mayUse(seat) {
			continue
		}
		status := seat.Status(now)
		if why := m.whyClosed(x, seat, status); why.Reason != "" {
			// An exclusion of this model says more than one of its whole provider.
			if exclusion.Reason == "" || why.Model != "" {
				exclusion = why
			}
			if why.Reason == receipt.Unhealthy {
				c.downSeats = append(c.downSeats, seat)
			}
			continue
		}
		if !takesSuspects && (status.Condition == health.Suspect || x.avoids(m)) {
			sawSuspect = true
			continue
		}

		a := &attempt{exec: x, model: m, seat: seat}
		if granted != nil && seat == c.firstSeat {
			a.slot, granted = granted, nil
		} else {
			granted.Release() // It also holds the member's limit, which this seat may need.
			a.slot = x.engine.Slots.Take(c.limits(seat))
		}
		if a.slot == nil {
			c.fullSeats = append(c.fullSeats, seat)
			continue
		}
		if a.begin(now, status) || takesSuspects {
			return a
		}
		a.release()
		sawSuspect = true
	}

	switch {
	case sawSuspect:
		c.postpone()
	case len(c.fullSeats) > 0:
		x.exclude(m.exclusion(receipt.Saturated))
		c.call.waitlist.park(c)
	case len(c.failedSeats) == 0 && c.retries == 0: // The model was never tried.
		x.exclude(exclusion)
	case c.isSeeking && exclusion.Reason != "": // A closed seat may have what the others lack.
		x.exclude(exclusion)
	}
	return nil
}

// begin tells health of the attempt. It reports false if a probe was due and this
// attempt is not to be it: another has got there first, or this one would teach nothing.
func (a *attempt) begin(now time.Time, status health.Status) (trusted bool) {
	if !a.exec.measured() {
		return status.Condition == health.Healthy
	}
	a.health, trusted = a.seat.Health.Begin(now, a.exec.engine.Health)
	return trusted
}

// mayUse reports whether a seat is one that the candidate still has to choose from.
func (c *candidate) mayUse(seat *Seat) bool {
	if holder, bound := c.call.holder(); bound && seat.Upstream.ID() != holder {
		return false
	}
	return !slices.Contains(c.failedSeats, seat)
}

// whyClosed returns why a seat in that status may not be tried at all. The exclusion
// has no reason if the seat may be.
func (m *Model) whyClosed(x *execution, seat *Seat, status health.Status) receipt.Exclusion {
	if why := x.whyBarred(seat.Upstream.ID()); why != "" {
		return receipt.Exclusion{Provider: m.Provider.Name, Reason: why}
	}
	if status.Condition == health.Down {
		return receipt.Exclusion{Provider: m.Provider.Name, Reason: receipt.Unhealthy}
	}
	why := x.whyBarred(seat.ID())
	if status.Condition == health.Waiting {
		x.noteBack(status.Until)
		why = cmp.Or(why, receipt.CoolingDown)
	}
	return m.exclusion(why)
}

func (m *Model) exclusion(why receipt.Why) receipt.Exclusion {
	return receipt.Exclusion{Provider: m.Provider.Name, Model: m.ID, Reason: why}
}

// limits returns all that an attempt at a seat counts toward: the upstream's limit,
// and that of each member on the way down to it.
func (c *candidate) limits(seat *Seat) []slot.Limit {
	limits := make([]slot.Limit, 0, 1+len(c.call.path))
	limits = append(limits, seat.Upstream.Limit)
	for _, member := range c.call.path {
		limits = append(limits, slot.Limit{Counter: &member.Memory.InFlight, Max: member.MaxConcurrent})
	}
	return limits
}
