package gateway

import (
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// A Client is whoever presents one key.
type Client struct {
	ledger.Client

	// Key identifies the key, and ID the client, which may have several.
	Key, ID health.ID

	// Combos is nil if it may use them all.
	Combos map[string]bool

	// Admin is whether it may open the status page.
	Admin bool

	MaxConcurrent int       // zero for no limit
	Expires       time.Time // zero for never
}

// limited reports whether the client may reach only combos. A metered client is
// kept to them too, since nothing else behind the directive is metered.
func (c *Client) limited() bool { return c.Combos != nil || c.Metered() }

func (c *Client) mayUse(combo string) bool { return c.Combos == nil || c.Combos[combo] }

// unlessExpired returns nil in place of a client whose key has expired.
func (c *Client) unlessExpired() *Client {
	if c == nil || !c.Expires.IsZero() && !time.Now().Before(c.Expires) {
		return nil
	}
	return c
}

// takeSlot returns a slot under the client's max_concurrent, or nil.
func (x *exchange) takeSlot() *slot.Slot {
	return x.gateway.Engine.Slots.TakeIn(x.gateway.Access.InFlight, x.client.Account, x.client.MaxConcurrent)
}

// maxUserName bounds a name that may come from a header.
const maxUserName = 128

// user returns the client of a site that allows anonymous requests. If the site has
// authenticated someone ahead of us, that is a client of its own, with the same limits.
func (a *Access) user(r *http.Request) *Client {
	name, _ := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer).GetString("http.auth.user.id")
	if name == "" {
		return a.Anonymous
	}
	if user := a.User(name); user != nil {
		return user
	}
	user := *a.Anonymous
	user.ID = health.NewID("client name", name)
	user.Name, user.Account = name, user.ID.String()
	if len(name) > maxUserName || !utf8.ValidString(name) {
		// The id keeps apart two long names that start alike.
		user.Name = failure.Clamp(strings.ToValidUTF8(name, "?"), maxUserName) + "~" + user.Account
	}
	return &user
}

// refuseKey answers a request that has no good key, and counts it.
func (x *exchange) refuseKey() {
	r, access := x.inbound.Request, &x.gateway.Access
	refused, why := noKey, "unknown"
	switch {
	case x.key.text == "" && hasKeyInQuery(r):
		why = "missing"
		refused.message = "A client key is not accepted in the URL, where it would be logged. Send it in the header " +
			strings.ToLower(x.protocol.KeyHeader()) + ", or as a bearer token"
	case x.key.text == "":
		why = "missing"
	case access.byKey(x.key) != nil:
		refused.message, why = "This client key has expired", "expired"
	}
	x.gateway.Metrics.RefuseKey(why)
	x.logRefusedKey(why)
	x.refuseUnread(refused)
}
