package failure

import (
	"net/http"
	"strings"
	"unicode"
)

// StaleReasoning reports whether the request replayed reasoning that the target
// cannot read or does not want.
func (f *Failure) StaleReasoning() bool {
	return f.Reason == RequestRejected && staleReasoning.MatchString(f.Upstream.subject)
}

// MissingReasoning reports whether the target wants reasoning on earlier answers
// that have none, as Kimi does of another model's.
func (f *Failure) MissingReasoning() bool {
	return f.Reason == RequestRejected && missingReasoning.MatchString(f.Upstream.subject)
}

// Unsupported returns a test of whether the target has refused a field as one that
// it does not support, which an invalid value is not. It is nil if it refused none.
func (f *Failure) Unsupported() func(field string) bool { return f.names(unsupported.MatchString) }

// Restricted is Unsupported for a field of which the target takes only other values.
func (f *Failure) Restricted() func(field string) bool { return f.names(restricted.MatchString) }

func (f *Failure) names(fits func(subject string) bool) func(field string) bool {
	status := f.meant()
	if f.Reason != RequestRejected || status != http.StatusBadRequest && status != http.StatusUnprocessableEntity ||
		!fits(f.Upstream.subject) {
		return nil
	}
	named := f.Upstream.words
	if param := f.Upstream.Param; param != "" && param != "None" {
		named = Clamp(param, maxWords)
	}
	named = plainWords(named)
	return func(field string) bool {
		words := plainWords(field)
		return strings.Contains(named, words) || strings.Contains(named, " "+strings.ReplaceAll(words, " ", "")+" ") // xAI's camel case
	}
}

// plainWords returns text as words in lower case, with a space on each side of each.
func plainWords(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	return " " + strings.Join(words, " ") + " "
}
