package failure

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A rule gives a reason to an error that has any one of its signals.
type rule struct {
	reason   Reason
	statuses []int
	codes    []string       // whole values of code, type and the like, in lower case
	wording  *regexp.Regexp // found in the message, in lower case
}

func wording(phrases ...string) *regexp.Regexp {
	return regexp.MustCompile(strings.Join(phrases, "|"))
}

// rules holds all that is known of how providers word their errors. The first
// that fits wins.
var rules = []rule{
	{
		reason: ContentPolicy,
		codes: []string{
			"content_filter", "content_policy_violation", "invalid_prompt", "cyber_policy", "bio_policy",
			"moderation_blocked", "responsibleaipolicyviolation",
		},
		wording: wording("content exists risk", "content_policy_violation", "content management policy",
			"content filtering policy", "violating our usage polic"),
	},
	{
		reason:   QuotaExhausted,
		statuses: []int{http.StatusPaymentRequired},
		codes: []string{
			"insufficient_quota", "credit_balance_exhausted", "organization_spend_limit_exceeded",
			"project_spend_limit_exceeded", "billing_hard_limit_reached", "billing_error",
			"enforced_spend_limit_reached", "usage_limit_reached",
		},
		wording: wording("credit balance is too low", "reached your specified .{0,40}usage limits",
			"used all available credits", "out of credits", "insufficient[ _](quota|credits?|balance)",
			"exceeded your current quota", "spend(ing)? limit", "billing hard limit"),
	},
	{
		reason:   AuthFailed,
		statuses: []int{http.StatusUnauthorized, http.StatusForbidden},
		codes:    []string{"invalid_api_key", "api_key_invalid", "authentication_error", "permission_error"},
		wording:  wording("api key not valid", "api_key_invalid", "(incorrect|invalid) (x-)?api[ -]key", "api key expired"),
	},
	{
		reason:   RateLimited,
		statuses: []int{http.StatusTooManyRequests},
		codes:    []string{"rate_limit_exceeded", "rate_limit_error", "resource_exhausted", "too_many_requests"},
		wording:  wording("rate[ -]limit(ed| reached| exceeded)", "too many requests"),
	},
	{
		reason:   ModelUnavailable,
		statuses: []int{http.StatusNotFound, http.StatusGone},
		codes:    []string{"model_not_found", "invalid_model", "deploymentnotfound", "model_decommissioned", "not_found_error"},
		wording: wording("(unknown|invalid|no such) model\\b", "not a valid model",
			`\bmodel:? (\S+ )?(was |is |does )?not (exist|found)`),
	},
	{
		reason: ContextOverflow,
		codes:  []string{"context_length_exceeded", "exceed_context_size_error"},
		wording: wording("context_length_exceeded", "maximum context length", "exceeds? the context window",
			"prompt is too long", "exceeds the maximum number of tokens", "maximum prompt length",
			"reduce the length of the messages", "too large for model", "longer than the context length",
			"context size has been exceeded", "exceeds the available context size", "exceed context limit"),
	},
	{
		reason:   UpstreamError,
		statuses: []int{http.StatusRequestTimeout, 498}, // 498 is Groq out of capacity
		codes:    []string{"server_is_overloaded", "overloaded_error", "capacity_exceeded"},
	},
}

// llamaOverflow is the one error under a 5xx that is the request's fault.
var llamaOverflow = rule{
	codes:   []string{"exceed_context_size_error"},
	wording: wording("context size has been exceeded"),
}

func (r rule) fits(status int, d Detail, message string) bool {
	return slices.Contains(r.statuses, status) || d.hasCode(r.codes...) ||
		r.wording != nil && r.wording.MatchString(message)
}

// Classify reads an error from its status, headers and body together. The
// status is a 2xx for an error that came in a reply's body or in a stream.
func Classify(status int, header http.Header, body []byte) *Failure {
	f := &Failure{Status: status, Upstream: parseDetail(body)}
	f.Wait = retryHint(header, f.Upstream, time.Now())
	f.Reason = reasonFor(status, f.Upstream, f.Wait)
	if succeeded(status) {
		f.Status = http.StatusBadGateway
	}
	return f
}

func succeeded(status int) bool { return status/100 == 2 }

func reasonFor(status int, d Detail, wait time.Duration) Reason {
	message := strings.ToLower(d.Message)
	switch {
	case succeeded(status):
		if t, ok := ParseTransport(d.Code); ok {
			return Reason(t)
		}
		status = d.status
	case status >= 500 && llamaOverflow.fits(status, d, message):
		return ContextOverflow
	case status/100 != 4:
		return UpstreamError
	}
	if d.moderated && status == http.StatusForbidden {
		return ContentPolicy
	}
	for _, r := range rules {
		if !r.fits(status, d, message) {
			continue
		}
		if r.reason == QuotaExhausted && wait > 0 && wait < time.Hour {
			return RateLimited // a quota that is back in minutes is a rate
		}
		return r.reason
	}
	if status/100 == 4 || status == 0 && d.hasCode("invalid_request_error", "invalid_encrypted_content") {
		return RequestRejected
	}
	return UpstreamError
}
