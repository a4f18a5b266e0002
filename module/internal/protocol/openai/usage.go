package openai

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// UsageKeys are a protocol's keys for its counts of tokens.
type UsageKeys struct{ Input, Output string }

// These are the two ways in which OpenAI spells its counts. Other servers use either
// at any endpoint.
var (
	ChatUsage      = UsageKeys{Input: "prompt_tokens", Output: "completion_tokens"}
	ResponsesUsage = UsageKeys{Input: "input_tokens", Output: "output_tokens"}
)

// Read takes a report of usage in any vendor's spelling, unless it is empty.
func (k UsageKeys) Read(p *protocol.Progress, report rawjson.Value) {
	if report == "" {
		return
	}
	m := report.Members()
	if usage, premium := k.Count(&m); usage != (protocol.Usage{}) {
		p.Usage = usage
		p.Bill.Premium = premium
	}
	p.Bill.ReadFees(&m)
}

// Count returns the tokens in a report of usage.
func (k UsageKeys) Count(report *rawjson.Members) (protocol.Usage, protocol.Premium) {
	count := func(key string) int64 { return report.Get(key).Count() }
	k = k.usedIn(report)

	// The details need not be spelt as their count is. Transcripts leave out the plural.
	ownDetails := report.Get(k.Input + "_details")
	in := cmp.Or(ownDetails, report.Get("prompt_tokens_details"), report.Get("input_tokens_details"), report.Get("input_token_details")).Members()
	out := cmp.Or(report.Get(k.Output+"_details"), report.Get("completion_tokens_details"), report.Get("output_tokens_details")).Members()

	lifetimes := in.Get("cache_write_tokens_details")
	premium := protocol.Premium{
		HourWrite:    cmp.Or(lifetimes.Get("ttl_1h_tokens"), report.Get("cache_creation").Get("ephemeral_1h_input_tokens")).Count(),
		HalfDayWrite: lifetimes.Get("ttl_12h_tokens").Count(),
		AudioIn:      in.Get("audio_tokens").Count(),
		AudioOut:     out.Get("audio_tokens").Count(),
		ImageIn:      in.Get("image_tokens").Count(),
		ImageOut:     out.Get("image_tokens").Count(),
	}

	written := in.Get("cache_write_tokens").Count()
	u := protocol.Usage{
		Input:      count(k.Input),
		Output:     count(k.Output),
		Cached:     cmp.Or(in.Get("cached_tokens").Count(), count("prompt_cache_hit_tokens"), count("cached_tokens"), count("cache_read_input_tokens")),
		CacheWrite: cmp.Or(written, count("cache_creation_input_tokens")),
		Reasoning:  cmp.Or(out.Get("reasoning_tokens").Count(), count("reasoning_tokens")),
	}
	total := count("total_tokens")
	if total == 0 && k.Input == ResponsesUsage.Input && ownDetails == "" && hasClaudesCache(report) {
		u.Input += u.Cached + u.CacheWrite // Claude's own report counts the cache beside the input.
	} else {
		includeCache(&u, total, written > 0)
	}
	includeReasoning(&u, total)
	return u, premium
}

// usedIn returns the keys under which a report has its counts. Proxies give both
// spellings, with 0 under the one that they do not use.
func (k UsageKeys) usedIn(report *rawjson.Members) UsageKeys {
	other := ChatUsage
	if k == ChatUsage {
		other = ResponsesUsage
	}
	if report.Get(k.Input).Count() == 0 && report.Get(other.Input).Count() > 0 {
		k.Input = other.Input
	}
	if report.Get(k.Output).Count() == 0 && report.Get(other.Output).Count() > 0 {
		k.Output = other.Output
	}
	return k
}

// hasClaudesCache reports whether a report counts the cache under Claude's keys.
func hasClaudesCache(report *rawjson.Members) bool {
	return report.Get("cache_read_input_tokens") != "" || report.Get("cache_creation_input_tokens") != ""
}

// includeCache makes Input include the cache's tokens, each of them once.
// writesAreDetail is whether the report gave the writes as a detail of the input.
func includeCache(u *protocol.Usage, total int64, writesAreDetail bool) {
	cache := u.Cached + u.CacheWrite
	totalAddsCache := total == u.Input+cache+u.Output && cache != u.Reasoning
	switch {
	case u.Cached > u.Input || totalAddsCache:
		// Proxies for Claude may count the cache beside the input, as Claude does.
		u.Input += cache
	case cache > u.Input && writesAreDetail && u.Cached >= u.CacheWrite:
		// OpenRouter may count what was written as read too.
		u.Cached -= u.CacheWrite
	case cache > u.Input:
		// Other proxies count only what was written beside the input.
		u.Input += u.CacheWrite
	}
}

// includeReasoning makes Output include the reasoning. xAI counts that beside
// the output, and Gemini only in the total.
func includeReasoning(u *protocol.Usage, total int64) {
	beside := total - u.Input - u.Output
	if beside > 0 && u.Input > 0 {
		u.Output += beside
		u.Reasoning = cmp.Or(u.Reasoning, beside)
	} else if u.Reasoning > u.Output {
		u.Output += u.Reasoning
	}
}

// Write writes a report of usage.
func (k UsageKeys) Write(w *rawjson.Writer, u protocol.Usage) *rawjson.Writer {
	w.Object("usage").Int(k.Input, u.Input).Int(k.Output, u.Output).Int("total_tokens", u.Input+u.Output)
	w.Object(k.Input+"_details").Int("cached_tokens", u.Cached).Int("cache_write_tokens", u.CacheWrite).End()
	return w.Object(k.Output+"_details").Int("reasoning_tokens", u.Reasoning).End().End()
}
