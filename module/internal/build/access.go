package build

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/gateway"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/route"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

func (s *Site) loadClientKeys(caddy.Context) error {
	taken := make(map[string]bool)
	for i, k := range s.config.ClientKeys {
		key, err := s.secrets.addKey(fmt.Sprintf("client_key %d", i+1), k.Key, taken)
		if err != nil {
			return err
		}
		key.revocable = true
		s.clientKeys = append(s.clientKeys, key)
	}
	return nil
}

func (s *Site) buildAccess(m *memory, routes route.Table) gateway.Access {
	c := &s.config
	a := gateway.Access{
		Clients:     make(map[[sha256.Size]byte]*gateway.Client, len(c.ClientKeys)),
		GuardAll:    slices.ContainsFunc(c.Providers, func(p config.Provider) bool { return p.Next }),
		KeepXAPIKey: c.LogXAPIKey,
	}
	if c.AllowAnonymous {
		a.Anonymous = &gateway.Client{Name: "anonymous", ID: health.NewID("anonymous")}
	}
	for _, pattern := range c.Public {
		if !strings.Contains(pattern, "{") { // as the matcher's own Provision does
			pattern = strings.ToLower(pattern)
		}
		if a.Public = append(a.Public, pattern); strings.HasPrefix(pattern, strings.ToLower(routes.Base)) {
			a.PublicInBase = append(a.PublicInBase, pattern)
		}
	}
	for i, key := range s.clientKeys {
		digest := sha256.Sum256([]byte(key.value))
		if _, taken := a.Clients[digest]; taken {
			s.logger.Warn("two clients have one key; it is not accepted", zap.String("secret", key.name))
			a.Clients[digest] = nil
		} else if key.value != "" {
			a.Clients[digest] = s.buildClient(m, i, key.value)
		}
	}
	return a
}

func (s *Site) buildClient(m *memory, index int, key string) *gateway.Client {
	k := s.config.ClientKeys[index]
	c := &gateway.Client{Name: cmp.Or(k.Name, fmt.Sprintf("key-%d", index+1)), Key: health.NewID("client", key), Admin: k.Admin}
	if c.ID = c.Key; k.Name != "" {
		c.ID = health.NewID("client name", k.Name)
	}
	if k.Combos != nil {
		c.Combos = make(map[string]bool)
		for _, name := range k.Combos {
			c.Combos[name] = true
		}
	}
	c.Limits = []slot.Limit{{Counter: recall[slot.Counter](m, s.place.id.Sub("client", c.ID.String())), Max: k.MaxConcurrent}}
	return c
}
