package engine

import (
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// mayHoldThreads reports whether the model's provider may hold threads in that
// protocol. One whose vendor is not known may be a proxy for one that does.
func (m *Model) mayHoldThreads(p protocol.Protocol) bool {
	return m.speaks(p) && (m.Provider.Vendor == nil || m.Provider.Vendor.Threads)
}

// withoutUselessThread returns the request less a thread that the model could not create.
func (m *Model) withoutUselessThread(r *protocol.Request) *protocol.Request {
	if r.CreatesThread() && !m.mayHoldThreads(r.Protocol) {
		return r.WithoutThread()
	}
	return r
}

// lacksThread reports whether the model is not to be sent a call that continues a thread.
// That costs the client little, as it then sends its whole conversation.
func (m *Model) lacksThread(c call) bool {
	if c.request.ContinuesThread() == "" {
		return false
	}
	job := &c.exec.job
	holder := job.Continued.Holder.ID
	if holder == (health.ID{}) {
		// A server that knows nothing of threads would answer without the history.
		return m.Provider.Vendor == nil || !m.mayHoldThreads(c.request.Protocol)
	}
	isUnwell := func(seat *Seat) bool {
		return seat.Upstream.ID() == holder && seat.Status(time.Now()).Condition >= health.Suspect
	}
	return slices.ContainsFunc(m.Seats, isUnwell) && job.Combo.HasSeveralUpstreams()
}
