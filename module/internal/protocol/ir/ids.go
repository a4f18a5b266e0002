package ir

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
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

// portable returns s if it matches [a-zA-Z0-9_-]{1,limit}, else a stand-in.
func portable(s string, limit int) string {
	if s == "" || len(s) > limit || limit == DigestID || strings.ContainsFunc(s, unportable) {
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

// AssignIDs gives each call an id for the upstream. Some servers number their
// calls afresh every turn, and others refuse an id that they have seen.
func (r *Request) AssignIDs(limit int) {
	taken := make(map[string]bool, len(r.calls))
	for c := range r.parts.Calls() {
		c.ID = portable(c.ClientID, limit)
		for attempt := len(taken); taken[c.ID] && r.Spend(len(c.ClientID)+EntryCost); attempt++ {
			c.ID = respell(c.ClientID, attempt, limit)
		}
		taken[c.ID] = true
	}
}
