// Package module is the combos HTTP handler: its config, its provisioning, and
// a request's way in and out.
package module

import (
	"cmp"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/cluster"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/status"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

func init() { caddy.RegisterModule(new(Handler)) }

// Handler serves combos: model names that are each backed by several LLM
// providers. It holds a reply until it has shown output, so a provider that
// fails is replaced unseen, and when all fail it says who was tried and why.
//
// It answers Chat Completions, Responses and Messages requests whose model is a
// combo, and leaves everything else to the next handler.
type Handler struct {
	Config

	ctx    caddy.Context
	logger *zap.Logger
	site   site
	loaded time.Time
	routes map[string]*endpoint // by routePath

	clients   []*client
	providers map[string]*provider
	combos    map[string]*engine.Combo
	engine    engine.Engine

	memory *memory
	board  *status.Board
	store  *cluster.Store
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.combos", New: func() caddy.Module { return new(Handler) }}
}

// An endpoint is one of the paths that the handler serves.
type endpoint struct {
	method    string
	protocol  protocol.Protocol // nil for the list of models
	operation *protocol.Operation
}

func (c *Config) basePath() string {
	return strings.TrimSuffix(path.Clean(cmp.Or(c.BasePath, "/v1")), "/")
}

func (c *Config) endpoints() map[string]*endpoint {
	base := strings.ToLower(c.basePath())
	endpoints := map[string]*endpoint{
		base + "/models": {method: http.MethodGet},
	}
	for _, op := range protocols.Operations {
		endpoints[base+op.Path] = &endpoint{http.MethodPost, op.Protocol, op}
	}
	return endpoints
}

// routePath normalises a path as Caddy's matcher does, so that no other
// spelling of an endpoint slips past the client keys to a lenient app.
func routePath(p string) string { return strings.ToLower(path.Clean(p)) }

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	client := h.byAPIKey(r)
	hideFromLogs := client != nil && !h.LogXAPIKey
	if hideFromLogs {
		caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
	}
	if check, ok := r.Context().Value(checkKey{h}).(func(*upstream.Origin)); ok {
		check(&upstream.Origin{Request: r, Next: next, BasePath: h.basePath()})
		return nil
	}

	route := routePath(r.URL.Path)
	e := h.routes[route]
	if e == nil || e.method != r.Method {
		return h.serveOther(w, r, next, route)
	}

	x := &exchange{Handler: h, w: w, arrived: time.Now(), hideFromLogs: hideFromLogs, protocol: e.protocol}
	x.origin = upstream.Origin{Request: r, Next: next, BasePath: h.basePath(), Counting: e.operation != nil && !e.operation.Measured}
	defer x.origin.Wait()
	if x.protocol == nil {
		x.protocol = protocols.Likely(r.Header)
	}
	if x.client = cmp.Or(h.byBearer(r), client); h.AllowAnonymous {
		x.client = anonymous
	}

	switch {
	case x.client == nil:
		w.Header().Set("WWW-Authenticate", "Bearer")
		x.refuseUnread(refusal{http.StatusUnauthorized, "invalid_api_key",
			"A valid client key is required, as a bearer token or in x-api-key"})
	case e.protocol == nil:
		x.listModels()
	default:
		return x.serveModel(e.operation)
	}
	return nil
}

// serveOther serves a request that is for none of the endpoints.
func (h *Handler) serveOther(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, route string) error {
	if h.StatusPage != "" && route == routePath(h.StatusPage) {
		h.serveStatusPage(w, r)
		return nil
	}
	err := next.ServeHTTP(w, r)
	if err == nil && upstream.Unhandled(r) && strings.HasPrefix(route+"/", strings.ToLower(h.basePath())+"/") {
		refusal{http.StatusNotFound, "not_found", "There is no such endpoint"}.write(w, protocols.Likely(r.Header))
	}
	return err
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddy.CleanerUpper          = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
