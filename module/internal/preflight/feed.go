package preflight

import (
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
	if ok || f.err == nil {
		return event, ok
	}
	if event, ok = f.events.Rest(); !ok {
		return event, false
	}
	trial := f.progress
	trial.Inspect(event)
	if trial.Garbled || !trial.Ended && trial.Failure == nil {
		f.events.Drop(event)
		return sse.Event{}, false
	}
	return event, true
}
