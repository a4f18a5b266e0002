package failure

import (
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	// MaxMessage is the length of the longest message, in characters.
	MaxMessage = 200

	// echoSize is the shortest run of bytes that counts as quoting the prompt.
	echoSize = 12

	// minText is the shortest text of the prompt that is looked for whole.
	minText = 4
)

// quotesAnswer finds llama.cpp's complaint about output that it cannot parse.
var quotesAnswer = regexp.MustCompile(`(?s)(parse input at pos \d+).*`)

// Clamp returns the first n characters of text.
func Clamp(text string, n int) string {
	for i := range text {
		if n--; n < 0 {
			return text[:i]
		}
	}
	return text
}

// Message shortens an upstream's words for the log. Validation errors quote
// the request, so any run of text that is also in the prompt is taken out.
func Message(words string, prompt iter.Seq[string]) string {
	// The extra lets an echo that the cut would split still be recognised.
	words = Clamp(strings.ToValidUTF8(words, "?"), MaxMessage+echoSize)
	words = quotesAnswer.ReplaceAllString(words, "$1")
	echoed := echoes(words, prompt)

	var message strings.Builder
	hiding := false
	for i, c := range Clamp(words, MaxMessage) {
		hide := echoed[i] || echoed[i+utf8.RuneLen(c)-1]
		switch {
		case !hide:
			message.WriteRune(c)
		case !hiding:
			message.WriteString(Redacted)
		}
		hiding = hide
	}
	return message.String()
}

// echoes marks the bytes of words that lie in a run shared with the prompt. It
// makes one pass over the prompt, which may be megabytes.
func echoes(words string, prompt iter.Seq[string]) []bool {
	echoed := make([]bool, len(words))
	mark := func(start, n int) {
		for i := range n {
			echoed[start+i] = true
		}
	}
	starts := make(map[string][]int)
	var maybe [1 << 14]bool // spares nearly every run the map
	hash := func(run string) int {
		return (int(run[0])*1021 + int(run[3])*251 + int(run[7])*61 + int(run[echoSize-1])) % len(maybe)
	}
	for i := range len(words) - echoSize + 1 {
		run := words[i : i+echoSize]
		starts[run], maybe[hash(run)] = append(starts[run], i), true
	}
	for text := range prompt {
		if len(text) >= minText && len(text) < echoSize {
			if start := strings.Index(words, text); start >= 0 {
				mark(start, len(text))
			}
		}
		for ; len(text) >= echoSize; text = text[1:] {
			if !maybe[hash(text)] {
				continue
			}
			for _, start := range starts[text[:echoSize]] {
				mark(start, echoSize)
			}
			delete(starts, text[:echoSize])
		}
	}
	return echoed
}
