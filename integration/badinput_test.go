package integration

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestBadInputLeavesCaddyServing(t *testing.T) {
	w := serve(t, "max_body 32MiB; max_fails 99;"+pair, "")
	brackets, huge := strings.Repeat("[", 30<<20), strings.Repeat(" ", 33<<20)
	for name, c := range map[string]struct{ body, coding, want, says string }{
		"not JSON":      {"hello", "", "400 invalid_request_error", "invalid JSON at byte 0"},
		"cut":           {`{"model":"combo","mess`, "", "400 invalid_request_error", "ends early"},
		"brackets":      {brackets, "", "400 invalid_request_error", "10000 levels"},
		"deep inside":   {`{"model":"combo","messages":` + brackets, "", "400 invalid_request_error", "10000 levels"},
		"past max_body": {huge, "", "413 request_too_large", "32 MiB"},
		"a gzip bomb":   {gzipped(huge), "gzip", "413 request_too_large", "32 MiB"},
		"a zstd bomb":   {strings.Repeat(zstdOf(t, huge), 1000), "zstd", "413 request_too_large", "32 MiB"},
	} {
		a := w.send(messages.Path(), c.body, "Content-Encoding", c.coding)
		w.equal(name, fmt.Sprint(a.StatusCode, " ", a.get("error.type")), c.want)
		w.has(a.body, `"type":"error"`, c.says)
	}
	w.equal("hits", w.Order(), "")

	for _, reply := range []script.Reply{script.JSON(200, brackets), script.JSON(400, brackets), script.Stream(script.Say(script.Data(brackets)))} {
		w.reply(reply, "a")
		w.equal("an upstream's brackets", w.ask(chat, false).provider()+w.ask(chat, true).provider(), "bb")
	}
}

func TestABodyThatIsAnnouncedAndNeverSent(t *testing.T) {
	w := serve(t, pair, "")
	for _, c := range []struct {
		length int
		hangUp bool
		want   int
	}{{1 << 40, false, 413}, {60 << 20, true, 400}, {60 << 20, false, 408}} {
		conn, err := net.Dial("tcp", w.Address)
		w.must(err)
		_, err = fmt.Fprintf(conn, "POST /v1/responses HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n{",
			w.Address, clientKey, c.length)
		if w.must(err); c.hangUp {
			w.must(conn.(*net.TCPConn).CloseWrite())
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		w.must(err)
		a := w.read(response)
		w.equal("status and type", []any{a.StatusCode, a.get("error.type")}, []any{c.want, "invalid_request_error"})
		w.must(conn.Close())
	}
	w.equal("afterwards", w.ask(chat, false).provider(), "a")
}
