// Package gateway is a request's way in and out: who may ask, reading the body,
// and writing the answer or the failure.
package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/route"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// A Gateway serves one directive. Its config does not change once it serves.
type Gateway struct {
	Routes route.Table
	Access Access
	Bodies Bodies
	Engine *engine.Engine
	trials engine.Trials

	Combos Combos
	Redact failure.Redactor
	Loaded time.Time

	// StatusPage, if set, is served to admins at the clean path StatusPath.
	StatusPage http.Handler
	StatusPath string

	// Ledger returns the ledger, started.
	Ledger func() *ledger.Ledger

	Running  *Running
	Logger   *zap.Logger
	Receipts *receipt.Store
	Metrics  *telemetry.Metrics
}

// Bodies bounds the reading of requests.
type Bodies struct {
	MaxSize int64
	Timeout time.Duration

	// Buffered counts the bodies in memory, up to MaxBuffered.
	Buffered    *slot.Bytes
	MaxBuffered int64
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	x := &exchange{gateway: g, w: w, arrived: time.Now(), protocol: protocols.Likely(r.Header)}
	x.inbound = upstream.Inbound{Request: r, Next: next, BasePath: g.Routes.Base, Redact: g.Redact}
	x.out.x, x.buffered.Of, x.buffered.Max = x, g.Bodies.Buffered, g.Bodies.MaxBuffered
	defer x.inbound.Wait()
	if intercept, ok := r.Context().Value(interceptKey{g}).(func(*upstream.Inbound)); ok {
		intercept(&x.inbound)
		return nil
	}
	if g.StatusPage != nil && route.Clean(r.URL.Path) == g.StatusPath {
		g.serveStatusPage(w, r)
		return nil
	}

	x.client = g.Access.identify(r)
	e := g.Routes.Find(r.URL.Path)
	if e == nil || e.Method != r.Method {
		return x.serveOther()
	}
	if e.Operation != nil {
		x.protocol = e.Operation.Protocol
	}
	switch {
	case x.client == nil:
		x.refuseKey()
	case e.Operation != nil:
		return x.serveOperation(e.Operation)
	case e.Model != "":
		return x.serveModel(e.Model)
	default:
		x.listModels()
	}
	return nil
}

type interceptKey struct{ gateway *Gateway }

// Intercept returns a context whose request, made in this process, is handed to
// use when it reaches the gateway. That is the only way to learn what comes next.
func (g *Gateway) Intercept(ctx context.Context, use func(*upstream.Inbound)) context.Context {
	return context.WithValue(ctx, interceptKey{g}, use)
}

func (g *Gateway) serveStatusPage(w http.ResponseWriter, r *http.Request) {
	if !g.Access.isAdmin(r) {
		// A browser would hide a challenge from the page's script, which says to sign in again.
		if r.Header.Get("X-Requested-With") == "" || r.Header.Get("Authorization") == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="combos", charset="UTF-8"`)
		}
		http.Error(w, "This page needs an admin client key, as a bearer token or as the password.", http.StatusUnauthorized)
		return
	}
	g.StatusPage.ServeHTTP(w, r)
}
