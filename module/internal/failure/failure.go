// Package failure says why an attempt failed and what follows from that.
package failure

import (
	"net/http"
	"time"
)

// A Reason is why an attempt failed, as diagnostics and receipts spell it.
type Reason string

// The reasons, less the three of Transport.
const (
	QuotaExhausted     Reason = "quota_exhausted"
	AuthFailed         Reason = "auth_failed"
	RateLimited        Reason = "rate_limited"
	ModelUnavailable   Reason = "model_unavailable"
	UpstreamError      Reason = "upstream_error"
	ConnectFailed      Reason = "connect_failed"
	ContextOverflow    Reason = "context_overflow"
	RequestRejected    Reason = "request_rejected"
	ContentPolicy      Reason = "content_policy"
	EmptyOutput        Reason = "empty_output"
	InvalidResponse    Reason = "invalid_response"
	ReasoningExhausted Reason = "reasoning_exhausted"
	UnknownFinish      Reason = "unknown_finish"
	CutShort           Reason = "cut_short"
	InvalidAnswer      Reason = "invalid_answer"
	BuffersFull        Reason = "buffers_full"
	HedgeLost          Reason = "hedge_lost"
	Cancelled          Reason = "cancelled"
	ShuttingDown       Reason = "shutting_down"
)

// Transport is a way for a stream to die. A gateway in front of the provider
// may report one of these, and it counts as if we had seen it happen.
type Transport Reason

// The transport reasons.
const (
	AdapterEOF           Transport = "adapter_eof"
	MissingTerminalEvent Transport = "missing_terminal_event"
	UpstreamStallTimeout Transport = "upstream_stall_timeout"
)

var transports = map[Transport]string{
	AdapterEOF:           "the connection to the upstream broke",
	MissingTerminalEvent: "the upstream ended its reply early",
	UpstreamStallTimeout: "the upstream stalled",
}

// ParseTransport returns the transport reason of that name, if there is one.
func ParseTransport(name string) (Transport, bool) {
	for t := range transports {
		if string(t) == name {
			return t, true
		}
	}
	return "", false
}

// Failure returns a failure for this reason.
func (t Transport) Failure() *Failure { return New(Reason(t), transports[t]) }

// Statuses that mean what 503 does.
const (
	statusOverCapacity = 498 // Groq
	statusOverloaded   = 529 // Anthropic
)

// StatusCancelled is the status of an attempt or request that was called off.
const StatusCancelled = 499

// A Failure is an attempt's classified failure. It is not changed once made.
type Failure struct {
	Reason Reason

	// Status is the upstream's, or 502 if it sent none or failed under a 2xx.
	Status int

	// Wait is how long the target is to be passed over, or zero.
	Wait time.Duration

	// Suspect is the wait that a 5xx named, or zero. One request may have
	// caused that error, so it is only grounds for suspicion.
	Suspect time.Duration

	// Note is our own account, for a failure that the upstream did not explain.
	Note string

	// Upstream is what the upstream said, unredacted.
	Upstream Detail

	// Excused marks a failure that the request brought on itself.
	Excused bool

	report   *report // nil for a failure that we found ourselves
	unproven bool    // the reason rests on words that may be the request's
}

// New returns a failure that we found ourselves.
func New(reason Reason, note string) *Failure {
	f := &Failure{Reason: reason, Status: http.StatusBadGateway, Note: note}
	switch reason {
	case HedgeLost, Cancelled:
		f.Status = StatusCancelled
	case ShuttingDown:
		f.Status = http.StatusServiceUnavailable
	}
	return f
}

func (f *Failure) Error() string { return string(f.Reason) }

// RetryHint returns the wait that the upstream named, of either kind, or zero.
func (f *Failure) RetryHint() time.Duration { return max(f.Wait, f.Suspect) }

// CalledOff reports whether we ended the attempt, through no fault of its own.
func (f *Failure) CalledOff() bool {
	return f.Reason == HedgeLost || f.Reason == Cancelled || f.Reason == ShuttingDown
}

// BlamesTarget reports whether the failure says anything about how the next
// request would fare.
func (f *Failure) BlamesTarget() bool {
	switch f.Reason {
	case ContextOverflow, RequestRejected, ContentPolicy, ReasoningExhausted, CutShort, InvalidAnswer, BuffersFull:
		return false
	case RateLimited:
		if f.meant() == http.StatusRequestEntityTooLarge && f.Wait == 0 {
			return false // this request is too large for the limit; smaller ones pass
		}
	}
	return !f.Excused && !f.CalledOff()
}

// BlamesKey reports whether another key of the same provider could do better.
func (f *Failure) BlamesKey() bool {
	return f.Reason == QuotaExhausted && !f.Excused || f.Reason == AuthFailed || f.Reason == RateLimited
}

// SpoilsKey reports whether the key would fail for every model. A 403 often
// concerns one model only.
func (f *Failure) SpoilsKey() bool {
	return !f.Excused && !f.unproven &&
		(f.Reason == QuotaExhausted || f.Reason == AuthFailed && f.meant() != http.StatusForbidden)
}

func (f *Failure) meant() int {
	if f.report == nil {
		return f.Status
	}
	return f.report.meant()
}

// Transient reports whether the same attempt could succeed in a moment.
func (f *Failure) Transient() bool {
	switch f.Status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout, statusOverCapacity, statusOverloaded:
		_, transport := ParseTransport(string(f.Reason))
		return transport || f.Reason == UpstreamError || f.Reason == RateLimited || f.Reason == ConnectFailed
	}
	return false
}
