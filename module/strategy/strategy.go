// Package strategy holds the ways to order a combo's targets. Each is a Caddy
// module in the namespace http.handlers.combos.strategies, and so is one that
// you write: implement [Strategy], and caddyfile.Unmarshaler if it has options.
//
// A strategy only orders. Trying the targets, and passing over those that are
// cooling down, full or unable to take the request, is done for it. [Pipeline]
// and [Fusion] share the namespace, but are other ways to run a combo.
package strategy

import (
	"slices"
	"time"
)

// Namespace is the Caddy module namespace of strategies.
const Namespace = "http.handlers.combos.strategies"

// A Strategy decides the order in which a request tries a combo's targets.
// Each combo has its own instance.
type Strategy interface {
	// Order rearranges targets, which come in their declared order. It is
	// called for many requests at once, must not block, and must not keep req.
	Order(req Request, targets []Target)
}

// A Checker is a Strategy that cannot work with some targets. An error from
// Check stops the config from loading.
type Checker interface {
	Check(targets []Target) error
}

// A Weigher is a Strategy that reads its targets' weights. With any other,
// giving a target a weight is a config error.
type Weigher interface {
	UsesWeights()
}

// Request is what a strategy may know of a request.
type Request interface {
	// Tokens estimates the size of the prompt, on the low side. The first call
	// costs a pass over the request.
	Tokens() int

	// Limit is the request's limit on output tokens, or zero.
	Limit() int
}

// A Target is a model or a nested combo, as one combo lists it. A nested combo
// shows the best of its own targets' facts and figures, and the sum of their
// requests in flight.
type Target interface {
	// Name is provider/model or combo:NAME.
	Name() string

	// Weight is 1 unless configured.
	Weight() float64

	Facts() Facts
	Figures() Figures
}

// Facts are what the config says of a model. Zero means that it does not say.
type Facts struct {
	ContextWindow   int
	MaxOutputTokens int
	Price           *Price
}

// Price is the cost of a million tokens, in US dollars.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
}

// Of returns the cost of that many tokens.
func (p Price) Of(input, output int64) float64 {
	return (p.Input*float64(input) + p.Output*float64(output)) / 1e6
}

// Figures are how a target is doing on this node, through any combo.
type Figures struct {
	// InFlight counts its running attempts, open streams included.
	InFlight int

	// SuccessRate is the recent share of its attempts that gave a whole answer,
	// from 0 to 1. It starts at 1. A rejection counts only if another target
	// then served the request.
	SuccessRate float64

	// TimeToOutput is the recent average, or zero if it has yet to show any.
	TimeToOutput time.Duration

	// Measured is when either of those last had a sample; zero if never.
	Measured time.Time

	// LastServed is when it last answered for this combo; zero if never.
	LastServed time.Time

	// Headroom is the share left of its tightest rate limit, by its response
	// headers, from 0 to 1. It is 1 if unknown, and again after Reset.
	Headroom float64

	// Reset is when that limit refills; zero if unknown.
	Reset time.Time
}

// SortBy puts targets in ascending order of score, calling it once for each.
// Targets that tie keep their order.
func SortBy(targets []Target, score func(Target) float64) {
	type scored struct {
		score float64
		index int
	}
	const onStack = 128
	ranks := make([]scored, 0, onStack)
	for i, t := range targets {
		ranks = append(ranks, scored{score(t), i})
	}
	slices.SortFunc(ranks, func(a, b scored) int {
		switch {
		case a.score < b.score:
			return -1
		case a.score > b.score:
			return 1
		}
		return a.index - b.index
	})
	declared := append(make([]Target, 0, onStack), targets...)
	for i, rank := range ranks {
		targets[i] = declared[rank.index]
	}
}

// Lead moves targets[i] to the front. The others keep their order.
func Lead(targets []Target, i int) {
	leader := targets[i]
	copy(targets[1:i+1], targets[:i])
	targets[0] = leader
}

// rotate makes targets[n] the first, and those before it the last.
func rotate(targets []Target, n int) {
	slices.Reverse(targets[:n])
	slices.Reverse(targets[n:])
	slices.Reverse(targets)
}
