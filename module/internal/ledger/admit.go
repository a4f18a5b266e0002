package ledger

import (
	"cmp"
	"context"
	"time"
)

// A Request is what the ledger must know of a request in order to admit it.
type Request struct {
	Client *Client
	Combo  string

	// Reserve is the most that the request is expected to use.
	Reserve Reservation

	// Free is whether the combo can answer without spending money.
	Free FreeTargets

	// MaxWait is how long the request may wait for other requests' reservations.
	MaxWait time.Duration
}

// FreeTargets says how much of a combo costs nothing.
type FreeTargets int

const (
	// NoneFree means that the combo cannot answer without a target that costs money.
	NoneFree FreeTargets = iota

	// SomeFree means that its free targets can answer, but it has others too.
	SomeFree

	// AllFree means that all of its targets are free, so no budget concerns it.
	AllFree
)

// A Refusal is why a request is not admitted.
type Refusal struct {
	Cause Cause

	// Holder is whose limit it was.
	Holder Holder

	// Budget is set if the cause is BudgetSpent, and Rate if it is RateLimited.
	Budget Budget
	Rate   Rate

	// Until is when that limit will admit a request again. It is zero if that is
	// not known, and for a budget that never resets.
	Until time.Time
}

// A Cause is a kind of Refusal.
type Cause int

const (
	// BudgetSpent means that the account has spent one of its budgets.
	BudgetSpent Cause = iota + 1

	// RateLimited means that the account has reached a rate limit.
	RateLimited

	// Reserved means that the account's requests in flight may use all that is left
	// of a budget or a token limit.
	Reserved

	// SpendUnknown means that neither the file nor the store has said what the
	// account has spent.
	SpendUnknown

	// Full means that a shared account has as many requests in flight as it may.
	Full
)

// Admit returns a ticket if the client is within its limits, and else a refusal.
// The ticket must be ended.
//
// Admit may wait, but not after ctx has ended. It waits for a ledger that has just
// been started to read earlier spend, and for other requests' reservations.
func (l *Ledger) Admit(ctx context.Context, r Request) (*Ticket, *Refusal) {
	// A request may outlive its config, so it holds the ledger open by itself. If
	// the config has gone already, the pool returns another ledger at the same path.
	current := l.pool.Open(l.path)
	if logger := l.logger.Load(); current != l && logger != nil {
		current.Start(logger)
	}
	if r.underBudget() || r.Client.anyAccount(Account.hasSavedWindow) {
		current.awaitHistory(ctx)
	}
	ticket, refusal := current.admitInTurn(ctx, r)
	if refusal != nil {
		current.announceSpent(r.Client)
		current.pool.release(current)
	}
	return ticket, refusal
}

// announceSpent gives the notices that are due for a client that has been refused.
// No charge of ours need have crossed the level: a reload may have lowered the
// budget, or several nodes may have reached it together.
func (l *Ledger) announceSpent(c *Client) {
	var notices []Notice
	l.mu.Lock()
	for account := range c.Accounts() {
		notices = append(notices, l.dueNotices(time.Now(), account)...)
	}
	l.mu.Unlock()
	l.announce(notices)
}

// underBudget reports whether the request can spend any of a budget.
func (r Request) underBudget() bool { return r.Client.Budgeted() && r.Free != AllFree }

// tryAdmit admits or refuses a request as things stand. The caller holds the lock.
func (l *Ledger) tryAdmit(now time.Time, r Request) (*Ticket, *Refusal) {
	var byBudget, byUse *Refusal
	for account := range r.Client.Accounts() {
		if account.Budgeted() && r.Free != AllFree {
			byBudget = graver(byBudget, l.judgeBudgets(now, account, r.Client))
		}
		byUse = graver(byUse, l.judgeRates(now, account, r.Client))
		if account.MaxConcurrent > 0 && l.inFlight[account.ID] >= account.MaxConcurrent {
			byUse = graver(byUse, &Refusal{Cause: Full, Holder: account.Holder})
		}
	}

	// A budget that leaves no room keeps the request only from the targets that cost money.
	var freeOnly *Refusal
	if byBudget != nil && byBudget.Cause != SpendUnknown && r.Free == SomeFree {
		freeOnly = byBudget
		byBudget = nil
		r.Reserve.Cost = 0
	}

	if refusal := graver(byBudget, byUse); refusal != nil {
		return nil, refusal
	}

	ticket := &Ticket{ledger: l, client: r.Client, combo: r.Combo, metered: r.Client.Metered(), freeOnly: freeOnly}
	ticket.reserve(r.Reserve)
	l.countInFlight(r.Client, 1)
	for account := range r.Client.Accounts() {
		l.useAll(now, account, Requests, 1)
	}
	return ticket, nil
}

// gravity orders the causes by which to give first. Reservations come last, since
// only they are worth a short wait.
var gravity = [...]int{Reserved: 1, Full: 2, RateLimited: 3, BudgetSpent: 4, SpendUnknown: 5}

// graver returns the one of two refusals that a client needs to hear of. Of two
// with one cause, that is the one that lasts longer. Either may be nil.
func graver(a, b *Refusal) *Refusal {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if gravity[b.Cause] > gravity[a.Cause] || b.Cause == a.Cause && b.Outlasts(a) {
		return b
	}
	return a
}

// Outlasts reports whether a refusal will still stand when another has ended.
func (r *Refusal) Outlasts(other *Refusal) bool {
	if r.Final() || other.Final() {
		return !other.Final()
	}
	return r.Until.After(other.Until)
}

// Final reports whether the refusal is for a budget that never resets.
func (r *Refusal) Final() bool { return r.Cause == BudgetSpent && r.Budget.Period == Total }

// judgeBudgets returns nil if every budget of an account has room for a client's
// request. The caller holds the lock.
func (l *Ledger) judgeBudgets(now time.Time, a Account, c *Client) (refusal *Refusal) {
	if !l.known.Load() {
		return &Refusal{Cause: SpendUnknown, Holder: a.Holder}
	}
	for _, budget := range a.Budgets {
		balance := l.balance(now, a.Holder, budget)
		left := int64(budget.Amount - balance.Spent)
		if left <= 0 {
			refusal = graver(refusal, &Refusal{Cause: BudgetSpent, Holder: a.Holder, Budget: budget, Until: balance.Resets})
		} else if l.reserved[a.ID].holdBack(c, left, costOf) {
			refusal = graver(refusal, &Refusal{Cause: Reserved, Holder: a.Holder})
		}
	}
	return refusal
}

// judgeRates returns nil if every rate limit of an account has room for a client's
// request. The caller holds the lock.
func (l *Ledger) judgeRates(now time.Time, a Account, c *Client) (refusal *Refusal) {
	for _, rate := range a.Rates {
		left := rate.Max - l.used(now, a.window(rate))
		if left <= 0 {
			opens := l.opens(now, a.window(rate), rate.Max)
			refusal = graver(refusal, &Refusal{Cause: RateLimited, Holder: a.Holder, Rate: rate, Until: opens})
		} else if rate.Unit == Tokens && l.reserved[a.ID].holdBack(c, left, tokensOf) {
			refusal = graver(refusal, &Refusal{Cause: Reserved, Holder: a.Holder})
		}
	}
	return refusal
}
