package preflight

import (
	"cmp"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

const (
	// lingerTime is how long a stream is read after its answer has ended, for the
	// usage and in case the upstream keeps the connection open.
	lingerTime = 900 * time.Millisecond

	// keepAliveEvery is the longest that a client hears nothing while the
	// upstream sends things that have no translation.
	keepAliveEvery = 5 * time.Second
)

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
	p := s.progress
	p.Start("")
	var spoke, deadline time.Time
	outputs, ended, delivered := -1, false, false
	for {
		f := s.advance()
		over := f != nil || s.err != nil
		if f != nil && !f.CalledOff() {
			said := redact.Detail(f.Upstream)
			message := strings.ToValidUTF8(cmp.Or(said.Message, redact.Text(f.Note), "the upstream reported an error"), "?")
			s.client.BreakOff(&s.out, p, cmp.Or(said.Code, string(f.Reason)), message)
		}
		if over {
			s.watchdog.close() // before the slot goes to another
		}
		if !delivered && (over || p.Closed) {
			client.Ending()
		}
		sent, err := s.send(client, over, p.Keeps() && !over && !spoke.IsZero() && time.Since(spoke) >= keepAliveEvery)
		if err != nil && !delivered {
			return cmp.Or(f, failure.New(failure.Cancelled, ""))
		}
		if delivered = p.Closed; over {
			return f
		}

		// The clocks start after sending, as a slow client is not the upstream's fault.
		now := time.Now()
		if sent || spoke.IsZero() {
			spoke = now
		}
		switch {
		case p.Ended && !ended:
			deadline = now.Add(lingerTime)
		case !p.Ended && (ended || p.Outputs != outputs):
			deadline = now.Add(s.outputTime)
		}
		outputs, ended = p.Outputs, p.Ended
		s.fillWithin(min(s.stall, deadline.Sub(now)))
	}
}

// send sends the events that have passed, and reports whether there were any.
func (s *stream) send(client Client, last, keepAlive bool) (sent bool, err error) {
	piece := s.events.Take()
	if s.progress.Keeps() {
		piece = nil
	}
	own := s.out.Pieces()
	defer clear(own) // they may be large
	for _, next := range own {
		if len(piece) > 0 && len(next) > 0 {
			if err := client.Send(piece, false); err != nil {
				return true, err
			}
		}
		if len(next) > 0 {
			piece = next
		}
	}
	if len(piece) == 0 && keepAlive {
		piece = []byte(": keep-alive\n\n")
	}
	if len(piece) == 0 {
		return false, nil
	}
	return true, client.Send(piece, last)
}

// advance passes the buffered events as fit to send, up to one that fails.
func (s *stream) advance() *failure.Failure {
	p := s.progress
	for event, ok := s.next(); ok; event, ok = s.next() {
		closed := p.Closed
		if p.Observe(event); p.Failure == nil {
			continue
		}
		s.events.Drop(event)
		if closed { // the answer is whole, whatever follows it
			s.err = p.Failure
			return nil
		}
		return p.Failure
	}
	switch {
	case s.err == nil:
		return nil
	case !p.Ended:
		return s.watchdog.broken(s.err)
	}
	p.Close()
	return p.Failure
}
