package module

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// A client is a provisioned ClientKey, or whoever may come without one.
type client struct {
	name   string
	digest [sha256.Size]byte // of the key, so that comparing hides its length too
	id     health.ID
	combos []string
	admin  bool
	lane   []slot.Limit
}

var anonymous = &client{name: "anonymous"}

func (c *client) mayUse(combo string) bool {
	return c.combos == nil || slices.Contains(c.combos, combo)
}

func (h *Handler) provisionClients(known *secrets) error {
	for i, config := range h.ClientKeys {
		key, err := known.key(config.Key)
		if err == nil && h.clientWith(key) != nil {
			err = errors.New("it is a duplicate")
		}
		if err != nil {
			return fmt.Errorf("client_key %d: %w", i+1, err)
		}
		h.clients = append(h.clients, &client{
			name:   h.clientName(i),
			digest: sha256.Sum256([]byte(key)),
			id:     health.NewID("client", key),
			combos: config.Combos,
			admin:  config.Admin,
			lane:   []slot.Limit{{Gate: recall[slot.Gate](h.memory, h.site.id.Sub("lane", key)), Max: config.MaxConcurrent}},
		})
	}
	return nil
}

// clientWith returns the client that has this key, in constant time, or nil.
func (h *Handler) clientWith(key string) (found *client) {
	if key == "" {
		return nil
	}
	digest := sha256.Sum256([]byte(key))
	for _, c := range h.clients {
		if subtle.ConstantTimeCompare(digest[:], c.digest[:]) == 1 {
			found = c
		}
	}
	return found
}

// byAPIKey returns the client that the x-api-key header names, or nil.
func (h *Handler) byAPIKey(r *http.Request) *client {
	for _, key := range r.Header["X-Api-Key"] {
		if c := h.clientWith(key); c != nil {
			return c
		}
	}
	return nil
}

// byBearer returns the client that a bearer token names, or nil.
func (h *Handler) byBearer(r *http.Request) *client {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil
	}
	return h.clientWith(strings.TrimSpace(token))
}

// isAdmin also takes the key as a Basic password, which browsers can send.
func (h *Handler) isAdmin(r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	return slices.ContainsFunc([]*client{h.byBearer(r), h.clientWith(password)}, func(c *client) bool { return c != nil && c.admin })
}
