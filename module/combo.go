package module

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// serveCombo answers a request for a combo and writes its receipt. It lets go of
// the request, and the buffer that holds it, before the answer is written.
func (x *exchange) serveCombo(combo *engine.Combo, request *protocol.Request, buffer []byte) {
	ctx := x.origin.Request.Context()
	r := &receipt.Receipt{
		Trace:    hex.EncodeToString(binary.BigEndian.AppendUint64(nil, rand.Uint64())),
		Start:    x.arrived,
		Combo:    combo.ID,
		Client:   x.client.name,
		Protocol: x.protocol.Name(),
		Stream:   request.Stream,
		Counting: x.origin.Counting,
		PoolSize: len(combo.Members),
		Status:   http.StatusInternalServerError, // until something else is known
	}
	providePlaceholders(ctx, r)
	x.memory.metrics.Begin(r)
	defer x.finish(r)

	if x.lane = x.memory.slots.Take(x.client.lane); x.lane == nil {
		x.fail(diagnostics.Facts{Receipt: r, LaneFull: true})
		return
	}
	defer x.lane.Release()

	answer, defeat := x.engine.Run(ctx, engine.Job{
		Combo:   combo,
		Request: request,
		Receipt: r,
		Client:  x.client.id,
		Session: upstream.Session(x.origin.Request.Header),
		Header:  x.origin.Request.Header,
		Query:   x.origin.Request.URL.RawQuery,
		Send:    x.sender(&x.origin),
	})
	if x.origin.Sent() {
		content.Recycle(buffer)
	}
	if answer == nil {
		x.lane.Release()
		x.fail(diagnostics.Facts{Receipt: r, Defeat: defeat})
		return
	}
	defer answer.Close()
	x.commit(answer, r)
}

func (h *Handler) sender(origin *upstream.Origin) func(context.Context, engine.Dispatch) (*http.Response, error) {
	return func(ctx context.Context, d engine.Dispatch) (*http.Response, error) {
		return h.providers[d.Model.Provider.Name].wire.Send(ctx, origin, d)
	}
}

// commit is the one place where an answer is written to the client.
func (x *exchange) commit(answer *engine.Answer, r *receipt.Receipt) {
	header := x.w.Header()
	upstream.CopyHeaders(header, answer.Header(), x.engine.Redact)
	diagnostics.Success(r, header)

	// Servers mislabel replies, and preflight has seen what this one is.
	contentType := "application/json"
	if r.Stream {
		contentType = "text/event-stream"
		header["Cache-Control"] = []string{"no-cache, no-transform"}
	} else {
		header["Content-Length"] = []string{strconv.Itoa(answer.Size())}
	}
	if !strings.HasPrefix(header.Get("Content-Type"), contentType) {
		header.Set("Content-Type", contentType)
	}
	x.w.WriteHeader(answer.Status())
	answer.Relay(&outlet{exchange: x, control: http.NewResponseController(x.w), framed: !r.Stream})
}

// An outlet is the client, as an answer's relay sees it.
type outlet struct {
	*exchange
	control *http.ResponseController

	// framed is whether the response has a length, or has begun without one.
	// Until then net/http would give even a stream a length.
	framed bool
}

func (o *outlet) Send(p []byte, last bool) error {
	if _, err := o.w.Write(p); err != nil || last && o.framed {
		return err
	}
	o.framed = true
	return o.control.Flush()
}

func (o *outlet) Ending() { o.lane.Release() }

// fail ends a request that has no answer.
func (x *exchange) fail(facts diagnostics.Facts) {
	r := facts.Receipt
	facts.Protocol, facts.Redact = x.protocol, x.engine.Redact
	facts.HasAuto = r.Combo != "auto" && x.combos["auto"] != nil && x.client.mayUse("auto")
	x.w.Header().Set(diagnostics.TraceHeader, r.Trace)

	switch {
	case facts.Defeat.Panic != nil:
		x.logger.Error("request ended by a panic", zap.String("trace", r.Trace), zap.Error(facts.Defeat.Panic))
		r.TerminalReason = "internal_error"
		x.refuse(refusal{r.Status, r.TerminalReason, "The gateway failed; its log has the cause under trace " + r.Trace})
	case x.origin.Request.Context().Err() != nil:
		r.Status, r.TerminalReason = failure.StatusCancelled, string(failure.Cancelled)
		x.w.WriteHeader(r.Status)
	case facts.NotCounted():
		r.Status, r.TerminalReason = http.StatusNotFound, "not_found"
		x.refuse(refusal{r.Status, r.TerminalReason, "No target of this combo counts tokens"})
	default:
		status, body := diagnostics.Terminal(facts, x.w.Header())
		r.Status, r.TerminalReason = status, body.Diagnostics.TerminalReason
		writeJSON(x.w, status, body)
	}
}

// finish gives the receipt to all who read it. It must not change afterwards.
func (x *exchange) finish(r *receipt.Receipt) {
	r.Duration = time.Since(r.Start)
	r.Log(x.logger)
	x.memory.metrics.End(r)
	x.board.Post(r)
	telemetry.Trace(x.origin.Request.Context(), r)
}
