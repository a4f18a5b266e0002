package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/dustin/go-humanize"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/form"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// bodySilence is the longest pause in a request's body. What has come so far is
// held in memory, so Caddy's own minute is too generous.
const bodySilence = 8 * time.Second

// A body is a request's body, whole and within the limits.
type body struct {
	raw       []byte // as it came
	plain     []byte // decompressed; json refers to these bytes
	json      protocol.Body
	form      *form.Form // set for a multipart form, and json is then its fields
	malformed error      // why there is no json
}

// readBody reads the request's body. One that cannot be understood is not refused
// here, since the next handler may understand it.
func (x *exchange) readBody(in protocol.Incoming) (body, *refusal) {
	header := x.inbound.Request.Header
	coding := content.Coding(header)
	if !content.Knows(coding) {
		return body{}, &unknownEncoding
	}
	raw, err := x.receive()
	if err != nil {
		return body{}, x.unreadable(err)
	}

	b := body{raw: raw, plain: raw}
	if coding != "" {
		b.plain, err = x.decompress(coding, raw)
		if errors.Is(err, content.ErrTooLarge) || errors.Is(err, slot.ErrFull) {
			return body{}, x.unreadable(err)
		}
		if err != nil {
			return body{raw: raw, malformed: fmt.Errorf("it is not valid %s", coding)}, nil
		}
	}

	if !x.isForm(in.Operation) {
		b.json, b.malformed = in.Read(b.plain)
		return b, nil
	}
	b.form, b.malformed = form.Parse(header.Get("Content-Type"), b.plain)
	if b.malformed == nil {
		b.json = in.Operation.ReadFields(b.form.Fields)
	}
	return b, nil
}

// malformed returns the refusal of a body that cannot be understood.
func (x *exchange) malformed(op *protocol.Operation, b body) refusal {
	code := "invalid_json"
	if x.isForm(op) {
		code = "invalid_form"
	}
	return refusal{http.StatusBadRequest, code, "The request body cannot be read: " + b.malformed.Error()}
}

func (x *exchange) isForm(op *protocol.Operation) bool {
	return op.Uploads && form.Is(x.inbound.Request.Header.Get("Content-Type"))
}

// receive reads the body's bytes, within the limits of size, memory and time.
func (x *exchange) receive() ([]byte, error) {
	r, limits := x.inbound.Request, x.gateway.Bodies
	switch {
	case r.ContentLength > limits.MaxSize:
		return nil, content.ErrTooLarge
	case !x.buffered.Fits(r.ContentLength):
		return nil, slot.ErrFull
	}

	// Shorten the pause that Caddy allows, unless the operator has been stricter.
	idle, _ := caddyhttp.IdleTimeoutsFromContext(r.Context())
	if idle != nil && idle.Deadline.MinRate == 0 && idle.Deadline.Timeout > bodySilence {
		restore := idle.Override(bodySilence, 0)
		defer restore()
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(x.arrived.Add(limits.Timeout)) // All of Caddy's servers support it.
	raw, err := content.Read(x.buffered.Count(r.Body, 0), r.ContentLength, limits.MaxSize)
	if err != nil {
		return raw, err
	}

	// In HTTP/1, the server goes on reading the connection, to notice if the client leaves.
	// Any read deadline that is left would fail that read, and so cancel the request.
	// When we lift our deadline, Caddy restores its own read_body timeout, so we lift that too.
	err = control.SetReadDeadline(time.Time{})
	if err == nil && idle != nil && !idle.Deadline.HardDeadline.IsZero() {
		_ = idle.Ctrl.SetReadDeadline(time.Time{})
	}
	return raw, nil
}

func (x *exchange) decompress(coding string, raw []byte) ([]byte, error) {
	decoder, err := content.Decode(coding, bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	plain, err := content.Read(x.buffered.Count(decoder, 0), -1, x.gateway.Bodies.MaxSize)
	_ = decoder.Close() // Its error would only repeat err.
	return plain, err
}

// unreadable returns the refusal of a body whose reading ended in err.
func (x *exchange) unreadable(err error) *refusal {
	limit := x.gateway.Bodies.MaxSize
	if earlier, ok := errors.AsType[*http.MaxBytesError](err); ok { // The request_body directive has a lower limit.
		limit, err = earlier.Limit, content.ErrTooLarge
	}
	switch {
	case errors.Is(err, content.ErrTooLarge):
		return &refusal{http.StatusRequestEntityTooLarge, "request_too_large",
			"The request body is larger than " + humanize.IBytes(uint64(limit))}
	case errors.Is(err, slot.ErrFull):
		return &refusal{http.StatusServiceUnavailable, "buffers_full",
			"The gateway holds at most " + humanize.IBytes(uint64(x.buffered.Max)) + " of requests and replies at once, of which one client cannot take all, and this request does not fit"}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &refusal{http.StatusRequestTimeout, "request_timeout", "The request body did not arrive in time"}
	}
	return &refusal{http.StatusBadRequest, "incomplete_body", "The request body ended before it was whole"}
}

// dropBody frees a body that no attempt will be made with any more.
func (x *exchange) dropBody(buffer []byte) {
	x.inbound.Form = nil
	x.buffered.Release()
	x.inbound.Recycle(buffer)
}

// A passedBody gives the next handler a body that we have read. It frees the bytes
// once that handler has read them.
type passedBody struct {
	rest  []byte
	share *slot.Share
}

func (b *passedBody) Read(p []byte) (int, error) {
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	if len(b.rest) > 0 {
		return n, nil
	}
	b.rest = nil
	b.share.Release()
	return n, io.EOF
}

func (b *passedBody) Close() error { return nil }
