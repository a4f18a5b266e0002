package engine

import (
	"context"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A request may continue a conversation that both we and one upstream hold. The job's
// request then has the whole conversation, so that any target can take it. Only the
// holder is sent the short request that the client wrote.

// attempt gives the model its chance at a call. If it is served at the holder, that
// is asked first and alone.
func (m *Model) attempt(ctx context.Context, c *candidate) *answer {
	if seat := m.holderSeat(c); seat != nil {
		c.holderSeat = seat
		c.call.request = c.call.exec.job.Continued.Short
		c.call.short = true
	}
	if c.call.short {
		if found := m.attemptAtHolder(ctx, c); found != nil {
			return found
		}
		c.leaveHolder()
	}
	return m.attemptAtSeats(ctx, c)
}

// holderSeat returns the model's seat at the holder, if the candidate is to begin there.
func (m *Model) holderSeat(c *candidate) *Seat {
	x := c.call.exec
	isNew := c.holderSeat == nil && c.prepared == nil

	// A pipeline or a fusion may have made another request of it.
	if x.job.Continued.Short == nil || c.call.request != x.request || !isNew || x.avoids(m) {
		return nil
	}
	seat := m.seatAt(x.job.Continued.Holder.ID)
	if seat == nil || seat.ID() == x.avoid || seat.Status(time.Now()).Condition >= health.Suspect {
		return nil
	}
	return seat
}

// attemptAtHolder queues if the holder is full, though other targets may be free.
// They would have to read the whole conversation afresh.
func (m *Model) attemptAtHolder(ctx context.Context, c *candidate) *answer {
	shared, own := c.call.waitlist, new(waitlist)
	c.call.waitlist = own
	defer func() { c.call.waitlist = shared }()
	for {
		found := m.attemptAtSeats(ctx, c)
		parked := own.take()
		if len(parked) == 0 || own.await(ctx, parked) == nil {
			return found
		}
	}
}

// leaveHolder readies a candidate to go on with the whole conversation. The holder gets
// that too if it has refused the short request, since it may have lost the response.
func (c *candidate) leaveHolder() {
	x := c.call.exec
	f := c.lastFailure
	refused := f != nil && f.MayLackConversation()
	c.failedSeats = nil
	if refused {
		x.withdraw(f)
	} else if f != nil || len(c.fullSeats) > 0 {
		c.failedSeats = []*Seat{c.holderSeat}
	}
	c.call.request = x.request
	c.call.short = false
	c.prepared = nil
	c.repaired = false
	c.retries = 0
	c.replicas = replicaSearch{}
}

// withdraw keeps a failure from deciding what the client is told. The receipt still has it.
func (x *execution) withdraw(f *failure.Failure) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if i := slices.Index(x.causes.Failures, f); i >= 0 {
		x.causes.Failures[i] = nil
	}
}

// noteKeeping works out who may keep the attempt's response.
func (a *attempt) noteKeeping(c *candidate) {
	request, sent := c.call.request, c.prepared
	layout := request.Protocol.Layout()
	if layout.Thread != "" {
		a.thread = sent.Exchange == nil && sent.Body.Get(layout.Thread).IsSet()
		a.stored = a.thread
	} else {
		// The "store" of a translated request is ours, so the client's word and the operator's count.
		a.mayKeep = request.Stored() && !c.call.setsStoreFalse()
		a.stored = a.mayKeep
		if sent.Exchange == nil {
			a.stored = sent.Body.Get("store") != "false"
		}
	}
	job := &a.exec.job
	isSummary := c.call.forText && job.Summary != nil
	if isSummary { // The provider is told to store nothing, but that is not the client's word.
		a.mayKeep = job.Summary.Stored && !c.call.setsStoreFalse()
	}
	a.translated = sent.Exchange != nil
	a.notContinued = c.call.unsets(layout.ContinuationKey())
	namesContinued := a.translated || (c.call.short && job.Continued.Alias == "")
	a.lacksContinued = job.Continued.ID != "" && (isSummary || !namesContinued)
	if a.translated {
		sent.Exchange.Tell(a.mayKeep && job.OnHolding != nil, job.Continued.ID)
	}
	a.asAsked = c.prefix == "" && (c.call.short || request == a.exec.request)
}

// setsStoreFalse reports whether the members on the call's way down set store to false.
func (c call) setsStoreFalse() bool {
	var body rawjson.Object
	for _, member := range c.path {
		for _, edit := range member.Edits {
			if edit.Key != "store" {
				continue
			}
			if edited, err := edit.Apply(body); err == nil {
				body = edited
			}
		}
	}
	return body.Get("store") == "false"
}

// unsets reports whether a member on the call's way down removes that top-level key.
func (c call) unsets(key string) bool {
	for _, member := range c.path {
		for _, edit := range member.Edits {
			if edit.Key == key && edit.Removes() && edit.Covers([]string{key}) {
				return true
			}
		}
	}
	return false
}

// losesHistory reports whether the config removes what the call's request continues, so
// that the model would answer without the history.
func (c call) losesHistory() bool {
	return c.unsets(c.request.Protocol.Layout().ContinuationKey()) && c.request.Continues() != ""
}

// showContinued has an answer name the response that the client continues, if it does not.
func (x *execution) showContinued(a *attempt) {
	x.continuedToShow = ""
	isResponse := x.operation.Path == x.operation.Protocol.Layout().Path
	if !a.lacksContinued || !isResponse {
		return
	}
	if x.stream != nil {
		x.continuedToShow = x.job.Continued.ID
	} else {
		a.reply.Body = protocol.ShowContinued(a.reply.Body, x.job.Continued.ID)
	}
}

// HasSeveralUpstreams reports whether the combo's requests can go to more than one upstream.
func (c *Combo) HasSeveralUpstreams() bool {
	first := c.firstModel().Seats[0].Upstream.ID()
	several := false
	c.EachModel(func(m *Model) {
		u := m.Seats[0].Upstream
		isDynamic := u.Replica != nil && u.Replica.Dynamic
		several = several || len(m.Seats) != 1 || u.ID() != first || isDynamic
	})
	return several
}
