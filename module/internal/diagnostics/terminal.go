package diagnostics

import (
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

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
	quotaExhausted     = "quota_exhausted"
	requestRejected    = "request_rejected"
	contextExceeded    = "context_length_exceeded"
	capabilityMismatch = "capability_mismatch"
	allFailed          = "all_models_failed"

	// unknownWait is advised when a limit has not said how long it lasts.
	unknownWait = 5 * time.Second
)

// incapable are the exclusions that no amount of waiting would lift.
var incapable = []receipt.Why{
	receipt.ContextWindow, receipt.Vision, receipt.Tools, receipt.Untranslatable, receipt.ForeignState, receipt.Unpriced,
	receipt.DifferentModel,
}

// judge returns the first verdict that fits. Each is a terminal reason, a status, the
// error, and a hint of what the client should do.
func (f Facts) judge() verdict {
	failures := f.failures()
	every := func(reasons ...failure.Reason) bool { return len(failures) > 0 && only(failures, reasons...) }
	last := func(reason failure.Reason) bool {
		return len(failures) > 0 && failures[len(failures)-1].Reason == reason
	}
	policy := slices.IndexFunc(failures, func(x *failure.Failure) bool { return x.Reason == failure.ContentPolicy })
	say := func(message string) protocol.Error { return protocol.Error{Message: message} }

	switch {
	case f.Limit != nil:
		return limited(f.Limit)

	case f.ShuttingDown:
		return verdict{string(failure.ShuttingDown), http.StatusServiceUnavailable,
			say("The gateway is shutting down"), hint(retry, "Send the request again.", 0)}

	case f.onlyProviderLimits():
		return limited(f.Causes.ProviderLimit)

	case f.Causes.TimedOut:
		return verdict{"combo_timeout", http.StatusGatewayTimeout,
			say("No target showed output before the combo's timeout"),
			hint(retry, "Send the request again; if it needs longer, raise the combo's timeout.", 0)}

	case last(failure.ReasoningExhausted):
		return verdict{"reasoning_budget_exhausted", http.StatusServiceUnavailable,
			say("The model spent its whole token limit on reasoning and gave no answer; raise max_tokens"),
			hint(switchCombo, "Raise max_tokens, or ask a combo whose models reason less.", 0)}

	case last(failure.BuffersFull):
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
		err.Code = "" // Our reason becomes the code, which is the only one that Codex knows.
		return verdict{contextExceeded, http.StatusBadRequest, err,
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
		return verdict{receipt.AllCoolingDown, http.StatusTooManyRequests,
			protocol.Error{Message: "Every target is rate limited or cooling down", Code: "rate_limit_exceeded"},
			hint(wait, "Wait until a target is back, then send the request again.", f.untilBack())}

	case len(failures) == 0 && len(f.Receipt.Excluded) > 0 && f.excludedOnly(incapable...):
		return verdict{capabilityMismatch, http.StatusBadRequest,
			say("No target can take this request: " + f.story()),
			hint(switchCombo, "Ask a combo whose models support what this request needs.", 0)}

	case f.ClientFull:
		return laneFull("This client key has as many requests in flight as it may")

	case len(failures) == 0:
		return verdict{"all_targets_skipped", http.StatusServiceUnavailable,
			say("No target could be tried: " + f.story()),
			hint(retry, "The targets are busy. Send the request again shortly.", 0)}
	}
	return f.everyTargetFailed()
}

// everyTargetFailed returns the verdict of an outage.
func (f Facts) everyTargetFailed() verdict {
	next := hint(retry, "Send the request again; if it keeps failing, check the providers that were tried.", 0)
	if f.HasAuto {
		next = hint(tryAuto, `Send the request again with the model "auto".`, 0)
	}
	return verdict{allFailed, http.StatusBadGateway, protocol.Error{Message: "Every target failed: " + f.story()}, next}
}

// hint returns a hint. After is how long to wait, or zero.
func hint(action, nextStep string, after time.Duration) *Hint {
	return &Hint{Action: action, NextStep: nextStep, RetryAfterSeconds: int(min(math.Ceil(after.Seconds()), maxRetryAfter))}
}
