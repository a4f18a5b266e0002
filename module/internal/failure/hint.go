package failure

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// headerWait returns the wait that an error's headers name, or zero.
func (r report) headerWait(now time.Time) time.Duration {
	return cmp.Or(scaled(r.header.Get("Retry-After-Ms"), time.Millisecond), until(r.header.Get("Retry-After"), now))
}

// A Bucket is one rate limit, as response headers report it.
type Bucket struct {
	Limit     float64       // zero if not given
	Remaining float64       // negative if not given
	Reset     time.Duration // zero if not given
}

// Share returns how much of the limit is left, from 0 to 1. Without a limit to
// divide by, it still grows with what remains.
func (b Bucket) Share() float64 {
	const typicalLimit = 1000
	switch {
	case b.Remaining < 0:
		return 1
	case b.Limit == 0:
		return b.Remaining / (b.Remaining + typicalLimit)
	}
	return min(1, b.Remaining/b.Limit)
}

var bucketHeaders = []struct{ limit, remaining, reset string }{
	{"X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests", "X-Ratelimit-Reset-Requests"},
	{"X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens", "X-Ratelimit-Reset-Tokens"},
	{"X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset"},
	{"Anthropic-Ratelimit-Requests-Limit", "Anthropic-Ratelimit-Requests-Remaining", "Anthropic-Ratelimit-Requests-Reset"},
	{"Anthropic-Ratelimit-Tokens-Limit", "Anthropic-Ratelimit-Tokens-Remaining", "Anthropic-Ratelimit-Tokens-Reset"},
	{"Anthropic-Ratelimit-Input-Tokens-Limit", "Anthropic-Ratelimit-Input-Tokens-Remaining", "Anthropic-Ratelimit-Input-Tokens-Reset"},
	{"Anthropic-Ratelimit-Output-Tokens-Limit", "Anthropic-Ratelimit-Output-Tokens-Remaining", "Anthropic-Ratelimit-Output-Tokens-Reset"},
}

// Buckets returns the rate limits that a response reports.
func Buckets(header http.Header, now time.Time) []Bucket {
	var buckets []Bucket
	for _, names := range bucketHeaders {
		if header[names.remaining] == nil && header[names.reset] == nil {
			continue
		}
		b := Bucket{Remaining: -1, Reset: until(header.Get(names.reset), now)}
		if remaining, ok := number(header.Get(names.remaining)); ok {
			b.Remaining = remaining
		}
		b.Limit, _ = number(header.Get(names.limit))
		buckets = append(buckets, b)
	}
	return buckets
}

// emptyBucketReset returns how long until no bucket is empty.
func emptyBucketReset(header http.Header, now time.Time) (wait time.Duration) {
	for _, b := range Buckets(header, now) {
		if b.Remaining == 0 {
			wait = max(wait, b.Reset)
		}
	}
	return wait
}

// until reads a span or a moment in any of the forms that providers use. It
// is zero for one that is past.
func until(value string, now time.Time) time.Duration { return max(0, offset(value, now)) }

func offset(value string, now time.Time) time.Duration {
	if value == "" {
		return 0
	}
	if n, ok := number(value); ok {
		switch {
		case n > 1e12 && n < 1e13:
			return time.UnixMilli(int64(n)).Sub(now)
		case n > 1e9 && n < 1e10:
			return time.Unix(int64(n), 0).Sub(now)
		}
		return scaled(value, time.Second)
	}
	if span, err := time.ParseDuration(value); err == nil {
		return span
	}
	if moment, err := time.Parse(time.RFC3339, value); err == nil {
		return moment.Sub(now)
	}
	if moment, err := http.ParseTime(value); err == nil {
		return moment.Sub(now)
	}
	return 0
}

// number reads a count, which is finite and not negative.
func number(value string) (float64, bool) {
	n, err := strconv.ParseFloat(value, 64)
	if ok := err == nil && n >= 0 && n < 1e300; !ok {
		return 0, false
	}
	return n, true
}

func scaled(value string, unit time.Duration) time.Duration {
	const longest = 365 * 24 * time.Hour // keeps the product from overflowing
	n, _ := number(value)
	return time.Duration(min(n*float64(unit), float64(longest)))
}

var (
	waitWording = regexp.MustCompile(`(?:try again|retry) (?:in|after) ` +
		`(?:((?:[\d.]+(?:ms|s|m|h))+)\b|([\d.]+) ?(millisecond|sec|min|hour|day))`)
	waitUnits = map[string]time.Duration{
		"millisecond": time.Millisecond, "sec": time.Second, "min": time.Minute, "hour": time.Hour, "day": 24 * time.Hour,
	}
)

// wordedWait returns the wait that an error's message names, or zero.
func (r report) wordedWait() time.Duration {
	found := waitWording.FindStringSubmatch(r.words)
	if found == nil {
		return 0
	}
	if span, err := time.ParseDuration(found[1]); err == nil {
		return span
	}
	return scaled(found[2], waitUnits[found[3]])
}
