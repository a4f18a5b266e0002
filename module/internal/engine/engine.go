package engine

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/balance"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// An Engine is what the combos of one site share.
type Engine struct {
	Slots  *slot.Pool
	Health health.Policy
	Logger *zap.Logger
	Proven *Proven

	// Balance ranks the replicas of the providers that have several.
	Balance *balance.Table

	// Lessons remembers the repairs that have worked.
	Lessons *Lessons

	// Sessions and Responses remember the seat that served each.
	Sessions, Responses health.Pins

	// Items remembers which client got each item that a provider has stored.
	Items Items

	// Cuts remembers, on this node alone, the seat that cut a session's last stream,
	// and the reasoning items that a handover left behind.
	Cuts health.Pins

	// Holders finds the upstream that has a stored response. Each upstream is listed
	// under its own id and those of its declared seats. The first at each URL is also
	// listed under its OriginID.
	Holders map[health.ID]Holder

	// Announce, if set, is told when a model becomes unavailable, and with a
	// healthy status when it serves again.
	Announce func(provider, model string, s health.Status)
}

// A Target is a *Model or a *Combo.
type Target interface {
	// Name is provider/model or combo:NAME.
	Name() string

	// Facts and Figures are what strategies order targets by.
	Facts() strategy.Facts
	Figures() strategy.Figures

	// Status is that of the fittest seat that could answer for it.
	Status(now time.Time) health.Status

	// SuccessRate reports false if no attempt has been counted.
	SuccessRate() (float64, bool)

	// attempt returns a held answer or nil. A target that could do better later
	// may also postpone or park the candidate.
	attempt(ctx context.Context, c *candidate) *answer

	// reaches reports whether the target can lead to the seat with that id.
	reaches(seat health.ID) bool
}

// announceUp reports that a model serves again, if it had been announced as down.
func (e *Engine) announceUp(m *Model) { e.announce(m, false) }

// announceDown reports that a model is unavailable, if it is and that is news.
func (e *Engine) announceDown(m *Model) { e.announce(m, true) }

func (e *Engine) announce(m *Model, down bool) {
	announced := &m.Meter().Down
	if e.Announce == nil || announced.Load() == down {
		return
	}
	status := m.Status(time.Now())
	isDown := status.Condition != health.Healthy
	if isDown == down && announced.CompareAndSwap(!down, down) {
		e.Announce(m.Provider.Name, m.ID, status)
	}
}

// Clear forgets a model's repairs, its waits and suspicions, and those of its upstreams.
func (e *Engine) Clear(m *Model) {
	e.Lessons.forget(m)
	for _, seat := range m.Seats {
		seat.Health.Clear(time.Now())
	}
	e.announceUp(m)
}
