package build

import (
	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/module/internal/balance"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/gateway"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/socket"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
)

// pool holds all that outlives a reload, by id. It keeps a value for as long as
// any app or gateway refers to it. A new config is built before the old one is
// closed, so whatever both of them name is carried over.
var pool = caddy.NewUsagePool()

// process has the tables that all sites share, whatever their configs say.
type process struct {
	// apps has the apps that are running.
	apps startedApps

	// ledgers has the open ledger files.
	ledgers ledger.Pool

	// slots guards every limit on attempts and requests in flight.
	slots slot.Pool

	// These say which upstream served a session, or cut a stream.
	sessions *health.PinTable
	cuts     *health.PinTable

	// owners says whose each stored response and item is.
	owners owners

	metrics    *telemetry.Metrics
	refusalLog *gateway.RefusalLog

	// running has the requests that have not ended, so that an exit can end them.
	running gateway.Running

	// turns counts those that came over WebSockets, so that an exit can wait for them first.
	turns socket.Turns

	// lessons has the repairs that have worked.
	lessons engine.Lessons

	// proven has the models that have answered under a pattern.
	proven engine.Proven

	// prefixes has the prefixes of prompts that each replica was sent.
	prefixes *balance.Table

	// health has what is remembered of every upstream and model.
	health *health.Table
}

func newProcess() *process {
	return &process{
		sessions:   health.NewPinTable(),
		cuts:       health.NewPinTable(),
		owners:     owners{responses: health.NewPinTable(), items: engine.NewItemTable()},
		refusalLog: gateway.NewRefusalLog(),
		metrics:    telemetry.NewMetrics(),
		prefixes:   balance.NewTable(),
		health:     health.NewTable(),
	}
}

// A memory is the references into the pool that one app or one gateway holds.
type memory struct {
	process *process
	ids     []health.ID // in the pool
	held    []health.ID // in the table of health
}

func newMemory() *memory {
	id := health.NewID("process")
	shared, _ := pool.LoadOrStore(id, newProcess())
	return &memory{process: shared.(*process), ids: []health.ID{id}}
}

// recall returns the T of that id, which starts as the zero value.
func recall[T any](m *memory, id health.ID) *T {
	value, _ := pool.LoadOrStore(id, new(T))
	m.ids = append(m.ids, id)
	return value.(*T)
}

// holdHealth returns the health of that id, which the config declares.
func (m *memory) holdHealth(id health.ID) health.Ref {
	m.held = append(m.held, id)
	return m.process.health.Hold(id)
}

// release gives up the references. Requests that are still running keep the
// values themselves.
func (m *memory) release() {
	for _, id := range m.ids {
		_, _ = pool.Delete(id) // Only a Destructor can fail, and ours never do.
	}
	for _, id := range m.held {
		m.process.health.Release(id)
	}
	m.ids, m.held = nil, nil
}
