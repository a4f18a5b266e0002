package build

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/status"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// Name implements status.Site.
func (s *Site) Name() string { return s.place.name }

// Receipts implements status.Site.
func (s *Site) Receipts() []*receipt.Receipt { return s.Gateway().Receipts.Recent() }

// Combos implements status.Site.
func (s *Site) Combos() (combos []status.Combo) {
	g, now := s.Gateway(), time.Now()
	for _, combo := range g.Combos.All {
		described := status.Combo{Name: combo.ID, Site: s.Name(), Strategy: combo.Strategy, Requests: g.Receipts.Totals(combo.ID)}
		members, judge := combo.Members, combo.Judge()
		if judge != nil && !slices.Contains(members, judge) {
			members = append(slices.Clip(members), judge)
		}
		for _, m := range members {
			t := describe(m.Target, g.Engine.Slots, now)
			t.Judge = m == judge
			described.Targets = append(described.Targets, t)
			if pattern, ok := m.Target.(*engine.Model); ok {
				for _, model := range g.Engine.Proven.Matches(pattern) {
					described.Targets = append(described.Targets, describe(model, g.Engine.Slots, now))
				}
			}
		}
		combos = append(combos, described)
	}
	return combos
}

func describe(target engine.Target, slots *slot.Pool, now time.Time) status.Target {
	figures := target.Figures()
	t := status.Target{Name: target.Name(), Standing: status.NewStanding(target.Status(now), now), InFlight: figures.InFlight}
	if rate, counted := target.SuccessRate(); counted {
		t.SuccessRate = &rate
	}
	if figures.TimeToOutput > 0 {
		t.TimeToOutput = new(figures.TimeToOutput.Seconds())
	}
	if model, ok := target.(*engine.Model); ok {
		t.Provider, t.Model, t.Queued = model.Provider.Name, model.ID, slots.Waiting(model.Provider.Queue.Line)
		for i := 0; i < len(model.Keys) && len(model.Keys) > 1; i++ {
			t.Keys = append(t.Keys, status.NewStanding(model.Keys[i].Status(now), now))
		}
	}
	return t
}

// Clear implements status.Site.
func (s *Site) Clear(target string) (found bool) {
	b := s.built.Load()
	provider, id, _ := strings.Cut(target, "/")
	for _, model := range b.models {
		if model.Provider.Name != provider || !config.Covers(model.ID, id) {
			continue
		}
		if found = true; model.ID != id {
			model = model.Match(id)
		}
		b.gateway.Engine.Clear(model)
	}
	return found
}

// Checks implements status.Site.
func (s *Site) Checks() (checks []status.Check) {
	for _, model := range s.built.Load().models {
		for key := range model.Keys {
			name := model.Name()
			if len(model.Keys) > 1 {
				name += fmt.Sprintf(" (key %d)", key+1)
			}
			checks = append(checks, status.Check{Name: name, Run: func(ctx context.Context, timeout time.Duration) (*receipt.Attempt, error) {
				return s.check(ctx, model, key, timeout)
			}})
		}
	}
	return checks
}

func (s *Site) check(ctx context.Context, model *engine.Model, key int, timeout time.Duration) (attempt *receipt.Attempt, err error) {
	if model.Match != nil {
		return nil, errors.New("a pattern names no model to ask")
	}
	g := s.Gateway()
	try := func(in *upstream.Inbound) { attempt = g.Engine.Check(in, model, key, timeout) }
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, g.Routes.Base+"/chat/completions", http.NoBody)
	if model.Provider.Upstream.URL != nil {
		try(&upstream.Inbound{Request: r, Redact: g.Redact})
		return attempt, nil
	}

	r.Host, r.RemoteAddr = "localhost", "127.0.0.1:0"
	if len(s.place.hosts) > 0 {
		r.Host = strings.ReplaceAll(s.place.hosts[0], "*", "check")
	}
	w := httptest.NewRecorder()
	s.place.server.ServeHTTP(w, r.WithContext(g.Intercept(ctx, try)))
	if attempt == nil {
		return nil, fmt.Errorf("the site answered %d before the request reached combos", w.Code)
	}
	return attempt, nil
}

var _ status.Site = (*Site)(nil)
