package gateway

import (
	"io"
	"net/http"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// drainTime is how long a refused request's body is read and thrown away.
const drainTime = 2 * time.Second

// A refusal is an error response to a request for which no target was asked.
type refusal struct {
	status        int
	code, message string
}

var (
	noKey = refusal{http.StatusUnauthorized, "invalid_api_key", "A valid client key is required, as a bearer token or in x-api-key, api-key or x-goog-api-key"}

	unknownEncoding = refusal{http.StatusUnsupportedMediaType, "unsupported_encoding", "The request's Content-Encoding must be gzip or zstd, or absent"}
	headersTooLarge = refusal{http.StatusRequestHeaderFieldsTooLarge, "request_too_large", "The request's headers and URL are larger than 32 KiB"}

	noEndpoint = refusal{http.StatusNotFound, "not_found", "There is no such endpoint"}
	noResponse = refusal{http.StatusNotFound, "previous_response_not_found", "There is no response with that id"}
)

// refuse writes a refusal, in the client's protocol.
func (x *exchange) refuse(f refusal) {
	upstream.MarkHandled(x.inbound.Request)
	if x.operation != nil {
		x.noteRefusal(f)
	}
	switch f.status {
	case http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		x.w.Header().Set("Retry-After", "1")
	}
	e := x.protocol.Word(f.status, protocol.Error{Message: f.message, Code: f.code})
	writeJSON(x.w, f.status, x.protocol.Envelope(protocol.Break{Status: f.status, Error: e}))
}

// refuseUnread is refuse for a request whose body has not been read.
func (x *exchange) refuseUnread(f refusal) { x.respondUnread(func() { x.refuse(f) }) }

// respondUnread responds without waiting for the body. Many clients read nothing
// until they have sent it all, and would see only a reset connection, so it is
// drained for a moment afterwards.
func (x *exchange) respondUnread(respond func()) {
	r := x.inbound.Request
	if r.ProtoMajor != 1 || r.ContentLength == 0 {
		respond()
		return
	}
	x.w.Header().Set("Connection", "close")
	respond()
	control := http.NewResponseController(x.w)
	if control.Flush() == nil && control.SetReadDeadline(time.Now().Add(drainTime)) == nil {
		_, _ = io.Copy(io.Discard, r.Body) // However that ends, the connection is closed.
	}
}
