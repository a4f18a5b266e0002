package preflight

import (
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// holdAll reads a stream to its proper end, so that no cut can reach the client.
func (s *stream) holdAll(share *slot.Share, deadline time.Time, setWorking func(bool)) *failure.Failure {
	p, clock := s.progress, outputClock{deadline: deadline}
	for {
		f := s.advance()
		switch size := max(s.events.Held(), s.out.Len()); {
		case f != nil:
			return f
		case size > sse.MaxEvent:
			f = invalid("the answer is larger than 64 MiB, which is the most that is held")
			f.Excused = true
			return f
		case !share.Grow(int64(size)):
			return failure.New(failure.BuffersFull, "holding the answer would pass max_buffered")
		case p.Closed:
			return nil
		}

		setWorking(p.Outputs > 0 || p.Thinking)
		s.fillWithin(clock.left(time.Now(), p, s.stall, p.Thinking)) // while it thinks, any sign of life will do
	}
}

// HasBadCall reports whether the reply failed for a call that it ended half written.
func (r *Reply) HasBadCall() bool { return r.shown().Err == ir.ErrBadCall }

// Finished returns the blocks of each choice of a whole or held answer that ended
// of the model's own accord, unless it has output which they cannot hold.
func (r *Reply) Finished(client protocol.Protocol) (choices []*ir.Answer) {
	p, reply := r.progress, r.Body
	if r.stream != nil {
		reply = r.stream.events.Buffered()[:r.stream.events.Held()]
	}
	switch {
	case p == nil || r.relayed:
	case p.Choices > 1 && !p.Keeps() && client.Layout().Choices != "":
		choices = protocol.ReadChoices(client, reply, r.stream != nil, r.accepted)
	case p.Ending.IsCut():
	case p.Keeps():
		choices = append(choices, &p.Answer)
	case r.stream == nil:
		choices = append(choices, protocol.ReadAnswer(client, reply, r.accepted))
	default:
		choices = append(choices, protocol.ReadStream(client, reply, r.accepted))
	}
	return slices.DeleteFunc(choices, func(choice *ir.Answer) bool { return choice.Err != nil })
}
