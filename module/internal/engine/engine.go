// Package engine turns a request for a combo into one held answer.
//
// A model and a combo are the same kind of thing, a [Target]: each is tried as
// a candidate and returns an answer that has shown output and is not yet
// written, or else leaves its classified failures in the request's trace.
// Failover, hedging, nesting, pipelines and fusions all go through the one
// attempt loop, and the budget and the trace travel with the call.
package engine

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/handover"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/preflight"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// An Engine is what the combos of one handler share.
type Engine struct {
	Slots  *slot.Pool
	Health health.Policy
	Logger *zap.Logger
	Proven *Proven

	// Sessions and Responses remember the model and key that served each.
	Sessions, Responses health.Pins

	// Cuts remembers, on this node alone, the one that cut a session's last stream,
	// and the reasoning items that a handover left behind.
	Cuts health.Pins

	// Holders has every provider's keys, by their ids and those of their declared
	// models, and its first by its OriginID.
	Holders map[health.ID]Holder

	// Announce, if set, is told when a model becomes unavailable, and with a
	// healthy status when it serves again.
	Announce func(provider, model string, s health.Status)
}

// A Target is a *Model or a *Combo.
type Target interface {
	// Name is provider/model or combo:NAME.
	Name() string

	Facts() strategy.Facts
	Figures() strategy.Figures

	// Status is that of the fittest model and key that could answer for it.
	Status(now time.Time) health.Status

	// SuccessRate reports false if no attempt has been counted.
	SuccessRate() (float64, bool)

	// attempt returns a held answer or nil. A target that could do better later
	// may also postpone or park the candidate.
	attempt(ctx context.Context, c *candidate) *Answer

	// reaches reports whether the target can lead to that KeyModel.
	reaches(id health.ID) bool
}

// A Job is one client request.
type Job struct {
	Combo   *Combo
	Request *protocol.Request
	Inbound *upstream.Inbound

	// Receipt must have its Start set. Run fills in the trace.
	Receipt *receipt.Receipt

	// Stream is the client's, if the answer is streamed.
	Stream *handover.Stream

	// Held counts the answers that are held, as a share of its own for each.
	Held *slot.Share

	// LetGo, if set, is called once an answer has no more need of the request.
	LetGo func()

	// Key identifies the client key, whose sessions are its own, and Owner the
	// client, whose responses are.
	Key, Owner health.ID

	// Ticket, if set, is charged for each attempt, and ended before the answer is.
	Ticket *ledger.Ticket

	// Continued is the response that the request continues, if it is known.
	Continued Response
}

var errPolicy = errors.New("a target refused on policy grounds")

// Run tries the job's combo until it has an answer, which must then be closed.
// When it returns, no other attempt is running. It ends ctx with halt, at the
// timeout or once nothing of the job is needed.
func (e *Engine) Run(ctx context.Context, halt context.CancelCauseFunc, job Job) (*Answer, diagnostics.Causes) {
	x := &execution{engine: e, job: job, operation: job.Request.Operation, ctx: ctx, halt: halt}
	x.storeTime.Store(int64(job.Continued.lookUpTime))

	var answer *Answer
	x.guard(func() {
		if job.Stream != nil {
			job.Stream.Wait()
		}
		x.recallCut()
		root := call{exec: x, request: x.withoutAbandoned(job.Request), lead: job.Continued.servedBy, handover: job.Combo.Handover}
		root.limit = timeLimit{}.narrowed(job.Receipt.Start, job.Combo.Timeout)
		answer = x.cancelAt(ctx, halt, root.limit, func(ctx context.Context) *Answer { return job.Combo.run(ctx, root) })
	})
	if job.Stream != nil {
		job.Stream.Resume()
	}
	if answer == nil {
		calledOff := job.Inbound.Request.Context().Err() != nil || preflight.Interrupted(ctx).Reason == failure.ShuttingDown
		x.halt(nil)
		x.settleUnanswered()
		if !calledOff {
			for _, pin := range x.sessionPins {
				pin.fail()
			}
		}
		return nil, x.causes
	}
	job.Receipt.FirstOutput = time.Since(job.Receipt.Start)
	x.commit(answer)
	return answer, diagnostics.Causes{}
}
