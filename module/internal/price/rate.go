package price

import (
	"cmp"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// A Rate is the prices that apply to one call, in dollars.
type Rate struct {
	// These are for a million tokens.
	Input      float64
	Output     float64
	CacheRead  float64
	CacheWrite float64

	// These are for a million tokens too, and 0 where the model has no such price.
	HourWrite float64
	AudioIn   float64
	AudioOut  float64
	ImageIn   float64
	ImageOut  float64

	// These are for a thousand calls.
	WebSearches  float64
	FileSearches float64
	Requests     float64

	// Characters is for a million characters that are read aloud, and AudioHour
	// for an hour of a recording.
	Characters float64
	AudioHour  float64
}

// at returns the price for a prompt of that many tokens, or 0 for a nil amount.
func (a *amount) at(prompt int64) float64 {
	if a == nil {
		return 0
	}
	reached := step{Price: a.Base}
	for _, s := range a.Steps {
		if prompt > s.Start && s.Start >= reached.Start {
			reached = s
		}
	}
	return reached.Price
}

// standard returns the row's prices at that time, outside any tier.
func (r *row) standard(now time.Time) *amounts {
	for i := len(r.Periods) - 1; i > 0; i-- {
		if r.Periods[i].Constraint.isMet(now) {
			return &r.Periods[i].Prices
		}
	}
	return &r.Periods[0].Prices
}

// inTier returns the prices that a tier replaces, or nil if the row has none for it.
func (r *row) inTier(now time.Time, tier string) *amounts {
	for _, v := range r.Variants {
		namesTier := v.When["service_tier"] == tier || v.When["speed"] == tier
		if namesTier && len(v.When) == 1 && v.Constraint.isMet(now) {
			return v.Prices
		}
	}
	return nil
}

// rate returns the row's prices for a prompt of that size. Those of the tier, which
// may be nil, take the place of the standard ones.
func (r *row) rate(now time.Time, prompt int64, tier *amounts) Rate {
	usual := r.standard(now)
	tier = cmp.Or(tier, usual)
	first := func(choices ...*amount) float64 { return cmp.Or(choices...).at(prompt) }
	return Rate{
		Input:        first(tier.Input, usual.Input, tier.InputText, usual.InputText),
		Output:       first(tier.Output, usual.Output, tier.OutputText, usual.OutputText),
		CacheRead:    first(tier.CacheRead, usual.CacheRead, tier.Input, usual.Input),
		CacheWrite:   first(tier.CacheWrite, usual.CacheWrite, tier.MinutesWrite, usual.MinutesWrite, tier.Input, usual.Input),
		HourWrite:    first(tier.HourWrite, usual.HourWrite),
		AudioIn:      first(tier.AudioIn, usual.AudioIn),
		AudioOut:     first(tier.AudioOut, usual.AudioOut),
		ImageIn:      first(tier.ImageIn, usual.ImageIn),
		ImageOut:     first(tier.ImageOut, usual.ImageOut),
		WebSearches:  first(tier.WebSearches, usual.WebSearches),
		FileSearches: first(tier.FileSearches, usual.FileSearches),
		Requests:     first(tier.Requests, usual.Requests),
		Characters:   first(tier.Characters, usual.Characters),
		AudioHour:    first(tier.AudioInHour, usual.AudioInHour, tier.AudioHour, usual.AudioHour),
	}
}

// isFree reports whether the row is for a model that is given away. Other rows
// with no prices are for models whose prices the publisher does not know.
func (r *row) isFree() bool { return strings.HasSuffix(r.ID, ":free") }

// isPriced reports whether the row says what its model costs, in units that we count.
func (r *row) isPriced() bool {
	if r == nil {
		return false
	}
	prices := &r.Periods[0].Prices
	counted := cmp.Or(prices.Input, prices.InputText, prices.Characters, prices.AudioInHour)
	return counted != nil || r.isFree()
}

// scaled returns the rate with its prices for input and output tokens multiplied.
// Fees for calls stay as they are.
func (r Rate) scaled(input, output float64) Rate {
	for _, price := range [...]*float64{&r.Input, &r.CacheRead, &r.CacheWrite, &r.HourWrite, &r.AudioIn, &r.ImageIn} {
		*price *= input
	}
	for _, price := range [...]*float64{&r.Output, &r.AudioOut, &r.ImageOut} {
		*price *= output
	}
	return r
}

// A share is some of the tokens of one kind, which have a higher price than the rest.
type share struct {
	tokens int64
	price  float64
}

// costOf returns the dollars for tokens at a price, but for their dearer shares.
func costOf(tokens int64, price float64, dearer ...share) float64 {
	var sum float64
	for _, s := range dearer {
		counted := min(s.tokens, tokens)
		sum += float64(counted) * max(s.price, price)
		tokens -= counted
	}
	return (sum + float64(tokens)*price) / 1e6
}

// ofTokens returns the dollars for the tokens of one call.
func (r Rate) ofTokens(usage protocol.Usage, premium protocol.Premium) float64 {
	uncached := max(0, usage.Input-usage.Cached-usage.CacheWrite)
	input := costOf(uncached, r.Input,
		share{tokens: premium.AudioIn, price: r.AudioIn},
		share{tokens: premium.ImageIn, price: r.ImageIn})
	read := costOf(usage.Cached, r.CacheRead)
	written := costOf(usage.CacheWrite, r.CacheWrite,
		share{tokens: premium.HourWrite, price: cmp.Or(r.HourWrite, hourWriteMultiple*r.Input)},
		share{tokens: premium.HalfDayWrite, price: halfDayWriteMultiple * r.Input})
	output := costOf(usage.Output, r.Output,
		share{tokens: premium.AudioOut, price: r.AudioOut},
		share{tokens: premium.ImageOut, price: r.ImageOut})
	return input + read + written + output
}
