package balance

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// ownWeight is how many times a request's own uncached work counts. Work that a
	// cache could have saved also delays the requests that come after this one.
	ownWeight = 3

	// requestCost is what each request in flight adds to a replica's cost, in bytes.
	// It spreads the requests whose prompts are too short to count.
	requestCost = 256

	// A replica is crowded if it has more than crowdMargin requests in flight beyond
	// twice the least busy one's. Without that rule, the short questions that share one
	// long system prompt would all go to one replica.
	crowdMargin = 4
)

// A Preference is for the replica that a session last used. The zero value is for none.
type Preference struct {
	Replica *Replica

	// Firm puts the replica first unless it is crowded. Otherwise it only wins a tie.
	Firm bool
}

// A bid is one replica's claim to a request. Its fields count in this order, and the
// least of each is best.
type bid struct {
	crowded int // 1 if the replica is crowded, else 0
	cost    int
	turn    uint64

	// These do not count, but for the index in a tie.
	index    int // of the replica, in the list that is being ranked
	inFlight int
}

// A Ranking is the order in which one request is to try some replicas.
type Ranking struct {
	bids  []bid
	isFit func(index int) bool
}

// Rank orders the replicas, starting with the one at which the prompt's first token should
// come soonest. Replicas that tie take turns, and those that are not fit come last.
func (t *Table) Rank(now time.Time, p *Prompt, replicas []*Replica, prefer Preference, isFit func(index int) bool) Ranking {
	bids := t.collectBids(now, p, replicas, prefer)
	markCrowded(bids, isFit)
	slices.SortFunc(bids, func(a, b bid) int {
		return cmp.Or(a.crowded-b.crowded, a.cost-b.cost, cmp.Compare(a.turn, b.turn), a.index-b.index)
	})
	return Ranking{bids: bids, isFit: isFit}
}

// Indexes yields the index of each replica, in order. It asks isFit about as few as
// possible, since most requests need only one.
func (r Ranking) Indexes(yield func(int) bool) {
	var unfit []int
	for _, b := range r.bids {
		if !r.isFit(b.index) {
			unfit = append(unfit, b.index)
		} else if !yield(b.index) {
			return
		}
	}
	slices.Sort(unfit)
	slices.Values(unfit)(yield)
}

func (t *Table) collectBids(now time.Time, p *Prompt, replicas []*Replica, prefer Preference) []bid {
	bids := make([]bid, len(replicas))
	t.mu.Lock()
	defer t.mu.Unlock()

	for i, r := range replicas {
		b := bid{index: i, turn: r.lastTurn + 1, inFlight: r.figures.InFlight}
		b.cost = ownWeight*p.uncached(t.match(p, r)) + r.workAhead(now) + requestCost*b.inFlight
		if r == prefer.Replica {
			b.turn = 0
			if prefer.Firm {
				b.cost = 0
			}
		}
		bids[i] = b
	}
	return bids
}

// markCrowded compares each replica with the least busy one that is fit. One that is not
// fit is idle, and would make all others look crowded.
func markCrowded(bids []bid, isFit func(index int) bool) {
	leastBusy := math.MaxInt
	for _, b := range bids {
		if b.inFlight < leastBusy && isFit(b.index) {
			leastBusy = b.inFlight
		}
	}
	if leastBusy == math.MaxInt { // None is fit.
		return
	}
	for i := range bids {
		if bids[i].inFlight > 2*leastBusy+crowdMargin {
			bids[i].crowded = 1
		}
	}
}
