package preflight

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// keepAliveEvery is the longest that a client hears nothing while the upstream
// sends things that have no translation.
const keepAliveEvery = 5 * time.Second

// A Client is where an answer goes.
type Client interface {
	// Send delivers bytes at once, or the last as the response ends. An error
	// that is no *failure.Failure means that the client has left.
	Send(p []byte, last bool) error

	// Ending is called before the bytes that end the answer are sent. A client
	// may ask again the moment it has them, and must find its place free.
	Ending()
}

// Relay commits the answer and sends all of it. If a stream breaks, the client
// has had its whole events up to there, and has yet to be told.
func (r *Reply) Relay(client Client) *failure.Failure {
	if r.stream != nil {
		return r.stream.relay(client)
	}
	if r.binary != nil {
		return r.binary.relay(client)
	}
	client.Ending()
	if client.Send(r.Body, true) != nil {
		return failure.New(failure.Cancelled, "")
	}
	content.Recycle(r.received)
	r.Body, r.received = nil, nil
	return nil
}

// Break returns the error that tells a client why its stream broke.
func (r *Reply) Break(f *failure.Failure, redact failure.Redactor) protocol.Break {
	said := redact.Detail(f.Upstream)
	message := strings.ToValidUTF8(cmp.Or(said.Message, redact.Text(f.Note), "the upstream reported an error"), "?")
	if f.Reason == failure.Cancelled {
		message = failure.CancelledMessage
	}
	e := protocol.Error{Code: cmp.Or(said.Code, string(f.Reason)), Message: message, Extra: said.Extra}
	return protocol.Break{Status: http.StatusBadGateway, Error: e, ID: r.progress.ID, Sequence: r.progress.Sequence}
}

// relay sends events as they come, until the stream is over.
func (s *stream) relay(client Client) *failure.Failure {
	p := s.progress
	p.Start("")
	var clock outputClock
	var spoke time.Time // when the client was last sent anything
	delivered := false  // the client has the answer's last event
	for {
		s.borrowRoom()
		f := s.advance()
		over := f != nil || s.err != nil
		usageFollows := f != nil && s.usageMayFollow()
		if over && !usageFollows {
			s.watchdog.close() // The exchange must end before its slot goes to another.
		}
		if !delivered && f == nil && (over || p.Closed) {
			client.Ending()
		}

		// A provider's own keep-alives have no translation, so the client gets ours.
		// It gets one at once if the answer begins with reasoning that it is not shown.
		keepAlive := p.Keeps() && !over && (spoke.IsZero() || time.Since(spoke) >= keepAliveEvery)
		s.noteWait(time.Time{})
		sent, err := s.send(client, over && f == nil, keepAlive)
		if usageFollows {
			s.readUsage()
			s.watchdog.close()
		}
		if refused := failureIn(err); refused != nil && !delivered {
			return refused
		}
		if err != nil && !delivered {
			if f == nil {
				s.drain()
			}
			return failure.New(failure.Cancelled, "")
		}
		delivered = p.Closed
		if over {
			return f
		}

		// The clocks start after sending, as a slow client is not the provider's fault.
		if sent || spoke.IsZero() {
			spoke = time.Now()
		}
		s.fillWithin(min(s.stall, clock.left(s, s.outputTime, false)))
	}
}

// drain reads a metered stream on for its usage, after a write to its client has
// failed. It does so only for as long as the answer seems to be finished.
func (s *stream) drain() {
	deadline := time.Now().Add(usageWait)
	for s.watchdog.usageIsNear.Load() && s.err == nil && !s.progress.Closed {
		s.fillWithin(time.Until(deadline))
		if s.advance() != nil {
			s.readUsage()
			return
		}
		s.events.Take()
	}
}

// borrowRoom has a burst of events translated into a pooled buffer. Otherwise each
// open stream would keep a buffer as large as its largest burst.
func (s *stream) borrowRoom() {
	const burst, room = 1 << 10, 64 << 10
	if s.progress.Keeps() && len(s.events.Pending()) >= burst {
		s.borrowed = content.NewBuffer(room)
		s.ownRoom = s.out.Swap(s.borrowed)
	}
}

// returnRoom gives that buffer back, once what it holds has been sent.
func (s *stream) returnRoom() {
	if s.borrowed != nil {
		s.out.Swap(s.ownRoom)
		content.Recycle(s.borrowed)
		s.borrowed, s.ownRoom = nil, nil
	}
}

// send sends the events that have passed, and reports whether it sent anything. If
// there are none, it sends a keep-alive when keepAlive is set.
func (s *stream) send(client Client, last, keepAlive bool) (sent bool, err error) {
	piece := s.events.Take()
	if s.progress.Keeps() { // The client gets only the translation.
		piece = nil
	}
	own := s.out.Pieces()
	defer s.returnRoom()
	defer clear(own) // The pieces may be large, and must not be kept alive.

	// Each piece is sent once the next is known, so that the final one can be marked.
	for _, next := range own {
		if len(next) == 0 {
			continue
		}
		if len(piece) > 0 {
			if err := client.Send(piece, false); err != nil {
				return true, err
			}
		}
		piece = next
	}
	if len(piece) == 0 && keepAlive {
		piece = []byte(s.keepAlive)
	}
	if len(piece) == 0 {
		return false, nil
	}
	return true, client.Send(piece, last)
}

// advance passes the buffered events as fit to send, up to one that fails.
func (s *stream) advance() *failure.Failure {
	p := s.progress
	if s.metered {
		defer s.watchdog.noteProgress(p)
	}
	for event, ok := s.next(); ok; event, ok = s.next() {
		wasClosed, outputs := p.Closed, p.Outputs
		s.observe(event)
		if wasClosed && (p.Failure != nil || p.Outputs != outputs) {
			// The answer is whole. An error or more output after its end is dropped.
			s.events.Drop(event)
			s.err, p.Failure = io.EOF, nil
			return nil
		}
		if p.Failure != nil {
			s.events.Skip(event) // What follows is never sent, but may report the usage.
			return p.Failure
		}
	}
	if s.err == nil {
		return nil
	}
	isWhole := p.SurelyEnded() || p.Ended && s.err == io.EOF
	if !isWhole {
		return s.watchdog.broken(s.err)
	}
	p.Close()
	return p.Failure
}
