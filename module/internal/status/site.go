package status

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// A Site is one combos directive, as the admin API, the page, the metrics and
// the commands see it.
type Site interface {
	Name() string
	Combos() []Combo
	Receipts() *receipt.Store
	Clients() Clients

	// Ledger returns the one that all sites of a config share.
	Ledger() *ledger.Ledger

	// Clear forgets a target's waits and suspicions, if the site has that target.
	Clear(target string) bool

	// Checks returns one for each target and key.
	Checks() []Check
}

// A Check is one tiny request, yet to be sent.
type Check struct {
	Name string

	// Run returns an error if the request cannot be made.
	Run func(ctx context.Context, timeout time.Duration) (*receipt.Attempt, error)
}

// sites holds those that are provisioned. During a reload there are two configs,
// which their metrics registries tell apart.
var sites = struct {
	sync.Mutex
	of map[Site]*prometheus.Registry
}{of: make(map[Site]*prometheus.Registry)}

// Register adds a site to its config's.
func Register(config caddy.Context, site Site) {
	sites.Lock()
	defer sites.Unlock()
	sites.of[site] = config.GetMetricsRegistry()
}

// Unregister removes a site, if it was registered.
func Unregister(site Site) {
	sites.Lock()
	defer sites.Unlock()
	delete(sites.of, site)
}

// Sites returns those of one config, by name.
func Sites(config caddy.Context) (found []Site) {
	sites.Lock()
	defer sites.Unlock()
	for site, registry := range sites.of {
		if registry == config.GetMetricsRegistry() {
			found = append(found, site)
		}
	}
	slices.SortFunc(found, func(a, b Site) int { return strings.Compare(a.Name(), b.Name()) })
	return found
}

// Combos returns the combos of all those sites, with all their trouble.
func Combos(sites []Site) []Combo {
	combos := []Combo{}
	for _, site := range sites {
		own := site.Combos()
		nameOutages(own, site.Receipts().Recent(), time.Now())
		combos = append(combos, own...)
	}
	return combos
}
