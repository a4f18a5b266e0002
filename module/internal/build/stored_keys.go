package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/certmagic"
	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/gateway"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/keyring"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

const (
	// keysRefreshEvery is how often a node looks whether another has changed the keys.
	keysRefreshEvery = time.Second

	// keysReadTime bounds one refresh.
	keysReadTime = 10 * time.Second

	// keysChangeTime bounds one change. It allows for a dead node's lock to go stale.
	keysChangeTime = 30 * time.Second
)

// storedKeys are the client keys in Caddy's storage, as one app sees them.
type storedKeys struct {
	app     *App
	storage certmagic.Storage

	// ring is in the pool, so a reload keeps the known keys even if the storage is away.
	ring *keyring.Ring

	// accepted is whether any site has stored_keys.
	accepted bool

	// failing is whether the last refresh in the background failed.
	failing bool
}

// newStoredKeys returns the keys of a config's storage. It does not read them yet.
func newStoredKeys(ctx caddy.Context, a *App) *storedKeys {
	storage := ctx.Storage()
	place := fmt.Sprintf("%T", storage)
	if files, ok := storage.(*certmagic.FileStorage); ok {
		place = files.Path
	}
	return &storedKeys{app: a, storage: storage, ring: recall[keyring.Ring](a.memory, health.NewID("stored keys", place))}
}

// accept reads the keys for the first site that accepts them. That cannot wait for
// the app's start, since a server may start first.
func (k *storedKeys) accept(ctx context.Context) {
	if !k.accepted {
		k.accepted = true
		k.refresh(ctx)
	}
}

// watch keeps the keys fresh until ctx ends.
func (k *storedKeys) watch(ctx context.Context) {
	for _, key := range k.ring.Keys() {
		if k.lacksTeam(key) {
			k.app.logger.Warn("a stored key is not accepted, because its team is not declared",
				zap.String("client", key.Name), zap.String("team", key.Team))
		}
	}
	tick := time.Tick(keysRefreshEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			k.refresh(ctx)
		}
	}
}

// refresh reads what has changed. It logs the start and the end of a time of trouble.
func (k *storedKeys) refresh(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, keysReadTime)
	defer cancel()
	err := k.ring.Refresh(limited, k.storage)
	if ctx.Err() != nil {
		return
	}
	if err != nil && !k.failing {
		k.app.logger.Error("stored keys cannot be read; keeping those that are known, and trying again each second", zap.Error(err))
	}
	if err == nil && k.failing {
		k.app.logger.Info("stored keys can be read again")
	}
	k.failing = err != nil
}

// lacksTeam reports whether a key's team has left the config. Such a key is not
// accepted, because it would be free of all that the team was held to.
func (k *storedKeys) lacksTeam(key *keyring.Key) bool {
	return key.Team != "" && k.app.teams[key.Team] == nil
}

// recentClients has the clients of the stored keys that a site has lately been shown.
// They are made on demand, so that thousands of keys need no work at a reload.
type recentClients = lru.Cache[*keyring.Key, *gateway.Client]

func newRecentClients() *recentClients {
	const size = 4096
	cache, _ := lru.New[*keyring.Key, *gateway.Client](size) // It fails only for a size below 1.
	return cache
}

// storedClient returns the client of the stored key that has a hash, or nil. The ring
// is always asked first, so a revoked key's client is never used again.
func (s *Site) storedClient(hash digest) *gateway.Client {
	key := s.app.storedKeys.ring.Find(hash)
	if key == nil {
		return nil
	}
	client, made := s.recentClients.Get(key)
	if !made {
		client = s.newStoredClient(key)
		s.recentClients.Add(key, client)
	}
	return client
}

// newStoredClient returns the client of a stored key, or nil if it is not accepted.
func (s *Site) newStoredClient(key *keyring.Key) *gateway.Client {
	if s.app.storedKeys.lacksTeam(key) {
		return nil
	}
	team := cmp.Or(s.app.teamOf[key.Name], key.Team)
	limits, _ := s.config.MemberLimits(key.Limits, s.teamCombos(team)).Tighten(s.app.storedLimits(key))
	client := s.namedClient(key.Name, team, limits)
	client.Key = health.NewID("client", config.HashPrefix+key.Hash.String())
	client.Expires = key.Expires
	return client
}

// storedLimits returns the lowest budgets and rate limits that a stored key has on any
// site that accepts it. Those hold on every site, as they do for a key in the config.
func (a *App) storedLimits(key *keyring.Key) config.Limits {
	var lowest config.Limits
	for _, site := range a.sites {
		if site.config.StoredKeys {
			lowest, _ = lowest.Tighten(site.config.MemberLimits(key.Limits, nil))
		}
	}
	return lowest
}

// storedUser returns the client of a signed-in user who has a stored key, or nil. The
// user spends from that key's account, and so has its team, budgets and rate limits.
func (s *Site) storedUser(name string) *gateway.Client {
	keys := s.app.storedKeys
	key := keys.ring.Named(name)
	if key == nil || !keys.accepted || keys.lacksTeam(key) {
		return nil
	}
	return s.userClient(name, cmp.Or(s.app.teamOf[name], key.Team), s.app.storedLimits(key))
}

// keyedClients returns the client of each key that the site knows, stored or not.
func (s *Site) keyedClients() []*gateway.Client {
	var clients []*gateway.Client
	if s.config.StoredKeys {
		for _, key := range s.app.storedKeys.ring.Keys() {
			clients = append(clients, s.newStoredClient(key))
		}
	}
	for _, client := range s.Gateway().Access.Clients {
		clients = append(clients, client)
	}
	return slices.DeleteFunc(clients, func(c *gateway.Client) bool { return c == nil })
}

// StoredKeys returns the stored keys, for the admin API.
func (a *App) StoredKeys() status.StoredKeys { return a.storedKeys }

// List implements status.StoredKeys.
func (k *storedKeys) List(ctx context.Context) ([]keyring.Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, keysReadTime)
	defer cancel()
	if err := k.ring.Refresh(ctx, k.storage); err != nil {
		return nil, err
	}
	listings := []keyring.Listing{} // The API lists none as [], not as null.
	for _, key := range k.ring.Keys() {
		listings = append(listings, k.listing(key))
	}
	return listings, nil
}

// Add implements status.StoredKeys.
func (k *storedKeys) Add(ctx context.Context, order keyring.Order) (keyring.Listing, error) {
	terms, err := order.Terms(time.Now())
	if err == nil {
		err = k.app.global.CheckStoredKey(terms.Name, terms.Team, terms.Limits, k.app.siteConfigs())
	}
	if err == nil {
		err = k.checkUsable(terms)
	}
	if err != nil {
		return keyring.Listing{}, fmt.Errorf("%w: %w", keyring.ErrInvalid, err)
	}
	if k.app.hasClientCalled(terms.Name) {
		return keyring.Listing{}, fmt.Errorf("%w: the config has a client called %q", keyring.ErrNameTaken, terms.Name)
	}

	ctx, cancel := context.WithTimeout(ctx, keysChangeTime)
	defer cancel()
	key, secret, err := k.ring.Add(ctx, k.storage, terms)
	if err != nil {
		return keyring.Listing{}, err
	}
	k.app.logger.Info("stored key added", zap.String("client", key.Name), zap.String("key", key.Hash.ID()), zap.String("team", key.Team))
	listing := k.listing(key)
	listing.Secret = secret
	return listing, nil
}

// checkUsable refuses a key that names only combos which it would never be allowed.
func (k *storedKeys) checkUsable(terms keyring.Terms) error {
	if terms.Combos == nil || len(k.app.sites) == 0 {
		return nil
	}
	for _, site := range k.app.sites {
		allowed := site.config.MemberLimits(terms.Limits, site.teamCombos(terms.Team)).Combos
		if len(allowed) > 0 {
			return nil
		}
	}
	return errors.New("its team or all_clients allows none of its combos, so it could use nothing")
}

// Revoke implements status.StoredKeys.
func (k *storedKeys) Revoke(ctx context.Context, nameOrID string) (keyring.Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, keysChangeTime)
	defer cancel()
	key, err := k.ring.Revoke(ctx, k.storage, keyring.WithoutSecret(nameOrID))
	if errors.Is(err, keyring.ErrNoSuchKey) && k.app.hasClientCalled(nameOrID) {
		err = fmt.Errorf("%w; that client is in the config, so remove its client_key and reload", err)
	}
	if err != nil {
		return keyring.Listing{}, err
	}
	k.app.logger.Info("stored key revoked", zap.String("client", key.Name), zap.String("key", key.Hash.ID()))
	return keyring.Listing{ID: key.Hash.ID(), Terms: key.Terms}, nil
}

// listing returns a key as an operator is shown it.
func (k *storedKeys) listing(key *keyring.Key) keyring.Listing {
	listing := keyring.Listing{ID: key.Hash.ID(), Terms: key.Terms}

	// The config may since have put a client of that name in a team, which is then billed.
	listing.Team = cmp.Or(k.app.teamOf[key.Name], key.Team)
	switch {
	case !key.Expires.IsZero() && !time.Now().Before(key.Expires):
		listing.Problem = "it has expired"
	case k.lacksTeam(key):
		listing.Problem = "its team is not declared"
	case !k.accepted:
		listing.Problem = "no site has stored_keys"
	}
	return listing
}

// hasClientCalled reports whether the ledger knows a client of the config by that
// name. A stored key of the same name would spend from that client's account.
func (a *App) hasClientCalled(name string) bool {
	if slices.ContainsFunc(a.global.ClientKeys, func(k config.ClientKey) bool { return k.Name == name }) {
		return true
	}
	for _, c := range a.siteConfigs() {
		if c.AllowAnonymous && name == anonymousName {
			return true
		}
		for i := range c.ClientKeys {
			if c.ClientName(i) == name {
				return true
			}
		}
	}
	return false
}

// siteConfigs returns the config that each site runs.
func (a *App) siteConfigs() []*config.Config {
	var configs []*config.Config
	for _, site := range a.sites {
		configs = append(configs, &site.config)
	}
	return configs
}
