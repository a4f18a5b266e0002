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

// zstdDecoders keep their windows, so that a frame of a few bytes which declares
// a large one does not cost that much each time.
var zstdDecoders = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)) // the options are valid
	return decoder
}}

type zstdReader struct{ *zstd.Decoder }

func decodeZstd(r io.Reader) (io.ReadCloser, error) {
	z := &zstdReader{zstdDecoders.Get().(*zstd.Decoder)}
	return z, z.Reset(r)
}

func (z *zstdReader) Close() (err error) {
	if z.Decoder != nil {
		err = z.Reset(nil)
		zstdDecoders.Put(z.Decoder)
		z.Decoder = nil
	}
	return err
}

// maxPiece is the most that is allocated for bytes that have yet to arrive,
// until a fair share of an announced size has.
const maxPiece = 512 << 10

// Read reads r to its end, or returns the first limit bytes with ErrTooLarge.
// The announced size, negative if there is none, only saves copying. At its
// peak it holds the bytes twice.
func Read(r io.Reader, announced, limit int64) ([]byte, error) {
	const guess, fairShare = 4 << 10, 8
	announced = min(announced, limit)
	size := announced + 1 // the spare byte lets the last read see the end
	if announced < 0 {
		size = guess
	}
	var full [][]byte
	buf, have := NewBuffer(min(size, maxPiece)), int64(0)
	for {
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf, have = buf[:len(buf)+n], have+int64(n)
		if have > limit {
			err = ErrTooLarge
		}
		switch {
		case err != nil:
			if full != nil {
				buf = join(append(full, buf), have)
			}
			if err == io.EOF {
				err = nil
			}
			return buf[:min(have, limit)], err
		case len(buf) < cap(buf):
		case have <= announced && announced <= fairShare*have:
			full, buf = nil, join(append(full, buf), announced+1)
		default:
			full, buf = append(full, buf), NewBuffer(min(have, maxPiece))
		}
	}
}

// join moves the pieces to one buffer of at least that size.
func join(pieces [][]byte, size int64) []byte {
	buf := NewBuffer(size)
	for _, piece := range pieces {
		buf = append(buf, piece...)
		Recycle(piece)
	}
	return buf
}

// pools hold buffers by the power of two that is their size. An agent sends its
// whole conversation on every turn, which would keep the collector busy.
var pools [21]sync.Pool

// NewBuffer returns an empty buffer with room for size bytes.
func NewBuffer(size int64) []byte {
	class := bits.Len64(uint64(size - 1))
	if class >= len(pools) {
		return make([]byte, 0, size)
	}
	if buf, ok := pools[class].Get().(*[]byte); ok {
		return (*buf)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Recycle offers what Read or NewBuffer returned for reuse. Nothing may refer to it any more.
func Recycle(buf []byte) {
	if class := bits.Len(uint(cap(buf) - 1)); class < len(pools) && cap(buf) == 1<<class {
		pools[class].Put(&buf)
	}
}
