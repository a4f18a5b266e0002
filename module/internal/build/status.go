package build

import (
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/gateway"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

// Name implements status.Site.
func (s *Site) Name() string { return s.place.name }

// Receipts implements status.Site.
func (s *Site) Receipts() *receipt.Store { return s.Gateway().Receipts }

// Clients implements status.Site.
func (s *Site) Clients() status.Clients {
	access := &s.Gateway().Access
	clients := status.Clients{Keyed: make(map[string]*ledger.Client), Shared: s.sharedAccounts()}
	for _, c := range s.keyedClients() {
		clients.Keyed[c.Name] = &c.Client
	}
	if access.Anonymous != nil {
		clients.Anyone = &access.Anonymous.Client
	}
	return clients
}

// Combos implements status.Site.
func (s *Site) Combos() (combos []status.Combo) {
	g, now := s.Gateway(), time.Now()
	lessons := g.Engine.Lessons.ByModel(now)
	for _, combo := range g.Combos.All {
		described := status.Combo{Name: combo.ID, Site: s.Name(), Strategy: combo.Strategy, Requests: g.Receipts.Totals(combo.ID), Since: g.Receipts.Since()}
		members, judge := combo.Members, combo.Judge()
		if judge != nil && !slices.Contains(members, judge) {
			members = append(slices.Clip(members), judge)
		}
		for _, m := range members {
			t := describe(m.Target, g, now)
			t.Judge = m == judge
			t.Repairs = describeRepairs(m.Target, lessons, now)
			described.Targets = append(described.Targets, t)
			// A pattern is followed by the models that have answered under it.
			if pattern, ok := m.Target.(*engine.Model); ok {
				for _, model := range g.Engine.Proven.Matches(pattern) {
					match := describe(model, g, now)
					match.Repairs = describeRepairs(model, lessons, now)
					described.Targets = append(described.Targets, match)
				}
			}
		}
		combos = append(combos, described)
	}
	return combos
}

// describe returns a target as an operator is shown it.
func describe(target engine.Target, g *gateway.Gateway, now time.Time) status.Target {
	figures := target.Figures()
	t := status.Target{Name: target.Name(), Standing: status.NewStanding(target.Status(now), now), InFlight: figures.InFlight}
	if rate, counted := target.SuccessRate(); counted {
		t.SuccessRate = &rate
	}
	if figures.TimeToOutput > 0 {
		t.TimeToOutput = new(figures.TimeToOutput.Seconds())
	}
	if model, ok := target.(*engine.Model); ok {
		t.Provider, t.Model = model.Provider.Name, model.ID
		t.Queued = g.Engine.Slots.Waiting(model.Provider.Queue.Line)
		t.Keys = describeKeys(model, now)
		t.Attempts = g.Receipts.Tally(t.Name)
		t.SetReplicas(describeReplicas(model, now))
		t.Diagnose(model.Meter(), watched(model), now)
		if account := model.Provider.Account; account != nil {
			t.SetProviderLimit(g.Ledger().Reached(*account, model.Traits.Price.Free()), now)
		}
	}
	return t
}

// watched returns a model at each of its upstreams.
func watched(model *engine.Model) (upstreams []status.Watched) {
	for _, seat := range model.Seats {
		w := status.Watched{Name: upstreamName(seat.Upstream), Meter: &seat.Health.Model.Peek().Meter, Key: seat.Upstream.Position}
		if replica := seat.Upstream.Replica; replica != nil {
			w.Replica = replica.Position
		}
		upstreams = append(upstreams, w)
	}
	return upstreams
}

// Clear implements status.Site.
func (s *Site) Clear(target string) (found bool) {
	b := s.built.Load()
	provider, id, _ := strings.Cut(target, "/")
	for _, model := range b.models {
		if model.Provider.Name != provider || !config.Covers(model.ID, id) {
			continue
		}
		found = true
		if model.ID != id { // It is a pattern that matches the id.
			model = model.Match(id)
		}
		b.gateway.Engine.Clear(model)
	}
	return found
}

var _ status.Site = (*Site)(nil)
