package preflight

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

// errorTime is the longest that an error's body is read for.
const errorTime = 2 * time.Second

// Spec says how to judge a reply.
type Spec struct {
	// Request is what was asked, in the client's protocol.
	Request *protocol.Request

	// Upstream is the protocol that the reply comes in. If it is not the
	// request's, Exchange translates it.
	Upstream protocol.Protocol
	Exchange *translate.Exchange

	// ForText is whether the answer is for another model to read.
	ForText bool

	// AcceptFinish lists the further finish reasons that mean finished.
	AcceptFinish []string

	// Stall is the stall_timeout, and Timeout the requested combo's timeout.
	Stall, Timeout time.Duration

	// HideUsage keeps from the client an event that only reports usage.
	HideUsage bool

	// Metered is whether the reply's usage is charged for or counted toward a limit.
	// It is then worth a short wait.
	Metered bool

	// HoldAnswer has a stream held to its end.
	HoldAnswer bool

	// Room, if set, counts the bytes of a whole reply or a held stream. It is for
	// the caller to release.
	Room *slot.Share

	// Working is told when a target that is not yet an answer starts and stops
	// showing that it is at work.
	Working func(bool)

	// Waits, if set, is told since when a stream that has shown output has been waiting
	// for more. The time is zero while it waits for its client, or its model thinks.
	Waits func(since time.Time)
}

// A Send sends a request to a provider, and returns the start of its reply.
type Send = func(context.Context) (*http.Response, error)

// Run sends a request and reads the reply as far as its verdict.
func Run(ctx context.Context, spec Spec, send Send) *Reply {
	r := &Reply{accepted: spec.AcceptFinish, relayed: spec.Request.Operation.Relayed}
	if spec.Metered && spec.Request.Returns() == protocol.Events {
		r.watchdog = newMeteredWatchdog(ctx)
	} else {
		r.watchdog = newWatchdog(ctx)
	}

	// Only a streamed answer has more to read. This is deferred so that a panic
	// ends the exchange too.
	hasMore := false
	defer func() {
		if !hasMore {
			r.Close()
		}
	}()
	r.Failure = r.run(spec, send)
	hasMore = r.Failure == nil && spec.Request.Stream

	// Outside a conversation these two say nothing of the target's health. A prompt
	// may call for no text, and many models that serve those endpoints do not stream.
	if f := r.Failure; f != nil && r.relayed {
		didNotStream := f.Reason == failure.InvalidResponse && r.stream != nil
		if f.Reason == failure.EmptyOutput || didNotStream {
			f.Excused = true
		}
	}
	return r
}

func (r *Reply) run(spec Spec, send Send) *failure.Failure {
	// A stream has until the stall timeout to show output, counted from now. Any other
	// reply may take its time over the headers, since it is made before they are sent.
	deadline, form := time.Now().Add(spec.Stall), spec.Request.Returns()
	if form == protocol.Events {
		r.watchdog.arm(spec.Stall)
	}

	response, err := send(r.watchdog.ctx)
	if f := failureIn(err); f != nil { // A credential could not be had, for example.
		return r.watchdog.explain(f)
	}
	if err != nil {
		return r.watchdog.explain(failure.New(failure.ConnectFailed, err.Error()))
	}
	r.Status, r.Header, r.body = response.StatusCode, response.Header, response.Body
	if r.Status/100 != 2 {
		return r.readError()
	}

	if form != protocol.Events {
		r.watchdog.arm(spec.Stall)
	}
	body, err := r.decode()
	if err != nil {
		return r.watchdog.explain(invalid("the reply cannot be decompressed: " + err.Error()))
	}
	timed := timedReader{from: body, watchdog: r.watchdog, silence: spec.Stall}
	switch form {
	case protocol.Binary:
		r.binary = &binary{from: timed}
		return r.binary.hold(r.Header)
	case protocol.Events:
		r.stream = newStream(spec, r.Header, body, r.watchdog)
		r.progress = r.stream.progress
		f := r.stream.hold(spec, deadline)
		r.unusable = r.stream.unusable
		return f
	}
	return r.readWhole(spec, timed, response.ContentLength)
}

// readError classifies a reply whose status is not a success, by as much of its
// body as comes in time.
func (r *Reply) readError() *failure.Failure {
	r.watchdog.arm(errorTime)
	var text []byte
	body, err := r.decode()
	if err == nil {
		text, err = content.Read(body, -1, failure.MaxBody)
	}
	// If we cut the reading short, the rest might have shown that the error is the
	// request's fault. So it is not held against the target.
	if err != nil && r.watchdog.calledOff() {
		return Interrupted(r.watchdog.ctx)
	}
	return failure.Classify(r.Status, r.Header, text)
}

// decode returns a reader of the reply's body, decompressed if it needs to be.
func (r *Reply) decode() (io.Reader, error) {
	coding := content.Coding(r.Header)
	if coding == "" {
		return r.body, nil
	}
	var err error
	r.decoded, err = content.Decode(coding, r.body)
	return r.decoded, err
}

func invalid(note string) *failure.Failure { return failure.New(failure.InvalidResponse, note) }
