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
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// announce reports a model's going down or coming back, if it has and that is news.
func (e *Engine) announce(m *Model, down bool) {
	if e.Announce == nil || m.Meter.Down.Load() == down {
		return
	}
	status := m.Status(time.Now())
	if down == (status.Condition != health.Healthy) && m.Meter.Down.CompareAndSwap(!down, down) {
		e.Announce(m, status)
	}
}

// Clear forgets a model's waits and suspicions, and those of its keys.
func (e *Engine) Clear(m *Model) {
	for _, seat := range m.Seats {
		seat.Clear(time.Now())
	}
	e.announce(m, false)
}

// Check makes one tiny attempt with one of a model's keys, in the provider's
// first protocol or else Chat. What is remembered plays no part.
func (e *Engine) Check(ctx context.Context, m *Model, key int, timeout time.Duration,
	send func(context.Context, Dispatch) (*http.Response, error),
) *receipt.Attempt {
	provider := *m.Provider
	provider.Keys, provider.Models = []slot.Limit{{Gate: new(slot.Gate)}}, nil
	provider.Protocols = []protocol.Protocol{protocols.All[0]}
	if len(m.Provider.Protocols) > 0 {
		provider.Protocols[0] = m.Provider.Protocols[0]
	}
	alone := &Model{Provider: &provider, ID: m.ID, Meter: new(health.Meter),
		Seats: []health.Seat{{ID: m.Seats[key].ID, Key: new(health.State), Model: new(health.State)}}}
	combo := &Combo{Strategy: strategy.Priority{}, MaxAttempts: 1, Timeout: timeout, StallTimeout: timeout,
		Members: []*Member{{Target: alone, Memory: new(MemberMemory)}}}

	r := &receipt.Receipt{Start: time.Now()}
	answer, _ := e.Run(ctx, Job{Combo: combo, Request: protocols.Probe(), Receipt: r,
		Send: func(ctx context.Context, d Dispatch) (*http.Response, error) {
			d.Key, d.Translated = key, true // there are no client's headers to rely on
			return send(ctx, d)
		}})
	if answer != nil {
		answer.Close()
	}
	if len(r.Attempts) == 0 { // the time was up before it began
		return &receipt.Attempt{Status: http.StatusGatewayTimeout}
	}
	return r.Attempts[0]
}
