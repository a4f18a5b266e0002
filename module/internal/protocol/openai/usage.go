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
	count := func(key string) int64 { return m.Get(key).Count() }
	in, out := m.Get(k.Input+"_details").Members(), m.Get(k.Output+"_details").Members()
	u := protocol.Usage{
		Input:      count(k.Input),
		Output:     count(k.Output),
		Cached:     cmp.Or(in.Get("cached_tokens").Count(), count("prompt_cache_hit_tokens"), count("cached_tokens"), count("cache_read_input_tokens")),
		CacheWrite: cmp.Or(in.Get("cache_write_tokens").Count(), count("cache_creation_input_tokens")),
		Reasoning:  cmp.Or(out.Get("reasoning_tokens").Count(), count("reasoning_tokens")),
	}

	// Proxies for Claude may count the cache beside the input, as Claude does.
	total, cache := count("total_tokens"), u.Cached+u.CacheWrite
	if u.Cached > u.Input || total == u.Input+cache+u.Output && cache != u.Reasoning {
		u.Input += cache
	} else if cache > u.Input { // or only what was written to it
		u.Input += u.CacheWrite
	}

	// xAI and Gemini count reasoning beside the output, and Gemini only in the total.
	if beside := total - u.Input - u.Output; beside > 0 && u.Input > 0 {
		u.Output, u.Reasoning = u.Output+beside, cmp.Or(u.Reasoning, beside)
	} else if u.Reasoning > u.Output {
		u.Output += u.Reasoning
	}
	if u != (protocol.Usage{}) {
		p.Usage = u
		p.Bill.Premium = protocol.Premium{AudioIn: in.Get("audio_tokens").Count(), AudioOut: out.Get("audio_tokens").Count()}
	}
	p.Bill.ReadCost(&m)
}

// Write writes a report of usage.
func (k UsageKeys) Write(w *rawjson.Writer, u protocol.Usage) *rawjson.Writer {
	w.Object("usage").Int(k.Input, u.Input).Int(k.Output, u.Output).Int("total_tokens", u.Input+u.Output)
	w.Object(k.Input+"_details").Int("cached_tokens", u.Cached).Int("cache_write_tokens", u.CacheWrite).End()
	return w.Object(k.Output+"_details").Int("reasoning_tokens", u.Reasoning).End().End()
}
