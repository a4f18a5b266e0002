package engine

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
)

// attemptAtSeats dispatches to the model until it answers or is not worth another try.
func (m *Model) attemptAtSeats(ctx context.Context, c *candidate) *answer {
	// A candidate whose stream was cut has failed once already.
	if cut := c.cut; cut.failure != nil {
		c.cut = cutAttempt{}
		if !m.tryAgain(ctx, c, cut.seat, cut.failure) {
			return nil
		}
	}

	// The request is prepared afresh if the client has been sent more text since.
	isNew := c.prepared == nil
	if isNew || c.prefix != c.call.exec.prefix.Text {
		if !m.prepare(c) {
			return nil
		}
	}
	if isNew {
		c.firstSeat = m.firstSeat(c.call)
	}

	for {
		a := m.admit(ctx, c)
		if a == nil || !a.takePass(ctx, c) {
			return nil
		}
		found, f := a.dispatch(ctx, c)
		c.reached = a.sent.Load()
		if f == nil || !m.tryAgain(ctx, c, a.seat, f) {
			return found
		}
	}
}

// firstSeat returns the seat that a call is tied to, or else the one whose turn it is.
func (m *Model) firstSeat(c call) *Seat {
	if seat := cmp.Or(m.itemSeat(c), m.seat(c.lead)); seat != nil {
		return seat
	}
	if !c.exec.measured() {
		// A client may count tokens before each request. If counts took turns too,
		// its requests would all go to every second upstream.
		return m.Seats[rand.IntN(len(m.Seats))]
	}
	turn := m.Meter().Requests.Add(1) - 1
	return m.Seats[turn%uint64(len(m.Seats))]
}

// tryAgain readies the candidate for another attempt after a failure at a seat, and
// reports whether one is due.
func (m *Model) tryAgain(ctx context.Context, c *candidate, seat *Seat, f *failure.Failure) bool {
	c.firstSeat = seat
	c.lastFailure = f
	if m.refusesImages(c, f) {
		return false
	}
	c.repaired = c.repair(f)
	if c.repaired {
		return true
	}

	if c.call.mayBeHeldElsewhere(f) {
		return c.seekElsewhere(seat)
	}

	mayRetry := c.retries < c.combo.Retries && f.Transient() && f.RetryHint() <= c.combo.RetryDelay
	if f.BlamesKey() && (!mayRetry || m.hasOtherSeat(c, seat)) {
		c.failedSeats = append(c.failedSeats, seat)
		return !m.makeWay(c)
	}
	if m.leaveReplica(c, seat, f, mayRetry) {
		return !m.makeWay(c)
	}
	if !mayRetry {
		m.keepOtherKeys(c, seat, f)
		return false
	}

	// With no attempt left the retry will be refused, which is not worth waiting for.
	if left, _ := c.call.budget(); left > 0 {
		select {
		case <-time.After(backoff(c.combo.RetryDelay, c.retries)):
		case <-ctx.Done():
		}
	}
	c.retries++
	c.lastResort = true // This request's own failures may have made the target suspect.
	return true
}

// keepOtherKeys postpones a candidate whose failure may be that of one provider key
// alone, though the provider has not said so. The next targets come first, since the
// whole provider may be down. The caller must then leave the candidate alone.
func (m *Model) keepOtherKeys(c *candidate, failed *Seat, f *failure.Failure) {
	if !f.BlamesTarget() || f.RetryHint() > 0 {
		return
	}
	// A provider that was never reached has not seen the key.
	dropped := f.Reason == failure.ConnectFailed || f.Reason == failure.Reason(failure.AdapterEOF)
	keepsFailing := failed.Status(time.Now()).Condition >= health.Suspect
	if !c.reached || !dropped && !keepsFailing {
		return
	}
	if other := m.otherSeat(c, failed); other != nil {
		c.failedSeats = append(c.failedSeats, failed)
		c.firstSeat = other
		c.postpone()
	}
}

// hasOtherSeat reports whether the candidate has a fit seat besides the one that failed.
func (m *Model) hasOtherSeat(c *candidate, failed *Seat) bool {
	return m.otherSeat(c, failed) != nil
}

// otherSeat returns the candidate's next fit seat after the one that failed, or nil.
func (m *Model) otherSeat(c *candidate, failed *Seat) *Seat {
	now := time.Now()
	for seat := range m.seatsFrom(failed) {
		if seat == failed || !c.mayUse(seat) || c.call.exec.whyBarred(seat.Upstream.ID()) != "" {
			continue
		}
		if seat.Status(now).Condition < health.Suspect {
			return seat
		}
	}
	return nil
}

// backoff doubles the delay up to four times. The jitter only adds, so that a
// retry hint within the delay is always honoured.
func backoff(delay time.Duration, retries int) time.Duration {
	delay <<= min(retries, 4)
	return delay + rand.N(delay/4+1)
}
