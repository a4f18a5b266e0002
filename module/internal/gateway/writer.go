package gateway

import (
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/preflight"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// contentTypes has the usual type of each form of reply.
var contentTypes = [...]string{
	protocol.JSON:   "application/json",
	protocol.Text:   "text/plain; charset=utf-8",
	protocol.Events: "text/event-stream",
	protocol.Binary: "application/octet-stream",
}

// streamCaching keeps proxies from storing a stream, or compressing it, which
// would hold its events back.
const streamCaching = "no-cache, no-transform"

// A clientWriter writes the result of a request as an HTTP response. It implements
// engine.Client.
type clientWriter struct {
	x       *exchange
	receipt *receipt.Receipt
	form    protocol.ReplyForm

	// framer rewrites a stream for a client that does not want events. It may be nil.
	// streaming is whether a stream has begun.
	framer    protocol.Framer
	streaming bool

	// framed is whether the response has a length, or has begun without one.
	// Until then net/http would give even a stream a length.
	framed bool

	// opening is set while the headers of a stream are sent ahead of its answer.
	opening bool
}

// Open implements engine.Client.
func (c *clientWriter) Open() {
	header := c.x.w.Header()
	diagnostics.Opened(c.receipt, header)
	c.x.setRateHeaders(header)
	header.Set("Content-Type", contentTypes[protocol.Events])
	c.beginStream(header)

	// Writing the header runs Caddy's deferred header directives. They read the
	// request's placeholders, which the running attempts use too.
	c.x.inbound.Alone(func() {
		c.opening = true
		defer func() { c.opening = false }()
		c.x.w.WriteHeader(http.StatusOK)
	})
}

// Begin implements engine.Client.
func (c *clientWriter) Begin(head preflight.Head) {
	header := c.x.w.Header()
	upstream.CopyHeaders(header, head.Header, c.x.inbound.Redactor())
	diagnostics.Success(c.receipt, header)
	c.x.setRateHeaders(header)

	if !c.suits(header.Get("Content-Type")) {
		header.Set("Content-Type", contentTypes[c.form])
	}
	switch c.form {
	case protocol.Events:
		c.beginStream(header)
	case protocol.JSON, protocol.Text:
		header.Set("Content-Length", strconv.Itoa(head.Size))
		c.framed = true
	}
	c.x.w.WriteHeader(head.Status)
}

// beginStream completes the headers of a stream of events.
func (c *clientWriter) beginStream(header http.Header) {
	c.streaming = true
	header.Set("Cache-Control", streamCaching)
	if c.framer != nil {
		header.Set("Content-Type", c.framer.ContentType())
	}
}

// end writes what a rewritten stream has after its last event.
func (c *clientWriter) end() {
	if c.streaming && c.framer != nil {
		_, _ = c.x.w.Write(c.framer.End()) // A client that has left cannot be told.
	}
}

// suits reports whether the provider's content type can be passed on. Servers mislabel
// replies, and preflight has seen what this one is.
func (c *clientWriter) suits(contentType string) bool {
	if c.form == protocol.Text || c.form == protocol.Binary {
		// Only the server knows which audio or subtitles it sent, but they are never a page.
		return contentType != "" && !strings.Contains(strings.ToLower(contentType), "html")
	}
	return strings.HasPrefix(contentType, contentTypes[c.form])
}

// Send implements engine.Client.
func (c *clientWriter) Send(p []byte, last bool) error {
	if c.streaming && c.framer != nil {
		p = c.framer.Frame(p)
	}
	if _, err := c.x.w.Write(p); err != nil {
		return err
	}
	if last && c.framed { // The server flushes as the handler returns, together with the ending.
		return nil
	}
	c.framed = true
	return http.NewResponseController(c.x.w).Flush()
}

// Fail implements engine.Client.
func (c *clientWriter) Fail(response diagnostics.Response) {
	maps.Copy(c.x.w.Header(), response.Header)
	c.x.setRateHeaders(c.x.w.Header())
	writeJSON(c.x.w, response.Status, c.x.protocol.Envelope(response.Break))
}

// writeJSON writes a whole response whose body is that JSON.
func writeJSON(w http.ResponseWriter, status int, body []byte) {
	body = append(body, '\n')
	w.Header().Set("Content-Type", contentTypes[protocol.JSON])
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // A client that has left cannot be told.
}
