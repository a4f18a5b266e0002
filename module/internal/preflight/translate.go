package preflight

import (
	"bytes"
	"sync/atomic"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

// keepAliveEvery is the longest that the client hears nothing while the
// upstream sends things that have no translation.
const keepAliveEvery = 5 * time.Second

// A translator reads as the upstream's stream in the client's protocol. The
// upstream's own error comes out as the read error, after all that preceded it.
type translator struct {
	upstream feed
	stream   *translate.Stream
	out      []byte
	sent     int // how much of out has been read
	err      error
	started  bool
	spoke    time.Time

	// mood is the upstream's, which the client's protocol may not show. It is
	// read while a patientReader may be in Read.
	mood atomic.Int32
}

// Read reads the upstream at most once, so it may return nothing: the caller
// times silences, and an upstream that sends keep-alives is not silent.
func (t *translator) Read(p []byte) (int, error) {
	if t.sent == len(t.out) && t.err == nil {
		if t.started { // the first bytes were read to check the reply's form
			t.upstream.fill()
		}
		t.out, t.sent, t.started = t.out[:0], 0, true
		t.err = t.translate()
		t.mood.Store(int32(t.upstream.mood()))
		t.keepAlive()
	}
	n := copy(p, t.out[t.sent:])
	if t.sent += n; t.sent < len(t.out) {
		return n, nil
	}
	return n, t.err
}

func (t *translator) translate() error {
	up := &t.upstream
	defer up.events.Take()
	for event, ok := up.next(); ok; event, ok = up.next() {
		if up.progress.Closed {
			continue
		}
		up.progress.ObserveStrictly(event)
		switch {
		case up.progress.Failure != nil:
			return up.progress.Failure
		case up.progress.Garbled: // skipping it could lose part of the answer
			return invalid("an event's data is not a JSON event")
		}
		data := bytes.TrimSpace(event.Data)
		if !bytes.HasPrefix(data, []byte("{")) && string(data) != "[DONE]" { // a keep-alive
			continue
		}
		out, err := t.stream.Event(t.out, string(event.Name), data)
		if err != nil {
			return invalid(err.Error())
		}
		t.out = out
	}
	if up.err == nil {
		return nil
	}
	out, err := t.stream.End(t.out)
	if err != nil {
		return invalid(err.Error())
	}
	t.out = out
	return up.err
}

func (t *translator) keepAlive() {
	now := time.Now()
	if len(t.out) == 0 && now.Sub(t.spoke) >= keepAliveEvery {
		t.out = append(t.out, ": keep-alive\n\n"...)
	}
	if len(t.out) > 0 {
		t.spoke = now
	}
}
