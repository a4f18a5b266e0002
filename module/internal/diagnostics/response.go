package diagnostics

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// What a response may hold, so that it suits any client and any proxy.
const (
	maxEntries        = 64
	maxProvider       = 64
	maxModel          = 96
	maxExcludedHeader = 900
	maxRetryAfter     = 3600

	// maxRetryAfterHeader is low because some SDKs sleep for any Retry-After.
	maxRetryAfterHeader = 60
)

// HeaderPrefix starts our headers. The names are OmniRoute's, so that clients
// written for it work.
const HeaderPrefix = "X-Omniroute-"

// Body is the body of a terminal failure.
type Body struct {
	protocol.Envelope
	Details
}

// Details are what a terminal failure has beside its error.
type Details struct {
	Diagnostics  Diagnostics `json:"diagnostics"`
	RecoveryHint *Hint       `json:"recovery_hint,omitempty"`
}

// Diagnostics says who was tried and why each failed.
type Diagnostics struct {
	PoolSize       int         `json:"poolSize"`
	Attempted      int         `json:"attempted"`
	Excluded       []Exclusion `json:"excluded"`
	AttemptOrder   []Attempt   `json:"attemptOrder"`
	TerminalReason string      `json:"terminalReason"`
	Recovery       *Hint       `json:"recovery,omitempty"`
}

// An Exclusion is a target or provider that was passed over.
type Exclusion struct {
	Provider string `json:"provider"`
	Model    string `json:"model,omitempty"`
	Reason   string `json:"reason"`
}

// An Attempt is a dispatch, or with only its first two fields a nested combo.
type Attempt struct {
	Provider   string `json:"provider"`
	Model      string `json:"model"`
	Key        int    `json:"key,omitempty"`
	Status     int    `json:"status,omitempty"`
	Reason     string `json:"reason,omitempty"`
	DurationMs *int64 `json:"durationMs,omitempty"`
}

// A Hint tells the client what to do next.
type Hint struct {
	Action            string `json:"action"`
	NextStep          string `json:"next_step"`
	RetryAfterSeconds int    `json:"retry_after_seconds,omitempty"`
}

// Terminal returns the status and body of a terminal failure, and sets its
// headers.
func Terminal(f Facts, header http.Header) (int, Body) {
	v, r := f.judge(), f.Receipt
	if v.reason != requestRejected { // whose error is all the upstream's
		v.err.Code = cmp.Or(v.err.Code, v.reason)
	}
	d := Diagnostics{
		PoolSize: r.PoolSize, Attempted: r.Attempted(), TerminalReason: v.reason, Recovery: v.hint,
		Excluded: []Exclusion{}, AttemptOrder: []Attempt{},
	}
	for _, a := range r.Attempts[:min(len(r.Attempts), maxEntries)] {
		d.AttemptOrder = append(d.AttemptOrder, newAttempt(a))
	}
	for _, e := range r.Excluded[:min(len(r.Excluded), maxEntries)] {
		d.Excluded = append(d.Excluded, newExclusion(e))
	}
	d.setHeaders(header)
	setCommonHeaders(header, r)
	header.Set("X-Request-Id", r.Trace) // the one header that Codex shows
	return v.status, Body{f.Operation.Protocol.Envelope(v.status, v.err), Details{d, v.hint}}
}

func newAttempt(a *receipt.Attempt) Attempt {
	entry := Attempt{Provider: failure.Clamp(a.Provider, maxProvider), Model: failure.Clamp(a.Model, maxModel)}
	if !a.IsRef() {
		entry.Key, entry.Status, entry.Reason = a.Key, a.Status, string(a.Reason)
		entry.DurationMs = new(a.Duration.Milliseconds())
	}
	return entry
}

func newExclusion(e receipt.Exclusion) Exclusion {
	return Exclusion{failure.Clamp(e.Provider, maxProvider), failure.Clamp(e.Model, maxModel), string(e.Reason)}
}

func (e Exclusion) target() string {
	if e.Model == "" {
		return e.Provider
	}
	return e.Provider + "/" + e.Model
}

func (d Diagnostics) setHeaders(header http.Header) {
	var excluded string
	for _, e := range d.Excluded {
		longer := strings.TrimPrefix(excluded+","+printable(e.target())+":"+e.Reason, ",")
		if len(longer) > maxExcludedHeader {
			break
		}
		excluded = longer
	}
	header.Set(HeaderPrefix+"Combo-Excluded", excluded)
	header.Set(HeaderPrefix+"Combo-Terminal-Reason", d.TerminalReason)
	if d.TerminalReason == quotaExhausted || d.TerminalReason == budgetExhausted {
		header.Set("X-Should-Retry", "false")
	}

	hint := d.Recovery
	if hint == nil {
		return
	}
	header.Set(HeaderPrefix+"Recovery-Action", hint.Action)
	header.Set(HeaderPrefix+"Recovery-Next-Step", hint.NextStep)
	if hint.RetryAfterSeconds > 0 {
		header.Set(HeaderPrefix+"Retry-After-Seconds", strconv.Itoa(hint.RetryAfterSeconds))
	}
	if hint.Action == wait && d.TerminalReason != budgetExhausted { // which a minute will not mend
		header.Set("Retry-After", strconv.Itoa(min(hint.RetryAfterSeconds, maxRetryAfterHeader)))
	}
}

// Success sets the headers that say who answered.
func Success(r *receipt.Receipt, header http.Header) {
	header[HeaderPrefix+"Provider"] = []string{printable(failure.Clamp(r.Provider, maxProvider))}
	header[HeaderPrefix+"Model"] = []string{printable(failure.Clamp(r.Model, maxModel))}
	setCommonHeaders(header, r)
}

// TraceHeader carries the id of a response's receipt.
const TraceHeader = HeaderPrefix + "Combo-Trace"

func setCommonHeaders(header http.Header, r *receipt.Receipt) {
	Opened(r, header)
	header[HeaderPrefix+"Combo-Attempted"] = []string{strconv.Itoa(r.Attempted())}
}

// Opened sets the headers that are known before any attempt has ended.
func Opened(r *receipt.Receipt, header http.Header) {
	header[HeaderPrefix+"Combo-Pool-Size"] = []string{strconv.Itoa(r.PoolSize)}
	header[TraceHeader] = []string{r.Trace}
}

func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if c < ' ' || c > '~' {
			return '?'
		}
		return c
	}, text)
}
