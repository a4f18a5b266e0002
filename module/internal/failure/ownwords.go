package failure

import (
	"regexp"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A repair acts on what an error says, so it must not act on what the error only
// quotes. It cannot ignore every phrase that the request has too, since any long
// conversation has "not supported" somewhere. So only these count as quotations:
//
//   - A long run of words that the request has.
//   - Several words between quotation marks that the request has.
//   - The words next to a complaint, if the request has them next to it too.

const (
	// longRun is how many words in a row are a quotation wherever they stand.
	longRun = 8

	// maxComplaints is the most complaints of one error that are read.
	maxComplaints = 16
)

var (
	asciiWord = regexp.MustCompile(`[a-z0-9]+`)

	// Each kind of quotation mark has its own pattern, as one kind may be inside another.
	quotedPatterns = []*regexp.Regexp{
		regexp.MustCompile(`\B'[^']*'`), regexp.MustCompile(`"[^"]*"`), regexp.MustCompile("`[^`]*`"),
	}
)

// A stretch is a part of a text, by its byte offsets.
type stretch struct{ start, end int }

// findAll returns the first n places at which a pattern matches, or all if n is negative.
func findAll(pattern *regexp.Regexp, text string, n int) []stretch {
	var found []stretch
	for _, match := range pattern.FindAllStringIndex(text, n) {
		found = append(found, stretch{start: match[0], end: match[1]})
	}
	return found
}

// A suspect is a part of an error that is a quotation if the request has the needle.
type suspect struct {
	stretch
	needle string
}

// ownWords returns the words of an error with its quotations of the request blanked out.
func ownWords(text string, request *Request) string {
	suspects := findSuspects(text)
	if len(suspects) == 0 {
		return text
	}
	needles := make([]string, len(suspects))
	for i, s := range suspects {
		needles[i] = s.needle
	}

	found := request.searchAcrossFields(needles)
	own := []byte(text)
	for _, s := range suspects {
		if found.has(s.needle) {
			blank(own, s.stretch)
		}
	}
	return string(own)
}

// searchAcrossFields is search for needles that have no edges. An error may quote several
// fields as one text, so the edges between fields are read past.
func (r *Request) searchAcrossFields(needles []string) *search {
	found := newSearch(needles)
	for state := range found.next {
		found.next[state][symbols['"']] = int32(state)
	}
	found.read(outline(r.Body))
	r.readInto(found)
	return found
}

// outline returns a body with the middle of each long value cut out. A search reads a body's
// members one by one, so it needs this to find a quotation that runs from one into the next.
func outline(body rawjson.Object) []byte {
	const kept = 256
	var text []byte
	for _, piece := range body.Pieces() {
		if len(piece) > 2*kept {
			text = append(text, piece[:kept]...)
			piece = piece[len(piece)-kept:]
		}
		text = append(text, piece...)
	}
	return text
}

// blank overwrites a stretch with a character that no wording has. The offsets of the rest stay.
func blank(text []byte, s stretch) {
	for i := s.start; i < s.end; i++ {
		text[i] = '~'
	}
}

// findSuspects returns the parts of an error that may be quotations.
func findSuspects(text string) []suspect {
	var suspects []suspect
	add := func(searched, blanked stretch) {
		if needle := fold(text[searched.start:searched.end]); needle != "" {
			suspects = append(suspects, suspect{stretch: blanked, needle: needle})
		}
	}

	words := findAll(asciiWord, text, -1)
	for i := 0; i+longRun <= len(words); i++ {
		run := stretch{start: words[i].start, end: words[i+longRun-1].end}
		add(run, run)
	}

	for _, pattern := range quotedPatterns {
		for _, quoted := range findAll(pattern, text, -1) {
			if len(strings.Fields(text[quoted.start:quoted.end])) > 1 {
				add(quoted, quoted)
			}
		}
	}

	// These complaints need no name beside them to cause a repair.
	subject := asSubject(text)
	for _, whole := range findAll(selfContained, subject, maxComplaints) {
		add(whole, whole)
	}

	for _, complaint := range findAll(anyComplaint, subject, maxComplaints) {
		before, after := wordsAround(words, complaint)
		for _, word := range before {
			add(stretch{start: word.start, end: complaint.end}, word)
		}
		for _, word := range after {
			add(stretch{start: complaint.start, end: word.end}, word)
		}
	}
	return suspects
}

// wordsAround returns the words on each side of a stretch, up to a long run of them.
func wordsAround(words []stretch, s stretch) (before, after []stretch) {
	for _, word := range words {
		if word.end <= s.start {
			before = append(before, word)
		} else if word.start >= s.end && len(after) < longRun {
			after = append(after, word)
		}
	}
	return before[max(0, len(before)-longRun):], after
}
