package engine

import (
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// A request may name a conversation, an item or a response that we have not kept. Only
// some of a provider's keys can read that, so the request must find one of them.

// itemHolder returns the upstream that has the conversation or the items which the call
// needs, or nil if that is not known.
func (c call) itemHolder() *upstream.Upstream {
	holder := c.exec.job.ItemHolder
	if holder == nil || !c.request.NeedsItems() { // A later step of a pipeline may need none.
		return nil
	}
	return holder
}

// lacksItems reports whether the call's items are known to be at another server. The
// holder's other keys may be of the same account, so those are not ruled out.
func (m *Model) lacksItems(c call) bool {
	holder := c.itemHolder()
	if holder == nil {
		return false
	}
	return !slices.ContainsFunc(m.Seats, func(seat *Seat) bool { return seat.Upstream.OriginID == holder.OriginID })
}

// itemSeat returns the model's seat at the holder of the call's items, or nil.
func (m *Model) itemSeat(c call) *Seat {
	holder := c.itemHolder()
	if holder == nil {
		return nil
	}
	return m.seatAt(holder.ID())
}

// mayBeHeldElsewhere reports whether a failure says that an upstream lacks what the call
// goes on from, while another may have that.
func (c call) mayBeHeldElsewhere(f *failure.Failure) bool {
	if _, bound := c.holder(); bound || !f.SaysNotFound() {
		return false
	}
	return c.request.Continues() != "" || c.request.NeedsItems()
}

// seekElsewhere rules out a seat that lacks what the call goes on from, and reports whether
// to ask the model's others. It leaves an attempt for each later target.
func (c *candidate) seekElsewhere(lacking *Seat) bool {
	c.failedSeats = append(c.failedSeats, lacking)
	c.isSeeking = true
	later, above := c.targetsAfter()
	left, _ := c.call.budget()
	return left > later+above
}
