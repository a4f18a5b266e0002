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
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// Checks implements status.Site.
func (s *Site) Checks() (checks []status.Check) {
	s.awaitReplicas()
	for _, model := range s.built.Load().models {
		for _, seat := range model.Seats {
			run := func(ctx context.Context, timeout time.Duration) (*receipt.Attempt, error) {
				return s.check(ctx, model, seat, timeout)
			}
			checks = append(checks, status.Check{Name: seatName(model, seat), Run: run})
		}
	}
	return checks
}

// check asks a model to chat. If the provider refuses that, it tries the other
// endpoints at which a request can be small. It returns the first attempt that is
// answered, or else the chat's.
func (s *Site) check(ctx context.Context, model *engine.Model, seat *engine.Seat, timeout time.Duration) (*receipt.Attempt, error) {
	if model.Match != nil {
		return nil, errors.New("a pattern names no model to ask")
	}
	if seat.Upstream.Replica.WhyDown() == upstream.NoReplicas {
		return nil, errors.New("the dynamic source has named no replica")
	}
	probes := protocols.Probes()
	chat, err := s.probe(ctx, model, seat, probes[0], timeout)
	if err != nil || !mayAnswerElsewhere(chat) {
		return chat, err
	}
	for _, probe := range probes[1:] {
		attempt, _ := s.probe(ctx, model, seat, probe, timeout) // The chat has shown that the site can be reached.
		if attempt != nil && attempt.Status/100 == 2 {
			return attempt, nil
		}
	}
	return chat, nil
}

// mayAnswerElsewhere reports whether a chat failed in a way that another endpoint
// might not. Providers refuse a model that does not chat under all sorts of statuses.
func mayAnswerElsewhere(chat *receipt.Attempt) bool {
	switch chat.Reason {
	case failure.RequestRejected, failure.ModelUnavailable, failure.UpstreamError:
		return true
	}
	return chat.Status == http.StatusForbidden
}

// probe makes one attempt at a seat.
func (s *Site) probe(ctx context.Context, model *engine.Model, seat *engine.Seat, probe *protocol.Request, timeout time.Duration) (*receipt.Attempt, error) {
	g := s.Gateway()
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, g.Routes.Base+probe.Operation.Path, http.NoBody)
	if seat.Upstream.URL != nil {
		return g.Engine.Probe(ctx, &upstream.Inbound{Request: r, Redact: g.Redact}, model, seat, probe, timeout), nil
	}

	// A next provider is the handlers after the gateway. To find them, the request
	// goes through the site as a client's would.
	r.Host, r.RemoteAddr = "localhost", "127.0.0.1:0"
	if len(s.place.hosts) > 0 {
		r.Host = strings.ReplaceAll(s.place.hosts[0], "*", "check")
	}
	var attempt *receipt.Attempt
	reached := false
	intercepted := g.Intercept(ctx, func(in *upstream.Inbound) {
		reached = true
		attempt = g.Engine.Probe(in.Request.Context(), in, model, seat, probe, timeout)
	})
	w := httptest.NewRecorder()
	s.place.server.ServeHTTP(w, r.WithContext(intercepted))
	if !reached {
		return nil, fmt.Errorf("the site answered %d before the request reached combos", w.Code)
	}
	return attempt, nil
}
