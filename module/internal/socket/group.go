package socket

import (
	"sync"
	"sync/atomic"
)

// A Group is the open sockets of one config. An HTTP server forgets a connection once
// it has been upgraded, so they are closed from here.
type Group struct {
	// Turns counts the turns that its sockets are running. It must be set.
	Turns *Turns

	// closing is set once the config is being unloaded.
	closing atomic.Bool

	mu      sync.Mutex
	sockets map[*socket]bool
}

func (g *Group) add(s *socket) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sockets == nil {
		g.sockets = make(map[*socket]bool)
	}
	g.sockets[s] = true
}

func (g *Group) remove(s *socket) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sockets, s)
}

// Recheck has each socket ask its host whether its client is still admitted. A socket
// that is in a turn asks when that has ended.
func (g *Group) Recheck() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for s := range g.sockets {
		select {
		case s.recheck <- struct{}{}:
		default: // It has yet to see an earlier one.
		}
	}
}

// Close has each socket close as soon as it is between turns. It does not wait for that.
func (g *Group) Close() {
	g.closing.Store(true)
	g.Recheck()
}
