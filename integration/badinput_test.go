package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestBadInputLeavesCaddyServing(t *testing.T) {
	w := live.Run(t, "max_body 32MiB; max_fails 99;"+pair, "")
	brackets, huge := strings.Repeat("[", 30<<20), strings.Repeat(" ", 33<<20)
	for name, c := range map[string]struct {
		body, coding string
		status       int
		kind, says   string
	}{
		"not JSON":      {"hello", "", 400, "invalid_request_error", "invalid JSON at byte 0"},
		"cut":           {`{"model":"combo","mess`, "", 400, "invalid_request_error", "ends early"},
		"brackets":      {brackets, "", 400, "invalid_request_error", "10000 levels"},
		"deep inside":   {`{"model":"combo","messages":` + brackets, "", 400, "invalid_request_error", "10000 levels"},
		"past max_body": {huge, "", 413, "request_too_large", "32 MiB"},
		"a gzip bomb":   {script.Gzipped(huge), "gzip", 413, "request_too_large", "32 MiB"},
		"a zstd bomb":   {strings.Repeat(zstdOf(t, huge), 1000), "zstd", 413, "request_too_large", "32 MiB"},
	} {
		a := w.Post(messages.Path(), c.body, "Content-Encoding", c.coding)
		w.Equal(name, []any{a.Status, a.Get("error.type").Str}, []any{c.status, c.kind})
		w.Has(a.Body, `"type":"error"`, c.says)
	}
	w.Equal("hits", w.Order(), "")

	for _, reply := range []script.Reply{script.JSON(200, brackets), script.JSON(400, brackets), script.Stream(script.Say(script.Data(brackets)))} {
		w.Reply(reply, "a")
		w.Equal("an upstream's brackets", w.Ask(question{}).Provider()+w.Ask(question{Stream: true}).Provider(), "bb")
	}
}

func TestABodyThatIsAnnouncedAndNeverSent(t *testing.T) {
	w := live.Run(t, pair, "")
	for _, c := range []struct {
		length int
		hangUp bool
		want   int
	}{{1 << 40, false, 413}, {60 << 20, true, 400}, {60 << 20, false, 408}} {
		conn, err := net.Dial("tcp", w.Config.Address)
		w.Must(err)
		_, err = fmt.Fprintf(conn, "POST /v1/responses HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n{",
			w.Config.Address, harness.ClientKey, c.length)
		w.Must(err)
		if c.hangUp {
			w.Must(conn.(*net.TCPConn).CloseWrite())
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		w.Must(err)
		body, err := io.ReadAll(response.Body)
		w.Must(err)
		w.Equal("status and type", []any{response.StatusCode, gjson.GetBytes(body, "error.type").Str}, []any{c.want, "invalid_request_error"})
		w.Must(conn.Close())
	}
	w.Equal("afterwards", w.Ask(question{}).Provider(), "a")
}
