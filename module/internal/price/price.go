package price

import (
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// A Price is a model's rates, of which the last that applies counts. It is nil
// if it is not known.
type Price []Rate

// A Rate is dollars for a million tokens.
type Rate struct {
	// It applies from that time, to prompts of more than that many tokens.
	From  time.Time `json:"from"`
	Above int64     `json:"above"`

	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read"`
	CacheWrite float64 `json:"cache_write"`
}

// Rate returns the one for a prompt of that size.
func (p Price) Rate(now time.Time, prompt int64) Rate {
	for _, r := range slices.Backward(p[1:]) {
		if !now.Before(r.From) && (r.Above == 0 || prompt > r.Above) {
			return r
		}
	}
	return p[0]
}

// Of returns the cost of one call.
func (p Price) Of(now time.Time, u protocol.Usage) Money {
	r, fresh := p.Rate(now, u.Input), max(0, u.Input-u.Cached-u.CacheWrite)
	return Dollars((r.Input*float64(fresh) + r.CacheRead*float64(u.Cached) +
		r.CacheWrite*float64(u.CacheWrite) + r.Output*float64(u.Output)) / 1e6)
}

// Free reports whether the model is known to cost nothing.
func (p Price) Free() bool { return len(p) == 1 && p[0] == Rate{} }
