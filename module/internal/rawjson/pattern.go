package rawjson

import (
	"bytes"
	"slices"
)

// maxPattern is the size of the largest value that is learnt.
const maxPattern = 2 << 10

// A Pattern is a value with holes in it. Nearly every event of a stream is the
// one before it with other text, and comparing the two proves that it is valid
// and means the same, for a fraction of what reading it would cost.
type Pattern struct {
	known []byte
	holes []hole
}

type hole struct {
	start, end int
	key        int // which of Learn's keys it is under
}

// Forget leaves p fitting nothing.
func (p *Pattern) Forget() { p.holes = p.holes[:0] }

// Learn makes a pattern of valid JSON, with a hole for each string or number
// under one of the keys. The first key, that of the text, must occur just once.
func (p *Pattern) Learn(b []byte, keys ...string) {
	if p.Forget(); len(b) > maxPattern {
		return
	}
	texts := 0
	for i := 0; i < len(b); i++ {
		if b[i] != '"' {
			continue
		}
		end, value, isKey := keyEnd(b, i)
		key := slices.Index(keys, ValueOf(b[i:end]).Str())
		if c := at(b, value); isKey && key >= 0 && (c == '"' || key > 0 && isDigit(c)) {
			end, _ = scalarEnd(b, value)
			if p.holes = append(p.holes, hole{value, end, key}); key == 0 {
				texts++
			}
		}
		i = end - 1
	}
	if p.known = append(p.known[:0], b...); texts != 1 {
		p.Forget()
	}
}

// Fits reports whether b differs only in the holes, and returns what it has
// under the first two keys.
func (p *Pattern) Fits(b []byte) (values [2]Value, ok bool) {
	from := 0
	for _, h := range p.holes {
		if b, ok = bytes.CutPrefix(b, p.known[from:h.start]); !ok {
			return values, false
		}
		end, valid := scalarEnd(b, 0)
		if !valid || (b[0] == '"') != (p.known[h.start] == '"') {
			return values, false
		}
		if h.key < len(values) {
			values[h.key] = Value(view(b[:end]))
		}
		b, from = b[end:], h.end
	}
	return values, ok && bytes.Equal(b, p.known[from:])
}

func scalarEnd(b []byte, i int) (int, bool) {
	if at(b, i) == '"' {
		return stringEnd(b, i)
	}
	return numberEnd(b, i)
}
