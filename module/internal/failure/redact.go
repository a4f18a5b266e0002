package failure

import (
	"cmp"
	"encoding/base64"
	"io"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Redacted stands in for text that was taken out.
const Redacted = "[redacted]"

// minSecret spares placeholder keys such as "x", which would garble any text.
const minSecret = 4

var (
	// keyEcho matches what looks like a key, whole or with its middle masked.
	keyEcho = regexp.MustCompile(`\b(?:sk-|gsk_|xai-|AIza)[\w.*-]{3,}[\w*]|[\w-]*\*{4,}[\w-]*`)

	// placeholder matches a local server's key such as "test", which any id could contain.
	placeholder = regexp.MustCompile(`^([\w-]{0,7}|[a-z_-]{0,10})$`)
)

// A Redactor takes keys out of an upstream's words. Its zero value knows no
// key but still removes what looks like one.
type Redactor struct {
	// A Replacer is a trie, so its speed does not depend on the number of keys.
	secrets *strings.Replacer

	// These are in lower case, since a header's name does not keep its own.
	anywhere     *strings.Replacer
	placeholders map[string]bool
	shortest     int

	more []string // the few that are known to one request only
}

// NewRedactor returns a Redactor for these secrets.
func NewRedactor(secrets []string) Redactor {
	var replaced, removed []string
	placeholders, shortest := make(map[string]bool), math.MaxInt
	// The longest go first, since one may begin with another.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(secret) < minSecret {
			break
		}
		shortest = min(shortest, len(secret))
		replaced = append(replaced, secret, Redacted, url.QueryEscape(secret), Redacted)
		if lower := strings.ToLower(secret); placeholder.MatchString(lower) {
			placeholders[lower] = true
		} else {
			removed = append(removed, lower, "")
		}
	}
	return Redactor{strings.NewReplacer(replaced...), strings.NewReplacer(removed...), placeholders, shortest, nil}
}

// With returns a Redactor that knows some more secrets.
func (r Redactor) With(secrets ...string) Redactor {
	r.more = slices.DeleteFunc(slices.Concat(r.more, secrets), func(secret string) bool { return len(secret) < minSecret })
	return r
}

// Finds reports whether a header's name or value holds one of the secrets: as it
// is, escaped, or in Basic credentials. A placeholder must be a word of its own.
func (r Redactor) Finds(text string) bool {
	if slices.ContainsFunc(r.more, func(secret string) bool { return strings.Contains(text, secret) }) {
		return true
	}
	if r.secrets == nil || len(text) < r.shortest {
		return false
	}
	lower := strings.ToLower(text)
	if r.holds(lower) || strings.ContainsAny(text, `%\&`) && r.holds(strings.ToLower(unescape(text))) {
		return true
	}
	if strings.Contains(lower, "basic") {
		for word := range strings.FieldsFuncSeq(unescape(text), func(c rune) bool { return !inWord(c) && c != '+' && c != '/' }) {
			if decoded, _ := base64.RawStdEncoding.DecodeString(word); r.holds(strings.ToLower(string(decoded))) {
				return true
			}
		}
	}
	return false
}

func (r Redactor) holds(text string) bool {
	if left, _ := r.anywhere.WriteString(io.Discard, text); left < len(text) {
		return true
	}
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return !inWord(c) }) {
		if r.placeholders[strings.TrimSuffix(word, ".")] {
			return true
		}
	}
	return false
}

func inWord(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.'
}

// Text returns text without keys.
func (r Redactor) Text(text string) string {
	for _, secret := range r.more {
		text = strings.ReplaceAll(text, secret, Redacted)
	}
	if r.secrets != nil {
		text = r.secrets.Replace(text)
	}
	return keyEcho.ReplaceAllString(text, Redacted)
}

// Detail returns the fields of d that a client may be shown, without keys.
func (r Redactor) Detail(d Detail) Detail {
	return Detail{Message: r.Text(d.Message), Type: r.Text(d.Type), Code: r.Text(d.Code), Param: r.Text(d.Param)}
}
