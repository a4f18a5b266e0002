package build

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/gateway"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/route"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// anonymousName is the client of a request that has no key, and nobody signed in.
const anonymousName = "anonymous"

// A digest is the SHA-256 of a client key.
type digest = [sha256.Size]byte

// loadClientKeys resolves client keys, none of which may repeat another or one of
// the inherited keys. Errors call a key by the label and its position.
func (d *declared) loadClientKeys(keys []config.ClientKey, label string, inherited []*secret, logger *zap.Logger) error {
	taken := make(map[digest]bool)
	for _, key := range inherited {
		if sum, err := digestOf(key.value); err == nil {
			taken[sum] = true
		}
	}
	var found mistakes.List
	for i, k := range keys {
		key, err := d.secrets.addClientKey(fmt.Sprintf("%s %d", label, i+1), k.Key, logger)
		if err != nil {
			found.Add(err)
			continue
		}
		d.clientKeys = append(d.clientKeys, key)
		if key.value == "" {
			continue // The key is locked out until its file is back.
		}
		sum, err := digestOf(key.value)
		if err != nil {
			found.AddAbout(key.name, err)
			continue
		}
		if taken[sum] {
			found.Addf("%s: it is a duplicate", key.name)
		}
		taken[sum] = true
	}
	return found.Err()
}

// digestOf returns the digest of a client key. The config may hold the digest in
// place of the key.
func digestOf(key string) (digest, error) {
	// The prefix counts in any case. Otherwise SHA256:... would be a plain key,
	// and whoever read the config could use it.
	text, isHash := strings.CutPrefix(strings.ToLower(key), config.HashPrefix)
	if !isHash {
		return sha256.Sum256([]byte(key)), nil
	}
	decoded, err := hex.DecodeString(text)
	if err != nil || len(decoded) != sha256.Size {
		return digest{}, errors.New(config.HashPrefix + " needs 64 hex digits after it")
	}
	if digest(decoded) == sha256.Sum256(nil) {
		return digest{}, errors.New("that is the hash of an empty key")
	}
	return digest(decoded), nil
}

// buildAccess returns who may reach what, with the client keys as they now stand.
func (s *Site) buildAccess(m *memory, routes route.Table) gateway.Access {
	c := &s.config
	access := gateway.Access{
		Clients:     s.buildClients(),
		InFlight:    recall[slot.Group](m, s.clientScope().Sub("clients")),
		GuardAll:    slices.ContainsFunc(c.Providers, func(p config.Provider) bool { return p.Next }),
		KeepXAPIKey: c.LogXAPIKey,
	}
	if c.StoredKeys {
		access.Stored = s.storedClient
	}
	if c.AllowAnonymous {
		access.Anonymous = s.newClient(anonymousName, health.NewID("anonymous"), "", c.MemberLimits(config.Limits{}, nil))
		access.User = s.namedUser
	}
	for _, pattern := range c.Public {
		// Caddy's path matcher does the same when it is provisioned.
		if !strings.Contains(pattern, "{") {
			pattern = strings.ToLower(pattern)
		}
		access.Public = append(access.Public, pattern)
		if strings.HasPrefix(pattern, strings.ToLower(routes.Base)) {
			access.PublicInBase = append(access.PublicInBase, pattern)
		}
	}
	return access
}

// buildClients returns the client of each key. Files can change after the config
// has been checked, so a bad key is left out with a warning.
func (s *Site) buildClients() map[digest]*gateway.Client {
	clients := make(map[digest]*gateway.Client, len(s.clientKeys))
	limits := s.config.ClientLimits()
	for i, key := range s.clientKeys {
		if key.value == "" {
			continue // The key is locked out, which has been logged.
		}
		sum, err := digestOf(key.value)
		if err != nil {
			s.logger.Warn("a client's hash is not accepted", zap.String("secret", key.name), zap.Error(err))
			continue
		}
		if _, taken := clients[sum]; taken {
			s.logger.Warn("two clients have one key; it is not accepted", zap.String("secret", key.name))
			clients[sum] = nil
			continue
		}
		clients[sum] = s.buildClient(i, key.value, limits[i])
	}
	return clients
}

// buildClient returns the client of the key at that position in the config.
func (s *Site) buildClient(index int, key string, limits config.Limits) *gateway.Client {
	k := s.config.ClientKeys[index]
	keyID := health.NewID("client", key)

	var client *gateway.Client
	if k.Name != "" {
		client = s.namedClient(k.Name, s.app.teamOf[k.Name], limits)
	} else {
		client = s.newClient(s.config.ClientName(index), keyID, k.Team, limits)
	}
	client.Key = keyID
	client.Admin = k.Admin
	client.Expires, _ = config.ParseExpiry(k.Expires) // It has been checked.
	return client
}

// namedUser returns the client of a signed-in user whose name has limits or a team
// elsewhere. It returns nil for any other user.
func (s *Site) namedUser(name string) *gateway.Client {
	if client := s.storedUser(name); client != nil {
		return client
	}
	_, hasLimits := s.app.limits[name]
	team := s.app.teamOf[name]
	if !hasLimits && team == "" {
		return nil
	}
	return s.userClient(name, team, config.Limits{})
}

// userClient returns the client of a signed-in user. A user spends from the account of
// the client of that name, and so is held to that client's limits as well as to each_client.
func (s *Site) userClient(name, team string, stored config.Limits) *gateway.Client {
	limits, _ := s.config.MemberLimits(config.Limits{}, s.teamCombos(team)).Tighten(stored)
	return s.namedClient(name, team, limits)
}
