package ir

import (
	"sort"
	"unicode/utf8"
)

// A Position is a place in an answer's text, in both of the units that protocols count in.
type Position struct {
	Bytes int // of UTF-8
	Chars int // code points
}

// LengthOf returns the position at which a text ends.
func LengthOf(text string) Position {
	return Position{Bytes: len(text), Chars: utf8.RuneCountInString(text)}
}

// Minus returns how far p is past an earlier position.
func (p Position) Minus(earlier Position) Position {
	return Position{Bytes: p.Bytes - earlier.Bytes, Chars: p.Chars - earlier.Chars}
}

// A prose is the text blocks of an answer, decoded and joined. It is brought up to date only
// when a position is asked for, so most answers never have their text decoded.
type prose struct {
	text []byte
	runs []run // one for each text block

	// marks has the offset in bytes of every charsPerMark'th character, so that a position
	// can be converted without counting from the start. end is how far they go.
	marks []int
	end   Position

	examined int // how many of the answer's blocks have been looked at
	taken    int // how many escaped bytes of the last run have been decoded
}

// A run is where a text block begins in the prose.
type run struct {
	block *Block
	start int
}

const charsPerMark = 64

// updateProse makes the answer's prose, or brings it up to date.
func (a *Answer) updateProse() {
	if a.prose == nil {
		a.prose = new(prose)
	}
	a.prose.update(a.blocks)
}

// update takes the text that the blocks have gained.
func (p *prose) update(blocks []*Block) {
	p.takeRest()
	for ; p.examined < len(blocks); p.examined++ {
		b := blocks[p.examined]
		if b.Kind != TextBlock || b.inProse {
			continue
		}
		b.inProse = true
		p.runs = append(p.runs, run{block: b, start: len(p.text)})
		p.taken = 0
		p.takeRest()
	}
}

// takeRest decodes what the last run has gained, but for half of a surrogate pair at its end.
func (p *prose) takeRest() {
	if len(p.runs) == 0 {
		return
	}
	gained, _ := cutHalfPair(p.runs[len(p.runs)-1].block.Text()[p.taken:])
	p.text = gained.AppendDecoded(p.text)
	p.taken += len(gained)

	for p.end.Bytes < len(p.text) {
		if p.end.Chars%charsPerMark == 0 {
			p.marks = append(p.marks, p.end.Bytes)
		}
		c, size := utf8.DecodeRune(p.text[p.end.Bytes:])
		if c == utf8.RuneError && size == 1 {
			// With later bytes this one could become part of a character, and the marks would be wrong.
			p.text[p.end.Bytes] = '?'
		}
		p.end.Bytes += size
		p.end.Chars++
	}
}

// atByte returns the position of the character that holds a byte, or else of the nearer end.
func (p *prose) atByte(offset int) Position {
	if offset >= len(p.text) {
		return p.end
	}
	offset = max(offset, 0)
	mark := sort.SearchInts(p.marks, offset+1) - 1
	at := Position{Bytes: p.marks[mark], Chars: mark * charsPerMark}
	for {
		next := p.after(at)
		if next.Bytes > offset {
			return at
		}
		at = next
	}
}

// atChar returns the position of a character, or else of the end.
func (p *prose) atChar(index int) Position {
	if index >= p.end.Chars {
		return p.end
	}
	mark := index / charsPerMark
	at := Position{Bytes: p.marks[mark], Chars: mark * charsPerMark}
	for at.Chars < index {
		at = p.after(at)
	}
	return at
}

// after returns the position that is one character on.
func (p *prose) after(at Position) Position {
	_, size := utf8.DecodeRune(p.text[at.Bytes:])
	return Position{Bytes: at.Bytes + size, Chars: at.Chars + 1}
}

// runAt returns the block that holds a byte, and where that block begins and ends.
// There must be a run.
func (p *prose) runAt(offset int) (b *Block, start, end Position) {
	next := sort.Search(len(p.runs), func(i int) bool { return p.runs[i].start > offset })
	end = p.end
	if next < len(p.runs) {
		end = p.atByte(p.runs[next].start)
	}
	return p.runs[next-1].block, p.atByte(p.runs[next-1].start), end
}

// TextEnd returns where the answer's text has got to.
func (a *Answer) TextEnd() Position {
	a.updateProse()
	withheld := LengthOf(a.withheld.Decode())
	return Position{Bytes: a.prose.end.Bytes + withheld.Bytes, Chars: a.prose.end.Chars + withheld.Chars}
}
