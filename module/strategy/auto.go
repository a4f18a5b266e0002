package strategy

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
)

func init() { caddy.RegisterModule(new(Auto)) }

// Auto tries first the target with the best mix of recent success, time to
// output and price. Unmeasured targets lead until they are measured. One
// request in twenty leads with the target that was measured longest ago, which
// is how a recovery is noticed.
type Auto struct {
	requests atomic.Uint64
}

// CaddyModule returns the Caddy module information.
func (*Auto) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: Namespace + ".auto", New: func() caddy.Module { return new(Auto) }}
}

const exploreEvery = 20

// Order implements Strategy.
func (a *Auto) Order(req Request, targets []Target) {
	premium := premiums(req, targets)
	SortBy(targets, func(t Target) float64 { return burden(t.Figures()) * premium(t) })
	if len(targets) > 1 && a.requests.Add(1)%exploreEvery == 0 {
		Lead(targets, 1+stalest(targets[1:]))
	}
}

// unmeasured reports whether nothing is known of a target, and no request is
// finding out: one that hangs must not draw them all.
func unmeasured(f Figures) bool { return f.Measured.IsZero() && f.InFlight == 0 }

// burden is the time that a target can be expected to cost.
func burden(f Figures) float64 {
	const (
		noise   = 20 * time.Millisecond // differences below this matter little
		unknown = time.Minute           // for a target that has yet to show output
	)
	if unmeasured(f) {
		return 0
	}
	// A failure costs more than its own time, so the rate counts three times.
	rate := max(f.SuccessRate, 0.01)
	return (cmp.Or(f.TimeToOutput, unknown) + noise).Seconds() / (rate * rate * rate)
}

// premiums weighs a target's price against the dearest, from 1 for a free one
// to 3. A target without a price counts as the dearest.
func premiums(req Request, targets []Target) func(Target) float64 {
	var input, output int64
	dearest := 0.0
	if slices.ContainsFunc(targets, hasPrice) {
		input, output = estimate(req)
	}
	for _, t := range targets {
		if price := t.Facts().Price; price != nil {
			dearest = max(dearest, price.Of(input, output))
		}
	}
	return func(t Target) float64 {
		if price := t.Facts().Price; price != nil && dearest > 0 {
			return 1 + 2*price.Of(input, output)/dearest
		}
		return 3
	}
}

func stalest(targets []Target) (index int) {
	oldest := targets[0].Figures().Measured
	for i, t := range targets {
		if measured := t.Figures().Measured; measured.Before(oldest) {
			index, oldest = i, measured
		}
	}
	return index
}

var _ Strategy = (*Auto)(nil)
