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

	// These are 0 where audio costs what text does.
	AudioIn  float64 `json:"audio_in"`
	AudioOut float64 `json:"audio_out"`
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

// hourWrite is what every seller of Claude asks for an hour in the cache, as a
// multiple of the input price.
const hourWrite = 2

// Of returns the cost of one call.
func (p Price) Of(now time.Time, u protocol.Usage, premium protocol.Premium) Money {
	r := p.Rate(now, u.Input)
	// mixed prices some tokens, of which a part has a higher rate.
	mixed := func(tokens int64, rate float64, part int64, higher float64) float64 {
		return rate*float64(tokens) + max(0, higher-rate)*float64(min(part, tokens))
	}
	return Dollars((mixed(max(0, u.Input-u.Cached-u.CacheWrite), r.Input, premium.AudioIn, r.AudioIn) +
		r.CacheRead*float64(u.Cached) +
		mixed(u.CacheWrite, r.CacheWrite, premium.HourWrite, hourWrite*r.Input) +
		mixed(u.Output, r.Output, premium.AudioOut, r.AudioOut)) / 1e6)
}

// Free reports whether the model is known to cost nothing.
func (p Price) Free() bool { return len(p) == 1 && p[0] == Rate{} }
