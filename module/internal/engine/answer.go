package engine

import (
	"context"
	"net/http"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/preflight"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// An Answer is a reply that has passed preflight, none of it written yet.
type Answer struct {
	attempt *attempt
	path    []*Member
	pins    []*pin
}

// newAnswer credits the answer to the members and sessions that led to it.
func newAnswer(a *attempt, via call) *Answer {
	if !a.exec.measured() {
		return &Answer{attempt: a}
	}
	a.exec.countRejections(via.request, a.model)
	for _, member := range via.path {
		member.Memory.served.Store(time.Now().UnixNano())
	}
	for _, pin := range via.pins {
		pin.follow(a)
	}
	return &Answer{a, via.path, via.pins}
}

// Status returns the upstream's status.
func (a *Answer) Status() int { return a.attempt.reply.Status }

// Header returns the upstream's headers.
func (a *Answer) Header() http.Header { return a.attempt.reply.Header }

// Size returns the length of a whole answer.
func (a *Answer) Size() int { return len(a.attempt.reply.Body) }

// commit notes that the answer is the client's, and lets go of the request.
func (x *execution) commit(a *Answer) {
	r, model := x.job.Receipt, a.attempt.model
	r.Status, r.Provider, r.Model = a.Status(), model.Provider.Name, model.ID
	r.FirstOutput = time.Since(r.Start)
	x.rememberResponse(a.attempt)
	x.job.Request, x.rejections = nil, nil
}

// Relay sends the answer, and puts how that went in the receipt.
func (a *Answer) Relay(client preflight.Client) {
	x := a.attempt.exec
	f := a.attempt.reply.Relay(releasing{client, a.attempt}, x.job.Inbound.Redactor())
	if !a.attempt.ended {
		a.attempt.end(f)
	}
	for _, pin := range a.pins {
		pin.finish(f)
	}
	if f == nil {
		return
	}
	x.job.Receipt.Status, x.job.Receipt.TerminalReason = f.Status, string(f.Reason)
	a.attempt.entry.Message = f.Account(x.job.Inbound.Redactor(), nil)
	if f.BlamesTarget() {
		for _, member := range a.path {
			member.Memory.served.Store(0)
		}
	}
}

// releasing posts an attempt's charge and frees its slot as its answer ends.
type releasing struct {
	preflight.Client
	attempt *attempt
}

func (r releasing) Ending() {
	if r.attempt.reply.Usage() != (protocol.Usage{}) {
		r.attempt.settle()
	}
	r.attempt.release()
	r.Client.Ending()
}

// Close frees all that the answer holds, whether or not it was relayed.
func (a *Answer) Close() {
	if !a.attempt.ended {
		a.attempt.end(failure.New(failure.Cancelled, ""))
	}
	a.attempt.settle()
	a.attempt.exec.halt(nil)
}

// discard ends an answer, if there is one, that ctx no longer wants.
func (a *Answer) discard(ctx context.Context) {
	if a != nil {
		a.attempt.end(preflight.Interrupted(ctx))
	}
}

// text returns the text of a whole answer.
func (a *Answer) text(p protocol.Protocol) string { return a.attempt.reply.Text(p) }
