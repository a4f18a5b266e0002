package gateway

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// commit is the one place where an answer is written to the client.
func (x *exchange) commit(answer *engine.Answer, r *receipt.Receipt) {
	header := x.w.Header()
	upstream.CopyHeaders(header, answer.Header(), x.inbound.Redactor())
	diagnostics.Success(r, header)

	// Servers mislabel replies, and preflight has seen what this one is.
	contentType := "application/json"
	if r.Stream {
		contentType = "text/event-stream"
		header["Cache-Control"] = []string{"no-cache, no-transform"}
	} else {
		header["Content-Length"] = []string{strconv.Itoa(answer.Size())}
	}
	if !strings.HasPrefix(header.Get("Content-Type"), contentType) {
		header.Set("Content-Type", contentType)
	}
	x.w.WriteHeader(answer.Status())
	answer.Relay(x.newClientWriter(!r.Stream))
}

// A clientWriter is the client, as an answer's relay sees it.
type clientWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	slot    *slot.Slot

	// framed is whether the response has a length, or has begun without one.
	// Until then net/http would give even a stream a length.
	framed bool
}

func (x *exchange) newClientWriter(framed bool) *clientWriter {
	return &clientWriter{w: x.w, control: http.NewResponseController(x.w), slot: x.slot, framed: framed}
}

func (c *clientWriter) Send(p []byte, last bool) error {
	if _, err := c.w.Write(p); err != nil || last && c.framed {
		return err
	}
	c.framed = true
	return c.control.Flush()
}

func (c *clientWriter) Ending() { c.slot.Release() }
