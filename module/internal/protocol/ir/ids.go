package ir

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// MaxID is the longest tool name or call id that all the protocols accept.
	MaxID = 64

	// DigestID is the shortest limit, under which every id is a digest.
	DigestID = 9
)

// NewID returns a random id.
func NewID(prefix string) string { return prefix + rand.Text() }

func unportable(c rune) bool {
	letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	return !letter && (c < '0' || c > '9') && c != '_' && c != '-'
}

// Portable returns s if it matches [a-zA-Z0-9_-]{1,limit}, else a stand-in. Under
// the shortest limit it must be just that many letters and digits.
func Portable(s string, limit int) string {
	if s == "" || len(s) > limit || strings.ContainsFunc(s, unportable) || limit == DigestID && (len(s) < limit || strings.ContainsAny(s, "_-")) {
		return respell(s, 0, limit)
	}
	return s
}

// respell derives a portable name from s: what fits of it, then a digest. The
// same s gives the same name on every turn, which keeps prompt caches warm.
func respell(s string, attempt, limit int) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(attempt) + ":" + s))
	stem := strings.Map(func(c rune) rune {
		if unportable(c) {
			return '_'
		}
		return c
	}, s[:min(len(s), 4*limit)]+"_")
	return stem[:min(len(stem), limit-DigestID)] + hex.EncodeToString(sum[:DigestID])[:DigestID]
}

// wrapID returns a portable id for a provider's call. Some, such as Kimi, want their
// own back, so where there is room it is escaped, and signed with whose it is.
func wrapID(id, source string) string {
	if len(id) > MaxID || !strings.ContainsFunc(id, unportable) {
		return Portable(id, MaxID)
	}
	var escaped []byte
	for _, c := range []byte(id) {
		if unportable(rune(c)) || c == '-' {
			escaped = hex.AppendEncode(append(escaped, '-'), []byte{c})
		} else {
			escaped = append(escaped, c)
		}
	}
	return Portable(string(escaped)+"--"+respell(source, 0, DigestID)[:sourceDigits], MaxID)
}

const sourceDigits = 4

// unwrapID undoes wrapID, for that source only.
func unwrapID(wrapped, source string) (id string, ok bool) {
	escaped, _, ok := strings.Cut(wrapped, "--")
	if !ok || len(wrapped) != len(escaped)+2+sourceDigits || len(wrapped) > MaxID {
		return "", false
	}
	id, err := url.PathUnescape(strings.ReplaceAll(escaped, "-", "%"))
	return id, err == nil && id != wrapped && utf8.ValidString(id) && wrapID(id, source) == wrapped
}

// AssignIDs gives each call an id for the upstream. Some servers number their
// calls afresh every turn, and others refuse an id that they have seen.
func (r *Request) AssignIDs(limit int) {
	taken := make(map[string]bool, len(r.calls))
	for c := range r.parts.Calls() {
		if own, ok := unwrapID(c.ClientID, r.Source); ok && r.Spend(4*MaxID) {
			c.ID = own
			continue
		}
		c.ID = Portable(c.ClientID, limit)
		for attempt := len(taken); taken[c.ID] && r.Spend(len(c.ClientID)+EntryCost); attempt++ {
			c.ID = respell(c.ClientID, attempt, limit)
		}
		taken[c.ID] = true
	}
}
