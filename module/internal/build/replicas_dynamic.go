package build

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"
)

const (
	// lookUpEvery is how often a source is asked. Caddy's sources answer from a cache of
	// their own, so it is their refresh option that says how often DNS is asked.
	lookUpEvery = time.Second

	// lookUpTimeout bounds one lookup, and so how long the first requests wait for it.
	lookUpTimeout = 5 * time.Second
)

// A discovery keeps a provider's replicas in step with one of Caddy's upstream sources.
//
// A gateway never changes. So when the addresses do, the sites build new gateways, as they
// do for a changed secret. What was remembered of a replica goes with its last gateway.
type discovery struct {
	sources []*source

	// addresses are the replicas' hosts and ports, sorted. App.rebuilding guards them.
	addresses []string

	// first makes the first lookup. That is not done at load, since a config that is only
	// validated must not ask DNS.
	first sync.Once
}

// loadDiscovery loads the provider's dynamic source, if it has one.
func (p *provider) loadDiscovery(ctx caddy.Context, m *memory) error {
	raw := p.config.DynamicUpstreamsRaw
	if raw == nil {
		return nil
	}
	sources, err := loadSources(ctx, m, raw)
	if err != nil {
		return fmt.Errorf("dynamic: %w", err)
	}

	d := &discovery{sources: sources, addresses: latestAddresses(sources)}
	hasAnswered := func(s *source) bool { return s.latest.Load() != nil }
	if slices.ContainsFunc(sources, hasAnswered) {
		d.skipFirst()
	}
	p.discovery = d
	return nil
}

// skipFirst sees to it that no first lookup begins, and waits for one that has.
func (d *discovery) skipFirst() { d.first.Do(func() {}) }

// awaitReplicas returns once each of the site's dynamic providers has been looked up.
// Caddy may hand the site a request before it has started the app.
func (s *Site) awaitReplicas() {
	for _, p := range s.dynamic {
		s.app.discoverFirst(p)
	}
}

func (a *App) discoverFirst(p *provider) {
	p.discovery.first.Do(func() { a.discover(context.Background(), p) })
}

// watchReplicas follows a provider's dynamic source until ctx ends.
func (a *App) watchReplicas(ctx context.Context, p *provider) {
	a.discoverFirst(p)
	tick := time.Tick(lookUpEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			a.discover(ctx, p)
		}
	}
}

// discover asks each source once. If the replicas have changed, it rebuilds the gateway of
// each site that has the provider. If a source fails, its replicas stay as they are.
func (a *App) discover(ctx context.Context, p *provider) {
	d := p.discovery
	name := zap.String("provider", p.config.Name)
	for _, s := range d.sources {
		found, err := s.lookUp(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			s.latest.Store(&found)
		} else if !s.failing {
			a.logger.Warn("cannot look up replicas; keeping those that are known", name, zap.Error(err))
		}
		s.failing = err != nil
	}
	addresses := latestAddresses(d.sources)

	a.rebuilding.Lock()
	defer a.rebuilding.Unlock()
	if slices.Equal(addresses, d.addresses) {
		return
	}
	d.addresses = addresses
	for _, site := range a.sites {
		if slices.Contains(site.dynamic, p) {
			site.build()
			site.reassess(p)
		}
	}
	a.logger.Info("replicas changed", name, zap.Strings("upstreams", addresses))
}

// allProviders returns the global providers, and those of each site.
func (a *App) allProviders() []*provider {
	all := slices.Clone(a.providers)
	for _, site := range a.sites {
		all = append(all, site.own.providers...)
	}
	return all
}

// startReplicas begins the lookups and the health checks, which go on until ctx ends.
func (a *App) startReplicas(ctx context.Context) {
	for _, p := range a.allProviders() {
		if p.discovery != nil {
			a.background.Go(func() { a.watchReplicas(ctx, p) })
		}
		if p.checker != nil {
			a.background.Go(func() { a.watchHealth(ctx, p) })
		}
	}
}

// closeReplicas keeps a late request from building a gateway once the app has closed.
func (a *App) closeReplicas() {
	for _, p := range a.allProviders() {
		if p.discovery != nil {
			p.discovery.skipFirst()
		}
	}
}
