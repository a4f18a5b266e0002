package content

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
)

// FuzzRead checks that a body is read whole or to its limit, whatever size is announced.
func FuzzRead(f *testing.F) {
	f.Add([]byte("abc"), uint8(1), int32(3), uint32(3))
	f.Add([]byte("abcdefghijklmnopqrstuvwxyz"), uint8(200), int32(-1), uint32(5000))
	f.Fuzz(func(t *testing.T, piece []byte, times uint8, announced int32, limit uint32) {
		body := bytes.Repeat(piece, int(times))
		got, err := Read(iotest.HalfReader(bytes.NewReader(body)), int64(announced), int64(limit))
		if want := body[:min(len(body), int(limit))]; !bytes.Equal(got, want) || (err == ErrTooLarge) != (len(want) < len(body)) {
			t.Fatalf("got %d bytes of %d, and %v", len(got), len(body), err)
		}
		Recycle(got)
	})
}

// FuzzDecode checks that a compressed body comes back as it was, and that a cut
// one never passes for whole.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"model":"combo","input":"again and again and again"}`), uint16(9))
	gzipper := gzip.NewWriter(nil)
	zstder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	f.Fuzz(func(t *testing.T, body []byte, cut uint16) {
		var gzipped bytes.Buffer
		gzipper.Reset(&gzipped)
		_, _ = gzipper.Write(body) // to memory
		_ = gzipper.Close()
		for coding, packed := range map[string][]byte{"gzip": gzipped.Bytes(), "zstd": zstder.EncodeAll(body, nil)} {
			decode := func(packed []byte) ([]byte, error) {
				r, err := Decode(coding, bytes.NewReader(packed))
				if err != nil {
					return nil, err
				}
				defer func() { _ = r.Close() }()
				return io.ReadAll(io.LimitReader(r, 1<<20))
			}
			if got, err := decode(packed); err != nil || !bytes.Equal(got, body) {
				t.Fatalf("%s: got %q and %v", coding, got, err)
			}
			if got, err := decode(packed[:1+int(cut)%(len(packed)-1)]); err == nil || !bytes.HasPrefix(body, got) {
				t.Fatalf("cut %s: got %q and %v", coding, got, err)
			}
			_, _ = decode(append(packed[:4:4], body...)) // anything may follow the magic number
		}
	})
}
