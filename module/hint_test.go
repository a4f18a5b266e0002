package module_test

import (
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestLostHistoryIsNotToBeRetried(t *testing.T) {
	harness.InMemory(t, chatOnly, func(w *world) {
		thread := question{Protocol: script.Messages, Fields: []string{`"thread":{"type":"continue","previous_message_id":"msg_lost"}`}}
		for reason, q := range map[string]question{"previous_response_not_found": goesOnFrom("resp_lost", "q"), "thread_not_found": thread} {
			w.Equal("action", w.Ask(q).Failed(404, reason).Get("recovery_hint.action").Str, "switch-combo")
		}
	})
}
