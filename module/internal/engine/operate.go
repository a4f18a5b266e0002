package engine

import (
	"context"
	"net/http"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// announce reports a model's going down or coming back, if it has and that is news.
func (e *Engine) announce(m *Model, down bool) {
	if e.Announce == nil || m.Meter.Down.Load() == down {
		return
	}
	status := m.Status(time.Now())
	if down == (status.Condition != health.Healthy) && m.Meter.Down.CompareAndSwap(!down, down) {
		e.Announce(m.Provider.Name, m.ID, status)
	}
}

// Clear forgets a model's waits and suspicions, and those of its keys.
func (e *Engine) Clear(m *Model) {
	for _, key := range m.Keys {
		key.Clear(time.Now())
	}
	e.announce(m, false)
}

// Check makes one tiny attempt with one of a model's keys, in the provider's
// first protocol. What is remembered plays no part. It is nil if the provider
// cannot be asked the probe.
func (e *Engine) Check(in *upstream.Inbound, m *Model, key int, probe *protocol.Request, timeout time.Duration) *receipt.Attempt {
	provider, wire := *m.Provider, *m.Provider.Upstream
	provider.Upstream, provider.Limits, provider.Models = &wire, []slot.Limit{{Counter: new(slot.Counter)}}, nil
	if wire.Keys != nil {
		wire.Keys = wire.Keys[key : key+1]
	}
	if provider.Protocols == nil {
		provider.Protocols = protocols.All
	}
	if !probe.Operation.Relayed {
		provider.Protocols = provider.Protocols[:1]
	}
	alone := &Model{Provider: &provider, ID: m.ID, Rules: m.Rules, Meter: new(health.Meter),
		Keys: []health.KeyModel{{Key: new(health.State), Model: new(health.State)}}}
	combo := &Combo{Runner: Failover{strategy.Priority{}}, MaxAttempts: 1, Timeout: timeout, StallTimeout: timeout,
		Members: []*Member{{Target: alone, Memory: new(MemberMemory)}}}

	r := &receipt.Receipt{Start: time.Now()}
	probe.Protocol.Declare(in.Request.Header) // as a client would
	ctx, halt := context.WithCancelCause(in.Request.Context())
	if answer, _ := e.Run(ctx, halt, Job{Combo: combo, Request: probe, Inbound: in, Receipt: r}); answer != nil {
		answer.Close()
	}
	if len(r.Excluded) > 0 && probe.Operation.Relayed {
		return nil
	}
	if len(r.Attempts) == 0 { // the time was up before it began
		return &receipt.Attempt{Status: http.StatusGatewayTimeout}
	}
	return r.Attempts[0]
}
