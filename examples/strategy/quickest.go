// Package quickest is a strategy for caddy-combo in a Go module of its own.
// From the root of a checkout, build it in with:
//
//	go tool xcaddy build v2.11.9 \
//		--with github.com/caddycombo/caddy-combo@v0.0.0=. \
//		--with example.com/quickest@v0.0.0=./examples/strategy
//
// A combo then uses it with `strategy quickest`.
package quickest

import (
	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/module/strategy"
)

func init() { caddy.RegisterModule(Quickest{}) }

// Quickest tries first the target that has lately been quickest to show output.
// One that has yet to show any counts as instant, so each gets its chance.
type Quickest struct{}

// CaddyModule returns the Caddy module information.
func (Quickest) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: strategy.Namespace + ".quickest", New: func() caddy.Module { return new(Quickest) }}
}

// Order implements strategy.Strategy.
func (Quickest) Order(_ strategy.Request, targets []strategy.Target) {
	strategy.SortBy(targets, func(t strategy.Target) float64 { return t.Figures().TimeToOutput.Seconds() })
}

var _ strategy.Strategy = Quickest{}
