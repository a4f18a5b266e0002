package translate

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// maxID is the longest tool name or call id that all three protocols accept.
const maxID = 64

func mint(prefix string) string { return prefix + rand.Text() }

func unportable(c rune) bool {
	letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	return !letter && (c < '0' || c > '9') && c != '_' && c != '-'
}

// portable returns s if it matches [a-zA-Z0-9_-]{1,limit}, else a stand-in.
func portable(s string, limit int) string {
	if s == "" || len(s) > limit || strings.ContainsFunc(s, unportable) {
		return respell(s, 0, limit)
	}
	return s
}

// digestLength is also the one length of call id that Mistral accepts.
const digestLength = 9

// respell derives a portable name from s: what fits of it, then a digest. The
// same s gives the same name on every turn, which keeps prompt caches warm.
func respell(s string, attempt, limit int) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(attempt) + ":" + s))
	stem := strings.Map(func(c rune) rune {
		if unportable(c) {
			return '_'
		}
		return c
	}, s+"_")
	return stem[:min(len(stem), limit-digestLength)] + hex.EncodeToString(sum[:])[:digestLength]
}

// callIDs returns the id that the upstream is given for each call. Some servers
// number their calls afresh every turn, and others refuse an id they have seen.
func (r *request) callIDs(limit int) map[*call]string {
	ids, taken := map[*call]string{}, map[string]bool{}
	for _, t := range r.turns {
		for _, c := range t.calls {
			id := portable(c.id, limit)
			if limit == digestLength {
				id = respell(c.id, 0, limit)
			}
			for attempt := len(ids); taken[id]; attempt++ {
				id = respell(c.id, attempt, limit)
			}
			ids[c], taken[id] = id, true
		}
	}
	return ids
}
