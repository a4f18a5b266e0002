package failure

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxMessage is the length of the longest message in a receipt, in characters.
const MaxMessage = 200

var (
	// quotesAnswer matches a complaint about the model's output. It captures the
	// complaint up to where the output starts to be quoted.
	quotesAnswer = regexp.MustCompile(`(?is)(\b(?:pars(?:e|ing)|unexpected tokens?|tool.call|output|generated|generation)\b` +
		"[^:'\"`{[=<]*)[:'\"`{[=<].*")

	// In our own notes, outside text comes in Go's quotes or as a URL's query.
	quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?`)
	queryText  = regexp.MustCompile(`\?\S+`)
)

// Account returns a message about the failure that is safe to log. It has no key
// and no part of the request. It is empty if there is nothing safe to say.
//
// The request may be nil. The upstream's words cannot then be checked for
// quotations, so they are left out.
func (f *Failure) Account(redact Redactor, request *Request) string {
	if f.Upstream.Message != "" && request != nil {
		return safeMessage(f.Upstream.Message, redact, request)
	}
	if f.Note != "" {
		return f.safeNote(redact)
	}

	// A code that we know says something. In an error about the request, though, even that may be an echo.
	known := slices.IndexFunc(f.Upstream.codes, knownCode)
	if known >= 0 && f.BlamesTarget() {
		return strings.Clone(f.Upstream.codes[known])
	}
	return ""
}

// safeMessage returns the start of an upstream's message, without keys and quotations.
func safeMessage(message string, redact Redactor, request *Request) string {
	// Keys come out before the cut, which could split one, and again once escapes are undone.
	message = Clamp(redact.Text(message), maxWords)
	message = redact.Text(unescape(message))
	message = quotesAnswer.ReplaceAllString(message, "$1")
	return Clamp(request.takeOutOf(message), MaxMessage)
}

// safeNote returns our own note, without the outside text in it.
func (f *Failure) safeNote(redact Redactor) string {
	note := f.Note
	// The operator needs an unknown finish reason, to give it to accept_finish.
	if f.Reason != UnknownFinish {
		note = quotedText.ReplaceAllString(note, Redacted)
	}
	note = queryText.ReplaceAllString(note, "?"+Redacted)

	// The copy keeps a receipt from holding on to the whole of a long note.
	return strings.Clone(Clamp(redact.Text(note), MaxMessage))
}

// Clamp returns the first n characters of text.
func Clamp(text string, n int) string {
	count := 0
	for i := range text {
		if count >= n {
			return text[:i]
		}
		count++
	}
	return text
}

// takeOutOf returns the start of a message, with Redacted in place of all that may
// have come from the request.
func (r *Request) takeOutOf(message string) string {
	isStock := r.stockText(message)

	// The extra characters show a quotation that the final cut would split.
	message = Clamp(message, MaxMessage+minRun)
	spans := spansOf(message)

	needles := make([]string, len(spans))
	for i, s := range spans {
		needles[i] = s.needle
	}
	found := r.search(needles)

	hidden := make([]bool, len(message))
	for _, s := range spans {
		if s.needle == alwaysHidden || found.has(s.needle) {
			for i := s.start; i < s.end; i++ {
				hidden[i] = true
			}
		}
	}
	return hide(Clamp(message, MaxMessage), hidden, isStock, found)
}

// hide replaces the hidden bytes of a message, and any unusual character that the
// request has too, but never stock text. Hidden parts with only punctuation between
// them become one Redacted.
func hide(message string, hidden, isStock []bool, found *search) string {
	var kept []byte

	// redactedEnd is where the last Redacted ends in kept. It is -1 once a word has followed it.
	redactedEnd := -1
	for i, c := range message {
		if unicode.IsSpace(c) || unicode.IsControl(c) {
			c = ' '
		}
		isPunctuation := strings.ContainsRune(" .,:;'\"`()[]{}-_/", c)

		mayBeQuoted := hidden[i] || (!isPunctuation && found.hasChar(c))
		if mayBeQuoted && !isStock[i] {
			if redactedEnd < 0 {
				kept = append(kept, Redacted...)
				redactedEnd = len(kept)
			}
			kept = kept[:redactedEnd]
			continue
		}

		if !isPunctuation {
			redactedEnd = -1
		}
		kept = utf8.AppendRune(kept, c)
	}
	return string(kept)
}
