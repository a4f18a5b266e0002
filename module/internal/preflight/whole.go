package preflight

import (
	"io"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// readWhole reads a reply that is not streamed and puts it through the gate.
func (r *Reply) readWhole(spec Spec, from io.Reader, announced int64) *failure.Failure {
	body, err := content.Read(watchedReader{from, r.watchdog, spec.Stall}, announced, sse.MaxEvent)
	if err != nil {
		return r.watchdog.broken(err)
	}
	if spec.Request.Operation != nil && !spec.Request.Operation.Generates {
		if r.Body = body; !rawjson.Valid(body) {
			return invalid("the reply is not JSON")
		}
		return nil
	}

	shown, f := r.observeWhole(spec.Upstream, spec.Request, body)
	r.usage = shown.Usage
	if f == nil && spec.Exchange != nil {
		if body, err = spec.Exchange.Whole(rawjson.TrimBOM(body)); err != nil {
			return invalid(err.Error())
		}
		shown, f = r.observeWhole(spec.Request.Protocol, spec.Request, body)
	}
	if f != nil {
		return f
	}

	r.Body, r.id = body, shown.ID
	switch {
	case !shown.Output && !shown.Stopped && !spec.Request.FollowsToolResult():
		return emptyOutput()
	case spec.ForText && strings.TrimSpace(r.Text(spec.Request.Protocol)) == "":
		f = failure.New(failure.EmptyOutput, "the answer has no text to pass on")
		f.Excused = true // it would have done for a client
	}
	return f
}

func (r *Reply) observeWhole(p protocol.Protocol, request *protocol.Request, body []byte) (protocol.Progress, *failure.Failure) {
	shown := protocol.Watch(p, request, r.Header)
	shown.ObserveWhole(request, body)
	switch {
	case shown.Failure != nil:
		return shown, shown.Failure
	case shown.Garbled:
		return shown, invalid("the reply is not a JSON reply of the " + p.Name() + " protocol")
	case !shown.Ended:
		return shown, failure.MissingTerminalEvent.Failure()
	}
	return shown, nil
}

// Text returns the text of a whole answer in that protocol.
func (r *Reply) Text(p protocol.Protocol) string {
	return p.Text(rawjson.View(rawjson.TrimBOM(r.Body)))
}
