package upstream

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

var errBodyGone = errors.New("the request body is no longer held")

// attachBody makes a request send the body, without copying it. Sent, if given, is
// set when the body is first read.
//
// A response keeps its request alive, and the request would keep the client's whole
// conversation. So call detach once the body will not be sent again.
func (in *Inbound) attachBody(r *http.Request, body rawjson.Object, sent *atomic.Bool) (detach func()) {
	// net/http puts a body in the same write as its headers only if it fits the
	// transport's buffer and is a bytes.Reader. That is worth a small copy.
	const transportBuffer = 4 << 10
	if in.Form == nil && body.Len() <= transportBuffer && sent == nil {
		copied := body.Bytes()
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(copied)), nil }
		r.Body, _ = r.GetBody()
		r.ContentLength = int64(len(copied))
		return func() {}
	}

	pieces := in.pieces(body)
	r.ContentLength = 0
	for _, piece := range pieces {
		r.ContentLength += int64(len(piece))
	}
	var held atomic.Pointer[[][]byte]
	held.Store(&pieces)

	// The body is read afresh by a signer, and when the request goes on another connection.
	r.GetBody = func() (io.ReadCloser, error) {
		in.readers.Add(1) // This comes first, so that Recycle cannot miss a reader in the making.
		if pieces := held.Load(); pieces != nil {
			return &bodyReader{pieces: slices.Clone(*pieces), readers: &in.readers, sent: sent}, nil
		}
		in.readers.Add(-1)
		return nil, errBodyGone
	}
	r.Body, _ = r.GetBody()
	return func() { held.Store(nil) }
}

// pieces returns the runs of bytes that make up the body, in order.
func (in *Inbound) pieces(body rawjson.Object) [][]byte {
	if in.Form != nil {
		return in.Form.Pieces(body)
	}
	return body.Pieces()
}

// maxPooled is enough buffers for a request's history, and for one translation.
const maxPooled = 2

// Buffer returns an empty buffer of at least that size, for another form of the
// client's body. The first few come from the pool. Later ones are left to the collector,
// so that a request with many attempts does not hold them all until it ends.
func (in *Inbound) Buffer(size int) []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.pooled) == maxPooled {
		return make([]byte, 0, size)
	}
	buffer := content.NewBuffer(int64(size))
	in.pooled = append(in.pooled, buffer)
	return buffer
}

// Recycle offers for reuse the buffer of the client's body, and those that Buffer gave out.
// An agent sends its whole conversation on every turn, so this spares the collector
// much work. Call it once no attempt can begin.
func (in *Inbound) Recycle(body []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.readers.Load() == 0 { // Otherwise a provider that answered early is still reading.
		content.Recycle(body)
		for _, buffer := range in.pooled {
			content.Recycle(buffer)
		}
	}
	in.pooled = nil
}

// A bodyReader lets go of each piece as it is read.
type bodyReader struct {
	mu      sync.Mutex // a transport may close it during a read
	pieces  net.Buffers
	readers *atomic.Int32 // nil once it has finished
	sent    *atomic.Bool
}

func (r *bodyReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sent != nil { // Nothing reads the body until it has a connection to the provider.
		r.sent.Store(true)
	}
	n, err := r.pieces.Read(p)
	if len(r.pieces) == 0 {
		r.finish()
	}
	return n, err
}

func (r *bodyReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finish()
	return nil
}

// finish drops the pieces and stops counting the reader. It needs the lock.
func (r *bodyReader) finish() {
	if r.readers != nil {
		r.readers.Add(-1)
	}
	r.pieces, r.readers = nil, nil
}
