package integration

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestAClientThatClosesItsSendingHalfGetsAnError(t *testing.T) {
	w := live.Run(t, pair, "")
	w.Reply(script.Stream(script.Say(chat.Opening(), chat.Text("half")), script.Hang), "a")
	conn, err := net.Dial("tcp", w.Config.Address)
	w.Must(err)
	w.Must(w.Request(t.Context(), question{Stream: true}).Write(conn))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	w.Must(err)

	w.Must(conn.(*net.TCPConn).CloseWrite())
	body, err := io.ReadAll(response.Body)
	w.Must(err)
	read := chat.Read(true, string(body))
	w.Equal("text and errors", []any{read.Text, len(read.Errors)}, []any{"half", 1})
	w.Must(conn.Close())
}

func TestARequestThatNothingTakesIsRefusedOnce(t *testing.T) {
	for name, c := range map[string]struct{ prefix, site string }{
		"after a second directive": {"/other", "handle_path /other/* {;" + harness.Directive(pair) + "};"},
		// This handler writes an empty 200 when nothing after it has written.
		"after templates":   {"", "handle {; templates; };"},
		"after early hints": {"", "respond 103;"},
	} {
		t.Run(name, func(t *testing.T) {
			w := live.Run(t, pair, "log;"+c.site)
			conn, err := net.Dial("tcp", w.Config.Address)
			w.Must(err)
			defer func() { _ = conn.Close() }()
			reader := bufio.NewReader(conn)

			// A second response would exceed the first one's length, and Go would close the connection.
			questions := []question{
				{Path: c.prefix + "/v1/chat/completions", Model: "unknown"},
				{Path: c.prefix + "/v1/chat/completions", Body: "not JSON"},
				{Path: c.prefix + "/v1/unknown", Method: http.MethodGet},
				{Path: c.prefix + "/v1/models/unknown", Method: http.MethodGet},
				{Path: c.prefix + "/v1/chat/completions"},
			}
			var codes []string
			for _, q := range questions {
				w.Must(w.Request(t.Context(), q).Write(conn))
				response, err := http.ReadResponse(reader, nil)
				if err == nil && response.StatusCode == http.StatusEarlyHints {
					response, err = http.ReadResponse(reader, nil)
				}
				w.Must(err)
				body, err := io.ReadAll(response.Body)
				w.Must(err)
				codes = append(codes, gjson.GetBytes(body, "error.code").Str)
			}
			w.Equal("codes", codes, []string{"model_not_found", "invalid_json", "not_found", "model_not_found", ""})

			// Caddy's access log has the message NOP for a request that got no answer.
			w.Eventually("the access log", func() bool { return len(w.Entries("handled request"))+len(w.Entries("NOP")) == len(questions) })
			w.Equal("requests logged as unanswered", len(w.Entries("NOP")), 0)
		})
	}
}

func TestCutAudioResetsAConnectionInHTTP10(t *testing.T) {
	for _, overTLS := range []bool{false, true} {
		t.Run(fmt.Sprint("TLS ", overTLS), func(t *testing.T) {
			w := live.New(t)
			if overTLS {
				w.UseTLS()
			}
			w.Site = "log"
			w.Load("combo combo a/m")
			heard := make(chan struct{})
			w.Reply(script.JSON(200, sound).With("Content-Type", "audio/mpeg").Then(script.Until(heard), script.Reset), "a")

			conn, err := w.Connect(w.Config.Address)
			w.Must(err)
			defer func() { _ = conn.Close() }()
			const head = "POST /v1/audio/speech HTTP/1.0\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n"
			const body = `{"model":"combo","input":"hi"}`
			_, err = fmt.Fprintf(conn, head+body, w.Config.Address, harness.ClientKey, len(body))
			w.Must(err)
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			w.Must(err)

			close(heard)
			_, err = io.ReadAll(response.Body)
			w.Equal("status", response.StatusCode, 200)
			w.Equal(fmt.Sprint("a reset, in ", err), errors.Is(err, syscall.ECONNRESET), true)
		})
	}
}

func TestAnAnswerOutlastsTheTimeoutForItsRequestsBody(t *testing.T) {
	w := live.New(t)
	w.Config.Global = "servers {\n timeouts {\n read_body 2s\n }\n}"
	w.Load("combo combo a/m")
	w.Reply(chat.Answer(true, "answer from a").After(2500*time.Millisecond), "a")
	w.Ask(question{Stream: true}).ServedBy("a")
}
