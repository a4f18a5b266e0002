package strategy

import (
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
)

func init() { caddy.RegisterModule(new(LeastUsed)) }

// LeastUsed tries first the target with the fewest requests in flight, open
// streams included. Targets that tie take turns.
type LeastUsed struct {
	requests atomic.Uint64
}

// CaddyModule returns the Caddy module information.
func (*LeastUsed) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: Namespace + ".least_used", New: func() caddy.Module { return new(LeastUsed) }}
}

// Order implements Strategy.
func (l *LeastUsed) Order(_ Request, targets []Target) {
	rotate(targets, int((l.requests.Add(1)-1)%uint64(len(targets))))
	SortBy(targets, func(t Target) float64 { return float64(t.Figures().InFlight) })
}

var _ Strategy = (*LeastUsed)(nil)
