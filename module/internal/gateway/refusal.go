package gateway

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// drainTime is how long a refused request's body is read and thrown away.
const drainTime = 2 * time.Second

// A refusal is an error response to a request for which no target was asked.
type refusal struct {
	status        int
	code, message string
}

var (
	noKey = refusal{http.StatusUnauthorized, "invalid_api_key", "A valid client key is required, as a bearer token or in x-api-key"}

	noEndpoint = refusal{http.StatusNotFound, "not_found", "There is no such endpoint"}
	noResponse = refusal{http.StatusNotFound, "previous_response_not_found", "There is no response with that id"}
)

func (x *exchange) refuse(f refusal) {
	switch f.status {
	case http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		x.w.Header().Set("Retry-After", "1")
	}
	writeJSON(x.w, f.status, x.protocol.Envelope(f.status, protocol.Error{Message: f.message, Code: f.code}))
}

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
	if control := http.NewResponseController(x.w); control.Flush() == nil && control.SetReadDeadline(time.Now().Add(drainTime)) == nil {
		_, _ = io.Copy(io.Discard, r.Body) // however that ends, the connection closes
	}
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a client that has left cannot be told
}
