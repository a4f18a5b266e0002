package engine

import (
	"context"
	"math"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/preflight"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// Probe makes one attempt at a seat, for an operator who checks a config. What is
// remembered of the seat plays no part, and nothing is learnt. It returns nil if
// the provider cannot be asked that request.
func (e *Engine) Probe(ctx context.Context, caller Caller, m *Model, seat *Seat, probe *protocol.Request, timeout time.Duration) *receipt.Attempt {
	combo := &Combo{
		Runner:       Failover{Strategy: strategy.Priority{}},
		Members:      []*Member{{Target: m.alone(seat, probe.Operation), Memory: new(MemberMemory)}},
		MaxAttempts:  1,
		Timeout:      timeout,
		StallTimeout: timeout,
	}
	r := &receipt.Receipt{Start: time.Now()}
	room := &slot.Share{Of: new(slot.Bytes), Max: math.MaxInt64}
	unlearned := *e
	unlearned.Lessons = nil
	ctx, halt := context.WithCancelCause(ctx)
	unlearned.Serve(ctx, halt, Job{Combo: combo, Request: probe, Caller: caller, Receipt: r, Room: room}, nobody{})

	if len(r.Excluded) > 0 && probe.Operation.Relayed {
		return nil
	}
	if len(r.Attempts) == 0 { // The time was up before the attempt could begin.
		return &receipt.Attempt{Status: r.Status}
	}
	return r.Attempts[0]
}

// alone returns a model like m that has only that seat, no limit and no past.
func (m *Model) alone(seat *Seat, op *protocol.Operation) *Model {
	provider := *m.Provider
	provider.Models = nil
	provider.Replicas = nil
	if provider.Protocols == nil {
		provider.Protocols = protocols.All
	}
	if !op.Relayed { // A chat is asked in the provider's first protocol.
		provider.Protocols = provider.Protocols[:1]
	}

	blank := health.NewTable().Refer(seat.ID())
	u := *seat.Upstream
	u.Position, u.Limit = 0, slot.Limit{Counter: new(slot.Counter)}
	u.Replica = nil
	return &Model{
		Provider: &provider,
		ID:       m.ID,
		FullName: m.FullName,
		Rules:    m.Rules,
		Hosting:  m.Hosting,
		Health:   blank,
		Seats:    []*Seat{{Upstream: &u, Health: health.Pair{Upstream: blank, Model: blank}}},
	}
}

// nobody is a Client that reads nothing.
type nobody struct{}

func (nobody) Begin(preflight.Head)      {}
func (nobody) Open()                     {}
func (nobody) Send([]byte, bool) error   { return nil }
func (nobody) Fail(diagnostics.Response) {}
