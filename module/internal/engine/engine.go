// Package engine turns a request for a combo into one held answer.
//
// A model and a combo are the same kind of thing, a [Target]: each takes a
// turn and returns an answer that has shown output and is not yet written, or
// else leaves its classified failures in the request's trace. Failover,
// hedging, nesting, pipelines and fusions all go through the one attempt loop,
// and the budget and the trace travel with the call.
package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// An Engine is what the combos of one handler share.
type Engine struct {
	Slots  *slot.Pool
	Health health.Policy
	Redact failure.Redactor

	// Sessions and Responses remember the seat that served each.
	Sessions, Responses health.Pins

	// Announce, if set, is told when a model becomes unavailable, and with a
	// healthy status when it serves again.
	Announce func(*Model, health.Status)
}

// A Target is a *Model or a *Combo.
type Target interface {
	// Name is provider/model or combo:NAME.
	Name() string

	Facts() strategy.Facts
	Figures() strategy.Figures

	// Status is that of the fittest seat that could answer for it.
	Status(now time.Time) health.Status

	// attempt returns a held answer or nil. A target that could do better later
	// may also postpone or park the turn.
	attempt(ctx context.Context, t *turn) *Answer

	// holds reports whether the target can lead to that seat.
	holds(seat health.ID) bool
}

// A Job is one client request.
type Job struct {
	Combo   *Combo
	Request *protocol.Request

	// Receipt must have its Start and Counting set. Run fills in the trace.
	Receipt *receipt.Receipt

	// Client identifies the client key, and Session is the request's session
	// header, if it has one.
	Client  health.ID
	Session string
	Header  http.Header
	Query   string

	Send func(context.Context, Dispatch) (*http.Response, error)
}

// A Dispatch is a request ready to go to a provider.
type Dispatch struct {
	Model    *Model
	Key      int // an index into the provider's keys
	Protocol protocol.Protocol
	Path     string
	Body     rawjson.Object

	Stream, Translated bool
}

// A Defeat is how a request ended without an answer, beyond its receipt.
type Defeat struct {
	// Failures has one entry for each of the receipt's attempts: nil for those
	// that did not fail.
	Failures []*failure.Failure

	TimedOut bool

	// Back is when the first target that is waiting may be tried again.
	Back time.Time

	// Panic is a fault of ours or of a strategy's, with its stack.
	Panic error
}

var (
	errTimeout = errors.New("the combo's timeout passed")
	errPolicy  = errors.New("a target refused on policy grounds")
)

// Run tries the job's combo until it has an answer, which must then be closed.
// When it returns, no other attempt is running and the request is let go.
func (e *Engine) Run(client context.Context, job Job) (*Answer, Defeat) {
	ctx, halt := context.WithCancelCause(client)
	t := &trip{engine: e, job: job, halt: halt}

	var answer *Answer
	t.guard(func() {
		t.home = t.findHome(ctx)
		answer = t.within(ctx, job.Combo.Timeout-time.Since(job.Receipt.Start), func(ctx context.Context) *Answer {
			return job.Combo.run(ctx, call{trip: t, request: job.Request, lead: t.home})
		})
	})
	if answer == nil {
		t.halt(nil)
		if client.Err() == nil {
			for _, pin := range t.sessionPins {
				pin.fail()
			}
		}
		return nil, t.defeat
	}
	t.commit(answer)
	return answer, Defeat{}
}

// within gives run that long to find an answer. The answer's context has to
// outlive the limit, so this is not context.WithTimeout.
func (t *trip) within(ctx context.Context, limit time.Duration, run func(context.Context) *Answer) *Answer {
	ctx, cancel := context.WithCancelCause(ctx)
	expire := func() { cancel(errTimeout) }
	timer := time.AfterFunc(limit, expire)
	defer timer.Stop()
	if limit <= 0 {
		expire()
	}

	answer := run(ctx)
	if !timer.Stop() {
		expire()
	}
	if ctx.Err() == nil {
		return answer
	}
	if context.Cause(ctx) == errTimeout {
		t.mu.Lock()
		t.defeat.TimedOut = true
		t.mu.Unlock()
	}
	answer.discard(ctx)
	return nil
}

// guard turns a panic into the end of the request. Most of a request's work is
// beyond the reach of the server's own recovery, and must still unwind.
func (t *trip) guard(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			err := fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			t.mu.Lock()
			t.defeat.Panic = err
			t.mu.Unlock()
			t.halt(err)
		}
	}()
	work()
}
