package build

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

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
