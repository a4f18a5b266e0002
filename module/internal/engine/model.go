package engine

import (
	"iter"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/price"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// A Provider is what its models have in common.
type Provider struct {
	Name   string
	Vendor *vendors.Vendor // nil if it is not known

	// Upstreams has at least one. With replicas, it has all the keys of the first
	// replica, then those of the second, and so on.
	Upstreams []*upstream.Upstream

	// Replicas is empty unless it has several URLs, a dynamic source or a health check.
	Replicas []*upstream.Replica

	// Queue bounds the waiting for its upstreams' slots.
	Queue slot.Queue

	// Account has its budgets and rate limits. It is nil if it has none.
	Account *ledger.Account

	// Protocols is empty if it speaks whatever the client does.
	Protocols []protocol.Protocol

	// AcceptFinish lists the further finish reasons that mean finished.
	AcceptFinish []string

	// Origin identifies it whatever its keys are, in the reasoning that clients hold.
	Origin string

	// Models are those that the config declares.
	Models []*Model
}

// Speaks reports whether the provider takes requests in that protocol.
func (p *Provider) Speaks(wanted protocol.Protocol) bool { return allows(p.Protocols, wanted) }

// allows reports whether a list of protocols allows that one. An empty list allows any.
func allows(spoken []protocol.Protocol, wanted protocol.Protocol) bool {
	return len(spoken) == 0 || slices.Contains(spoken, wanted)
}

// BasePath returns the path of the provider's URL, if it has one.
func (p *Provider) BasePath() string { return p.Upstreams[0].BasePath() }

// A Model is one of a provider's models: the target that dispatches.
type Model struct {
	Provider *Provider
	Traits   Traits
	Rules    vendors.Rules

	// ID is what the provider calls the model, such as gpt-5. FullName begins with the
	// provider's name, as in openai/gpt-5.
	ID, FullName string

	// Hosting is set if a cloud serves the model in a way of its own.
	Hosting *protocols.Hosting

	// Seats has one for each of the provider's upstreams.
	Seats []*Seat

	// Health is the entry that has the model's meter.
	Health health.Ref

	// Match is set if the id has a *. It returns the model of a whole id, whose
	// Pattern is this one.
	Match   func(id string) *Model
	Pattern *Model
}

// A Seat is one model at one upstream: what an attempt is sent to.
type Seat struct {
	Upstream *upstream.Upstream
	Health   health.Pair
}

// ID identifies the seat on every node and after every reload.
func (s *Seat) ID() health.ID { return s.Health.Model.ID() }

// Traits are the configured facts about a model.
type Traits struct {
	Facts                                    strategy.Facts
	LacksVision, LacksTools, ReasoningBuffer bool

	// Price is nil if it is not known.
	Price *price.Tariff

	// SameAs is another id of the same model.
	SameAs string
}

// Name implements Target.
func (m *Model) Name() string { return m.FullName }

// Facts implements Target.
func (m *Model) Facts() strategy.Facts { return m.Traits.Facts }

// Meter returns how the model has been doing, over all its upstreams.
func (m *Model) Meter() *health.Meter { return &m.Health.Peek().Meter }

// Figures implements Target.
func (m *Model) Figures() strategy.Figures {
	meter := m.Meter()
	r := meter.Read()
	return strategy.Figures{
		InFlight:     int(meter.InFlight.Load()),
		SuccessRate:  r.SuccessRate,
		TimeToOutput: r.TimeToOutput,
		Measured:     r.LastAttempt,
		Headroom:     r.Headroom,
		Reset:        r.Reset,
	}
}

// SuccessRate implements Target.
func (m *Model) SuccessRate() (float64, bool) {
	r := m.Meter().Read()
	return r.SuccessRate, r.Counted
}

// Status implements Target.
func (m *Model) Status(now time.Time) health.Status { return Fittest(m.Seats, now) }

// Fittest returns the best status among some seats. There must be at least one.
func Fittest(seats []*Seat, now time.Time) health.Status {
	best := seats[0].Status(now)
	for _, seat := range seats[1:] {
		if status := seat.Status(now); status.Fitter(best) {
			best = status
		}
	}
	return best
}

func (m *Model) reaches(seat health.ID) bool { return m.seat(seat) != nil }

// seat returns the model's seat of that id, or nil.
func (m *Model) seat(id health.ID) *Seat {
	for _, seat := range m.Seats {
		if seat.ID() == id {
			return seat
		}
	}
	return nil
}

// seatsFrom yields every seat once, starting with that one and going round.
func (m *Model) seatsFrom(first *Seat) iter.Seq[*Seat] {
	return func(yield func(*Seat) bool) {
		start := slices.Index(m.Seats, first)
		for i := range m.Seats {
			if !yield(m.Seats[(start+i)%len(m.Seats)]) {
				return
			}
		}
	}
}

// seatAt returns the model's seat at the upstream of that id, or nil.
func (m *Model) seatAt(id health.ID) *Seat {
	for _, seat := range m.Seats {
		if seat.Upstream.ID() == id {
			return seat
		}
	}
	return nil
}

// protocols returns those that the model speaks, or none if it speaks any.
func (m *Model) protocols() []protocol.Protocol {
	if m.Hosting != nil {
		return m.Hosting.Speaks
	}
	return m.Provider.Protocols
}

// speaks reports whether the model takes requests in that protocol.
func (m *Model) speaks(p protocol.Protocol) bool { return allows(m.protocols(), p) }

// addresser returns what addresses the model's requests in that protocol.
func (m *Model) addresser(p protocol.Protocol) protocol.Addresser {
	if m.Hosting != nil {
		return m.Hosting.Addresser(p)
	}
	return p
}
