package upstream

import (
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

var errBodyGone = errors.New("the request body is no longer held")

// attachBody makes the request send body without copying it. A response keeps
// its request alive, so call detach once the body will not be sent again.
func attachBody(r *http.Request, body rawjson.Object) (detach func()) {
	var held atomic.Pointer[rawjson.Object]
	held.Store(&body)
	r.ContentLength = int64(body.Len())
	r.Body = &bodyReader{pieces: body.Pieces()}

	// The transport starts over if the connection it picked has just closed.
	r.GetBody = func() (io.ReadCloser, error) {
		if body := held.Load(); body != nil {
			return &bodyReader{pieces: body.Pieces()}, nil
		}
		return nil, errBodyGone
	}
	return func() { held.Store(nil) }
}

// A bodyReader lets go of each piece as it is read.
type bodyReader struct {
	mu     sync.Mutex // a transport may close it during a read
	pieces net.Buffers
}

func (r *bodyReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pieces.Read(p)
}

func (r *bodyReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pieces = nil
	return nil
}
