package ledger

import "time"

// A Ticket is an admitted request's right to spend. A nil Ticket counts nothing.
type Ticket struct {
	ledger *Ledger
	client *Client
	combo  string

	// metered is whether the client is, which every attempt asks several times.
	metered bool

	// freeOnly is set if the request may use only free targets, and says why.
	freeOnly *Refusal

	// The ledger's lock guards these. reserved is what is left of the reservation.
	reserved Reservation
	ended    bool
}

// Budgeted reports whether the request's client is under a budget.
func (t *Ticket) Budgeted() bool { return t != nil && t.client.Budgeted() }

// Metered reports whether the request is under a limit that depends on usage.
func (t *Ticket) Metered() bool { return t != nil && t.metered }

// LimitsTokens reports whether the request's client is under a rate limit on tokens.
func (t *Ticket) LimitsTokens() bool { return t != nil && t.client.anyAccount(Account.LimitsTokens) }

// FreeOnly returns the refusal that keeps the request from targets that cost
// money, or nil if it may use them.
func (t *Ticket) FreeOnly() *Refusal {
	if t == nil {
		return nil
	}
	return t.freeOnly
}

// Charge posts what an attempt used. That takes the place of as much of the reservation.
func (t *Ticket) Charge(target string, used Totals) {
	if t == nil || used == (Totals{}) {
		return
	}
	l := t.ledger
	l.mu.Lock()
	now := time.Now()
	l.count(DayOf(now), t.combo, target, t.client, used)
	l.charged.count++
	l.charged.cost = l.charged.cost.Plus(used.Cost)
	t.reserve(t.reserved.less(used))
	var notices []Notice
	for account := range t.client.Accounts() {
		l.useAll(now, account, Tokens, used.tokens())
		notices = append(notices, l.dueNotices(now, account)...)
	}
	l.mu.Unlock()
	l.announce(notices)
}

// End gives back the rest of the reservation, and counts the request for a target.
// With an empty target the request is not counted. Later calls do nothing.
func (t *Ticket) End(target string) {
	if t == nil {
		return
	}
	l := t.ledger
	l.mu.Lock()
	if t.ended {
		l.mu.Unlock()
		return
	}
	t.ended = true
	now := time.Now()
	if target != "" {
		l.count(DayOf(now), t.combo, target, t.client, Totals{Requests: 1})
	}
	t.reserve(Reservation{})
	l.countInFlight(t.client, -1)
	l.serveQueuesNear(now, t.client)
	l.mu.Unlock()
	l.pool.release(l)
}

// reserve sets the ticket's reservation in each of its client's accounts. The
// caller holds the ledger's lock.
func (t *Ticket) reserve(r Reservation) {
	for account := range t.client.Accounts() {
		t.ledger.changeReservation(account, t.client, t.reserved, r)
	}
	t.reserved = r
}

// countInFlight changes the count of requests in each of a client's accounts that
// limits them. The caller holds the lock.
func (l *Ledger) countInFlight(c *Client, change int) {
	for account := range c.Accounts() {
		if account.MaxConcurrent == 0 {
			continue
		}
		l.inFlight[account.ID] += change
		if l.inFlight[account.ID] == 0 {
			delete(l.inFlight, account.ID)
		}
	}
}
