package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// heldAnswer is a stream that stops after its first word until release is closed.
func heldAnswer(release <-chan struct{}) script.Reply {
	p := script.Responses
	return script.Stream(script.Say(p.Preamble(), p.Text("whole")), script.Until(release), script.Say(p.Ending("whole")))
}

func TestSocketBehindOtherDirectivesAndThroughAReload(t *testing.T) {
	const config = "provider app next; combo combo app/m; allow_anonymous"
	w := live.New(t)
	w.Site = "log; encode gzip; request_header X-User {http.vars.user}; vars user alice;" + live.App
	w.Load(config)

	s := w.Dial("Accept-Encoding", "gzip")
	for _, model := range []string{`"model":"combo"`, `"model":"its-own"`} {
		first := s.Turn(model, `"input":"one"`)
		w.Equal(model, s.Turn(model, first.Previous(), `"input":"two"`).Text(), "answer from app")
		hit := w.LastHit()
		w.Equal("what the app got", []any{hit.URI, hit.Get("input.#").Num, hit.Header.Get("X-User")}, []any{"/app/v1/responses", 3.0, "alice"})
		for name := range hit.Header {
			w.Lacks(strings.ToLower(name), "upgrade", "websocket")
		}
	}

	release := make(chan struct{})
	w.Reply(heldAnswer(release), "app")
	s.Create(`"input":"hi"`)
	s.Next()
	idle := w.Dial()
	w.Load(config)
	w.Equal("the idle socket", idle.Closed(), websocket.StatusServiceRestart)
	close(release)
	w.Equal("the running turn", s.Events().Text(), "whole")
	w.Equal("its socket", s.Closed(), websocket.StatusServiceRestart)
}

func TestTurnsGetTheGracePeriodOfAShutdown(t *testing.T) {
	w := live.New(t)
	w.Config.Global = "grace_period 3s"
	process := w.Spawn("combo combo a/m; combo endless b/m")
	release := make(chan struct{})
	w.Reply(heldAnswer(release), "a")
	w.Set(script.Endless, "b")

	idle, finishing, endless := w.Dial(), w.Dial(), w.Dial()
	for s, model := range map[*harness.Socket]string{finishing: "combo", endless: "endless"} {
		s.Create(`"model":"`+model+`"`, `"input":"hi"`)
		s.Next()
	}
	w.Must(process.Terminate())

	w.Equal("the idle socket", idle.Closed(), websocket.StatusServiceRestart)
	time.Sleep(100 * time.Millisecond) // Caddy has no request to wait for, and would be gone by now.
	close(release)
	w.Equal("the turn that finishes in time", finishing.Events().Text(), "whole")
	w.Has(endless.Events().Get("error.message").Str, "the gateway is shutting down")
	w.Eventually("both receipts", func() bool { return len(w.Entries("receipt")) == 2 })
}

func TestATurnOfAnEarlierConfigGetsTheGracePeriodToo(t *testing.T) {
	w := live.New(t)
	process := w.Spawn("combo combo a/m")
	release := make(chan struct{})
	w.Reply(heldAnswer(release), "a")
	finishing := w.Dial()
	finishing.Create(`"input":"hi"`)
	finishing.Next()

	w.Load("combo combo a/m")
	idle := w.Dial()
	w.Must(process.Terminate())
	w.Equal("the idle socket", idle.Closed(), websocket.StatusServiceRestart)
	time.Sleep(100 * time.Millisecond) // Caddy has no request to wait for, and would be gone by now.
	close(release)
	w.Equal("the turn", finishing.Events().Text(), "whole")
}
