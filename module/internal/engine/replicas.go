package engine

import (
	"iter"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/balance"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// This file has what the engine does differently for a provider with replicas. Package
// balance ranks them. Here they are joined to seats, health, pins and attempts.

// Status returns the seat's health, or that its replica is down.
func (s *Seat) Status(now time.Time) health.Status {
	if why := s.Upstream.Replica.WhyDown(); why != "" {
		return health.Status{Condition: health.Down, Reason: why, Until: now}
	}
	return s.Health.Status(now)
}

// hasSeveralReplicas reports whether there is a replica to choose.
func (m *Model) hasSeveralReplicas() bool { return len(m.Provider.Replicas) > 1 }

// SeatsAt returns the model's seats at one of its provider's replicas, in the order of
// the provider keys.
func (m *Model) SeatsAt(r *upstream.Replica) []*Seat {
	keys := len(m.Seats) / len(m.Provider.Replicas)
	return m.Seats[(r.Position-1)*keys:][:keys]
}

// Reassess announces that a model has become unavailable or is back, if either is news.
// It is for changes that no attempt has seen, such as the result of a health check.
func (e *Engine) Reassess(m *Model) {
	e.announceDown(m)
	e.announceUp(m)
}

// seatsFor yields each of the model's seats once, in the order in which a candidate is to
// try them. granted is whether the candidate has queued for a slot at its first seat.
func (m *Model) seatsFor(c *candidate, granted bool) iter.Seq[*Seat] {
	return func(yield func(*Seat) bool) {
		if m.hasSeveralReplicas() {
			m.seatsByReplica(c, granted, yield)
		} else {
			m.seatsFrom(c.firstSeat)(yield)
		}
	}
}

// seatsByReplica is seatsFor for a model with several replicas. The candidate's first seat
// says whose turn it is among the provider keys. It leads only if there is a reason.
func (m *Model) seatsByReplica(c *candidate, granted bool, yield func(*Seat) bool) {
	// A retry or a repair goes back to its seat. So do stored items and encrypted
	// reasoning, which no other seat may be able to read.
	first := c.firstSeat
	leads := granted || c.replicas.visited || first == m.itemSeat(c.call) ||
		first.ID() == c.call.lead && c.call.request.CarriesEncryptedReasoning()
	if leads && !yield(first) {
		return
	}

	firstKey := slices.Index(m.SeatsAt(first.Upstream.Replica), first)
	for index := range m.rankReplicas(c).Indexes {
		seats := m.SeatsAt(m.Provider.Replicas[index])
		for i := range seats {
			seat := seats[(firstKey+i)%len(seats)]
			if leads && seat == first {
				continue
			}
			if !yield(seat) {
				return
			}
		}
	}
}

// rankReplicas orders the provider's replicas, with the best for the candidate first.
// Those that are not fit come last.
func (m *Model) rankReplicas(c *candidate) balance.Ranking {
	x, now := c.call.exec, time.Now()
	isFit := func(seat *Seat) bool {
		return c.mayUse(seat) && seat.Status(now).Condition < health.Suspect && seat.ID() != x.avoid
	}
	replicas := m.Provider.Replicas
	hasFitSeat := func(index int) bool { return slices.ContainsFunc(m.SeatsAt(replicas[index]), isFit) }

	loads := make([]*balance.Replica, len(replicas))
	for i, replica := range replicas {
		loads[i] = replica.Load
	}
	return x.engine.Balance.Rank(now, m.prompt(c), loads, m.preference(c.call), hasFitSeat)
}

// preference returns how far a call is tied to a replica by its session's pin.
//
// A session with no name is known only by how it opens, which a whole batch of requests
// may share. Its prefixes say more than its pin does, so the pin only settles a tie.
func (m *Model) preference(c call) balance.Preference {
	pinned := m.seat(c.lead)
	if pinned == nil {
		return balance.Preference{}
	}
	job := &c.exec.job
	named := job.Caller.Session() != "" || job.Request.CacheKey() != ""
	return balance.Preference{Replica: pinned.Upstream.Replica.Load, Firm: named}
}

// replicaSearch is how far a candidate has got among a model's replicas.
type replicaSearch struct {
	// prompt was read from readFrom. A takeover prepares the request again.
	prompt   *balance.Prompt
	readFrom *translate.Prepared

	// visited is whether an attempt has been made.
	visited bool
}

// prompt returns the prompt that the model is sent. Reading it takes a pass over the
// body, so it is left empty if there is no choice to make or nothing will be cached.
func (m *Model) prompt(c *candidate) *balance.Prompt {
	x, search := c.call.exec, &c.replicas
	if !m.hasSeveralReplicas() || !x.measured() {
		return new(balance.Prompt)
	}
	if search.readFrom != c.prepared {
		text := protocol.PromptText(x.operation, c.prepared.Protocol, c.prepared.Body)
		search.prompt = x.engine.Balance.Read(x.job.Owner, m.ID, text)
		search.readFrom = c.prepared
	}
	return search.prompt
}

// visitReplica names the attempt's replica in the receipt, and adds the attempt to its load.
func (a *attempt) visitReplica(c *candidate) {
	replica := a.seat.Upstream.Replica
	if replica == nil {
		return
	}
	a.entry.Replica = replica.Position
	a.entry.Upstream = replica.Address
	c.replicas.visited = true
	if a.exec.measured() { // A count of tokens must not take a replica's turn.
		a.visit = replica.Load.Visit(a.began, a.model.prompt(c))
	}
}

// reportToReplica tells the replica's load how an attempt that has been charged has
// ended. The failure is nil if its answer is whole.
func (a *attempt) reportToReplica(f *failure.Failure) {
	if a.visit == nil {
		return
	}
	if !a.entry.UsageEstimated {
		a.visit.Count(a.entry.Usage.Input, a.entry.Usage.Cached)
	}
	if f != nil && (f.BlamesTarget() || !a.reply.Progress().ShowsWork()) {
		a.visit.Retract()
	}
}

// leaveReplica rules out the replica at which a candidate has failed, and reports whether
// the candidate should go on to the others. It should not if the failure was the request's
// or a provider key's, or if a retry is due and no other replica is fit.
func (m *Model) leaveReplica(c *candidate, failed *Seat, f *failure.Failure, mayRetry bool) bool {
	if !m.hasSeveralReplicas() || !f.BlamesTarget() || f.BlamesKey() {
		return false
	}
	before := len(c.failedSeats)
	c.failedSeats = append(c.failedSeats, m.SeatsAt(failed.Upstream.Replica)...)
	if mayRetry && !m.hasOtherSeat(c, failed) {
		c.failedSeats = c.failedSeats[:before]
		return false
	}
	return true
}

// makeWay has a candidate leave the request's last attempts to the targets after it, and
// reports whether it had to. Otherwise, the outage of a large fleet would spend them all,
// and its fallback would never be tried. The caller must then leave the candidate alone.
func (m *Model) makeWay(c *candidate) bool {
	if _, bound := c.call.holder(); bound || !m.hasSeveralReplicas() {
		return false
	}
	later, above := c.targetsAfter()
	left, _ := c.call.budget()
	if later+above == 0 || left > later+above {
		return false
	}
	if later > 0 { // Those may all be passed over, which would leave attempts for this one.
		c.postpone()
	}
	return true
}
