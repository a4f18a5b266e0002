package preflight

import (
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// lingerTime is how long a stream is read after its answer has ended, for the
// usage and in case the upstream keeps the connection open.
const lingerTime = 900 * time.Millisecond

// An outputClock has the time by which a stream must show more output.
type outputClock struct {
	deadline time.Time

	// These are the stream's when the deadline was set.
	outputs int
	ended   bool
}

// left returns the time until the deadline. If the stream has moved on or is alive,
// it first gets that long a wait afresh, or lingerTime once it has ended.
func (c *outputClock) left(now time.Time, p *protocol.Progress, wait time.Duration, alive bool) time.Duration {
	switch moved := c.deadline.IsZero() || p.Outputs != c.outputs || p.Ended != c.ended; {
	case p.Ended && moved:
		c.deadline = now.Add(lingerTime)
	case !p.Ended && (moved || alive):
		c.deadline = now.Add(wait)
	}
	c.outputs, c.ended = p.Outputs, p.Ended
	return c.deadline.Sub(now)
}
