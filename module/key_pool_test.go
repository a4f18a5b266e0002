package module_test

import (
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// firstKeyGets plays a provider that gives its first key that reply, and serves the others.
func firstKeyGets(reply script.Reply) script.Script {
	return func(h *script.Hit) script.Reply {
		if h.Header.Get("Authorization") == "Bearer key-of-a" {
			return reply
		}
		return script.Healthy(h)
	}
}

func TestOtherKeysAreTheLastResortAfterADroppedConnection(t *testing.T) {
	for name, reply := range map[string]script.Reply{
		"before the headers": script.Dead,
		"before any output":  script.Stream(script.Say(chat.Preamble()), script.Pause(time.Second), script.Reset),
	} {
		for fallback, want := range map[bool]string{true: "1b", false: "1b2"} {
			harness.InMemory(t, pool+pair, func(w *world) {
				w.Set(firstKeyGets(reply), "a")
				if !fallback {
					w.Reply(script.Down, "b")
				}
				a := w.Ask(question{Stream: true})
				w.Equal(name, []any{a.Status, keysUsed(w)}, []any{200, want})
			})
		}
	}
}

func TestAnotherKeyTakesOverADroppedStream(t *testing.T) {
	harness.InMemory(t, pool+"combo combo a/m", func(w *world) {
		w.Set(firstKeyGets(script.Stream(script.Say(chat.Preamble(), chat.Thinking()), script.Pause(time.Second), script.Reset)), "a")
		w.Ask(question{Stream: true}).Went("a/m:adapter_eof a/m")
		w.Equal("keys", keysUsed(w), "12")
	})
}

func TestProbingOneKeyLosesNoRequest(t *testing.T) {
	harness.InMemory(t, pool+"max_fails 1; combo combo a/m", func(w *world) {
		w.Set(firstKeyGets(script.Down), "a")
		for range 3 {
			w.Equal("winners", w.Winners(3, question{}), "aaa")
			w.Equal("keys", keysUsed(w), "1223")
			time.Sleep(time.Minute)
		}
	})
}

func TestAPoolThatIsDownHasEachKeyTriedOnceAtMost(t *testing.T) {
	for name, c := range map[string]struct {
		reply script.Reply
		want  string
	}{
		"dropped connections": {script.Dead, "123"},
		"an outage":           {script.Down, "1"},
		"a wait":              {script.Down.With("Retry-After", "30"), "1"},
	} {
		harness.InMemory(t, pool+"combo combo a/m", func(w *world) {
			w.Reply(c.reply, "a")
			w.Ask(question{})
			w.Equal(name, keysUsed(w), c.want)
		})
	}
}
