package module

import (
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/build"
	_ "github.com/caddycombo/caddy-combo/module/internal/cli" // the `caddy combos` commands
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

func init() { caddy.RegisterModule(Handler{}) }

// Handler serves combos: model names that are each backed by several LLM
// providers. It holds a reply until it has shown output, so a provider that
// fails is replaced unseen, and when all fail it says who was tried and why.
//
// It answers the requests whose model is a combo, and leaves everything else to
// the next handler. It has the declarations of the `combos` app as well as its own.
type Handler struct {
	config.Config

	// site belongs to the app, which closes it when the config is unloaded.
	site *build.Site
}

// CaddyModule returns the Caddy module information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "http.handlers.combos",
		New: func() caddy.Module { return new(Handler) },
	}
}

// Provision implements caddy.Provisioner.
func (h *Handler) Provision(ctx caddy.Context) error {
	app, err := ctx.App(status.AppID)
	if err != nil {
		return err
	}
	h.site, err = app.(*App).app.AddSite(ctx, &h.Config)
	return err
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	return h.site.ServeHTTP(w, r, next)
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
