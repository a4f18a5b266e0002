package gateway

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
)

// serveCombo answers a request for a combo and writes its receipt. The buffer is
// the one that holds the request.
func (x *exchange) serveCombo(job engine.Job, buffer []byte) {
	g, op := x.gateway, job.Request.Operation
	conversation, refused := x.recall(&job)
	if refused == nil {
		x.findItemHolder(&job)
		refused = planCompaction(&job, conversation)
	}
	if refused != nil {
		x.release()
		x.refuse(*refused)
		return
	}
	ctx, halt := g.Running.enter(x)
	defer g.Running.leave(x)

	r := x.beginReceipt(op, job.Combo.ID)
	defer x.endReceipt(r)
	x.out.form = job.Request.Returns()
	r.Stream, r.PoolSize = x.out.form == protocol.Events, len(job.Combo.Members)

	ticket, limit := x.admit(ctx, job)
	if limit != nil {
		x.release()
		facts := diagnostics.Facts{Operation: op, Receipt: r, Limit: limit}
		if context.Cause(ctx) == errShuttingDown { // That is what ended its wait.
			facts.Limit, facts.ShuttingDown = nil, true
		}
		x.failUnasked(facts)
		return
	}

	// A request may have spent a long time in sending its body, or in waiting for its turn.
	if g.Access.wasRevoked(x.key) {
		ticket.End("")
		x.release()
		x.failUnasked(diagnostics.Facts{Operation: op, Receipt: r, KeyRevoked: true})
		return
	}

	job.Caller, job.Receipt, job.Ticket = &x.inbound, r, ticket
	job.Key, job.Owner = x.client.Key, x.client.ID
	job.Confined = x.client.Combos != nil || x.client.Budgeted()
	job.HasAuto = job.Combo.ID != "auto" && g.Combos.exact["auto"] != nil && x.client.mayUse("auto")
	job.Room = &x.buffered
	job.OnRequestUnused = func() { x.dropBody(buffer) }
	job.OnEnding = x.slot.Release
	client, done := x.keepResponse(&job, conversation, &x.out)
	defer done()
	g.Engine.Serve(ctx, halt, job, client)
	x.out.end()

	// Audio has no way to say that it was cut, so only a broken connection can.
	if x.out.form == protocol.Binary && r.Provider != "" && r.TerminalReason != "" {
		x.abort()
	}
}

// refuseFullClient refuses a client that has as many requests in flight as it may.
// The body has not been read, so the combo is not known.
func (x *exchange) refuseFullClient(op *protocol.Operation) {
	r := x.beginReceipt(op, "")
	defer x.endReceipt(r)
	x.failUnasked(diagnostics.Facts{Operation: op, Receipt: r, ClientFull: true})
}

// failUnasked answers a request that its client's limits have kept from the engine.
func (x *exchange) failUnasked(facts diagnostics.Facts) {
	facts.ClientLeft = x.inbound.Request.Context().Err() != nil
	x.out.Fail(diagnostics.Terminal(facts))
}

// newReceipt returns the request's receipt, with all that is known at its start.
func (x *exchange) newReceipt(op *protocol.Operation, combo string) *receipt.Receipt {
	return &receipt.Receipt{
		Trace:     hex.EncodeToString(binary.BigEndian.AppendUint64(nil, rand.Uint64())),
		Start:     x.arrived,
		Combo:     combo,
		Client:    x.client.Name,
		Team:      x.client.TeamName(),
		Key:       x.keyDigits(),
		RemoteIP:  x.remoteIP(),
		Protocol:  op.Protocol.Name(),
		Operation: op.Name,
		Measured:  op.Measured,
		Status:    http.StatusInternalServerError, // This stands only if a panic ends the request.
	}
}

// beginReceipt returns the receipt of a request for a combo, and shows it as running.
func (x *exchange) beginReceipt(op *protocol.Operation, combo string) *receipt.Receipt {
	r := x.newReceipt(op, combo)
	x.out.receipt = r
	x.providePlaceholders(r)
	x.gateway.Metrics.Begin(r)
	x.gateway.Receipts.Begin(r)
	return r
}

// endReceipt gives the receipt to all who read it. It must not change afterwards.
func (x *exchange) endReceipt(r *receipt.Receipt) {
	r.Duration = time.Since(r.Start)
	r.Log(x.gateway.Logger)
	x.gateway.Metrics.End(r)
	x.keep(r)
	telemetry.Trace(x.inbound.Request.Context(), r)
}
