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
type Redactor struct{ known *strings.Replacer }

// NewRedactor returns a Redactor for these secrets.
func NewRedactor(secrets []string) Redactor {
	// Longest first, since one secret may begin with another.
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			pairs = append(pairs, secret, Redacted)
		}
	}
	return Redactor{strings.NewReplacer(pairs...)}
}

// Text returns text without keys.
func (r Redactor) Text(text string) string {
	if r.known != nil {
		text = r.known.Replace(text)
	}
	return keyEcho.ReplaceAllString(text, Redacted)
}

// Detail returns the fields of d that a client may be shown, without keys.
func (r Redactor) Detail(d Detail) Detail {
	return Detail{Message: r.Text(d.Message), Type: r.Text(d.Type), Code: r.Text(d.Code), Param: r.Text(d.Param)}
}
