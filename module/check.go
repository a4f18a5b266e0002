package module

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"golang.org/x/sync/errgroup"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/status"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// checksAtOnce keeps a check quick without looking like a burst to a provider.
const checksAtOnce = 4

// checkKey marks, in its context, a request made in this process so that one
// handler can try a next provider.
type checkKey struct{ handler *Handler }

// models returns the models that some combo uses, as their providers are declared.
func (h *Handler) models() (models []*engine.Model) {
	for _, p := range h.Providers {
		models = append(models, h.providers[p.Name].engine.Models...)
	}
	return models
}

// checkTargets sends one tiny request to each target and key of a provisioned
// config, and prints each result as it comes.
func checkTargets(ctx caddy.Context, out io.Writer, timeout time.Duration) error {
	var checks []func() status.Check
	for _, h := range handlersOf(ctx.GetMetricsRegistry()) {
		for _, model := range h.models() {
			for key := range model.Seats {
				checks = append(checks, func() status.Check { return h.checkSeat(ctx, model, key, timeout) })
			}
		}
	}
	if len(checks) == 0 {
		return errNoCombos
	}
	report := status.BeginChecks(out, len(checks))

	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(checksAtOnce)
	for _, check := range checks {
		group.Go(func() error {
			result := check()
			mu.Lock()
			defer mu.Unlock()
			return report.Add(result)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return report.End()
}

func (h *Handler) checkSeat(ctx context.Context, model *engine.Model, key int, timeout time.Duration) status.Check {
	result := status.Check{Target: model.Name(), Key: key + 1, Keys: len(model.Seats)}
	try := func(origin *upstream.Origin) {
		defer origin.Wait()
		result.Attempt = h.engine.Check(origin.Request.Context(), model, key, timeout, h.sender(origin))
	}
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, h.basePath()+"/chat/completions", http.NoBody)
	if h.providers[model.Provider.Name].wire.URL != nil {
		try(&upstream.Origin{Request: r})
		return result
	}

	// What comes next is known only to a request that has come through the site.
	r.Host, r.RemoteAddr = "localhost", "127.0.0.1:0"
	if len(h.site.hosts) > 0 {
		r.Host = strings.ReplaceAll(h.site.hosts[0], "*", "check")
	}
	w := httptest.NewRecorder()
	h.site.server.ServeHTTP(w, r.WithContext(context.WithValue(ctx, checkKey{h}, try)))
	if result.Attempt == nil {
		result.Skipped = fmt.Sprintf("the site answered %d before the request reached combos", w.Code)
	}
	return result
}
