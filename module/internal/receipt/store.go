package receipt

import "sync"

// Kept is how many receipts a Store keeps.
const Kept = 1000

// A Store keeps one site's recent receipts and its totals. Its zero value is
// ready to use.
type Store struct {
	mu      sync.Mutex
	ring    [Kept]*Receipt
	added   int
	running map[string]Receipt // by trace, as they began
	totals  map[string]Totals  // by combo
}

// Totals counts requests by their outcome.
type Totals struct {
	Total   int `json:"total"`
	Rescued int `json:"rescued"`
	Failed  int `json:"failed"`
	Cut     int `json:"cut"`
}

// Plus returns the sum of two totals.
func (t Totals) Plus(u Totals) Totals {
	return Totals{t.Total + u.Total, t.Rescued + u.Rescued, t.Failed + u.Failed, t.Cut + u.Cut}
}

// Begin notes a request as running, until Add is given its receipt.
func (s *Store) Begin(r *Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		s.running = make(map[string]Receipt)
	}
	s.running[r.Trace] = *r
}

// Add keeps the receipt of a request that has ended.
func (s *Store) Add(r *Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ring[s.added%Kept] = r
	s.added++
	delete(s.running, r.Trace)
	if !r.Measured {
		return
	}
	totals := s.totals[r.Combo]
	totals.Total++
	switch r.Outcome() {
	case Rescued:
		totals.Rescued++
	case Failed:
		totals.Failed++
	case Cut:
		totals.Cut++
	}
	if s.totals == nil {
		s.totals = make(map[string]Totals)
	}
	s.totals[r.Combo] = totals
}

// Totals returns a combo's totals.
func (s *Store) Totals(combo string) Totals {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totals[combo]
}

// Recent returns the kept receipts, the last to end first.
func (s *Store) Recent() []*Receipt {
	s.mu.Lock()
	defer s.mu.Unlock()
	recent := make([]*Receipt, min(s.added, Kept))
	for i := range recent {
		recent[i] = s.ring[(s.added-1-i)%Kept]
	}
	return recent
}
