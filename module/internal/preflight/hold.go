package preflight

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

const (
	// maxHeld is how much is held before committing without output.
	maxHeld = 4 << 20

	// usageTime is how long an empty Chat answer is read on for its usage.
	usageTime = 250 * time.Millisecond
)

// A stream is a streamed reply, in the client's protocol.
type stream struct {
	feed
	header     http.Header
	watchdog   *watchdog
	stall      time.Duration
	translator *translator // nil for the upstream's own protocol
	patient    *patientReader

	// emptyIsAnswer stands in for the request, which is gone after commit.
	emptyIsAnswer bool
}

func newStream(spec Spec, header http.Header, body io.Reader, w *watchdog) *stream {
	return &stream{
		feed:     feed{from: body, progress: protocol.Watch(spec.Upstream, spec.Request, header)},
		header:   header,
		watchdog: w,
		stall:    spec.Stall,
	}
}

// hold reads until an event decides the attempt, or the deadline does.
func (s *stream) hold(spec Spec, deadline time.Time) (f *failure.Failure) {
	if f := s.checkForm(); f != nil {
		return f
	}
	if spec.Exchange != nil {
		s.translator = &translator{upstream: s.feed, stream: spec.Exchange.Stream(), spoke: time.Now()}
		s.feed = feed{from: s.translator, progress: protocol.Watch(spec.Request.Protocol, spec.Request, s.header)}
	}

	told := false // that the target is thinking
	defer func() {
		if told && f != nil { // an answer must not be hedged on its way up
			spec.Thinking(false)
		}
	}()
	for {
		if decided, f := s.decide(spec.Request); decided {
			return f
		}
		if s.err != nil {
			return s.watchdog.broken(s.err)
		}
		mood := s.upstreamMood()
		if told != (mood == thinking) {
			told = !told
			spec.Thinking(told)
		}
		if mood != thinking {
			s.fillWithin(time.Until(deadline), mood)
		} else if !s.fillBefore(deadline) { // slow is not dead
			s.commit(spec.Request)
			return nil
		}
	}
}

func (s *stream) upstreamMood() mood {
	if s.translator != nil {
		return mood(s.translator.mood.Load())
	}
	return s.mood()
}

// fillWithin is fill, but cancels the exchange after that long a silence. The
// watchdog runs only during reads: a slow client is no stall.
func (s *stream) fillWithin(silence time.Duration, mood mood) {
	if mood == dangling {
		silence = min(silence, lingerTime)
	}
	s.watchdog.arm(silence)
	s.fill()
	s.watchdog.disarm()
}

// decide goes through the buffered events as far as the first decisive one.
func (s *stream) decide(request *protocol.Request) (decided bool, f *failure.Failure) {
	p := &s.progress
	for event, ok := s.next(); ok; event, ok = s.next() {
		p.Inspect(event)
		switch {
		case p.Failure != nil:
			return true, p.Failure
		case p.Garbled:
			return true, invalid("an event's data is not a JSON event")
		case p.Output || p.Ended || s.events.Held() >= maxHeld:
			if s.commit(request); s.endedEmpty() {
				s.readUsage()
				return true, emptyOutput()
			}
			return true, nil
		}
	}
	return false, nil
}

func (s *stream) commit(request *protocol.Request) {
	s.watchdog.disarm()
	s.emptyIsAnswer = !s.progress.Output && request.FollowsToolResult()
}

func (s *stream) endedEmpty() bool {
	p := &s.progress
	return p.Ended && !p.Output && !p.Stopped && !s.emptyIsAnswer
}

// readUsage reads on from a finish_reason, since the usage comes after it.
func (s *stream) readUsage() {
	s.watchdog.arm(usageTime)
	for !s.progress.Closed {
		if event, ok := s.next(); ok {
			s.progress.Inspect(event)
			s.events.Take()
		} else if s.err != nil {
			return
		} else {
			s.fill()
		}
	}
}

// fillBefore is fill, but gives up at the deadline and leaves the read running.
func (s *stream) fillBefore(deadline time.Time) bool {
	s.watchdog.disarm()
	if s.patient == nil {
		s.patient = &patientReader{from: s.from}
		s.from = s.patient
	}
	if !s.patient.await(deadline) {
		return false
	}
	s.fill()
	return true
}

// checkForm fails a reply that is not a stream at all: a page, a whole reply,
// or an error body. It goes by the first bytes, as servers mislabel both ways.
func (s *stream) checkForm() *failure.Failure {
	const enough = 4 << 10
	var start []byte
	for len(start) == 0 && s.err == nil && len(s.events.Buffered()) < enough {
		s.fill()
		if start = s.events.Buffered(); bytes.HasPrefix([]byte("\xef\xbb\xbf"), start) {
			start = nil
		}
		start = bytes.TrimLeft(rawjson.TrimBOM(start), " \t\r\n")
	}

	contentType := s.header.Get("Content-Type")
	labelled := contentType == "" || strings.HasPrefix(strings.ToLower(contentType), "text/event-stream")
	switch {
	case len(start) == 0:
		if labelled || s.err != io.EOF {
			return nil
		}
	case start[0] == '{' || start[0] == '[':
		if body := s.readErrorBody(start); failure.Present(rawjson.View(body)) {
			return failure.Classify(http.StatusOK, s.header, body)
		}
	case start[0] == '<':
	case labelled || strings.IndexByte(":deir", start[0]) >= 0: // a comment, data, event, id or retry
		return nil
	}
	if s.watchdog.calledOff() {
		return Interrupted(s.watchdog.ctx)
	}
	return invalid("the reply to a streamed request is not an event stream")
}

func (s *stream) readErrorBody(start []byte) []byte {
	if s.err != nil {
		return start
	}
	s.watchdog.arm(errorTime)
	body, _ := content.Read(io.MultiReader(bytes.NewReader(start), s.from), -1, failure.MaxBody)
	return body
}

// close returns the usage. The exchange must have been cancelled.
func (s *stream) close() protocol.Usage {
	if s.patient != nil {
		s.patient.finish()
	}
	s.events.Close()
	if s.translator != nil {
		s.translator.upstream.events.Close()
		return s.translator.upstream.progress.Usage
	}
	return s.progress.Usage
}
