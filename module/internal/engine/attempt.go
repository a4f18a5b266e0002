package engine

import (
	"context"
	"net/http"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/preflight"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

// An attempt is one dispatch to a seat, from taking its slot to its last byte.
type attempt struct {
	trip   *trip
	model  *Model
	key    int
	health health.Visit
	slot   *slot.Slot

	entry    *receipt.Attempt // outlives all the rest
	index    int              // of the entry in the trace
	began    time.Time
	reply    *preflight.Reply
	inFlight bool
	ended    bool
}

func (a *attempt) seat() health.Seat { return a.model.Seats[a.key] }

// visit reports whether the seat is above suspicion, or this is its probe.
func (a *attempt) visit(now time.Time) (trusted bool) {
	if a.trip.counting() {
		return a.seat().Status(now).Condition == health.Healthy
	}
	a.health, trusted = a.seat().Visit(now, a.trip.engine.Health)
	return trusted
}

// dispatch sends the turn's request and runs preflight. It returns neither an
// answer nor a failure if the budget refuses it.
func (a *attempt) dispatch(ctx context.Context, t *turn) (answer *Answer, f *failure.Failure) {
	defer func() {
		if answer == nil { // also when panicking
			a.release()
		}
	}()
	if !a.enter(t.prepared) {
		return nil, nil
	}
	t.start()

	p := t.prepared
	a.reply = preflight.Run(ctx, preflight.Spec{
		Request:  t.request,
		Upstream: p.Protocol,
		Exchange: p.Exchange,
		ForText:  t.forModel,
		Stall:    t.combo.StallTimeout,
		Thinking: t.watch.setThinking,
	}, func(ctx context.Context) (*http.Response, error) {
		return a.trip.job.Send(ctx, Dispatch{a.model, a.key, p.Protocol, p.Path, p.Body, t.request.Stream, p.Exchange != nil})
	})

	if f = a.reply.Failure.Given(t.quotable()); f != nil {
		a.entry.Message = f.Account(a.trip.engine.Redact, t.quotable())
	}
	a.measure(f)
	if f != nil {
		a.end(f)
		return nil, f
	}
	a.entry.Status = a.reply.Status
	if !t.request.Stream {
		a.end(nil)
	}
	return newAnswer(a, t.call), nil
}

// enter puts the attempt in the trace, if the budget allows.
func (a *attempt) enter(p *translate.Prepared) (ok bool) {
	a.entry = &receipt.Attempt{Provider: a.model.Provider.Name, Model: a.model.Name()}
	if len(a.model.Seats) > 1 {
		a.entry.Key = a.key + 1
	}
	if p.Exchange != nil {
		a.entry.Translated, a.entry.LeftOut = p.Protocol.Name(), p.LeftOut
	}
	if a.index, ok = a.trip.spend(a.entry); ok {
		a.began, a.inFlight = time.Now(), true
		a.model.Meter.InFlight.Add(1)
	}
	return ok
}

// measure learns what it can from the verdict of preflight.
func (a *attempt) measure(f *failure.Failure) {
	now, meter := time.Now(), a.model.Meter
	took := now.Sub(a.began)
	if f == nil {
		a.entry.FirstOutput = took
	}
	if a.trip.counting() {
		return
	}
	meter.Limits(now, a.seat().ID, failure.Buckets(a.reply.Header, now))
	switch {
	case f == nil:
		meter.Output(now, took)
		a.health.Served(now, false)
		a.trip.engine.announce(a.model, false)
	case f.Reason == failure.HedgeLost:
		meter.Outlasted(now, took)
	}
}

// end closes the attempt's entry and tells health how it went.
func (a *attempt) end(f *failure.Failure) {
	if f != nil {
		a.entry.Status, a.entry.Reason = f.Status, f.Reason
		a.trip.noteFailure(a.index, a.seat(), f)
	}
	if a.ended { // a whole answer, now unwanted
		return
	}
	a.ended = true
	defer a.release()
	a.reply.Close()

	now := time.Now()
	a.entry.Duration, a.entry.Usage = now.Sub(a.began), a.reply.Usage()
	if price := a.model.Traits.Price; price != nil {
		a.entry.Cost = new(price.Of(a.entry.Usage.Input, a.entry.Usage.Output))
	}
	switch {
	case a.trip.counting():
	case f == nil:
		a.model.Meter.Outcome(now, true)
		a.health.Served(now, true)
	case f.BlamesTarget():
		a.model.Meter.Outcome(now, false)
		a.health.Failed(now, f)
		for _, m := range a.model.Provider.Models {
			if m == a.model || f.SpoilsKey() {
				a.trip.engine.announce(m, true)
			}
		}
	}
}

// release gives back the slot and any right to probe. It may be called again.
func (a *attempt) release() {
	a.health.End()
	a.slot.Release()
	if a.inFlight {
		a.inFlight = false
		a.model.Meter.InFlight.Add(-1)
	}
}

func (t *turn) quotable() *failure.Request {
	return &failure.Request{Body: t.prepared.Body, Header: t.job.Header, Query: t.job.Query}
}
