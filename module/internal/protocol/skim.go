package protocol

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// This file spares most committed events a parse. In doubt it says no, and a
// property test holds it to the verdicts of the parse.

func (chat) skim(_ *Progress, event sse.Event) bool {
	return bytes.HasPrefix(event.Data, []byte("{")) && isPlain(event.Raw)
}

func (responses) skim(p *Progress, event sse.Event) bool {
	if !bytes.HasSuffix(leadingType(event.Data), []byte(".delta")) || mayHoldError(event.Raw) {
		return false
	}
	p.countEvent(rawjson.View(event.Data).Raw)
	return true
}

func (messages) skim(_ *Progress, event sse.Event) bool {
	return string(leadingType(event.Data)) == "content_block_delta" && !mayHoldError(event.Raw)
}

func mayHoldError(event []byte) bool {
	return bytes.Contains(event, []byte("rror")) || bytes.Contains(event, []byte(`\u00`))
}

// isPlain reports whether a Chat event surely holds no error, finish reason or
// usage. Rather than search four times, it looks at eight bytes at a time for a
// rare pair of letters from each of those words.
func isPlain(event []byte) bool {
	i := 0
	for ; i+9 <= len(event); i += 8 {
		this, next := binary.LittleEndian.Uint64(event[i:i+8]), binary.LittleEndian.Uint64(event[i+1:i+9])
		found := pairs(this, next, 'r', 'r') | pairs(this, next, '_', 'r') | pairs(this, next, 'g', 'e') | pairs(this, next, '\\', 'u')
		for found &= ones * 0x80; found != 0; found &= found - 1 {
			if isTelling(event[i+bits.TrailingZeros64(found)/8:]) {
				return false
			}
		}
	}
	for ; i < len(event); i++ {
		if isTelling(event[i:]) {
			return false
		}
	}
	return true
}

const ones = 0x0101010101010101

// pairs sets the top bit of each byte at which this has a and next has b, and
// perhaps of others.
func pairs(this, next, a, b uint64) uint64 {
	differs := (this ^ ones*a) | (next ^ ones*b)
	return (differs - ones) &^ differs
}

// isTelling reports whether the event must be parsed for what starts here.
func isTelling(rest []byte) bool {
	switch rest[0] {
	case 'r':
		return bytes.HasPrefix(rest, []byte("rror"))
	case '\\': // any word could be spelt with escapes
		return bytes.HasPrefix(rest, []byte(`\u00`))
	case '_':
		return isSet(bytes.CutPrefix(rest, []byte(`_reason"`)))
	case 'g': // usage, or an error's message
		return isSet(bytes.CutPrefix(rest, []byte(`ge"`)))
	}
	return false
}

func isSet(afterKey []byte, isKey bool) bool {
	return isKey && !bytes.HasPrefix(afterKey, []byte(":null")) && !bytes.HasPrefix(afterKey, []byte(": null"))
}

// leadingType returns an event's type if, as is usual, that is its first member.
func leadingType(data []byte) []byte {
	rest, found := bytes.CutPrefix(data, []byte(`{"type":`))
	if !found {
		return nil
	}
	if rest, found = bytes.CutPrefix(bytes.TrimPrefix(rest, []byte(" ")), []byte(`"`)); !found {
		return nil
	}
	return rest[:max(0, bytes.IndexByte(rest, '"'))]
}
