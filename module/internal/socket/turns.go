package socket

import (
	"context"
	"sync"
)

// Turns counts the turns that are running, so that an exit can wait for them. A turn may
// outlast its config, so all groups share one count. Its zero value is ready to use.
type Turns struct {
	mu      sync.Mutex
	running int

	// quiet is closed by the last turn to end, if anyone waits.
	quiet chan struct{}
}

func (t *Turns) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running++
}

func (t *Turns) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running--
	if t.running == 0 && t.quiet != nil {
		close(t.quiet)
		t.quiet = nil
	}
}

// Wait returns when no turn is running, or when ctx ends.
func (t *Turns) Wait(ctx context.Context) {
	t.mu.Lock()
	if t.running == 0 {
		t.mu.Unlock()
		return
	}
	if t.quiet == nil {
		t.quiet = make(chan struct{})
	}
	quiet := t.quiet
	t.mu.Unlock()

	select {
	case <-quiet:
	case <-ctx.Done():
	}
}
