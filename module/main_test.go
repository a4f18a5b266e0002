package module_test

import (
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// The tests of this package run the whole handler in memory, from a Caddyfile.
type (
	world    = harness.Memory
	question = harness.Question
)

const chat, responses, messages = script.Chat, script.Responses, script.Messages

func TestMain(m *testing.M) { harness.Main(m) }

// kept returns an answer's receipt as the handler keeps it for the admin API,
// which has more than the log does.
func kept(w *world, a *harness.Answer) *receipt.Receipt {
	w.Helper()
	for _, r := range w.Handler.Receipts() {
		if r.Trace == a.Trace() {
			return r
		}
	}
	w.Fatalf("there is no receipt for %d %s", a.Status, a.Body)
	return nil
}
