package openai

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// UsageKeys are a protocol's keys for its counts of tokens.
type UsageKeys struct{ Input, Output string }

// Read takes a report of usage in any vendor's spelling, unless it is empty.
func (k UsageKeys) Read(p *protocol.Progress, report rawjson.Value) {
	if report == "" {
		return
	}
	m := report.Members()
	count := func(path ...string) int64 { return m.Get(path[0]).Get(path[1:]...).Count() }
	u := protocol.Usage{
		Input:      count(k.Input),
		Output:     count(k.Output),
		Cached:     cmp.Or(count(k.Input+"_details", "cached_tokens"), count("prompt_cache_hit_tokens"), count("cached_tokens")),
		CacheWrite: cmp.Or(count(k.Input+"_details", "cache_write_tokens"), count("cache_creation_input_tokens")),
		Reasoning:  cmp.Or(count(k.Output+"_details", "reasoning_tokens"), count("reasoning_tokens")),
	}
	u.Input = max(u.Input, u.Cached+u.CacheWrite)

	// xAI and Gemini count reasoning beside the output, and Gemini only in the total.
	if beside := count("total_tokens") - u.Input - u.Output; beside > 0 && u.Input > 0 {
		u.Output, u.Reasoning = u.Output+beside, cmp.Or(u.Reasoning, beside)
	} else if u.Reasoning > u.Output {
		u.Output += u.Reasoning
	}
	p.Usage = cmp.Or(u, p.Usage)

	// OpenRouter says what it charged, which under the user's own key is only its fee.
	if cost := m.Get("cost"); cost != "" && cost[0] >= '0' && cost[0] <= '9' {
		p.Dollars = new(cost.Float())
		if m.Get("is_byok") == "true" {
			*p.Dollars += m.Get("cost_details").Get("upstream_inference_cost").Float()
		}
	}
}

// Write writes a report of usage.
func (k UsageKeys) Write(w *rawjson.Writer, u protocol.Usage) *rawjson.Writer {
	w.Object("usage").Int(k.Input, u.Input).Int(k.Output, u.Output).Int("total_tokens", u.Input+u.Output)
	w.Object(k.Input+"_details").Int("cached_tokens", u.Cached).Int("cache_write_tokens", u.CacheWrite).End()
	return w.Object(k.Output+"_details").Int("reasoning_tokens", u.Reasoning).End().End()
}
