package gateway

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

const eventStream = "text/event-stream"

var contentTypes = [...]string{
	protocol.JSON: "application/json", protocol.Text: "text/plain; charset=utf-8",
	protocol.Events: eventStream, protocol.Binary: "application/octet-stream",
}

// A clientWriter is the one place where an answer is written to the client.
type clientWriter struct {
	x       *exchange
	receipt *receipt.Receipt

	// framed is whether the response has a length, or has begun without one.
	// Until then net/http would give even a stream a length.
	framed bool

	// opening is set while the headers of a stream are sent ahead of its answer.
	opening bool
}

// open sends the headers of a stream that has no answer yet. Attempts are running meanwhile.
func (c *clientWriter) open() {
	header := c.x.w.Header()
	diagnostics.Opened(c.receipt, header)
	header["Content-Type"], header["Cache-Control"] = []string{eventStream}, []string{"no-cache, no-transform"}
	c.x.inbound.Alone(func() { // for Caddy's deferred headers
		c.opening = true
		defer func() { c.opening = false }()
		c.x.w.WriteHeader(http.StatusOK)
	})
}

// writeHeader sends an answer's status and headers.
func (c *clientWriter) writeHeader(answer *engine.Answer, form protocol.ReplyForm) {
	header := c.x.w.Header()
	upstream.CopyHeaders(header, answer.Header(), c.x.inbound.Redactor())
	diagnostics.Success(c.receipt, header)

	switch form {
	case protocol.Events:
		header["Cache-Control"] = []string{"no-cache, no-transform"}
	case protocol.JSON, protocol.Text:
		header["Content-Length"], c.framed = []string{strconv.Itoa(answer.Size())}, true
	}

	// Servers mislabel replies, and preflight has seen what this one is. Only the
	// server knows which audio or subtitles it sent, but they are never a page.
	label := header.Get("Content-Type")
	keep := strings.HasPrefix(label, contentTypes[form])
	if form == protocol.Text || form == protocol.Binary {
		keep = label != "" && !strings.Contains(strings.ToLower(label), "html")
	}
	if !keep {
		header.Set("Content-Type", contentTypes[form])
	}
	c.x.w.WriteHeader(answer.Status())
}

// Send implements preflight.Client.
func (c *clientWriter) Send(p []byte, last bool) error {
	if _, err := c.x.w.Write(p); err != nil || last && c.framed {
		return err
	}
	c.framed = true
	return http.NewResponseController(c.x.w).Flush()
}

// Ending implements preflight.Client.
func (c *clientWriter) Ending() { c.x.slot.Release() }
