package socket

import (
	"bytes"
	"errors"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// quietFor is the silence after which a stream's comment becomes a keep-alive event. A
// socket has no comments, and whatever is between us and the client may time out.
const quietFor = 10 * time.Second

// A reply turns the HTTP response to one turn into frames. The last of them is the
// response's last event, or one error. It implements ResponseWriter.
type reply struct {
	socket *socket

	// lane is the request's stream_id, which each frame repeats, if it has one.
	lane rawjson.Value

	// continuedToShow is the id of the response that the turn continues, if its events will lack that.
	continuedToShow string

	// status is zero until the head has been written.
	status int
	header http.Header

	// isStream is whether the body is events. Any other body is gathered as an error's.
	isStream  bool
	errorBody []byte

	// streamStatus returns the status of an error within the stream, if that is known.
	streamStatus func() int

	splitter   sse.Splitter
	transcript protocols.Transcript
	spoke      time.Time // when the client was last sent anything

	// ended is set once the turn's last frame has been sent. Nothing may follow that,
	// since the client would take it for a part of its next turn.
	ended bool

	// answer is the finished response, if there is one that can be continued.
	answer *protocols.Reply

	// errorCode is that of the error in which the turn ended, if it did.
	errorCode string
}

func (s *socket) newReply() *reply {
	s.sent.Store(0)
	return &reply{
		socket:       s,
		header:       http.Header{},
		streamStatus: func() int { return 0 },
		transcript:   protocols.Transcript{Limit: int(s.limits.MaxSize)},
		spoke:        time.Now(),
	}
}

// UseStatus implements ResponseWriter.
func (r *reply) UseStatus(status func() int) { r.streamStatus = status }

// Header implements http.ResponseWriter.
func (r *reply) Header() http.Header { return r.header }

// WriteHeader implements http.ResponseWriter.
func (r *reply) WriteHeader(status int) {
	if r.status != 0 || status < http.StatusOK {
		return
	}
	r.status = status
	r.isStream = status/100 == 2 && strings.HasPrefix(r.header.Get("Content-Type"), "text/event-stream")
}

// Write implements http.ResponseWriter.
func (r *reply) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if r.isStream {
		r.sendEvents(r.splitter.Feed(p))
	} else if len(r.errorBody) < failure.MaxBody {
		r.errorBody = append(r.errorBody, p...)
	}
	if err := r.socket.ctx.Err(); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush implements http.Flusher. Each write has already been sent.
func (r *reply) Flush() {}

// SetWriteDeadline lets the gateway free a turn that is stuck writing, as it exits.
func (r *reply) SetWriteDeadline(deadline time.Time) error {
	return r.socket.wire.SetWriteDeadline(deadline)
}

// sendEvents sends events that came together, in one write.
func (r *reply) sendEvents(events iter.Seq[sse.Event]) {
	s := r.socket
	before := s.sent.Load()
	s.wire.beginBatch()
	for event := range events {
		if !r.ended {
			r.sendEvent(event)
		}
	}
	if s.sent.Load() > before {
		r.spoke = time.Now()
	} else if !r.ended && time.Since(r.spoke) >= quietFor {
		r.spoke = time.Now()
		r.send([]byte(`{"type":"keepalive"}`))
	}
	if s.wire.endBatch() != nil {
		s.hangUp()
	}
}

func (r *reply) sendEvent(event sse.Event) {
	data := rawjson.ValueOf(event.Data)
	if !data.IsObject() { // It is a comment, or [DONE].
		return
	}

	// Nearly every event is a delta that begins with its type, and need not be read.
	kind := string(event.Name)
	isPlainDelta := strings.HasSuffix(kind, ".delta") && strings.HasPrefix(string(data), `{"type":`)
	if !isPlainDelta {
		if own := data.Kind(); own != "" {
			kind = own
		} else if data.IsValid() { // A frame has no name, so the type must be in it.
			event.Data = data.With(nil, "type", rawjson.ValueOf(rawjson.Quote(kind)))
		}
	}

	if kind == "error" {
		status := r.streamStatus()
		if status < http.StatusBadRequest {
			status = http.StatusBadGateway
		}
		r.sendError(status, data)
		return
	}
	if answer, finished := r.transcript.Event(event); finished {
		r.answer = &answer
	}
	if r.continuedToShow != "" && !isPlainDelta {
		if shown := protocol.ShowContinuedInEvent(event.Data, r.continuedToShow); shown != nil {
			event.Data = shown
		}
	}
	r.send(bytes.TrimSpace(event.Data))
	r.socket.sent.Add(1)
	r.ended = protocols.IsLastEvent(kind)
}

// send writes one of the turn's frames, which is a JSON object.
func (r *reply) send(object []byte) {
	if r.lane != "" && rawjson.Valid(object) {
		object = rawjson.ValueOf(object).With(nil, "stream_id", r.lane)
	}
	r.socket.send(validText(object))
}

// sendError ends the turn with an error, unless it has ended.
func (r *reply) sendError(status int, envelope rawjson.Value) {
	if r.ended {
		return
	}
	frame, code := errorFrame(status, envelope, r.header)
	r.send(frame)
	r.ended = true
	r.errorCode = strings.Clone(code)
}

// fail ends the turn with an error of the socket's own.
func (r *reply) fail(f refusal) { r.sendError(f.status, f.envelope()) }

// finish sends whatever the turn still lacks, now that its handler has returned err.
func (r *reply) finish(err error) {
	defer r.splitter.Close()
	if r.isStream {
		r.sendEvents(r.splitter.FeedLast(nil))
	}
	handlerErr, _ := errors.AsType[caddyhttp.HandlerError](err)
	switch {
	case r.status >= http.StatusBadRequest:
		r.sendError(r.status, rawjson.ValueOf(r.errorBody))
	case r.status == 0 && handlerErr.StatusCode >= http.StatusBadRequest:
		r.sendError(handlerErr.StatusCode, "")
	default:
		r.fail(unfinished)
	}
}
