package module_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// finishedChunk returns a chunk that has both text and a finish reason.
func finishedChunk(p script.Protocol, text string) script.Step {
	if p == script.Gemini {
		return script.Say(script.Candidate("STOP", script.TextPart(text)))
	}
	return script.Say(script.Chunk(`{"content":"`+text+`"}`, `"stop"`))
}

func TestAStreamWithAFinishReasonOnEveryChunkMustClose(t *testing.T) {
	for _, provider := range []script.Protocol{script.Chat, script.Gemini} {
		start := script.Stream(finishedChunk(provider, "One "), finishedChunk(provider, "two "))
		config := fmt.Sprintf("stall_timeout 10s; provider a {; protocol %s; };", provider)
		for _, client := range script.AllProtocols {
			streams := question{Protocol: client, Stream: true}
			for name, c := range map[string]struct {
				rest       []script.Step
				text, went string
				errors     int
			}{
				"a pause": {[]script.Step{script.Pause(5 * time.Second), finishedChunk(provider, "three")}, "One two three", "a/m", 0},
				"a reset": {[]script.Step{script.Reset}, "One two ", "a/m:adapter_eof", 1},
				"a stall": {[]script.Step{script.Hang}, "One two ", "a/m:upstream_stall_timeout", 1},
			} {
				t.Run(fmt.Sprint(provider, " to ", client, " with ", name), func(t *testing.T) {
					harness.InMemory(t, config+"combo combo a/m", func(w *world) {
						w.Reply(start.Then(c.rest...), "a")
						read := w.Ask(streams).Went(c.went).Read()
						w.Equal("text and errors", []any{read.Text, len(read.Errors)}, []any{c.text, c.errors})
					})
				})
			}

			harness.InMemory(t, config+"combo combo a/m b/m {; hold answer; }", func(w *world) {
				w.Reply(start.Then(script.Reset), "a")
				w.Ask(streams).ServedBy("b")
			})
		}
	}
}
