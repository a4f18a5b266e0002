package largest

import (
	"container/heap"
	"slices"
)

// A Holder is one value's place in a Heap, and how much that value holds.
type Holder[T any] struct {
	value T
	size  int64

	// position is where it is in the heap.
	position int
}

// Size returns how much it holds.
func (h *Holder[T]) Size() int64 { return h.size }

// A Heap keeps values in order of how much they hold. The zero value is empty. It does no
// locking of its own.
type Heap[T any] struct{ holders holders[T] }

// Len returns how many values there are.
func (h *Heap[T]) Len() int { return len(h.holders) }

// Add adds a value that holds nothing yet.
func (h *Heap[T]) Add(value T) *Holder[T] {
	holder := &Holder[T]{value: value}
	heap.Push(&h.holders, holder)
	return holder
}

// Grow adds to what a holder has. The amount may be negative.
func (h *Heap[T]) Grow(holder *Holder[T], by int64) {
	holder.size += by
	heap.Fix(&h.holders, holder.position)
}

// Remove takes out a holder.
func (h *Heap[T]) Remove(holder *Holder[T]) { heap.Remove(&h.holders, holder.position) }

// Top returns the value that holds most. The heap must not be empty.
func (h *Heap[T]) Top() T { return h.holders[0].value }

// holders implements heap.Interface, with the largest first.
type holders[T any] []*Holder[T]

func (s holders[T]) Len() int           { return len(s) }
func (s holders[T]) Less(i, j int) bool { return s[i].size > s[j].size }

func (s holders[T]) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].position = i
	s[j].position = j
}

func (s *holders[T]) Push(value any) {
	holder := value.(*Holder[T])
	holder.position = len(*s)
	*s = append(*s, holder)
}

func (s *holders[T]) Pop() any {
	last := len(*s) - 1
	holder := (*s)[last]
	*s = slices.Delete(*s, last, last+1)
	return holder
}
