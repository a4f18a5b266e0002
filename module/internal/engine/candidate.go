package engine

import (
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

// A candidate is one member's chance at a call, over all its seats and retries.
type candidate struct {
	call   call
	combo  *Combo
	member *Member
	loop   *loop // the one that is running it

	// lastResort allows seats that are suspect.
	lastResort bool

	// The other fields say how far it has got, if its member is a model.

	// prepared is the request as the model gets it. repaired is whether that has just
	// been mended, after a refusal.
	prepared *translate.Prepared
	repaired bool

	// droppedImages is whether its call's request has notes in place of the client's images.
	droppedImages bool

	// In a takeover, prefix is the text that prepared goes on from. echo is the end
	// of that text, if the reply will repeat it.
	prefix rawjson.Text
	echo   string

	firstSeat   *Seat   // the next attempt looks here first
	failedSeats []*Seat // these are not tried again
	retries     int

	// lastFailure is that of its latest attempt, and reached is whether that attempt
	// got as far as the provider.
	lastFailure *failure.Failure
	reached     bool

	// isSeeking is whether a seat has said that it lacks what the request goes on from.
	isSeeking bool

	// holderSeat is set once it has begun at the holder of the history that the request continues.
	holderSeat *Seat

	// replicas is used if the model's provider has any.
	replicas replicaSearch

	// cut is set if its stream was cut, and it is being given another chance.
	cut cutAttempt

	// fullSeats had no free slot when the candidate was parked, and downSeats had failed
	// their health checks. granted is the slot that it then got by queueing, at firstSeat.
	fullSeats []*Seat
	downSeats []*Seat
	granted   *slot.Slot
}

// targetsAfter returns how many targets of its combo are yet to be tried, and how many
// combos are further up. Each of those may have a next target too.
func (c *candidate) targetsAfter() (later, above int) {
	l := c.loop
	l.mu.Lock()
	defer l.mu.Unlock()
	later = len(l.members)
	if l.more != nil {
		later = len(l.combo.Members) - 1
	}
	return later, len(c.call.path) - 1
}

// postpone sends the candidate to the back of the order, as a last resort. The
// caller must then leave it alone: another worker may take it at once.
func (c *candidate) postpone() {
	l := c.loop
	l.mu.Lock()
	defer l.mu.Unlock()
	c.lastResort = true
	l.postponed = append(l.postponed, c)
}
