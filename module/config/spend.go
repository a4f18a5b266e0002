package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/price"
)

// LedgerOff is the value of Config.Ledger that keeps no file.
const LedgerOff = "off"

// Limits are what a client is held to.
type Limits struct {
	// What it may spend. Default: no limit.
	Budgets []Budget `json:"budgets,omitempty"`

	// How fast it may ask. Default: no limit.
	RateLimits []RateLimit `json:"rate_limits,omitempty"`

	// How many of its combo requests may be in flight. Default: no limit.
	MaxConcurrent int `json:"max_concurrent,omitempty"`

	// The only combos that it may see and ask for. Default: all.
	Combos []string `json:"combos,omitempty"`
}

// A Budget is the most that a client may spend in each period.
type Budget struct {
	// In US dollars.
	Amount float64 `json:"amount"`

	// `day`, `week` or `month`, by the UTC calendar. A week starts on Monday.
	Period string `json:"period"`
}

// A RateLimit is the most that a client may use in any window of one length.
type RateLimit struct {
	// At least 1.
	Max int `json:"max"`

	// `requests` or `tokens`.
	Unit string `json:"unit"`

	// At most 31 days. Default: 1m.
	Window caddy.Duration `json:"window,omitempty"`
}

// A Price is what a million tokens cost, in US dollars.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`

	// For input that is read from the cache, or written to it. Default: `input`,
	// by the built-in table's ratio for the model or its family.
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
}

// ClientName returns what the ledger and receipts call the client of a key.
func (c *Config) ClientName(index int) string {
	return cmp.Or(c.ClientKeys[index].Name, fmt.Sprintf("key-%d", index+1))
}

// ClientLimits returns each key's limits. Keys of one name have all of each
// other's budgets and rate limits, and what none of them sets is each_client's.
func (c *Config) ClientLimits() []Limits {
	named := make(map[string]Limits)
	for _, k := range c.ClientKeys {
		if all := named[k.Name]; k.Name != "" {
			all.Budgets, all.RateLimits = append(all.Budgets, k.Budgets...), append(all.RateLimits, k.RateLimits...)
			named[k.Name] = all.or(k.Limits)
		}
	}
	limits := make([]Limits, len(c.ClientKeys))
	for i, k := range c.ClientKeys {
		if all, ok := named[k.Name]; ok {
			k.Budgets, k.RateLimits = all.Budgets, all.RateLimits
			k.Limits = k.or(all)
		}
		limits[i] = k.or(c.EachClient)
	}
	return limits
}

// or returns the limits with others' for each period, unit or option that they lack.
func (l Limits) or(others Limits) Limits {
	all := Limits{slices.Clip(l.Budgets), slices.Clip(l.RateLimits), cmp.Or(l.MaxConcurrent, others.MaxConcurrent), l.Combos}
	for _, other := range others.Budgets {
		if !slices.ContainsFunc(l.Budgets, func(b Budget) bool { return b.Period == other.Period }) {
			all.Budgets = append(all.Budgets, other)
		}
	}
	for _, other := range others.RateLimits {
		if !slices.ContainsFunc(l.RateLimits, func(r RateLimit) bool { return r.Unit == other.Unit }) {
			all.RateLimits = append(all.RateLimits, other)
		}
	}
	if all.Combos == nil {
		all.Combos = others.Combos
	}
	return all
}

// confines reports whether a client with these limits reaches only combos.
func (l Limits) confines() bool {
	return l.Combos != nil || len(l.Budgets) > 0 ||
		slices.ContainsFunc(l.RateLimits, func(r RateLimit) bool { return ledger.Unit(r.Unit) == ledger.Tokens })
}

func (c *checker) checkClientKey(k ClientKey) error {
	if _, err := ledger.ParseDay(k.Expires); err != nil && k.Expires != "" {
		return fmt.Errorf("expires must be a date such as 2027-01-31, not %q", k.Expires)
	}
	if k.Name == "" && len(k.Budgets)+len(c.EachClient.Budgets) > 0 {
		return errors.New("it is under a budget, so it needs a name, by which its spend is kept")
	}
	if n, err := strconv.Atoi(strings.TrimPrefix(k.Name, "key-")); err == nil && len(k.Budgets) > 0 &&
		0 < n && n <= len(c.ClientKeys) && c.ClientKeys[n-1].Name == "" && c.ClientName(n-1) == k.Name {
		return fmt.Errorf("its budget would pay for client_key %d, which has no name and is called %s too", n, k.Name)
	}
	return c.checkLimits(k.Limits)
}

func (c *checker) checkLimits(l Limits) error {
	for _, b := range l.Budgets {
		switch {
		case !slices.Contains([]ledger.Period{ledger.Daily, ledger.Weekly, ledger.Monthly}, ledger.Period(b.Period)):
			return fmt.Errorf("a budget is for a day, week or month, not %q", b.Period)
		case b.Amount < 0 || b.Amount > price.MaxDollars:
			return errors.New("a budget must be from 0 to a billion dollars")
		case c.Ledger == LedgerOff && c.State == nil:
			return errors.New("with ledger off and no state redis, a restart would reset this budget")
		}
	}
	for _, r := range l.RateLimits {
		switch unit := ledger.Unit(r.Unit); {
		case unit != ledger.Requests && unit != ledger.Tokens:
			return fmt.Errorf("a rate_limit counts requests or tokens, not %q", r.Unit)
		case r.Max < 1:
			return errors.New("a rate_limit must be at least 1")
		case r.Window < 0 || time.Duration(r.Window) > ledger.MaxWindow:
			return errors.New("a rate_limit's window must be above zero, and at most 31d")
		}
	}
	for _, name := range l.Combos {
		if _, known := c.combos[name]; !known {
			return fmt.Errorf("unknown combo %q", name)
		}
	}
	if l.Combos != nil && len(l.Combos) == 0 {
		return errors.New("combos is empty; leave it out to allow them all")
	}
	return notNegative(map[string]int64{"max_concurrent": int64(l.MaxConcurrent)})
}

func (p *Price) check() error {
	if p == nil {
		return nil
	}
	for _, rate := range []*float64{&p.Input, &p.Output, p.CacheRead, p.CacheWrite} {
		if rate != nil && *rate < 0 {
			return errors.New("price must not be negative")
		}
	}
	return nil
}
