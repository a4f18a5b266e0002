package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
)

const (
	// DefaultPinTime is how long an idle session stays pinned.
	DefaultPinTime = 30 * time.Minute

	// homeTime is how long a response's seat is remembered.
	homeTime = 24 * time.Hour

	// pinFails is how many failed requests in a row clear a pin.
	pinFails = 3

	// storePatience is how long one request waits for the shared store in all.
	storePatience = 40 * time.Millisecond
)

// A pin is a session's tie to a seat, in one combo.
type pin struct {
	pins health.Pins
	id   health.ID
	ttl  time.Duration
}

// keepPin gives the call the session's pin, if the combo keeps one, and its
// lead. Every Responses session has one, since its next request may carry
// encrypted reasoning, but without pin_sessions it leads only then.
func (c *Combo) keepPin(ctx context.Context, call *call) {
	r := call.request
	if call.pinned || c.PinFor == 0 && !r.MayEncryptReasoning() {
		return
	}
	p := &pin{call.engine.Sessions, call.session(c), cmp.Or(c.PinFor, DefaultPinTime)}
	call.pins = append(slices.Clip(call.pins), p)
	call.pinned = c.PinFor > 0 || r.CarriesEncryptedReasoning()
	if call.pinned && call.lead == (health.ID{}) {
		call.lead = call.lookUp(ctx, p.pins, p.id).Seat
	}

	call.mu.Lock()
	defer call.mu.Unlock()
	if !slices.ContainsFunc(call.sessionPins, func(other *pin) bool { return other.id == p.id }) {
		call.sessionPins = append(call.sessionPins, p)
	}
}

// session identifies the client's conversation within a combo.
func (t *trip) session(c *Combo) health.ID {
	r := t.job.Request
	if name := cmp.Or(t.job.Session, r.CacheKey()); name != "" {
		return t.job.Client.Sub("session", c.ID, name)
	}
	return t.job.Client.Sub(append([]string{"opening", c.ID}, r.Opening()...)...)
}

func (t *trip) lookUp(ctx context.Context, pins health.Pins, id health.ID) health.Pin {
	began := time.Now()
	found := pins.Get(ctx, id, storePatience-time.Duration(t.storeTime.Load()))
	t.storeTime.Add(int64(time.Since(began)))
	return found
}

// follow moves the pin to an attempt that has shown output. A stream may yet be
// cut, so it keeps the count of failures until it has finished.
func (p *pin) follow(a *attempt) {
	seat, fails := a.seat().ID, 0
	if old := p.pins.Local(p.id); old.Seat == seat && !a.ended {
		fails = old.Fails
	}
	p.pins.Put(p.id, seat, fails, p.ttl)
}

// finish notes how the answer that the pin followed has ended.
func (p *pin) finish(f *failure.Failure) {
	if f != nil && !f.CalledOff() {
		p.fail()
	} else if old := p.pins.Local(p.id); f == nil && old.Fails > 0 {
		p.pins.Put(p.id, old.Seat, 0, p.ttl)
	}
}

func (p *pin) fail() {
	switch old := p.pins.Local(p.id); {
	case old.Seat == health.ID{}:
	case old.Fails+1 < pinFails:
		p.pins.Put(p.id, old.Seat, old.Fails+1, p.ttl)
	default:
		p.pins.Put(p.id, health.ID{}, 0, p.ttl)
	}
}

// findHome returns the seat that issued the response which the request continues.
func (t *trip) findHome(ctx context.Context) health.ID {
	previous := t.job.Request.Continues()
	if previous == "" {
		return health.ID{}
	}
	id := health.NewID("response", previous)
	if known := t.engine.Responses.Local(id); known.Set != 0 { // a response never moves
		return known.Seat
	}
	return t.lookUp(ctx, t.engine.Responses, id).Seat
}

// rememberHome notes the seat of a response that can be continued.
func (t *trip) rememberHome(a *Answer) {
	if id := a.reply.ID(); id != "" && t.job.Request.Stored() {
		t.engine.Responses.Put(health.NewID("response", id), a.seat().ID, 0, homeTime)
	}
}
