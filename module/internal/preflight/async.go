package preflight

import (
	"fmt"
	"io"
	"time"
)

// An asyncReader can stop waiting for a read without cancelling it. That
// costs a goroutine, so it is used only while a target is thinking.
type asyncReader struct {
	from    io.Reader
	pending chan struct{} // closed when the running read returns
	buf     [4 << 10]byte
	unread  []byte
	err     error
}

// await reports whether Read has something to return before the deadline.
func (r *asyncReader) await(deadline time.Time) bool {
	left := time.Until(deadline)
	if left <= 0 {
		return false
	}
	if r.pending == nil {
		if len(r.unread) > 0 || r.err != nil {
			return true
		}
		r.pending = make(chan struct{})
		go r.read(r.pending)
	}
	select {
	case <-r.pending:
		return true
	case <-time.After(left):
		return false
	}
}

func (r *asyncReader) read(done chan<- struct{}) {
	defer close(done)
	defer func() { // no server is above this goroutine to do it
		if cause := recover(); cause != nil {
			r.err = invalid(fmt.Sprint("reading the reply panicked: ", cause))
		}
	}()
	n, err := r.from.Read(r.buf[:])
	r.unread, r.err = r.buf[:n], err
}

// finish waits for the running read, and reports whether there was one.
func (r *asyncReader) finish() bool {
	if r.pending == nil {
		return false
	}
	<-r.pending
	r.pending = nil
	return true
}

func (r *asyncReader) Read(p []byte) (int, error) {
	if !r.finish() && len(r.unread) == 0 && r.err == nil {
		return r.from.Read(p)
	}
	n := copy(p, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) > 0 {
		return n, nil
	}
	return n, r.err
}
