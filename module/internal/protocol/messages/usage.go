package messages

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// maxExtras is far above the calls that one reply takes.
const maxExtras = 256

// readUsage takes running totals, of which a later event may repeat only some.
func (d *decoder) readUsage(report rawjson.Value) {
	m, bill := report.Members(), &d.Bill
	count(&m, &d.Usage, &bill.Premium)
	bill.Provisional = bill.Provisional && m.Get("output_tokens") == ""
	bill.ReadCost(&m)

	iterations := m.Get("iterations")
	if iterations.IsSet() {
		bill.Extras = nil
	}
	for item := range iterations.Items() {
		step := item.Members()
		if kind := step.Str("type"); (kind == "compaction" || kind == "advisor_message") && len(bill.Extras) < maxExtras {
			extra := protocol.Extra{Model: d.Copy(step.Str("model"))}
			count(&step, &extra.Usage, &extra.Premium)
			bill.Extras = append(bill.Extras, extra)
		}
	}
}

// count replaces the counts that a report has.
func count(m *rawjson.Members, u *protocol.Usage, premium *protocol.Premium) {
	uncached := cmp.Or(m.Get("input_tokens").Count(), u.Input-u.Cached-u.CacheWrite)
	u.Cached = cmp.Or(m.Get("cache_read_input_tokens").Count(), u.Cached)
	u.CacheWrite = cmp.Or(m.Get("cache_creation_input_tokens").Count(), u.CacheWrite)
	u.Reasoning = cmp.Or(m.Get("output_tokens_details").Get("thinking_tokens").Count(), u.Reasoning)
	u.Output = max(cmp.Or(m.Get("output_tokens").Count(), u.Output), u.Reasoning)
	u.Input = uncached + u.Cached + u.CacheWrite
	premium.HourWrite = cmp.Or(m.Get("cache_creation").Get("ephemeral_1h_input_tokens").Count(), premium.HourWrite)
}
