package gateway

import (
	"bytes"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// passOn gives the request to the next handler, if the client may reach that.
// If not, or if no handler takes it, the client gets the refusal that ifUnhandled
// returns. The body is nil if it has not been read.
func (x *exchange) passOn(body []byte, ifUnhandled func() refusal) error {
	x.slot.Release()
	if !x.client.limited() {
		if body != nil {
			x.inbound.Request.Body = &passedBody{rest: body, share: &x.buffered}
		}
		unhandled, err := x.offer()
		if !unhandled {
			return err
		}
	}
	x.refuse(ifUnhandled())
	return nil
}

// offer runs the rest of the chain, and reports whether the request fell off its end
// with no response. The caller must then refuse it, or the client would get Caddy's
// empty 200.
func (x *exchange) offer() (unhandled bool, err error) {
	r := x.inbound.Request
	// A handler such as templates writes that empty 200 by itself, on its way back.
	holdBack := func(status int, _ http.Header) bool { return status == http.StatusOK && upstream.Unhandled(r) }
	w := caddyhttp.NewResponseRecorder(x.w, new(bytes.Buffer), holdBack)
	err = x.inbound.Next.ServeHTTP(w, r)

	// A status below 200, such as 103 Early Hints, leaves room for the real response.
	answered := w.Status() >= http.StatusOK && !w.Buffered()
	return err == nil && !answered && upstream.Unhandled(r), err
}
