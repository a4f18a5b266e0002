package sse

import "sync"

// A stream spends most of its life waiting for one short event, and does so with
// a small buffer. A burst gets a large one, to be passed on in few writes.
var (
	small = &pool{size: 4 << 10}
	large = &pool{size: 64 << 10}
)

// A pool has buffers of one size.
type pool struct {
	size int
	free sync.Pool
}

type buffer struct {
	bytes []byte // empty
	pool  *pool
}

func (p *pool) get() *buffer {
	if b, ok := p.free.Get().(*buffer); ok {
		return b
	}
	return &buffer{make([]byte, 0, p.size), p}
}

// release gives back a buffer, if there is one.
func (b *buffer) release() {
	if b != nil {
		b.pool.free.Put(b)
	}
}
