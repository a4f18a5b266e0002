package gateway

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/route"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// Access says who may reach what.
type Access struct {
	// Clients are by the SHA-256 of their keys, so that the time of a look-up
	// tells nothing of a key.
	Clients map[[sha256.Size]byte]*Client

	// Anonymous, if set, stands for everyone.
	Anonymous *Client

	// InFlight counts each client's requests.
	InFlight *slot.Group

	// GuardAll is whether paths outside the base path need a key too.
	GuardAll bool

	// Public opens paths outside the base path, and PublicInBase those under it.
	Public, PublicInBase caddyhttp.MatchPath

	// KeepXAPIKey leaves a client key in x-api-key, where Caddy's logs print it.
	KeepXAPIKey bool
}

// A Client is whoever presents one key.
type Client struct {
	ledger.Client

	// Key identifies the key, and ID the client, which may have several.
	Key, ID health.ID

	// Combos is nil if it may use them all.
	Combos map[string]bool
	Admin  bool

	MaxConcurrent int
	Expires       time.Time // zero for never
}

// limited reports whether the client is kept to combos. What else is behind
// them is not metered.
func (c *Client) limited() bool { return c.Combos != nil || c.Metered() }

func (c *Client) mayUse(combo string) bool { return c.Combos == nil || c.Combos[combo] }

// unlessExpired returns nil in place of a client whose key has expired.
func (c *Client) unlessExpired() *Client {
	if c == nil || !c.Expires.IsZero() && !time.Now().Before(c.Expires) {
		return nil
	}
	return c
}

// KeyHeaders are those in which SDKs send a key that Caddy would log in clear.
var KeyHeaders = [...]string{"X-Api-Key", "Api-Key", "X-Goog-Api-Key"}

// identify returns the request's client, or nil. It moves a client key from
// those headers to Authorization, which the logs of later handlers mask.
func (a *Access) identify(r *http.Request) *Client {
	if a.Anonymous != nil {
		return a.user(r)
	}
	client := a.byKey(bearer(r)).unlessExpired()
	for _, name := range KeyHeaders {
		for _, key := range r.Header[name] {
			found := a.byKey(key)
			if name == "X-Api-Key" {
				client = cmp.Or(client, found.unlessExpired())
			}
			if found != nil && !a.KeepXAPIKey {
				r.Header.Del(name)
				if r.Header.Get("Authorization") == "" {
					r.Header.Set("Authorization", "Bearer "+key)
				}
			}
		}
	}
	return client
}

func (a *Access) byKey(key string) *Client { return a.Clients[sha256.Sum256([]byte(key))] }

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// isAdmin also takes the key as a Basic password, which browsers can send.
func (a *Access) isAdmin(r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	client := a.byKey(cmp.Or(password, bearer(r))).unlessExpired()
	return client != nil && client.Admin
}

// guards reports whether a request for none of the endpoints needs a client key.
// The app behind may read a path otherwise than Caddy does, so it must be open
// by both readings.
func (a *Access) guards(r *http.Request, routes route.Table) bool {
	if a.Anonymous != nil && !a.Anonymous.limited() || isPreflight(r) {
		return false
	}
	if lenient := route.Lenient(r.URL.Path); lenient != r.URL.Path {
		other, url := *r, *r.URL
		other.URL, url.Path, url.RawPath = &url, lenient, ""
		return a.guardsPath(r, routes) || a.guardsPath(&other, routes)
	}
	return a.guardsPath(r, routes)
}

// isPreflight finds a browser's CORS preflight, which cannot carry a key.
func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "" && r.ContentLength == 0
}

func (a *Access) guardsPath(r *http.Request, routes route.Table) bool {
	path, public := r.URL.Path, a.Public
	if routes.Contains(path) {
		public = a.PublicInBase
	} else if !a.GuardAll {
		return false
	}
	// An app that does not resolve ".." would see another path than the pattern did.
	return routes.Find(path) != nil || strings.Contains(path+"/", "/../") || !public.Match(r)
}
