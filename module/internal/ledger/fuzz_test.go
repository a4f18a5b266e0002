package ledger

import (
	"encoding/binary"
	"maps"
	"testing"
	"time"
)

// FuzzRow checks that a row comes back from the file's form and the store's, and
// that a changed byte is noticed.
func FuzzRow(f *testing.F) {
	f.Add([]byte("writer\tcombo\ta/m\talice"), uint64(1), uint64(1<<64-1), uint8(3), uint8(1))
	date := []byte("2026-12-31")
	f.Fuzz(func(t *testing.T, key []byte, a, b uint64, at, flip uint8) {
		want := rowOf([5]uint64{a >> 1, b >> 1, a >> 9, b >> 33, (a ^ b) >> 1})
		if numbers, n := parseNumbers(want.String()); n != len(numbers) || rowOf(numbers) != want {
			t.Fatalf("%s is read as %v", want, numbers)
		}
		signed := func(value []byte) []byte { return binary.BigEndian.AppendUint32(value, checksum(date, key, value)) }
		var value []byte
		for _, n := range want.numbers() {
			value = binary.AppendUvarint(value, n)
		}
		value = signed(value)
		if got, err := decodeRow(date, key, value); err != nil || got != want {
			t.Fatalf("got %s and %v, want %s", got, err, want)
		}
		value[int(at)%len(value)] ^= flip | 1
		if got, err := decodeRow(date, key, value); err == nil {
			t.Fatalf("a damaged row is read as %s", got)
		}
		_, _ = decodeRow(date, key, signed(key[:len(key):len(key)])) // any bytes may have the right checksum
	})
}

// FuzzMerge checks that nothing in the store is counted twice, or below zero.
func FuzzMerge(f *testing.F) {
	f.Add(false, "writer\tcombo\ta/m\talice", "1 2 3 4 5")
	f.Add(true, "writer\t3\ttokens 9000000000000000000\tid", "1 2 3")
	f.Fuzz(func(t *testing.T, rates bool, key, value string) {
		l, page := newLedger(""), Page{Rates: rates, Day: DayOf(time.Now())}
		refused := l.Merge(page, Counts{key: value})
		once, _ := l.Rows(page)
		_ = l.Merge(page, Counts{key: value})
		if twice, _ := l.Rows(page); !maps.Equal(once, twice) || refused != nil && len(once) > 0 {
			t.Fatalf("got %v and %v, then %v", once, refused, twice)
		}
		report, err := l.Usage(Query{Since: page.Day, Until: page.Day, By: fields})
		for _, r := range report.Rows {
			if min(r.Requests, r.Input, r.Output, int64(r.Cost)) < 0 {
				t.Fatalf("got %+v", r)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
