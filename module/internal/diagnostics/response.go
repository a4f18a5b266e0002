package diagnostics

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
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

// A Response is the error that ends a request which got no answer.
type Response struct {
	// Break has the status and the body.
	protocol.Break

	// Header has what goes with it, if it is sent as a response of its own.
	Header http.Header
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
	Replica    int    `json:"replica,omitempty"`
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

// Terminal returns the response to a request that got no answer. It also puts the
// status and the terminal reason in the receipt.
func Terminal(f Facts) Response {
	r := f.Receipt
	response := Response{Header: http.Header{TraceHeader: {r.Trace}}}

	// The first three have no diagnostics, as they are not about the targets.
	var v verdict
	switch {
	case f.Causes.Panic != nil:
		v = verdict{reason: "internal_error", status: http.StatusInternalServerError}
		v.err.Message = "The gateway failed; its log has the cause under trace " + r.Trace
	case f.ClientLeft:
		v = verdict{reason: string(failure.Cancelled), status: failure.StatusCancelled}
		v.err.Message = failure.CancelledMessage
	case f.KeyRevoked:
		v = verdict{reason: "invalid_api_key", status: http.StatusUnauthorized}
		v.err.Message = "This client key has been revoked"
		response.Header.Set("WWW-Authenticate", "Bearer")
	case f.unserved():
		v = verdict{reason: "not_found", status: http.StatusNotFound}
		v.err.Message = "No target of this combo serves " + f.Operation.Path
	default:
		v = f.orNotFound(f.judge())
		r.LimitOf = f.sharedLimit()
		d := newDiagnostics(r, v)
		beside, _ := json.Marshal(Details{Diagnostics: d, RecoveryHint: v.hint}) // Strings and numbers cannot fail.
		response.Beside = rawjson.ValueOf(beside)
		d.setHeaders(response.Header)
		setCommonHeaders(response.Header, r)
		response.Header.Set("X-Request-Id", r.Trace) // It is the one header that Codex shows.
	}

	if v.reason != requestRejected { // A rejection keeps the provider's code, even if that is none.
		v.err.Code = cmp.Or(v.err.Code, v.reason)
	}
	r.Status, r.TerminalReason = v.status, v.reason
	response.Status, response.Error = v.status, f.Operation.Protocol.Word(v.status, v.err)
	return response
}

func newDiagnostics(r *receipt.Receipt, v verdict) Diagnostics {
	d := Diagnostics{
		PoolSize:       r.PoolSize,
		Attempted:      r.Attempted(),
		TerminalReason: v.reason,
		Recovery:       v.hint,

		// The lists are never null.
		Excluded:     []Exclusion{},
		AttemptOrder: []Attempt{},
	}
	for _, a := range r.Attempts[:min(len(r.Attempts), maxEntries)] {
		d.AttemptOrder = append(d.AttemptOrder, newAttempt(a))
	}
	for _, e := range r.Excluded[:min(len(r.Excluded), maxEntries)] {
		d.Excluded = append(d.Excluded, newExclusion(e))
	}
	return d
}

func newAttempt(a *receipt.Attempt) Attempt {
	entry := Attempt{Provider: failure.Clamp(a.Provider, maxProvider), Model: failure.Clamp(a.Model, maxModel)}
	if !a.IsRef() {
		entry.Key, entry.Status, entry.Reason = a.Key, a.Status, string(a.Reason)
		entry.Replica = a.Replica
		entry.DurationMs = new(a.Duration.Milliseconds())
	}
	return entry
}

func newExclusion(e receipt.Exclusion) Exclusion {
	return Exclusion{
		Provider: failure.Clamp(e.Provider, maxProvider),
		Model:    failure.Clamp(e.Model, maxModel),
		Reason:   string(e.Reason),
	}
}

func (e Exclusion) target() string {
	if e.Model == "" {
		return e.Provider
	}
	return e.Provider + "/" + e.Model
}
