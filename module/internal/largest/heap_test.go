package largest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTopHoldsMost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h Heap[int]
	holders := map[int]*Holder[int]{}
	sizes := map[int]int64{}
	for range 5000 {
		value := random.IntN(30)
		if holders[value] == nil {
			holders[value] = h.Add(value)
		}
		by := random.Int64N(100) - 45
		h.Grow(holders[value], by)
		sizes[value] += by
		if holders[value].Size() < 0 {
			h.Remove(holders[value])
			delete(holders, value)
			delete(sizes, value)
		}

		if h.Len() != len(sizes) {
			t.Fatalf("the heap has %d values, want %d", h.Len(), len(sizes))
		}
		if h.Len() > 0 && sizes[h.Top()] != slices.Max(slices.Collect(maps.Values(sizes))) {
			t.Fatalf("the top is %d, among %v", h.Top(), sizes)
		}
	}
}
