package price

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caddycombo/caddy-combo/internal/property"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

func TestMoneyIsWrittenExactly(t *testing.T) {
	for m, want := range map[Money]string{0: "0", 1: "0.000000001", 7e9: "7", 10e9: "10", 2100000: "0.0021", math.MaxInt64: "9223372036.854775807"} {
		if m.String() != want {
			t.Errorf("got %s, want %s", m, want)
		}
	}
	property.Check(t, 200, func(t *rapid.T) {
		m, back := Money(rapid.Int64Min(0).Draw(t, "amount")), Money(0)
		text, _ := json.Marshal(m)
		if err := json.Unmarshal(text, &back); err != nil || back != m {
			t.Fatalf("%s came back as %s: %v", text, back, err)
		}
	})
}

func TestAbsurdAmountsNeverTurnNegative(t *testing.T) {
	var sum Money
	for range 20 {
		sum = sum.Plus(Dollars(math.Inf(1)))
	}
	if sum != math.MaxInt64 || Dollars(-1) != 0 || Dollars(math.NaN()) != 0 {
		t.Errorf("got %s, %s and %s", sum, Dollars(-1), Dollars(math.NaN()))
	}
}

func TestCostOfACall(t *testing.T) {
	change := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	before := change.Add(-time.Second)
	p := Price{
		{Input: 3, Output: 15, CacheRead: 0.3, CacheWrite: 3.75},
		{Above: 200000, Input: 6, Output: 22.5},
		{From: change, Input: 1},
	}
	for name, c := range map[string]struct {
		at    time.Time
		usage protocol.Usage
		want  string
	}{
		"cached":                  {before, protocol.Usage{Input: 99000, Cached: 90000, CacheWrite: 8000, Output: 1000}, "0.075"},
		"at the tier":             {before, protocol.Usage{Input: 200000}, "0.6"},
		"past the tier":           {before, protocol.Usage{Input: 200001, Output: 1000}, "1.222506"},
		"after a change":          {change, protocol.Usage{Input: 1e6}, "1"},
		"more cached than in all": {before, protocol.Usage{Input: 10, Cached: 1e6}, "0.3"},
	} {
		if got := p.Of(c.at, c.usage, protocol.Premium{}).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// The prices are those of the vendors' own pages.
func TestListedPrices(t *testing.T) {
	for _, c := range []struct {
		vendor, model string
		prompt        int64
		input, output float64
	}{
		{"openai", "gpt-4o-mini", 1, 0.15, 0.6},
		{"azure", "GPT-4o-mini", 1, 0.15, 0.6},
		{"anthropic", "claude-sonnet-4-5-20250929", 1, 3, 15},
		{"vertex", "google/gemini-2.5-pro", 1, 1.25, 10},
		{"gemini", "gemini-2.5-pro", 200001, 2.5, 15},
		{"bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", 1, 3.3, 16.5},
		{"openrouter", "anthropic/claude-sonnet-4.5", 1, 3, 15},
	} {
		p := Listed(c.vendor, c.model)
		if p == nil {
			t.Errorf("%s has no price", c.model)
		} else if r := p.Rate(time.Now(), c.prompt); r.Input != c.input || r.Output != c.output {
			t.Errorf("%s: got %+v", c.model, r)
		}
	}
	for _, c := range [][2]string{{"", "gpt-4o-mini"}, {"vllm", "gpt-4o-mini"}, {"openai", "m"}, {"openai", "whisper-1"}} {
		if p := Listed(c[0], c[1]); p != nil {
			t.Errorf("%v costs %v", c, p)
		}
	}
}

func TestTableIsWhole(t *testing.T) {
	for vendor, names := range vendorLists {
		for _, name := range names {
			if vendors.Named(vendor) == nil || len(lists()[name]) == 0 {
				t.Errorf("there is no vendor %s, or no list %s", vendor, name)
			}
		}
	}
	for _, list := range lists() {
		for _, r := range list {
			if r.matches("") { // which also compiles it
				t.Errorf("%s matches every model", r.ID)
			}
			if r.Rates != nil && (r.Rates[0].Above != 0 || !r.Rates[0].From.IsZero()) {
				t.Errorf("%s has no base rate", r.ID)
			}
		}
	}
}

func TestCacheRatios(t *testing.T) {
	for c, want := range map[[2]string]Ratios{
		{"openai", "gpt-4o-mini"}:      {0.5, 1},
		{"", "openai/gpt-4o-mini"}:     {0.5, 1},
		{"", "claude-sonnet-4-5"}:      {0.1, 1.25},
		{"", "eu.anthropic.claude-99"}: {0.1, 1.25},
		{"", "m"}:                      {1, 1},
	} {
		if got := CacheRatios(c[0], c[1]); got != want {
			t.Errorf("%v: got %v, want %v", c, got, want)
		}
	}
}
