package gateway

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/route"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// Access says who may reach what.
type Access struct {
	// Clients are by the SHA-256 of their keys, so that the time of a look-up
	// tells nothing of a key. A key that two clients share has a nil entry.
	Clients map[[sha256.Size]byte]*Client

	// Stored, if set, returns the client of a stored key by its SHA-256, or nil.
	Stored func([sha256.Size]byte) *Client

	// Anonymous, if set, stands for everyone.
	Anonymous *Client

	// User returns the client of a signed-in user who has limits or a team of their
	// own, or nil. It is set if Anonymous is, and its clients take the place of that one.
	User func(name string) *Client

	// InFlight counts each client's requests.
	InFlight *slot.Group

	// GuardAll is whether paths outside the base path need a key too.
	GuardAll bool

	// Public opens paths outside the base path, and PublicInBase those under it.
	Public, PublicInBase caddyhttp.MatchPath

	// KeepXAPIKey leaves a client key in x-api-key, where Caddy's logs print it.
	KeepXAPIKey bool
}

// KeyHeaders are those in which SDKs send a key that Caddy would log in clear.
var KeyHeaders = protocols.KeyHeaders

// identify returns the request's client, or nil, and the key that it goes by. Of
// several keys that is the first that is good, or else the first.
//
// It moves a client key from the other key headers to Authorization. The logs of
// later handlers mask that header, and would print the others.
func (a *Access) identify(r *http.Request) (client *Client, key clientKey) {
	if a.Anonymous != nil {
		return a.user(r), clientKey{}
	}
	key = newClientKey(bearer(r))
	client = a.byKey(key).unlessExpired()
	for _, name := range protocols.KeyHeaders {
		for _, text := range r.Header[name] {
			other := newClientKey(text)
			found := a.byKey(other)
			if client == nil && (key.text == "" || found.unlessExpired() != nil) {
				client, key = found.unlessExpired(), other
			}
			if found == nil || a.KeepXAPIKey {
				continue
			}
			r.Header.Del(name)
			if r.Header.Get("Authorization") == "" {
				r.Header.Set("Authorization", "Bearer "+text)
			}
		}
	}
	return client, key
}

// A clientKey is a key as a request gave it, and the hash by which we know it.
type clientKey struct {
	text string
	hash [sha256.Size]byte
}

func newClientKey(text string) clientKey {
	return clientKey{text: text, hash: sha256.Sum256([]byte(text))}
}

// byKey returns the client of a key, or nil. The config comes before the stored keys.
func (a *Access) byKey(key clientKey) *Client {
	if client, inConfig := a.Clients[key.hash]; inConfig || a.Stored == nil {
		return client
	}
	return a.Stored(key.hash)
}

// wasRevoked reports whether a client key that was good when its request arrived is
// no longer known. Only a stored key can go while a gateway lasts.
func (a *Access) wasRevoked(key clientKey) bool {
	return a.Stored != nil && a.Anonymous == nil && a.byKey(key) == nil
}

// bearer returns a request's bearer token, or "".
func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// sharer returns the name under which a client's share of max_buffered is counted.
// It is empty if there is no other client to leave room for.
func (a *Access) sharer(client *Client) string {
	if client == nil || client == a.Anonymous {
		return ""
	}
	if a.Anonymous != nil || a.Stored != nil { // Other users, or other keys, may come at any time.
		return client.Account
	}
	for _, other := range a.Clients {
		if other != nil && other.ID != client.ID {
			return client.Account
		}
	}
	return ""
}

// isAdmin reports whether a request has an admin's key. The key may also be a Basic
// password, which is what a browser can send.
func (a *Access) isAdmin(r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	client := a.byKey(newClientKey(cmp.Or(password, bearer(r)))).unlessExpired()
	return client != nil && client.Admin
}

// guards reports whether a request for none of the endpoints needs a client key.
// The app behind may read a path otherwise than Caddy does, so it must be open
// by both readings.
func (a *Access) guards(r *http.Request, client *Client, routes route.Table) bool {
	if a.Anonymous != nil && !client.limited() || isPreflight(r) {
		return false
	}
	if lenient := route.Lenient(r.URL.Path); lenient != r.URL.Path {
		other, url := *r, *r.URL
		url.Path, url.RawPath = lenient, ""
		other.URL = &url
		return a.guardsPath(r, routes) || a.guardsPath(&other, routes)
	}
	return a.guardsPath(r, routes)
}

// isPreflight finds a browser's CORS preflight, which cannot carry a key.
func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "" && r.ContentLength == 0
}

// guardsPath is guards for one reading of the path.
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
