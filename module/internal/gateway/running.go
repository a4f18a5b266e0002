package gateway

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

var errShuttingDown = failure.New(failure.ShuttingDown, "the gateway is shutting down")

// Running has the process's requests for combos that have yet to write their receipts.
// Caddy does not end the requests that outlast its grace period, but just exits. So we
// keep the means to end them ourselves.
type Running struct {
	mu       sync.Mutex
	requests map[*exchange]context.CancelCauseFunc
	halted   atomic.Bool
	drained  chan struct{} // closed by the last to leave, if anyone waits
}

// enter returns the context in which a request runs until it leaves, and the function
// that ends it.
func (r *Running) enter(x *exchange) (context.Context, context.CancelCauseFunc) {
	ctx, halt := context.WithCancelCause(x.inbound.Request.Context())
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.requests == nil {
		r.requests = make(map[*exchange]context.CancelCauseFunc)
	}
	r.requests[x] = halt
	if r.halted.Load() {
		halt(errShuttingDown)
	}
	return ctx, halt
}

func (r *Running) leave(x *exchange) {
	if r.halted.Load() {
		_ = http.NewResponseController(x.w).Flush() // The process may be gone before the server would flush.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests[x](nil)
	delete(r.requests, x)
	if len(r.requests) == 0 && r.drained != nil {
		close(r.drained)
		r.drained = nil
	}
}

// Halt ends every request, so that each writes its receipt and posts its charge. Their
// clients get a second to read the error. The requests then get another to finish.
func (r *Running) Halt() {
	if !r.each(func(_ *exchange, halt context.CancelCauseFunc) { halt(errShuttingDown) }) {
		r.each(func(x *exchange, _ context.CancelCauseFunc) {
			_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now()) // This frees a request that is stuck writing.
		})
	}
}

// each does something to every request, and reports whether all left within a second.
func (r *Running) each(do func(*exchange, context.CancelCauseFunc)) bool {
	drained := make(chan struct{})
	r.mu.Lock()
	r.halted.Store(true)
	r.drained = drained
	for x, halt := range r.requests {
		do(x, halt)
	}
	none := len(r.requests) == 0
	r.mu.Unlock()
	if none {
		return true
	}
	select {
	case <-drained:
		return true
	case <-time.After(time.Second):
		return false
	}
}
