package build

import (
	"github.com/caddyserver/caddy/v2"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/gateway"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
)

// pool holds all that outlives a gateway. The new one is built before the old is
// let go, so whatever both name is carried over.
var pool = caddy.NewUsagePool()

// process is what all sites share.
type process struct {
	slots                     slot.Pool
	sessions, responses, cuts *health.PinTable
	metrics                   *telemetry.Metrics
	running                   gateway.Running
	proven                    engine.Proven
	matched                   *lru.Cache[health.ID, *modelMemory] // the models that patterns have matched
}

// memory is one gateway's references into the pool.
type memory struct {
	process *process
	ids     []health.ID
}

func newMemory() *memory {
	id := health.NewID("process")
	matched, _ := lru.New[health.ID, *modelMemory](maxMatched) // it fails only for a size below 1
	shared, _ := pool.LoadOrStore(id, &process{
		sessions: health.NewPinTable(), responses: health.NewPinTable(), cuts: health.NewPinTable(),
		metrics: telemetry.NewMetrics(), matched: matched,
	})
	return &memory{shared.(*process), []health.ID{id}}
}

// recall returns the T of that id, which starts as the zero value.
func recall[T any](m *memory, id health.ID) *T {
	value, _ := pool.LoadOrStore(id, new(T))
	m.ids = append(m.ids, id)
	return value.(*T)
}

func (m *memory) release() {
	for _, id := range m.ids {
		_, _ = pool.Delete(id) // only a Destructor can fail, and there is none
	}
	m.ids = nil
}
