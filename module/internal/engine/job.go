package engine

import (
	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/preflight"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// A Job is one request for a combo.
type Job struct {
	// Combo is as Combo.For has returned it for this request.
	Combo   *Combo
	Request *protocol.Request
	Caller  Caller

	// Receipt must have its Start set. Serve fills in how the request went.
	Receipt *receipt.Receipt

	// Key identifies the client key, whose sessions are its own. Owner identifies the
	// client, whose responses are.
	Key, Owner health.ID

	// Ticket, if set, is charged for each attempt. Serve ends it.
	Ticket *ledger.Ticket

	// Continued is the response that the request continues, if it is known.
	Continued Response

	// ItemHolder is the upstream that has the request's conversation or the items that
	// it refers to, if that is known.
	ItemHolder *upstream.Upstream

	// Summary is set if the client is to get a summary of its conversation.
	Summary *Summary

	// Confined is whether the client may use only the models that its combos name.
	Confined bool

	// HasAuto is whether the client could ask for another combo named auto.
	HasAuto bool

	// Room is the request's share of max_buffered. Each reply that is held in
	// memory gets a share beside it.
	Room *slot.Share

	// OnRequestUnused, if set, is called once no further attempt can be made. Nothing
	// refers to the request's bytes after that, though a stream may go on for long.
	OnRequestUnused func()

	// OnHolding, if set, is told who may keep the answer. It is called when an answer is
	// committed, before OnRequestUnused, and again as a stream is taken over or ends.
	OnHolding func(Holding)

	// OnEnding, if set, is called just before the client is sent the last of its
	// answer or its error. It may ask again at once, and must find its place free.
	OnEnding func()
}

// A Caller is whoever sent a request, as attempts need to know it.
type Caller interface {
	// Attempts are sent on the caller's behalf.
	upstream.Sender

	// Session returns the name that it gave its conversation outside the body, if any.
	Session() string

	// Size returns the announced length of its body in bytes, or -1.
	Size() int64

	// Quotable returns all of its request that a provider could quote in an error,
	// given the body that was sent. The result is partial if there were files too.
	Quotable(body rawjson.Object) (request failure.Request, partial bool)

	// Buffer returns an empty buffer of at least that size for a translated request.
	// It is the engine's until OnRequestUnused is called.
	Buffer(size int) []byte

	// Redactor returns what hides every credential that its attempts may have carried.
	Redactor() failure.Redactor
}

// A Client is where the result of a request is written. It gets one of three things:
//
//   - Begin, then the answer through Send.
//   - Open, then through Send keep-alives and the answer or an error.
//   - Fail.
//
// Its methods are never called at the same time, though not always on one goroutine.
type Client interface {
	// Begin starts the response with an answer's head.
	Begin(head preflight.Head)

	// Open starts the response to a streamed request that has no answer yet.
	// Attempts are running meanwhile.
	Open()

	// Send delivers bytes at once, or the last as the response ends. An error means
	// that the client has left.
	Send(p []byte, last bool) error

	// Fail is the whole response to a request that got no answer.
	Fail(response diagnostics.Response)
}
