// Package content reads HTTP bodies: decompressed, and within a limit.
package content

import (
	"errors"
	"io"
	"math/bits"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// ErrTooLarge reports a body past its limit.
var ErrTooLarge = errors.New("the body is too large")

// maxWindow bounds the memory that a zstd frame can demand up front.
const maxWindow = 32 << 20

// Coding returns a body's content coding, or "" if it has none.
func Coding(header http.Header) string {
	coding := strings.ToLower(strings.Join(header["Content-Encoding"], ","))
	if coding == "identity" {
		return ""
	}
	return coding
}

var decoders = map[string]func(io.Reader) (io.ReadCloser, error){
	"gzip":   decodeGzip,
	"x-gzip": decodeGzip,
	"zstd":   decodeZstd,
}

// Knows reports whether a body in that coding can be read.
func Knows(coding string) bool { return coding == "" || decoders[coding] != nil }

// Decode returns a reader of the decompressed body. Closing it leaves r open.
func Decode(coding string, r io.Reader) (io.ReadCloser, error) {
	if decode := decoders[coding]; decode != nil {
		return decode(r)
	}
	return nil, errors.New("the Content-Encoding is not gzip or zstd")
}

func decodeGzip(r io.Reader) (io.ReadCloser, error) {
	decoder, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	return decoder, nil
}

func decodeZstd(r io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// trusted is the most that is allocated on an announcement alone.
const trusted = 512<<10 - 1

// Read reads r to its end, or returns the first limit bytes with ErrTooLarge.
// The announced size, negative if there is none, only saves copying: memory is
// committed as bytes arrive.
func Read(r io.Reader, announced, limit int64) ([]byte, error) {
	const guess = 4 << 10
	size := min(announced, trusted)
	if announced < 0 {
		size = guess
	}
	// The spare byte lets the last read see the end without growing.
	buf := newBuffer(min(size, limit) + 1)
	for {
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		switch have := int64(len(buf)); {
		case have > limit:
			return buf[:limit], ErrTooLarge
		case err == io.EOF:
			return buf, nil
		case err != nil:
			return buf, err
		case len(buf) == cap(buf):
			if size = 2 * have; have <= announced {
				size = min(4*have, announced)
			}
			full := buf
			buf = append(newBuffer(min(size, limit)+1), full...)
			Recycle(full)
		}
	}
}

// pools hold buffers by the power of two that is their size. An agent sends its
// whole conversation on every turn, which would keep the collector busy.
var pools [22]sync.Pool

func newBuffer(size int64) []byte {
	class := bits.Len64(uint64(size - 1))
	if class >= len(pools) {
		return make([]byte, 0, size)
	}
	if buf, ok := pools[class].Get().(*[]byte); ok {
		return (*buf)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Recycle offers what Read returned for reuse. Nothing may refer to it any more.
func Recycle(buf []byte) {
	if class := bits.Len(uint(cap(buf) - 1)); class < len(pools) && cap(buf) == 1<<class {
		pools[class].Put(&buf)
	}
}
