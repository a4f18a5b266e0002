package build

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
	"github.com/caddycombo/caddy-combo/module/check"
	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/gateway"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/keep"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
)

// declared has the providers and client keys that were written in one place,
// either globally or in one site, with their secrets.
type declared struct {
	secrets    secrets
	clientKeys []*secret
	providers  []*provider
}

// A Site is one handler while its config runs. It keeps the parts that are loaded
// once, and builds a gateway from them whenever one is needed.
type Site struct {
	app    *App
	logger *zap.Logger
	place  place
	loaded time.Time

	// written is the handler's config as it was given. config also has the global
	// declarations and the defaults.
	written *config.Config
	config  config.Config

	// own has what the site itself declares.
	own declared

	// These have the global elements and then the site's own. Each list is in the
	// order of the config's client keys, providers or combos.
	clientKeys []*secret
	providers  []*provider
	strategies []caddy.Module
	checks     [][]check.Check

	// dynamic has those of the providers whose replicas are looked up.
	dynamic []*provider

	// declaredTeams has the combos of each team in the config, which are nil for all.
	declaredTeams map[string][]string

	// recentClients is nil unless the site accepts stored keys.
	recentClients *recentClients

	// store is nil if the site shares nothing with other nodes.
	store  *store
	prices prices

	// keeper is nil if the site keeps no responses.
	keeper *keep.Keeper

	// announce tells operators that a target has gone down or come back.
	announce func(provider, model string, s health.Status)

	built atomic.Pointer[built]
}

// open loads the site's config and builds its first gateway. The site must be
// closed even if that fails.
func (s *Site) open(ctx caddy.Context) error {
	s.place = findPlace(ctx, s.app.siteNames)
	inherited, err := s.written.Inherit(s.app.global)
	if err != nil {
		return err
	}
	s.config = inherited.WithDefaults()
	s.logger = ctx.Logger()
	s.loaded = time.Now()

	if err := s.loadDeclarations(ctx); err != nil {
		return err
	}
	if err := s.joinApp(); err != nil {
		return err
	}
	if err := s.maskLogs(); err != nil {
		return err
	}
	s.announce, err = telemetry.Announcer(ctx)
	if err != nil {
		return err
	}
	s.app.announceBudget, err = telemetry.BudgetAnnouncer(ctx)
	if err != nil {
		return err
	}
	if s.config.StoredKeys {
		s.app.storedKeys.accept(ctx)
		s.recentClients = newRecentClients()
	}

	// These checks need the models, which only a gateway has.
	s.build()
	if err := s.checkCombos(); err != nil {
		return err
	}
	if err := s.checkPrices(); err != nil {
		return err
	}
	if err := s.checkSharedPrices(); err != nil {
		return err
	}

	if s.place.server != nil {
		s.place.server.RegisterOnShutdown(s.app.sockets.Close)
		s.place.server.RegisterOnStop(s.haltIfExiting)
	}
	return nil
}

// loadDeclarations loads the site's own secrets and modules, and puts them after
// the global ones.
func (s *Site) loadDeclarations(ctx caddy.Context) error {
	var found mistakes.List
	found.AddAbout("prices", s.prices.load(s.config.Prices))

	var globalKeys []*secret
	if s.hasGlobalKeys() {
		globalKeys = s.app.clientKeys
	}
	found.Add(s.own.loadClientKeys(s.written.ClientKeys, "client_key", globalKeys, s.logger))
	s.clientKeys = slices.Concat(globalKeys, s.own.clientKeys)

	found.Add(s.own.loadProviders(ctx, s.written.Providers, s.app.memory))
	s.providers = slices.Concat(s.app.providers, s.own.providers)
	for _, p := range s.providers {
		if p.discovery != nil {
			s.dynamic = append(s.dynamic, p)
		}
	}

	found.Add(s.loadCombos(ctx))
	if err := found.Err(); err != nil {
		return err
	}
	s.shareStrategies()
	return nil
}

// joinApp connects the site to the ledger, the store and the clients' limits.
func (s *Site) joinApp() error {
	if err := s.app.openLedger(s.config.Ledger); err != nil {
		return err
	}
	if s.config.State != nil {
		store, err := s.app.openStore(s.config.State)
		if err != nil {
			return fmt.Errorf("state redis: %w", err)
		}
		s.store = store
	}
	s.openKeeper()
	s.declaredTeams = make(map[string][]string)
	for _, team := range s.config.Teams {
		s.declaredTeams[team.Name] = team.Combos
	}
	return s.app.addLimits(&s.config)
}

// hiddenTexts returns the secrets that must be taken out of the site's errors.
func (s *Site) hiddenTexts() []string {
	return slices.Concat(s.app.secrets.hidden(), s.own.secrets.hidden())
}

// haltIfExiting ends the requests that have outlasted the grace period. Caddy
// calls it while the logs and the ledger are still open, so they are recorded.
func (s *Site) haltIfExiting(grace context.Context) error {
	if caddy.Exiting() {
		s.app.sockets.Turns.Wait(grace) // Caddy has waited for the other requests, but knows nothing of these.
		s.Gateway().Running.Halt()
	}
	return nil
}

// ServeHTTP serves a request with the site's gateway.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	s.app.users.Add(1)
	defer s.app.leave()
	s.awaitReplicas()
	return s.Gateway().ServeHTTP(w, r, next)
}

// Gateway returns the gateway that serves the site's requests now.
func (s *Site) Gateway() *gateway.Gateway { return s.built.Load().gateway }

// close frees what only this site holds.
func (s *Site) close() error {
	if b := s.built.Load(); b != nil {
		b.memory.release()
	}
	return s.own.closeProviders()
}
