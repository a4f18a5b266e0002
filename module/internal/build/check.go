package build

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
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

// These go by a model's id, which often says that it does not chat.
var (
	mediaModel  = regexp.MustCompile(`(?i)tts|whisper|transcribe|speech|kokoro|dall-e|image|flux|diffusion`)
	modelsByUse = map[string]*regexp.Regexp{
		"/embeddings":  regexp.MustCompile(`(?i)embed`),
		"/rerank":      regexp.MustCompile(`(?i)rerank`),
		"/moderations": regexp.MustCompile(`(?i)moderation`),
	}
)

// check asks a model to chat, and if it will not, for whatever else it may do.
func (s *Site) check(ctx context.Context, model *engine.Model, key int, timeout time.Duration) (*receipt.Attempt, error) {
	if model.Match != nil {
		return nil, errors.New("a pattern names no model to ask")
	}
	others := protocols.OtherProbes()
	for _, probe := range others {
		if named := modelsByUse[probe.Operation.Path]; named != nil && named.MatchString(model.ID) {
			if attempt, err := s.probe(ctx, model, key, probe, timeout); attempt != nil || err != nil {
				return attempt, err
			}
		}
	}

	chat, err := s.probe(ctx, model, key, protocols.Probe(), timeout)
	switch {
	case err != nil:
		return nil, err
	case mediaModel.MatchString(model.ID) && (mayNotChat(chat) || chat.Reason == failure.ModelUnavailable):
		return nil, errors.New("it does not chat, and no request for images or audio is tiny")
	case !mayNotChat(chat):
		return chat, nil
	}
	for _, probe := range others {
		if attempt, _ := s.probe(ctx, model, key, probe, timeout); attempt != nil && attempt.Status/100 == 2 {
			return attempt, nil
		}
	}
	return chat, nil
}

// mayNotChat reports whether a failure could be for the kind of model. OpenAI says
// so with a 403 or a 404, and llama.cpp with a 500 that speaks of logits.
func mayNotChat(a *receipt.Attempt) bool {
	switch a.Status {
	case http.StatusForbidden, http.StatusNotImplemented:
		return true
	case http.StatusInternalServerError:
		return strings.Contains(a.Message, "logits")
	}
	if a.Reason == failure.ModelUnavailable { // it is the path that is missing, or the model is not for it
		said := strings.ToLower(a.Message)
		return !strings.Contains(said, "model") || strings.Contains(said, "chat") || strings.Contains(said, "support")
	}
	return a.Reason == failure.RequestRejected
}

func (s *Site) probe(ctx context.Context, model *engine.Model, key int, probe *protocol.Request, timeout time.Duration) (attempt *receipt.Attempt, err error) {
	g, reached := s.Gateway(), false
	try := func(in *upstream.Inbound) { attempt, reached = g.Engine.Check(in, model, key, probe, timeout), true }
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
	if !reached {
		return nil, fmt.Errorf("the site answered %d before the request reached combos", w.Code)
	}
	return attempt, nil
}
