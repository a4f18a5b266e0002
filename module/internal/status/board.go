// Package status shows an operator what the combos are doing: as JSON, as text
// for a terminal, and as a page.
package status

import (
	"sync"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// Kept is how many receipts a Board keeps.
const Kept = 1000

// A Board keeps one site's recent receipts and its totals. Its zero value is
// ready to use.
type Board struct {
	mu     sync.Mutex
	ring   [Kept]*receipt.Receipt
	posted int
	totals map[string]Totals // by combo
}

// Totals counts requests by their outcome.
type Totals struct {
	Total   int `json:"total"`
	Rescued int `json:"rescued"`
	Failed  int `json:"failed"`
	Cut     int `json:"cut"`
}

// Post adds the receipt of a request that has ended.
func (b *Board) Post(r *receipt.Receipt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ring[b.posted%Kept] = r
	b.posted++
	if r.Counting {
		return
	}
	totals := b.totals[r.Combo]
	totals.Total++
	switch r.Outcome() {
	case receipt.Rescued:
		totals.Rescued++
	case receipt.Failed:
		totals.Failed++
	case receipt.Cut:
		totals.Cut++
	}
	if b.totals == nil {
		b.totals = make(map[string]Totals)
	}
	b.totals[r.Combo] = totals
}

// Totals returns a combo's totals.
func (b *Board) Totals(combo string) Totals {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.totals[combo]
}

// Recent returns the kept receipts, the last to end first.
func (b *Board) Recent() []*receipt.Receipt {
	b.mu.Lock()
	defer b.mu.Unlock()
	recent := make([]*receipt.Receipt, min(b.posted, Kept))
	for i := range recent {
		recent[i] = b.ring[(b.posted-1-i)%Kept]
	}
	return recent
}
