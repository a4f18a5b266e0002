package preflight

import "time"

// lingerTime is how long a stream is read after its answer has ended. The rest of
// it may still come, but the provider may also keep the connection open for ever.
const lingerTime = 900 * time.Millisecond

// An outputClock has the time by which a stream must show more output.
type outputClock struct {
	deadline time.Time
	moved    time.Time // when the stream last showed output

	// These are what the stream had shown when the deadline was set.
	outputs       int
	ended, closed bool
}

// left returns the time until the deadline, after moving that if the stream has moved.
//
// More output, or any sign of life if alive is set, earns a stream another wait. An
// ended stream only gets the time to linger, or to report its usage if it is metered.
func (c *outputClock) left(s *stream, wait time.Duration, alive bool) time.Duration {
	p, now := s.progress, time.Now()
	ended := p.SurelyEnded()
	moved := c.deadline.IsZero() || p.Outputs != c.outputs || ended != c.ended
	if moved {
		c.moved = now
	}
	if p.Thinking {
		s.noteWait(time.Time{})
	} else if p.Outputs > 0 {
		s.noteWait(c.moved)
	}

	switch {
	case !ended && (moved || alive):
		c.deadline = now.Add(wait)
	case ended && moved && s.metered && !p.Closed:
		c.deadline = now.Add(usageWait)
	case ended && moved:
		c.deadline = now.Add(lingerTime)
	case p.Closed && !c.closed && c.deadline.Sub(now) > lingerTime: // No usage can follow the last event.
		c.deadline = now.Add(lingerTime)
	}
	c.outputs, c.ended, c.closed = p.Outputs, ended, p.Closed
	return c.deadline.Sub(now)
}
