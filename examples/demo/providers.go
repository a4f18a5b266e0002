package main

import (
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// providers scripts those that the Caddyfile names.
func providers() *script.Upstream {
	upstream := &script.Upstream{Forgetful: true}
	upstream.Set(answers("The steady provider answered in full."), "steady")
	upstream.Set(script.InTurn(dies, func(h *script.Hit) script.Reply {
		if rand.IntN(3) == 0 {
			return dies(h)
		}
		return answers("The flaky provider held up this time.")(h)
	}), "flaky")
	upstream.Set(script.Always(script.Error(http.StatusInternalServerError, "server_error", "The server had an error").After(60*time.Millisecond)), "down")
	upstream.Set(script.Always(script.Error(http.StatusTooManyRequests, "insufficient_quota", "You have no credit left").After(40*time.Millisecond)), "broke")
	upstream.Set(diesThinking, "thinker")
	return upstream
}

// answers takes a moment to start, and one for each word.
func answers(text string) script.Script {
	return func(h *script.Hit) script.Reply {
		reply := h.Answer(text).After(time.Duration(100+rand.IntN(150)) * time.Millisecond)
		steps := reply.Steps
		reply.Steps = steps[:1:1]
		for _, step := range steps[1:] {
			reply = reply.Then(script.Pause(30*time.Millisecond), step)
		}
		return reply
	}
}

// dies sends 200 and all that comes before an answer, then drops the connection.
func dies(h *script.Hit) script.Reply {
	return script.Stream(script.Say(h.Protocol().Preamble()), script.Pause(150*time.Millisecond), script.Reset)
}

// diesThinking drops the connection once the client has seen some reasoning.
func diesThinking(h *script.Hit) script.Reply {
	events := h.Protocol().Events(script.Said{Thought: "Let me think about that for a moment."})
	return script.Stream(script.Say(events[:5]...), script.Pause(150*time.Millisecond), script.Reset)
}
