package cluster

import (
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// These are version 1 as it is stored. Every later release must read them.
const (
	recordV1 = `{"wait":{"until":"2026-01-01T00:00:30Z","told":"2026-01-01T00:00:00Z","reason":"rate_limited"},` +
		`"suspicion":{"until":"2026-01-01T00:00:10Z","changed":"2026-01-01T00:00:00Z","cooldown_ns":10000000000,"reason":"upstream_error"},` +
		`"cleared":"2025-12-31T23:59:00Z"}`
	pinV1 = `{"seat":"01020000000000000000000000000000","fails":2,"set":1767225600000000000,"expires":1767227400000000000}`
)

func TestVersion1(t *testing.T) {
	record := health.Record{
		Wait:      health.Wait{Until: now.Add(30 * time.Second), Told: now, Reason: "rate_limited"},
		Suspicion: health.Suspicion{Until: now.Add(10 * time.Second), Changed: now, Cooldown: 10 * time.Second, Reason: "upstream_error"},
		Cleared:   now.Add(-time.Minute),
	}
	if got, err := decodeRecord(recordV1, now); got != record || string(encode(record)) != recordV1 {
		t.Errorf("read %+v, %v; wrote %s", got, err, encode(record))
	}
	pin := health.Pin{Target: health.ID{1, 2}, Fails: 2, Set: now.UnixNano(), Expires: now.Add(30 * time.Minute).UnixNano()}
	if got, err := decodePin(pinV1, now); got != pin || string(encode(pin)) != pinV1 {
		t.Errorf("read %+v, %v; wrote %s", got, err, encode(pin))
	}
	if got := health.NewID("url", "x").Sub("key", "").String(); got != "a2d432ddec3ae8191ce58e35dc7c23c9" {
		t.Errorf("the hash in stored keys has changed to %s", got)
	}
}

func TestUnreadableValues(t *testing.T) {
	for _, text := range []string{
		"garbage", "{}", "null", `{"seat":"01","set":1}`, `{"set":9000000000000000000}`,
		`{"wait":{"until":"2030-01-01T00:00:00Z","told":"2026-01-01T00:00:00Z"}}`,
		`{"wait":{"until":"2026-01-01T00:00:30Z","reason":"<b>"}}`,
	} {
		record, recordErr := decodeRecord(text, now)
		pin, pinErr := decodePin(text, now)
		if recordErr == nil || pinErr == nil || record != (health.Record{}) || pin != (health.Pin{}) {
			t.Errorf("%s was read as %+v or %+v", text, record, pin)
		}
	}
}
