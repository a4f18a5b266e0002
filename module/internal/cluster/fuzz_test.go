package cluster

import (
	"bytes"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
)

// FuzzStored checks that a record or a pin which is accepted from the store can be
// written back, and is then accepted as the same.
func FuzzStored(f *testing.F) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Add(string(encode(health.Record{Cleared: now})))
	f.Add(string(encode(health.Pin{Set: now.UnixNano(), Fails: 1})))
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := decodeRecord(text, now); err == nil {
			if again, err := decodeRecord(string(encode(r)), now); err != nil || !bytes.Equal(encode(again), encode(r)) {
				t.Fatalf("%+v came back as %+v: %v", r, again, err)
			}
		}
		if p, err := decodePin(text, now); err == nil {
			if again, err := decodePin(string(encode(p)), now); err != nil || !bytes.Equal(encode(again), encode(p)) {
				t.Fatalf("%+v came back as %+v: %v", p, again, err)
			}
		}
	})
}
