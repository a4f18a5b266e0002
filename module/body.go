package module

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/dustin/go-humanize"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// bodySilence is the longest pause in a request's body. What has come so far is
// held in memory, so Caddy's own minute is too generous.
const bodySilence = 8 * time.Second

// A body is a request's body, whole and within the limit.
type body struct {
	raw       []byte // as it came
	plain     []byte // decompressed, which json refers to
	json      protocol.Body
	malformed error // why there is no json
}

func (x *exchange) readBody(op *protocol.Operation) (body, *refusal) {
	r := x.origin.Request
	coding := content.Coding(r.Header)
	if !content.Knows(coding) {
		return body{}, &refusal{http.StatusUnsupportedMediaType, "unsupported_encoding",
			"The request's Content-Encoding must be gzip or zstd, or absent"}
	}
	if r.ContentLength > x.MaxBody {
		return body{}, x.unreadable(content.ErrTooLarge)
	}
	if idle, _ := caddyhttp.IdleTimeoutsFromContext(r.Context()); idle != nil && idle.Deadline.MinRate == 0 && idle.Deadline.Timeout > bodySilence {
		defer idle.Override(bodySilence, 0)()
	}
	raw, err := content.Read(r.Body, r.ContentLength, x.MaxBody)
	if err != nil {
		return body{}, x.unreadable(err)
	}

	b := body{raw: raw, plain: raw}
	if coding != "" {
		if b.plain, err = decompress(coding, raw, x.MaxBody); errors.Is(err, content.ErrTooLarge) {
			return body{}, x.unreadable(err)
		} else if err != nil {
			b.malformed = fmt.Errorf("it is not valid %s", coding)
			return b, nil
		}
	}
	b.json, b.malformed = op.Read(b.plain)
	return b, nil
}

func decompress(coding string, raw []byte, limit int64) ([]byte, error) {
	decoder, err := content.Decode(coding, bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	plain, err := content.Read(decoder, -1, limit)
	_ = decoder.Close() // it would only repeat err
	return plain, err
}

func (x *exchange) unreadable(err error) *refusal {
	limit := x.MaxBody
	if earlier, ok := errors.AsType[*http.MaxBytesError](err); ok { // the request_body directive's
		limit, err = earlier.Limit, content.ErrTooLarge
	}
	switch {
	case errors.Is(err, content.ErrTooLarge):
		return &refusal{http.StatusRequestEntityTooLarge, "request_too_large",
			"The request body is larger than " + humanize.IBytes(uint64(limit))}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &refusal{http.StatusRequestTimeout, "request_timeout", "The request body stopped arriving"}
	}
	return &refusal{http.StatusBadRequest, "incomplete_body", "The request body ended before it was whole"}
}
