package failure

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Redacted stands in for text that was taken out.
const Redacted = "[redacted]"

// minSecret spares placeholder keys such as "x", which would garble any text.
const minSecret = 4

// keyEcho matches what looks like a key, whole or with its middle masked.
var keyEcho = regexp.MustCompile(`\b(?:sk-|gsk_|xai-|AIza)[\w.*-]{3,}[\w*]|[\w-]*\*{4,}[\w-]*`)

// A Redactor takes keys out of an upstream's words. Its zero value knows no
// key but still removes what looks like one.
type Redactor struct {
	// secrets has the longest first, since one may begin with another.
	secrets []string
}

// NewRedactor returns a Redactor for these secrets.
func NewRedactor(secrets []string) Redactor {
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return Redactor{slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecret })}
}

// Finds reports whether text holds one of the secrets as a word of its own. A
// local server's key may be a word such as "test", which an id could contain.
func (r Redactor) Finds(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ' ' || c == ',' || c == '"' }) {
		if slices.Contains(r.secrets, word) {
			return true
		}
	}
	return false
}

// Text returns text without keys.
func (r Redactor) Text(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, Redacted)
	}
	return keyEcho.ReplaceAllString(text, Redacted)
}

// Detail returns the fields of d that a client may be shown, without keys.
func (r Redactor) Detail(d Detail) Detail {
	return Detail{Message: r.Text(d.Message), Type: r.Text(d.Type), Code: r.Text(d.Code), Param: r.Text(d.Param)}
}
