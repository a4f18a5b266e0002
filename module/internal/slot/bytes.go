package slot

import "sync/atomic"

// Bytes counts the bytes that requests hold in memory.
type Bytes struct{ held atomic.Int64 }

// A Share is one request's part of some Bytes, which are limited to Max.
type Share struct {
	Of  *Bytes
	Max int64

	size atomic.Int64
}

// Fits reports whether a share of that size could be had now.
func (s *Share) Fits(size int64) bool { return s.Of.held.Load()-s.size.Load()+size <= s.Max }

// Grow raises the share to size, unless that would pass the limit.
func (s *Share) Grow(size int64) bool {
	more := size - s.size.Load()
	if more <= 0 {
		return true
	}
	if s.Of.held.Add(more) > s.Max {
		s.Of.held.Add(-more)
		return false
	}
	s.size.Add(more)
	return true
}

// Release gives the share back. It may be called again, from any goroutine.
func (s *Share) Release() { s.Of.held.Add(-s.size.Swap(0)) }
