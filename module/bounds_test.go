package module_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestAClientsSlotIsTakenBeforeItsBodyIsRead(t *testing.T) {
	harness.InMemory(t, "client_key client-secret {; max_concurrent 1; }; combo combo a/m", func(w *world) {
		body, sender := io.Pipe()
		uploading := w.Start(harness.Question{Sending: body})
		refused := w.Ask(harness.Question{}).Failed(429, "admission_lane_full")
		w.Equal("poolSize", refused.Get("diagnostics.poolSize").Value(), 0.0)

		// The upload turns out not to be for a combo, and streams on from the app.
		w.Next = w.App("app")
		w.Must(sender.Close())
		uploading.Wait()
		w.Slow(time.Minute, "app")
		passed := w.Start(harness.Question{Model: "own"})
		w.Ask(harness.Question{}).ServedBy("a")
		passed.Wait().ServedBy("app")
		w.Equal("slots held", w.Handler.SlotsHeld(), 0)
	})
}

func TestMaxBufferedBoundsDecodedBodies(t *testing.T) {
	large := script.Chat.Request("combo", true, strings.Repeat("x", 600<<10))
	plain := harness.Question{Stream: true, Body: large}
	compressed := harness.Question{Stream: true, Body: script.Gzipped(large), Header: []string{"Content-Encoding", "gzip"}}

	harness.InMemory(t, "max_buffered 1MiB; combo combo a/m", func(w *world) {
		w.Next = w.App("app")
		w.Reply(script.Stream(script.Pause(time.Second), script.Say(script.Chat.Text("hi")),
			script.Pause(time.Minute), script.Say(script.Chat.Ending("hi"))), "a", "app")
		first := w.Start(compressed)
		for _, q := range []harness.Question{plain, compressed, {Sending: strings.NewReader(large)}} {
			a := w.Ask(q)
			w.Equal("refusal", []any{a.Status, a.Get("error.code").Str, a.Header.Get("Retry-After")}, []any{503, "buffers_full", "1"})
		}
		small := w.Start(harness.Question{Stream: true})

		// A body is let go at commit, or once the next handler has read it.
		time.Sleep(2 * time.Second)
		passed := w.Start(harness.Question{Stream: true, Model: "own", Prompt: strings.Repeat("x", 600<<10)})
		for _, a := range []*harness.Answer{w.Start(plain), passed, small, first} {
			w.Equal("text", a.Wait().Read().Text, "hi")
		}
	})
}

func TestHugeHeadersReachNoProvider(t *testing.T) {
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		a := w.Ask(harness.Question{Header: []string{"Session-Id", strings.Repeat("x", 100<<10)}})
		w.Equal("status and hits", []any{a.Status, len(w.Hits())}, []any{431, 0})
	})
}

func TestATargetThatIsSilentAtTheTimeoutHasFailed(t *testing.T) {
	for _, stream := range []bool{false, true} {
		for _, config := range []string{"timeout 60s; combo combo a/m b/m", "combo inner a/m {; timeout 60s; }; combo combo combo:inner"} {
			harness.InMemory(t, "keep_alive off;"+config, func(w *world) {
				w.Reply(script.Hung, "a")
				for range 3 {
					a := w.Ask(harness.Question{Stream: stream}).Failed(504, "combo_timeout")
					w.Has(a.Body, `"status":502,"reason":"upstream_stall_timeout"`)
				}
				target := w.Handler.Snapshot()[0].Targets[0]
				w.Equal("state and success rate", []any{target.State, *target.SuccessRate}, []any{"suspect", 0.0})
			})
		}
	}
}

func TestTheTimeoutSparesATargetThatHadLittleTimeOrWasAnswering(t *testing.T) {
	harness.InMemory(t, "timeout 60s; combo combo a/m b/m; combo thinker c/m; combo held d/m {; hold answer; }", func(w *world) {
		w.Reply(script.Down.After(31*time.Second), "a")
		w.Reply(script.Hung, "b")
		w.Reply(script.Stream(script.Say(script.Messages.Opening(), script.Messages.Thinking()), script.Hang), "c")
		w.Ask(harness.Question{}).Went("a/m:upstream_error b/m:cancelled")
		w.Ask(harness.Question{Model: "thinker", Protocol: script.Messages, Stream: true}).Went("c/m:upstream_stall_timeout")
		w.Set(script.Endless, "d")
		w.Ask(harness.Question{Model: "held", Stream: true}).Went("d/m:cancelled")
		w.Equal("b's success rate", w.Handler.Snapshot()[0].Targets[1].SuccessRate, (*float64)(nil))
	})
}

func TestAHedgesLoserShowsNoSuccessRate(t *testing.T) {
	harness.InMemory(t, "hedge_after 1s; combo combo combo:inner b/m; combo inner a/m", func(w *world) {
		w.Reply(script.Hung, "a")
		w.Ask(harness.Question{}).ServedBy("b")
		for _, combo := range w.Handler.Snapshot() {
			w.Equal(combo.Name, combo.Targets[0].SuccessRate, (*float64)(nil))
		}
	})
}

func TestA5xxThatNamesAWaitClosesNothing(t *testing.T) {
	harness.InMemory(t, "combo combo a/m b/m; combo alone a/m", func(w *world) {
		w.Set(script.InTurn(script.Always(script.Error(504, "", "").With("Retry-After", "86400")), script.Healthy), "a")
		w.Equal("winners", w.Winners(2, harness.Question{}), "bb")
		w.Equal("cooldown", w.Handler.Snapshot()[0].Targets[0].Cooldown, 300)
		w.Ask(harness.Question{Model: "alone"}).ServedBy("a")
	})
}

func TestAutoCountsARejectionThatAnotherTargetServed(t *testing.T) {
	harness.InMemory(t, "combo combo a/m b/m {; strategy auto; }", func(w *world) {
		w.Reply(script.Rejection, "a", "b")
		w.Ask(harness.Question{}).Failed(400, "request_rejected")
		w.Equal("when nobody served it", w.Handler.Snapshot()[0].Targets[0].SuccessRate, (*float64)(nil))
		w.Set(script.Healthy, "b")
		w.Order()
		w.Equal("winners", w.Winners(10, harness.Question{}), "bbbbbbbbbb")
		w.Equal("hits", w.Order(), "abbbbbbbbbb")
	})
}

func TestLeastUsedTiesTakeTurnsEvenly(t *testing.T) {
	harness.InMemory(t, "combo combo a/m b/m c/m {; strategy least_used; }", func(w *world) {
		w.Slow(time.Minute, "a")
		busy := w.Start(harness.Question{})
		w.Equal("winners", w.Winners(6, harness.Question{}), "cbcbcb")
		busy.Wait().ServedBy("a")
	})
}

func TestANestedTimeoutCoversQueueing(t *testing.T) {
	harness.InMemory(t, "provider a {; max_concurrent 1; }; combo direct a/m; combo inner a/m {; timeout 10s; }; combo combo combo:inner", func(w *world) {
		for _, busy := range []time.Duration{20 * time.Second, 8 * time.Second} { // freed too late, and just in time to start
			w.Slow(busy, "a")
			first := w.Start(harness.Question{Model: "direct"})
			w.Equal("took", w.Ask(harness.Question{}).Failed(504, "combo_timeout").Took, 10*time.Second)
			first.Wait().ServedBy("a")
		}
	})
}

func TestAFusionKeepsAnAttemptForItsJudge(t *testing.T) {
	harness.InMemory(t, "max_attempts 3; combo combo a/m b/m c/m d/m {; strategy fusion; }", func(w *world) {
		w.Ask(harness.Question{}).ServedBy("a").Went("a/m b/m a/m")
		w.Reply(script.Down, "a", "b")
		w.Ask(harness.Question{}).ServedBy("c").Went("a/m:upstream_error b/m:upstream_error c/m")
	})
}

func TestAFusionGoesOnAtHalfTheTimeout(t *testing.T) {
	harness.InMemory(t, "timeout 60s; combo combo a/m b/m {; strategy fusion; }", func(w *world) {
		w.Reply(script.Hung, "b")
		w.Equal("took", w.Ask(harness.Question{}).ServedBy("a").Went("a/m b/m:cancelled a/m").Took, 30*time.Second)
	})
}

func TestAForeseenOverflowIsAnOverflow(t *testing.T) {
	harness.InMemory(t, "provider a {; model m {; context_window 100; }; }; combo combo a/m; combo both a/m b/m", func(w *world) {
		w.Reply(script.Error(400, "context_length_exceeded", "Too much"), "b")
		for _, model := range []string{"combo", "both"} {
			a := w.Ask(harness.Question{Model: model, Protocol: script.Messages, Prompt: strings.Repeat("word ", 1000)})
			a.Failed(400, "context_length_exceeded")
			w.Equal(a.Body, strings.HasPrefix(a.Get("error.message").Str, "prompt is too long"), true)
		}
	})
}
