package failure

import (
	"net/http"
	"strings"
	"time"
)

// A Reason is why an attempt failed, as diagnostics and receipts spell it.
type Reason string

// These are the reasons. A broken stream has one of three more: see Transport.
const (
	// QuotaExhausted means that credit or a quota has run out for an hour or longer.
	QuotaExhausted Reason = "quota_exhausted"
	// AuthFailed means that the provider refused our credential.
	AuthFailed Reason = "auth_failed"
	// RateLimited means that the provider wants fewer requests or tokens for now.
	RateLimited Reason = "rate_limited"
	// ModelUnavailable means that the provider does not serve the model.
	ModelUnavailable Reason = "model_unavailable"
	// UpstreamError means that the provider is broken or overloaded.
	UpstreamError Reason = "upstream_error"
	// ConnectFailed means that no response came at all.
	ConnectFailed Reason = "connect_failed"
	// ContextOverflow means that the prompt is too long for the model.
	ContextOverflow Reason = "context_overflow"
	// RequestRejected means that the provider does not accept something in the request.
	RequestRejected Reason = "request_rejected"
	// ContentPolicy means that the provider's moderation refused the request.
	ContentPolicy Reason = "content_policy"
	// EmptyOutput means that the reply ended with no output.
	EmptyOutput Reason = "empty_output"
	// InvalidResponse means that the reply does not follow its protocol.
	InvalidResponse Reason = "invalid_response"
	// ReasoningExhausted means that the model spent its output on reasoning and gave no answer.
	ReasoningExhausted Reason = "reasoning_exhausted"
	// UnknownFinish means that the reply ended with a finish reason that we do not know.
	UnknownFinish Reason = "unknown_finish"
	// CutShort means that the answer stopped before it was complete.
	CutShort Reason = "cut_short"
	// InvalidAnswer means that the answer failed a check.
	InvalidAnswer Reason = "invalid_answer"
	// BuffersFull means that the gateway had no room to hold the reply.
	BuffersFull Reason = "buffers_full"
	// HedgeLost means that another attempt answered first.
	HedgeLost Reason = "hedge_lost"
	// Cancelled means that the request ended while the attempt was running.
	Cancelled Reason = "cancelled"
	// ShuttingDown means that the gateway is stopping.
	ShuttingDown Reason = "shutting_down"
)

// Transport is a way for a stream to die. A gateway in front of the provider
// may report one of these, and it counts as if we had seen it happen.
type Transport Reason

// These are the transport reasons.
const (
	AdapterEOF           Transport = "adapter_eof"
	MissingTerminalEvent Transport = "missing_terminal_event"
	UpstreamStallTimeout Transport = "upstream_stall_timeout"
)

// transports explains each transport reason.
var transports = map[Transport]string{
	AdapterEOF:           "the connection to the upstream broke",
	MissingTerminalEvent: "the upstream ended its reply early",
	UpstreamStallTimeout: "the upstream stalled",
}

// ParseTransport returns the transport reason of that name, if there is one.
func ParseTransport(name string) (Transport, bool) {
	// The constant is returned, because name may point into a buffer that is reused.
	for transport := range transports {
		if string(transport) == name {
			return transport, true
		}
	}
	return "", false
}

// Failure returns a failure for this reason.
func (t Transport) Failure() *Failure {
	return New(Reason(t), transports[t])
}

// Two vendors have statuses of their own that mean what 503 does.
const (
	statusOverCapacity = 498 // Groq
	statusOverloaded   = 529 // Anthropic
)

// StatusCancelled is the status of an attempt or request that was called off.
const StatusCancelled = 499

// CancelledMessage is for a client that is taken to have left, in case it is still reading.
const CancelledMessage = "The request was cancelled before its answer was complete. " +
	"A client must keep both directions of its connection open until then."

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

	// Note is our own explanation of a failure that the upstream did not explain.
	Note string

	// Upstream is what the upstream said. It may hold provider keys and parts of the request.
	Upstream Detail

	// Excused marks a failure that the request brought on itself.
	Excused bool

	// report is the error that was classified. It is nil for a failure that we found ourselves.
	report *report

	// unproven is set while the reason rests on words that may be quoted from the request.
	unproven bool

	// oneModel is set for a quota that leaves the provider key's other models open.
	oneModel bool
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

// Error returns only the reason, which is always safe to log.
func (f *Failure) Error() string {
	return string(f.Reason)
}

// RetryHint returns the wait that the upstream named, of either kind, or zero.
func (f *Failure) RetryHint() time.Duration {
	return max(f.Wait, f.Suspect)
}

// CalledOff reports whether we ended the attempt, through no fault of its own.
func (f *Failure) CalledOff() bool {
	return f.Reason == HedgeLost || f.Reason == Cancelled || f.Reason == ShuttingDown
}

// BlamesTarget reports whether the next request to the target is likely to fail
// too. Only such a failure counts against the target's health.
func (f *Failure) BlamesTarget() bool {
	switch f.Reason {
	case ContextOverflow, RequestRejected, ContentPolicy, ReasoningExhausted, CutShort, InvalidAnswer, BuffersFull:
		return false
	case RateLimited:
		// A 413 says that this request is too large for the limit. Smaller ones pass.
		if f.meantStatus() == http.StatusRequestEntityTooLarge && f.Wait == 0 {
			return false
		}
	}
	return !f.Excused && !f.CalledOff()
}

// MayLackConversation reports whether this is how a provider refuses to continue a
// conversation that it no longer has.
func (f *Failure) MayLackConversation() bool {
	return f.Reason == RequestRejected || f.Status == http.StatusNotFound
}

// SaysNotFound reports whether the provider refused the request for naming something
// that it does not have. OpenAI says so of a response under status 400.
func (f *Failure) SaysNotFound() bool {
	return f.Status == http.StatusNotFound || (f.Reason == RequestRejected && strings.HasSuffix(f.Upstream.Code, "not_found"))
}

// BlamesKey reports whether another key of the same provider could do better.
func (f *Failure) BlamesKey() bool {
	switch f.Reason {
	case AuthFailed, RateLimited:
		return true
	case QuotaExhausted:
		return !f.Excused
	}
	return false
}

// SpoilsKey reports whether the provider key would fail for every model.
func (f *Failure) SpoilsKey() bool {
	if f.Excused || f.unproven {
		return false
	}
	switch f.Reason {
	case QuotaExhausted:
		return !f.oneModel
	case AuthFailed:
		// A 403 often means only that the key may not use this model.
		return f.meantStatus() != http.StatusForbidden
	}
	return false
}

// Transient reports whether the same attempt could succeed in a moment.
func (f *Failure) Transient() bool {
	if !isTransientStatus(f.Status) {
		return false
	}
	if _, isTransport := ParseTransport(string(f.Reason)); isTransport {
		return true
	}
	return f.Reason == UpstreamError || f.Reason == RateLimited || f.Reason == ConnectFailed
}

func isTransientStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
		statusOverCapacity, statusOverloaded:
		return true
	}
	return false
}

// meantStatus is like Status, but for an error under a 2xx it is the status that the body gives.
func (f *Failure) meantStatus() int {
	if f.report == nil {
		return f.Status
	}
	return f.report.meantStatus()
}
