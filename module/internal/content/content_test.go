package content

import (
	"bytes"
	"runtime"
	"testing"
	"testing/iotest"
)

func TestReadKeepsEveryByteAndAtMostTwoCopies(t *testing.T) {
	source := make([]byte, 9<<20)
	for i := range source {
		source[i] = byte(i % 251)
	}
	for _, size := range []int64{0, 1, 4096, 4097, maxPiece - 1, maxPiece, maxPiece + 1, 4<<20 + 1, 9 << 20} {
		for _, announced := range []int64{-1, 0, size / 2, size, 60 << 20} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got, err := Read(iotest.HalfReader(bytes.NewReader(source[:size])), announced, 64<<20)
			runtime.ReadMemStats(&after)
			if err != nil || !bytes.Equal(got, source[:size]) {
				t.Errorf("%d announced as %d: got %d bytes, %v", size, announced, len(got), err)
			}
			if used := int64(after.TotalAlloc - before.TotalAlloc); (announced < 0 || announced == size) && used > 2*size+2<<20 {
				t.Errorf("%d announced as %d: allocated %d", size, announced, used)
			}
		}
		if got, err := Read(bytes.NewReader(source[:size]), size, max(0, size-1)); size > 0 && (err != ErrTooLarge || !bytes.Equal(got, source[:size-1])) {
			t.Errorf("%d past its limit: got %d bytes, %v", size, len(got), err)
		}
	}
}

func TestAZstdFramesWindowIsNotPaidForEachTime(t *testing.T) {
	const frame, times = "\x28\xb5\x2f\xfd\x00\x78\x11\x00\x00{}", 40 // two bytes, and a window of 32 MiB
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range times {
		decoder, err := Decode("zstd", bytes.NewReader([]byte(frame)))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Read(decoder, -1, 100); string(got) != "{}" || err != nil || decoder.Close() != nil {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	runtime.ReadMemStats(&after)
	if windows := (after.TotalAlloc - before.TotalAlloc) / maxWindow; windows > times*3/4 { // the race detector empties pools at random
		t.Errorf("allocated %d windows", windows)
	}
}
