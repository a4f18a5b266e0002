package content

import (
	"math/bits"
	"sync"
)

// pools[n] holds free buffers of 2^n bytes, up to 4 MiB. Larger buffers are rare,
// and are left to the garbage collector.
var pools [23]sync.Pool

// poolFor returns the index of the pool with the smallest buffers that hold size bytes.
// It is past the last pool for a size that is too large, or zero.
func poolFor(size int64) int {
	return bits.Len64(uint64(size - 1))
}

// NewBuffer returns an empty buffer with room for size bytes.
func NewBuffer(size int64) []byte {
	n := poolFor(size)
	if n >= len(pools) {
		return make([]byte, 0, size)
	}
	if buf, ok := pools[n].Get().(*[]byte); ok {
		return (*buf)[:0]
	}
	return make([]byte, 0, 1<<n)
}

// Recycle offers a buffer for reuse, such as one that Read or NewBuffer returned.
// Nothing may refer to it any more.
func Recycle(buf []byte) {
	n := poolFor(int64(cap(buf)))
	if n < len(pools) && cap(buf) == 1<<n {
		pools[n].Put(new(buf))
	}
}
