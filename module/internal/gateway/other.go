package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
)

// serveOther serves a request that is for none of the endpoints. It goes by that path.
func (x *exchange) serveOther(path string) error {
	r, g := x.inbound.Request, x.gateway
	guarded := g.Access.guards(r, x.client, g.Routes) || path != r.URL.Path
	if guarded && x.client == nil {
		x.refuseKey()
		return nil
	}

	// The path may be about a stored response.
	var stored engine.Response
	id, action, exact := g.Routes.Response(path)
	if id != "" && !isPreflight(r) {
		if kept := x.findKept(id); kept != nil && exact {
			x.serveKept(kept, id, action)
			return nil
		}
		stored = x.findResponse(id)
	}
	own := stored.Own && exact
	heldByProvider := exact && stored.Holder.Provider != nil && x.client != nil

	switch {
	case stored.Foreign || stored.IsGone():
		x.refuseUnread(noResponse)
	case !isPreflight(r) && x.isForeignConversation(path):
		x.refuseUnread(noItem)
	case heldByProvider && (own || !x.client.limited()):
		x.serveStored(stored.Holder, cmp.Or(stored.Alias, id), action)
	case guarded && x.client.limited() && !own:
		x.refuseUnread(noEndpoint)
	default:
		return x.serveApp()
	}
	return nil
}

// serveApp gives a request to the next handler, unless it continues another client's response.
func (x *exchange) serveApp() error {
	defer x.buffered.Release()
	if refused := x.vetContinuation(); refused != nil {
		x.refuseUnread(*refused)
		return nil
	}
	refused := x.ifUnhandled()
	if refused == nil {
		return x.inbound.Next.ServeHTTP(x.w, x.inbound.Request)
	}
	unhandled, err := x.offer()
	if unhandled {
		x.refuseUnread(*refused)
	}
	return err
}

// ifUnhandled returns the refusal for a request that seems to be meant for us, which it
// gets if no later handler takes it. For any other request it returns nil.
func (x *exchange) ifUnhandled() *refusal {
	r, routes := x.inbound.Request, x.gateway.Routes
	meant := routes.Meant(r.Method, r.URL.Path)
	switch {
	case routes.Find(r.URL.Path) != nil && isUpgrade(r):
		// On this status Codex falls back to HTTP at once.
		return &refusal{http.StatusUpgradeRequired, "upgrade_not_supported", "WebSockets are not served here; use POST"}
	case meant != nil:
		return &refusal{noEndpoint.status, noEndpoint.code,
			noEndpoint.message + "; check the base URL. It is at " + strippedPrefix(r) + meant.Base + meant.Path}
	case routes.Contains(r.URL.Path):
		return &noEndpoint
	}
	return nil
}

// strippedPrefix returns what handle_path or the like has taken off the path.
func strippedPrefix(r *http.Request) string {
	if original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
		if prefix, stripped := strings.CutSuffix(original.URL.Path, r.URL.Path); stripped {
			return prefix
		}
	}
	return ""
}
