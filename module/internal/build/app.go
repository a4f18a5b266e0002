package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/history"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/socket"
	"github.com/caddycombo/caddy-combo/module/internal/status"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
)

// An App owns all that the sites of one config share, and the sites themselves.
//
// Caddy loads the app, adds each site, and then starts the app, all on one
// goroutine. A config that is only validated or checked is never started. After
// the start, only changed secrets and replicas change anything.
type App struct {
	global *config.Declarations
	logger *zap.Logger

	// memory keeps the process's tables alive for as long as the app has users. Those are
	// the config, until it is unloaded, and each running request. A request may hold the
	// ledger's file open through a config with no combos, and the config after that must
	// find it in the tables.
	memory        *memory
	users         atomic.Int64
	releaseMemory sync.Once

	// declared has the global providers and client keys. They are loaded once, so
	// all sites share their connections and credentials.
	declared

	// strategies has the strategy of each global combo, by the combo's name.
	strategies map[string]caddy.Module

	// limits has the lowest budgets and rate limits of each named client, from
	// all the sites.
	limits map[string]config.Limits

	// allClients and teams are the accounts that clients share. teamOf has the team
	// of each named client that is in one.
	allClients *sharedAccount
	teams      map[string]*sharedAccount
	teamOf     map[string]string

	// announceBudget tells operators that a budget is nearly or wholly spent. It is
	// nil if there is no site.
	announceBudget func(ledger.Notice)

	// storedKeys is nil until the app is loaded.
	storedKeys *storedKeys

	// ledger is nil until the global declarations or a site have opened it.
	ledger *ledger.Ledger

	// history keeps the receipts of requests that went wrong. It is nil if the ledger
	// has no file.
	history *history.Archive

	// kept has the responses that clients leave on the server.
	kept keptResponses

	// stores has each store that a site names.
	stores map[health.ID]*store

	// sockets has the open WebSockets of all the sites.
	sockets socket.Group

	// siteNames has the names that sites have taken.
	siteNames map[string]bool

	// mu guards sites, which a scrape of the metrics may read while sites are added.
	mu    sync.Mutex
	sites []*Site

	// rebuilding is held to change what gateways are built from, and to build them,
	// once the app may be serving.
	rebuilding sync.Mutex

	// started is set once no more sites can be added.
	started atomic.Bool

	// stop ends the work in the background. It is nil until the app has started.
	stop       context.CancelFunc
	background sync.WaitGroup
}

// NewApp returns an app with those global declarations. It must be loaded before
// it is used, and closed even if that fails.
func NewApp(ctx caddy.Context, global *config.Declarations) *App {
	a := &App{
		global:     global,
		logger:     ctx.Logger(),
		memory:     newMemory(),
		strategies: make(map[string]caddy.Module),
		limits:     make(map[string]config.Limits),
		allClients: newSharedAccount(ledger.OfAllClients, ""),
		teams:      make(map[string]*sharedAccount),
		teamOf:     make(map[string]string),
		stores:     make(map[health.ID]*store),
		siteNames:  make(map[string]bool),
	}
	a.users.Store(1)
	a.sockets.Turns = &a.memory.process.turns
	return a
}

// Load checks the global declarations, and loads their secrets and modules.
func (a *App) Load(ctx caddy.Context) error {
	if err := a.global.Check(); err != nil {
		return err
	}
	var found mistakes.List
	found.Add(a.loadClientKeys(a.global.ClientKeys, "global client_key", nil, a.logger))
	found.Add(a.loadProviders(ctx, a.global.Providers, a.memory))
	if err := found.Err(); err != nil {
		return err
	}
	a.storedKeys = newStoredKeys(ctx, a)
	a.addSharedAccounts(a.global)
	for _, key := range a.global.ClientKeys {
		a.tightenLimits(key.Name, key.Limits)
		if _, err := a.joinTeam(key.Name, key.Team); err != nil {
			return err
		}
	}
	if a.global.Ledger != "" {
		if err := a.openLedger(a.global.Ledger); err != nil {
			return err
		}
	}
	if err := ctx.GetMetricsRegistry().Register(telemetry.BudgetGauges(a.balances)); err != nil {
		return err
	}
	snapshot := func() []status.Combo { return status.Combos(a.Sites()) }
	return a.memory.process.metrics.Register(ctx.GetMetricsRegistry(), snapshot)
}

// AddSite loads the site of one handler. The app closes the site.
func (a *App) AddSite(ctx caddy.Context, written *config.Config) (*Site, error) {
	site := &Site{app: a, written: written}
	if err := site.open(ctx); err != nil {
		// Caddy names a route only by its position, which an operator cannot find.
		if site.Name() != "" {
			err = fmt.Errorf("site %q: %w", site.Name(), err)
		}
		return nil, errors.Join(err, site.close())
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sites = append(a.sites, site)
	return site, nil
}

// Sites returns the sites in the order of their names.
func (a *App) Sites() []status.Site {
	a.mu.Lock()
	defer a.mu.Unlock()
	sites := make([]status.Site, len(a.sites))
	for i, site := range a.sites {
		sites[i] = site
	}
	slices.SortFunc(sites, func(x, y status.Site) int { return strings.Compare(x.Name(), y.Name()) })
	return sites
}

// Start begins the work that only a running config does.
func (a *App) Start() {
	a.warnOfUnused()

	// The stores come first, so that the ledger knows to wait for their counts.
	a.shareSpend()
	a.memory.process.apps.add(a)
	a.started.Store(true)

	ctx, stop := context.WithCancel(context.Background())
	a.stop = stop
	a.startReplicas(ctx)
	if a.storedKeys.accepted {
		a.background.Go(func() { a.storedKeys.watch(ctx) })
	}
	if a.hasSecretFiles() {
		a.background.Go(func() { a.watchSecrets(ctx) })
	}
}

// warnOfUnused logs the global declarations that no site can use. They cannot be
// refused at load, because Caddy does not say which site is the last.
func (a *App) warnOfUnused() {
	for _, err := range a.global.Unused(a.siteConfigs()) {
		a.logger.Warn("no site can use a global declaration", zap.Error(err))
	}
}

// Close frees all that the app and its sites hold.
func (a *App) Close() error {
	a.sockets.Close()
	if a.stop != nil {
		a.memory.process.apps.remove(a)
		a.stop()
		a.background.Wait()
	}
	a.closeReplicas()

	// The stores send the last charges, so they close before the ledger does.
	var errs []error
	for _, store := range a.stores {
		errs = append(errs, store.close())
	}
	if a.ledger != nil {
		a.ledger.Close()
	}
	a.stopKeeping()
	for _, site := range a.sites {
		errs = append(errs, site.close())
	}
	errs = append(errs, a.closeProviders())
	a.leave()
	return errors.Join(errs...)
}

// leave ends one use of the app. The count can reach zero more than once, since an
// earlier handler may delay a request until after the app has closed.
func (a *App) leave() {
	if a.users.Add(-1) == 0 {
		a.releaseMemory.Do(a.memory.release)
	}
}
