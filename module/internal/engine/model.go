package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// A Provider is what the engine knows of one: nothing secret.
type Provider struct {
	Name string

	// Protocols is empty if it speaks whatever the client does.
	Protocols []protocol.Protocol

	// Origin identifies it to translation, and Host selects its quirks.
	Origin string
	Vendor *vendors.Vendor

	// Keys has a limit for each key, and one if there is no key.
	Keys  []slot.Limit
	Queue slot.Queue

	Models []*Model
}

// A Model is one of a provider's models: the target that dispatches.
type Model struct {
	Provider *Provider
	ID       string
	Traits   Traits

	// Seats has one for each of the provider's Keys.
	Seats []health.Seat
	Meter *health.Meter

	turns atomic.Uint64 // spreads load over the keys
}

// Traits are the configured facts about a model.
type Traits struct {
	strategy.Facts
	LacksVision, LacksTools, ReasoningBuffer bool
}

// progress is how far a turn has got with a model.
type progress struct {
	prepared *translate.Prepared
	first    int   // the key to start from
	spent    []int // keys that have failed
	retries  int

	full    []int      // keys that had no slot, when parked
	granted *slot.Slot // for the first key, after queueing
}

// Name implements Target.
func (m *Model) Name() string { return m.Provider.Name + "/" + m.ID }

// Facts implements Target.
func (m *Model) Facts() strategy.Facts { return m.Traits.Facts }

// Figures implements Target.
func (m *Model) Figures() strategy.Figures {
	r := m.Meter.Read()
	return strategy.Figures{
		InFlight:     int(m.Meter.InFlight.Load()),
		SuccessRate:  r.SuccessRate,
		TimeToOutput: r.TimeToOutput,
		Measured:     r.LastAttempt,
		Headroom:     r.Headroom,
		Reset:        r.Reset,
	}
}

// Status implements Target.
func (m *Model) Status(now time.Time) health.Status {
	best := m.Seats[0].Status(now)
	for _, seat := range m.Seats[1:] {
		if s := seat.Status(now); s.Fitter(best) {
			best = s
		}
	}
	return best
}

func (m *Model) holds(seat health.ID) bool { return m.keyOf(seat) >= 0 }

func (m *Model) keyOf(seat health.ID) int {
	return slices.IndexFunc(m.Seats, func(s health.Seat) bool { return s.ID == seat })
}

// attempt dispatches to the model until it answers or is not worth another try.
func (m *Model) attempt(ctx context.Context, t *turn) *Answer {
	if t.prepared == nil {
		if t.prepared = m.prepare(t); t.prepared == nil {
			return nil
		}
		if t.first = m.keyOf(t.lead); t.first < 0 {
			t.first = m.nextKey(t)
		}
	}
	for {
		a := m.admit(ctx, t)
		if a == nil {
			return nil
		}
		answer, f := a.dispatch(ctx, t)
		if f == nil || !m.tryAgain(ctx, t, a.key, f) {
			return answer
		}
	}
}

func (m *Model) nextKey(t *turn) int {
	if t.counting() { // counts in step with requests would starve a key
		return rand.IntN(len(m.Seats))
	}
	return int((m.turns.Add(1) - 1) % uint64(len(m.Seats)))
}

// tryAgain readies the turn for another attempt after a failure, if one is due.
func (m *Model) tryAgain(ctx context.Context, t *turn, key int, f *failure.Failure) bool {
	t.first = key
	if t.prepared.Repair(f) {
		return true
	}
	retry := t.retries < t.combo.Retries && f.Transient() && f.Wait <= t.combo.RetryDelay
	if f.BlamesKey() && (!retry || m.hasOtherKey(t, key)) {
		t.spent = append(t.spent, key)
		return true
	}
	if !retry {
		return false
	}
	if left, _ := t.budget(); left { // else the refusal need not be waited for
		select {
		case <-time.After(backoff(t.combo.RetryDelay, t.retries)):
		case <-ctx.Done():
		}
	}
	t.retries++
	t.lastResort = true // our own failures may have made it suspect
	return true
}

func (m *Model) hasOtherKey(t *turn, failed int) bool {
	now := time.Now()
	for key, seat := range m.Seats {
		if key != failed && !slices.Contains(t.spent, key) && t.bar(seat.Key) == "" &&
			seat.Status(now).Condition < health.Suspect {
			return true
		}
	}
	return false
}

// backoff doubles the delay up to four times. The jitter only adds, so that a
// retry hint within the delay is always honoured.
func backoff(delay time.Duration, retries int) time.Duration {
	delay <<= min(retries, 4)
	return delay + rand.N(delay/4+1)
}
