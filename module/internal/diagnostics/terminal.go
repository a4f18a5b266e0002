// Package diagnostics builds the response to a request that got no answer,
// whatever the strategy or the depth.
package diagnostics

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// Facts are all that a terminal failure is built from.
type Facts struct {
	Operation *protocol.Operation
	Receipt   *receipt.Receipt
	Causes    Causes
	Redact    failure.Redactor

	// ClientFull is whether the client was at its limit.
	ClientFull bool

	// ShuttingDown is whether it was ended so that the process can exit.
	ShuttingDown bool

	// Limit is set if the client's budget or rate limit kept the request out.
	Limit *ledger.Refusal

	// HasAuto is whether the client could ask for another combo named auto.
	HasAuto bool
}

// Causes are why a request got no answer, beyond what its receipt says.
type Causes struct {
	// Failures has one entry for each of the receipt's attempts: nil for those
	// that did not fail.
	Failures []*failure.Failure

	TimedOut bool

	// Back is when the first target that is waiting may be tried again.
	Back time.Time

	// Panic is a fault of ours or of a strategy's, with its stack.
	Panic error
}

// A verdict is one row of the table of terminal reasons.
type verdict struct {
	reason string
	status int
	err    protocol.Error // its code defaults to the reason
	hint   *Hint
}

// The recovery actions.
const (
	retry       = "retry"
	wait        = "wait"
	switchCombo = "switch-combo"
	tryAuto     = "try-auto"
)

const (
	quotaExhausted  = "quota_exhausted"
	requestRejected = "request_rejected"

	// unknownWait is advised when a limit has not said how long it lasts.
	unknownWait = 5 * time.Second
)

var incapable = []receipt.Why{
	receipt.ContextWindow, receipt.Vision, receipt.Tools, receipt.Untranslatable, receipt.ForeignState, receipt.Unpriced,
	receipt.DifferentModel,
}

// judge returns the first verdict that fits.
func (f Facts) judge() verdict {
	failures := f.failures()
	every := func(reasons ...failure.Reason) bool { return len(failures) > 0 && only(failures, reasons...) }
	policy := slices.IndexFunc(failures, func(x *failure.Failure) bool { return x.Reason == failure.ContentPolicy })
	say := func(message string) protocol.Error { return protocol.Error{Message: message} }

	switch {
	case f.Limit != nil:
		return limited(f.Limit)

	case f.ShuttingDown:
		return verdict{string(failure.ShuttingDown), http.StatusServiceUnavailable,
			say("The gateway is shutting down"), hint(retry, "Send the request again.", 0)}

	case f.Causes.TimedOut:
		return verdict{"combo_timeout", http.StatusGatewayTimeout,
			say("No target showed output before the combo's timeout"),
			hint(retry, "Send the request again; if it needs longer, raise the combo's timeout.", 0)}

	case len(failures) > 0 && failures[len(failures)-1].Reason == failure.ReasoningExhausted:
		return verdict{"reasoning_budget_exhausted", http.StatusServiceUnavailable,
			say("The model spent its whole token limit on reasoning and gave no answer; raise max_tokens"),
			hint(switchCombo, "Raise max_tokens, or ask a combo whose models reason less.", 0)}

	case len(failures) > 0 && failures[len(failures)-1].Reason == failure.BuffersFull:
		return verdict{string(failure.BuffersFull), http.StatusServiceUnavailable,
			say("The gateway has no room to hold this answer: max_buffered is reached"),
			hint(wait, "Send the request again shortly.", time.Second)}

	case f.Receipt.Refused:
		return verdict{"max_attempts_exceeded", http.StatusServiceUnavailable,
			protocol.Error{Message: "Maximum combo retry limit reached", Code: "service_unavailable"},
			hint(retry, "The combo used all its attempts. Wait, then send the request again.", 30*time.Second)}

	case every(failure.ContextOverflow) || len(failures) == 0 && f.tooLongForAll():
		err := say("The prompt exceeds the context window of every target: " + f.story())
		if len(failures) > 0 {
			err = f.upstreamError(failures[0])
		}
		err.Code = "" // Codex knows an overflow only by our reason
		return verdict{"context_length_exceeded", http.StatusBadRequest, err,
			hint(switchCombo, "Shorten the conversation, or ask a combo with a larger context window.", 0)}

	case policy >= 0 || every(failure.RequestRejected, failure.ContextOverflow):
		rejection := failures[max(policy, 0)]
		status := rejection.Status
		if status/100 != 4 {
			status = http.StatusBadRequest
		}
		return verdict{requestRejected, status, f.upstreamError(rejection), nil}

	case every(failure.QuotaExhausted):
		message := "Every target is out of quota"
		if slices.ContainsFunc(failures, func(x *failure.Failure) bool { return !x.BlamesTarget() }) {
			message = "No target has the credit for this request; a lower token limit may fit"
		}
		return verdict{quotaExhausted, http.StatusTooManyRequests,
			protocol.Error{Message: message, Type: "insufficient_quota", Code: "insufficient_quota"},
			hint(switchCombo, "Ask another combo, or add credit to this one's providers.", 0)}

	case f.allCoolingDown():
		return verdict{"all_targets_cooling_down", http.StatusTooManyRequests,
			protocol.Error{Message: "Every target is rate limited or cooling down", Code: "rate_limit_exceeded"},
			hint(wait, "Wait until a target is back, then send the request again.", f.untilBack())}

	case len(failures) == 0 && len(f.Receipt.Excluded) > 0 && f.excludedOnly(incapable...):
		return verdict{"capability_mismatch", http.StatusBadRequest,
			say("No target can take this request: " + f.story()),
			hint(switchCombo, "Ask a combo whose models support what this request needs.", 0)}

	case f.ClientFull:
		return laneFull("This client key has as many requests in flight as it may")

	case len(failures) == 0:
		return verdict{"all_targets_skipped", http.StatusServiceUnavailable,
			say("No target could be tried: " + f.story()),
			hint(retry, "The targets are busy. Send the request again shortly.", 0)}
	}

	next := hint(retry, "Send the request again; if it keeps failing, check the providers that were tried.", 0)
	if f.HasAuto {
		next = hint(tryAuto, `Send the request again with the model "auto".`, 0)
	}
	return verdict{"all_models_failed", http.StatusBadGateway, say("Every target failed: " + f.story()), next}
}

func hint(action, nextStep string, after time.Duration) *Hint {
	return &Hint{action, nextStep, int(min(math.Ceil(after.Seconds()), maxRetryAfter))}
}

// failures returns the attempts' failures, less those that we called off.
func (f Facts) failures() []*failure.Failure {
	return slices.DeleteFunc(slices.Clone(f.Causes.Failures), func(x *failure.Failure) bool { return x == nil || x.CalledOff() })
}

func only(failures []*failure.Failure, reasons ...failure.Reason) bool {
	return !slices.ContainsFunc(failures, func(x *failure.Failure) bool { return !slices.Contains(reasons, x.Reason) })
}

func (f Facts) excludedOnly(reasons ...receipt.Why) bool {
	return !slices.ContainsFunc(f.Receipt.Excluded, func(e receipt.Exclusion) bool { return !slices.Contains(reasons, e.Reason) })
}

func (f Facts) tooLongForAll() bool {
	return f.excludedOnly(receipt.ContextWindow, receipt.ForeignState) && !f.excludedOnly(receipt.ForeignState)
}

// allCoolingDown goes by the last word of each target and key.
func (f Facts) allCoolingDown() bool {
	type keyModel struct {
		target string
		key    int
	}
	limited := make(map[keyModel]bool)
	for i, x := range f.Causes.Failures {
		if a := f.Receipt.Attempts[i]; x != nil && !x.CalledOff() {
			limited[keyModel{a.Model, a.Key}] = x.Reason == failure.RateLimited || x.Reason == failure.QuotaExhausted
		}
	}
	for _, is := range limited {
		if !is {
			return false
		}
	}
	// Targets that cannot take the request do not make waiting any less useful.
	return (len(limited) > 0 || !f.excludedOnly(incapable...)) &&
		f.excludedOnly(append([]receipt.Why{receipt.CoolingDown, receipt.Exhausted}, incapable...)...)
}

func (f Facts) untilBack() time.Duration {
	if f.Causes.Back.IsZero() {
		return unknownWait
	}
	return max(time.Second, time.Until(f.Causes.Back))
}

// upstreamError keeps an upstream's own words, by which agents recover.
func (f Facts) upstreamError(x *failure.Failure) protocol.Error {
	said := f.Redact.Detail(x.Upstream)
	message := cmp.Or(said.Message, "The upstream refused the request: "+string(x.Reason))
	return protocol.Error{Message: message, Type: said.Type, Param: said.Param, Code: said.Code}
}

// story lists who failed or was passed over. Some clients show only the message.
func (f Facts) story() string {
	const most = 12
	var parts []string
	for _, a := range f.Receipt.Attempts {
		if a.Reason != "" {
			parts = append(parts, fmt.Sprintf("%s (%d %s)", failure.Clamp(a.Model, maxModel), a.Status, a.Reason))
		}
	}
	for _, e := range f.Receipt.Excluded {
		why := strings.TrimSuffix(string(e.Reason)+": "+e.Message, ": ")
		parts = append(parts, fmt.Sprintf("%s (%s)", newExclusion(e).target(), why))
	}
	if len(parts) > most {
		parts = append(parts[:most], fmt.Sprintf("and %d more", len(parts)-most))
	}
	return strings.Join(parts, ", ")
}

// Unserved reports whether the endpoint is one that none of the targets has.
func (f Facts) Unserved() bool {
	failures := f.failures()
	return f.Operation.Optional && !f.ClientFull && !f.ShuttingDown && f.Limit == nil && !f.Causes.TimedOut && !f.Receipt.Refused &&
		f.excludedOnly(receipt.Untranslatable) &&
		!slices.ContainsFunc(failures, func(x *failure.Failure) bool { return x.Status != http.StatusNotFound })
}
