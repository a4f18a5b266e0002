package module

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
)

// pool holds all that outlives a config. A reload provisions the new handlers
// before it cleans up the old, so whatever both name is carried over.
var pool = caddy.NewUsagePool()

// process is what all handlers share.
type process struct {
	slots               slot.Pool
	sessions, responses *health.PinTable
	metrics             *telemetry.Metrics
}

// Destruct implements caddy.Destructor.
func (p *process) Destruct() error {
	p.sessions.Close()
	p.responses.Close()
	return nil
}

// memory is one handler's references into the pool.
type memory struct {
	*process
	ids []health.ID
}

func newMemory() (*memory, error) {
	id := health.NewID("process")
	shared, _, err := pool.LoadOrNew(id, func() (caddy.Destructor, error) {
		return &process{sessions: health.NewPinTable(), responses: health.NewPinTable(), metrics: telemetry.NewMetrics()}, nil
	})
	if err != nil {
		return nil, err
	}
	return &memory{shared.(*process), []health.ID{id}}, nil
}

// recall returns the T of that id, which starts as the zero value.
func recall[T any](m *memory, id health.ID) *T {
	value, _ := pool.LoadOrStore(id, new(T))
	m.ids = append(m.ids, id)
	return value.(*T)
}

func (m *memory) release() (err error) {
	for _, id := range m.ids {
		_, failed := pool.Delete(id)
		err = errors.Join(err, failed)
	}
	m.ids = nil
	return err
}

// handlers lists those that are provisioned, for the admin API, the metrics and
// the check command. During a reload it holds two configs' worth.
var handlers struct {
	sync.Mutex
	list []*Handler
}

// handlersOf returns the handlers of one config, which its registry identifies.
func handlersOf(config *prometheus.Registry) []*Handler {
	handlers.Lock()
	defer handlers.Unlock()
	found := slices.DeleteFunc(slices.Clone(handlers.list), func(h *Handler) bool { return h.ctx.GetMetricsRegistry() != config })
	slices.SortFunc(found, func(a, b *Handler) int { return strings.Compare(a.site.name, b.site.name) })
	return found
}

func (h *Handler) enlist() {
	handlers.Lock()
	defer handlers.Unlock()
	handlers.list = append(handlers.list, h)
}

func (h *Handler) delist() {
	handlers.Lock()
	defer handlers.Unlock()
	handlers.list = slices.DeleteFunc(handlers.list, func(other *Handler) bool { return other == h })
}

// A site is a handler's place in the config. Names of providers and combos
// collide between sites, and the place stays the same across reloads.
type site struct {
	server *caddyhttp.Server
	hosts  []string
	name   string
	id     health.ID
}

func findSite(ctx caddy.Context) site {
	var s site
	if s.server, _ = ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); s.server != nil {
		s.hosts = provisioningHosts(s.server.Routes)
		s.name = strings.Join(slices.Concat(s.hosts, s.server.Listen), " ")
	}
	// Handlers in one place are told apart by their order.
	place, others := s.name, handlersOf(ctx.GetMetricsRegistry())
	for n := 2; slices.ContainsFunc(others, func(h *Handler) bool { return h.site.name == s.name }); n++ {
		s.name = place + " #" + strconv.Itoa(n)
	}
	s.id = health.NewID("site", s.name)
	return s
}

// provisioningHosts returns the hosts of the route that is being provisioned:
// the first whose handlers are still JSON.
func provisioningHosts(routes caddyhttp.RouteList) (hosts []string) {
	i := slices.IndexFunc(routes, func(r caddyhttp.Route) bool { return len(r.HandlersRaw) > 0 })
	if i < 0 {
		return nil
	}
	for _, set := range routes[i].MatcherSets {
		for _, matcher := range set {
			if names, ok := matcher.(*caddyhttp.MatchHost); ok {
				hosts = append(hosts, *names...)
			}
		}
	}
	return hosts
}
