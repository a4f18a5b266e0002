// Package module is the combos HTTP handler.
package module

import (
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/build"
	_ "github.com/caddycombo/caddy-combo/module/internal/cli" // caddy combos
)

func init() { caddy.RegisterModule(Handler{}) }

// Handler serves combos: model names that are each backed by several LLM
// providers. It holds a reply until it has shown output, so a provider that
// fails is replaced unseen, and when all fail it says who was tried and why.
//
// It answers Chat Completions, Responses and Messages requests whose model is a
// combo, and leaves everything else to the next handler.
type Handler struct {
	config.Config

	site *build.Site
}

// CaddyModule returns the Caddy module information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.combos", New: func() caddy.Module { return new(Handler) }}
}

// Provision implements caddy.Provisioner.
func (h *Handler) Provision(ctx caddy.Context) error {
	h.site = new(build.Site)
	return h.site.Open(ctx, &h.Config)
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	return h.site.Gateway().ServeHTTP(w, r, next)
}

// Cleanup implements caddy.CleanerUpper. Requests that are still running keep
// all that they need, so it cuts none.
func (h *Handler) Cleanup() error { return h.site.Close() }

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddy.CleanerUpper          = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
