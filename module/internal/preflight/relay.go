package preflight

import (
	"cmp"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

// lingerTime is how long a stream is relayed after its last event, in case the
// upstream keeps the connection open.
const lingerTime = time.Second

// A Client is where an answer goes.
type Client interface {
	// Send delivers bytes at once, or the last as the response ends.
	Send(p []byte, last bool) error

	// Ending is called before the bytes that end the answer are sent. A client
	// may ask again the moment it has them, and must find its place free.
	Ending()
}

// Relay commits the answer and sends all of it. If it breaks, the client has
// been told so in its protocol, in words that have been through the redactor.
func (r *Reply) Relay(client Client, redact failure.Redactor) *failure.Failure {
	if r.stream != nil {
		return r.stream.relay(client, redact)
	}
	client.Ending()
	if client.Send(r.Body, true) != nil {
		return failure.New(failure.Cancelled, "")
	}
	return nil
}

func (s *stream) relay(client Client, redact failure.Redactor) *failure.Failure {
	var lingerUntil time.Time
	for {
		delivered := !lingerUntil.IsZero()
		f := s.advance()
		over, events := f != nil || s.err != nil, s.events.Take()
		if f != nil && !f.CalledOff() {
			said := redact.Detail(f.Upstream)
			message := cmp.Or(said.Message, f.Note, "the upstream reported an error")
			events = append(events, s.progress.BreakOff(cmp.Or(said.Code, string(f.Reason)), message)...)
		}
		if over {
			s.watchdog.close() // before the slot goes to another
		}
		if !delivered && (over || s.progress.Closed) {
			client.Ending()
			lingerUntil = time.Now().Add(lingerTime)
		}
		if len(events) > 0 && client.Send(events, over) != nil && !delivered {
			return cmp.Or(f, failure.New(failure.Cancelled, ""))
		}
		if over {
			return f
		}

		silence := s.stall
		if s.progress.Closed {
			if silence = time.Until(lingerUntil); silence <= 0 {
				return nil
			}
		}
		s.fillWithin(silence, s.upstreamMood())
	}
}

// advance passes the buffered events as fit to send, up to one that fails.
func (s *stream) advance() *failure.Failure {
	p := &s.progress
	for event, ok := s.next(); ok; event, ok = s.next() {
		closed := p.Closed
		p.Observe(event)
		f := p.Failure
		if f == nil && s.endedEmpty() { // it was committed without output
			f = emptyOutput()
		}
		if f == nil {
			continue
		}
		s.events.Drop(event)
		if closed { // the answer is whole, whatever follows it
			s.err = f
			return nil
		}
		return f
	}
	if s.err == nil || p.Ended {
		return nil
	}
	return s.watchdog.broken(s.err)
}
