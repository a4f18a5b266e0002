package ir

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A Claim is an upstream's word that a source supports a stretch of the answer. It becomes
// a Citation once that text is complete, since it may come before the text does.
type Claim struct {
	Source

	// Start and End count from the beginning of all the answer's text, in bytes or in
	// characters. If they are equal, the source is for the answer as a whole.
	Start   int
	End     int
	InBytes bool

	// Quote is the stretch itself, if the upstream gives it. It outweighs Start and End.
	Quote rawjson.Text
}

// A Citation ties a source to a stretch of one text block.
type Citation struct {
	Source

	// Start and End count from the beginning of all the answer's text. If they are equal,
	// the source is for the answer as a whole.
	Start Position
	End   Position

	// BlockStart is where the citation's block begins.
	BlockStart Position

	// Text is the stretch, decoded.
	Text string
}

// maxClaims is far more citations than an answer has. Any beyond it are dropped.
const maxClaims = 4096

// A claimKey is what makes two claims the same. Upstreams repeat them in later events.
type claimKey struct {
	url        rawjson.Text
	start, end int
}

// citing is what an answer knows of its citations.
type citing struct {
	prose   *prose  // nil until updateProse is called
	claims  []Claim // those that are not yet citations
	claimed map[claimKey]bool
	located map[rawjson.Text]bool // the URLs that are claimed for some stretch
	cited   int                   // how many citations the blocks have
}

// Cite adds a copy of a claim.
func (a *Answer) Cite(c Claim) {
	if c.End <= c.Start {
		c.Start = 0
		c.End = 0
	}
	if !a.keeps || len(a.claimed) == maxClaims || a.claimed[claimKey{url: c.URL, start: c.Start, end: c.End}] {
		return
	}
	source, ok := a.KeepSource(c.Source)
	if !ok {
		return
	}
	c.Source = source
	c.Quote = a.CopyText(c.Quote)

	if a.claimed == nil {
		a.claimed = map[claimKey]bool{}
		a.located = map[rawjson.Text]bool{}
	}
	a.claimed[claimKey{url: c.URL, start: c.Start, end: c.End}] = true
	if c.End > 0 {
		a.located[c.URL] = true
	}
	a.claims = append(a.claims, c)
}

// placeClaims gives each claim to the text block that it is about. It is called before a
// text block is closed, and at the answer's end for claims that came too late for that.
func (a *Answer) placeClaims() {
	if len(a.claims) == 0 {
		return
	}
	a.updateProse()
	if len(a.prose.runs) == 0 {
		return
	}
	slices.SortStableFunc(a.claims, func(x, y Claim) int { return cmp.Compare(x.Start, y.Start) })
	for _, claim := range a.claims {
		a.place(claim)
	}
	a.claims = nil
}

func (a *Answer) place(claim Claim) {
	if claim.End == 0 && a.located[claim.URL] {
		return
	}
	start, end := a.prose.find(claim)
	if claim.End > 0 && start == end && a.StoppedAt != "" {
		return // The client never gets the text that this is about.
	}
	b, blockStart, blockEnd := a.prose.runAt(start.Bytes)
	if end.Bytes > blockEnd.Bytes {
		end = blockEnd
	}
	if !a.Hold(end.Bytes - start.Bytes) {
		return
	}
	text := string(a.prose.text[start.Bytes:end.Bytes])
	b.Citations = append(b.Citations, Citation{Source: claim.Source, Start: start, End: end, BlockStart: blockStart, Text: text})
	a.cited++
}

// A quote is looked for from so many bytes before the place given, to so many after.
const (
	quoteLead  = 256
	quoteReach = 64 << 10
)

// find returns where a claim's stretch is. An offset that is past the text, or inside a
// character, is moved back.
func (p *prose) find(c Claim) (start, end Position) {
	if !c.InBytes {
		return p.atChar(c.Start), p.atChar(c.End)
	}
	from := min(c.Start, len(p.text))
	quote := c.Quote.AppendDecoded(nil)
	if !bytes.HasPrefix(p.text[from:], quote) {
		earliest := max(from-quoteLead, 0)
		latest := min(from+quoteReach+len(quote), len(p.text))
		found := bytes.Index(p.text[earliest:latest], quote)
		if found < 0 {
			return p.atByte(c.Start), p.atByte(c.End)
		}
		from = earliest + found
	}
	return p.atByte(from), p.atByte(from + cmp.Or(len(quote), c.End-c.Start))
}

// HasCitations reports whether any block has a citation.
func (a *Answer) HasCitations() bool { return a.cited > 0 }

// Citations yields the citations of all the blocks.
func (a *Answer) Citations() iter.Seq[Citation] {
	return func(yield func(Citation) bool) {
		for _, b := range a.blocks {
			for _, c := range b.Citations {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// CitedSources returns each page that is cited, once.
func (a *Answer) CitedSources() []Source {
	var sources []Source
	seen := map[rawjson.Text]bool{}
	for c := range a.Citations() {
		if !seen[c.URL] {
			seen[c.URL] = true
			sources = append(sources, c.Source)
		}
	}
	return sources
}
