package gateway

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
)

// serveCombo answers a request for a combo and writes its receipt. It lets go of
// the request, and the buffer that holds it, before the answer is written.
func (x *exchange) serveCombo(job engine.Job, buffer []byte) {
	op := job.Request.Operation
	r := x.beginReceipt(op, job.Combo.ID)
	defer x.endReceipt(r)
	r.Stream, r.PoolSize = job.Request.Stream, len(job.Combo.Members)

	ticket, limit := x.admit(job)
	if limit != nil {
		x.release()
		x.fail(diagnostics.Facts{Operation: op, Receipt: r, Limit: limit})
		return
	}
	defer ticket.End("") // in case of a panic

	job.Inbound, job.Receipt, job.Ticket, job.Key, job.Owner = &x.inbound, r, ticket, x.client.Key, x.client.ID
	answer, causes := x.gateway.Engine.Run(x.inbound.Request.Context(), job)
	x.buffered.Release()
	if x.inbound.Sent() {
		content.Recycle(buffer)
	}
	if answer == nil {
		x.slot.Release()
		x.fail(diagnostics.Facts{Operation: op, Receipt: r, Causes: causes})
		return
	}
	defer answer.Close()
	x.commit(answer, r)
}

// refuseFullClient refuses a request before its combo is known.
func (x *exchange) refuseFullClient(op *protocol.Operation) {
	r := x.beginReceipt(op, "")
	defer x.endReceipt(r)
	x.fail(diagnostics.Facts{Operation: op, Receipt: r, ClientFull: true})
}

// fail ends a request that has no answer.
func (x *exchange) fail(facts diagnostics.Facts) {
	r, g := facts.Receipt, x.gateway
	facts.Redact = x.inbound.Redactor()
	facts.HasAuto = r.Combo != "auto" && g.Combos.exact["auto"] != nil && x.client.mayUse("auto")
	x.w.Header().Set(diagnostics.TraceHeader, r.Trace)

	switch {
	case facts.Causes.Panic != nil:
		g.Logger.Error("request ended by a panic", zap.String("trace", r.Trace), zap.Error(facts.Causes.Panic))
		r.TerminalReason = "internal_error"
		x.refuse(refusal{r.Status, r.TerminalReason, "The gateway failed; its log has the cause under trace " + r.Trace})
	case x.inbound.Request.Context().Err() != nil:
		r.Status, r.TerminalReason = failure.StatusCancelled, string(failure.Cancelled)
		x.w.WriteHeader(r.Status)
	case facts.Unserved():
		r.Status, r.TerminalReason = noEndpoint.status, noEndpoint.code
		x.refuse(refusal{r.Status, r.TerminalReason, "No target of this combo serves " + facts.Operation.Path})
	default:
		status, body := diagnostics.Terminal(facts, x.w.Header())
		r.Status, r.TerminalReason = status, body.Diagnostics.TerminalReason
		writeJSON(x.w, status, body)
	}
}

func (x *exchange) beginReceipt(op *protocol.Operation, combo string) *receipt.Receipt {
	r := &receipt.Receipt{
		Trace:     hex.EncodeToString(binary.BigEndian.AppendUint64(nil, rand.Uint64())),
		Start:     x.arrived,
		Combo:     combo,
		Client:    x.client.Name,
		Protocol:  op.Protocol.Name(),
		Operation: op.Name,
		Measured:  op.Measured,
		Status:    http.StatusInternalServerError, // until something else is known
	}
	providePlaceholders(x.inbound.Request.Context(), r)
	x.gateway.Metrics.Begin(r)
	return r
}

// endReceipt gives the receipt to all who read it. It must not change afterwards.
func (x *exchange) endReceipt(r *receipt.Receipt) {
	r.Duration = time.Since(r.Start)
	r.Log(x.gateway.Logger)
	x.gateway.Metrics.End(r)
	x.gateway.Receipts.Add(r)
	telemetry.Trace(x.inbound.Request.Context(), r)
}
