package preflight

import (
	"bytes"
	"io"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// A feed is a stream of events in one protocol, and what they have shown.
type feed struct {
	from     io.Reader
	err      error // why from has no more
	events   sse.Splitter
	progress protocol.Progress
	peeks    int // at the event that is still arriving
}

// fill reads once, unless the stream is over.
func (f *feed) fill() {
	if f.err == nil {
		f.err = f.events.Fill(f.from)
	}
}

// next returns the next buffered event. A last event that lacks its blank line
// counts only if it is plainly whole and settles how the stream ended.
func (f *feed) next() (sse.Event, bool) {
	event, ok := f.events.Next()
	if ok {
		f.peeks = 0
	}
	if ok || f.err == nil {
		return event, ok
	}
	if rest := f.events.Pending(); len(rest) == 0 || !f.settles(f.events.Peek()) {
		return sse.Event{}, false
	}
	return f.events.Rest(), true
}

func (f *feed) settles(event sse.Event) bool {
	trial := f.progress
	trial.Inspect(event)
	return !trial.Garbled && (trial.Ended || trial.Failure != nil)
}

// A mood is what a feed expects of the next read.
type mood int32

const (
	flowing  mood = iota
	thinking      // a long silence would be no fault
	dangling      // the stream is over but for a blank line that may never come
)

func (f *feed) mood() mood {
	const maxPeeks = 16 // each reads the event from its start
	rest := bytes.TrimRight(f.events.Pending(), "\r\n")
	if n := len(rest); n > 0 && (rest[n-1] == '}' || rest[n-1] == ']') && f.peeks < maxPeeks {
		if f.peeks++; f.settles(f.events.Peek()) {
			return dangling
		}
	}
	if f.progress.Thinking {
		return thinking
	}
	return flowing
}
