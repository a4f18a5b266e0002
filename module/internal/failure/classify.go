package failure

import (
	"cmp"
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

// The rules hold all that is known of how providers word their errors.
var (
	policy = rule{
		reason: ContentPolicy,
		codes: []string{
			"content_filter", "content_policy_violation", "invalid_prompt", "cyber_policy", "bio_policy",
			"moderation_blocked", "responsibleaipolicyviolation",
		},
		wording: wording("content exists risk", "content_policy_violation", "content management policy",
			"content filtering policy", "violating our usage polic"),
	}
	quota = rule{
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
	}
	key = rule{
		reason:   AuthFailed,
		statuses: []int{http.StatusUnauthorized, http.StatusForbidden},
		codes:    []string{"invalid_api_key", "api_key_invalid", "authentication_error", "permission_error"},
		wording:  wording("api key not valid", "api_key_invalid", "(incorrect|invalid) (x-)?api[ -]key", "api key expired"),
	}
	rate = rule{
		reason:   RateLimited,
		statuses: []int{http.StatusTooManyRequests},
		codes:    []string{"rate_limit_exceeded", "rate_limit_error", "resource_exhausted", "too_many_requests"},
		wording:  wording("rate[ -]limit(ed| reached| exceeded)", "too many requests"),
	}
	model = rule{
		reason:   ModelUnavailable,
		statuses: []int{http.StatusNotFound, http.StatusGone},
		codes:    []string{"model_not_found", "invalid_model", "deploymentnotfound", "model_decommissioned", "not_found_error"},
		wording: wording("(unknown|invalid|no such) model\\b", "not a valid model",
			`\bmodel:? (\S+ )?(was |is |does )?not (exist|found)`),
	}
	overflow = rule{
		reason: ContextOverflow,
		codes:  []string{"context_length_exceeded", "exceed_context_size_error"},
		wording: wording("context_length_exceeded", "maximum context length", "exceeds? the context window",
			"prompt is too long", "exceeds the maximum number of tokens", "maximum prompt length",
			"reduce the length of the messages", "too large for model", "longer than the context length",
			"context size has been exceeded", "exceeds the available context size", "exceed context limit"),
	}
	overload = rule{
		reason:   UpstreamError,
		statuses: []int{http.StatusRequestTimeout, 498}, // 498 is Groq out of capacity
		codes:    []string{"server_is_overloaded", "overloaded_error", "capacity_exceeded"},
	}
)

// rules are tried in this order, after policy and after a named short wait.
var rules = []rule{quota, key, rate, model, overflow, overload}

// llamaOverflow is the one error under a 5xx that is the request's fault.
var llamaOverflow = rule{
	reason:  ContextOverflow,
	codes:   []string{"exceed_context_size_error"},
	wording: wording("context size has been exceeded"),
}

// A report is an error as it came.
type report struct {
	status int
	header http.Header
	Detail

	// doubted reports whether a phrase in the message may not be the provider's.
	doubted func(phrase string) bool
}

// Classify reads an error from its status, headers and body together. The
// status is a 2xx for an error that came in a reply's body or in a stream.
func Classify(status int, header http.Header, body []byte) *Failure {
	return report{status, header, parseDetail(body), func(string) bool { return false }}.classify()
}

// Given returns the failure as it reads knowing the prompt. Validation errors
// quote the request, and a prompt that speaks of rate limits must not close a
// target to everyone, so wording that is also in the prompt does not count.
func (f *Failure) Given(request *Request) *Failure {
	if f == nil || f.report == nil || f.report.status == http.StatusTooManyRequests {
		return f
	}
	r := *f.report
	r.doubted = func(phrase string) bool {
		for text := range request.texts() {
			if strings.Contains(strings.ToLower(text), phrase) {
				return true
			}
		}
		return false
	}
	return r.classify()
}

func (r report) classify() *Failure {
	now := time.Now()
	stated, worded := r.statedWait(now), r.wordedWait()
	f := &Failure{Reason: r.reason(cmp.Or(stated, worded)), Status: r.status, Upstream: r.Detail}
	f.Wait = cmp.Or(stated, emptyBucketReset(r.header, now), worded)
	if r.meant() >= 500 {
		f.Wait, f.Suspect = 0, f.Wait
	}
	if r.status/100 == 2 {
		f.Status = http.StatusBadGateway
	}
	kept := r
	kept.doubted, f.report = nil, &kept // without the prompt
	return f
}

// meant returns the status that the provider sent, or would have but for a 200.
// It is zero if the error does not say.
func (r report) meant() int {
	if r.status/100 == 2 {
		return r.codeStatus
	}
	return r.status
}

var limitWording = wording(`\blimit`)

func (r report) reason(namedWait time.Duration) Reason {
	status := r.meant()
	switch t, transport := ParseTransport(r.Code); {
	case r.status/100 == 2 && transport:
		return Reason(t)
	case r.status >= 500 && r.fits(llamaOverflow):
		return ContextOverflow
	case r.status/100 != 2 && r.status/100 != 4:
		return UpstreamError
	case r.fits(policy) || r.moderated && status == http.StatusForbidden:
		return ContentPolicy
	case namedWait > 0 && namedWait < time.Hour && (r.fits(quota) || r.fits(rate) || r.says(limitWording) != nil):
		return RateLimited // whatever the limit, it is back in minutes
	}
	for _, rule := range rules {
		if r.fits(rule) {
			return rule.reason
		}
	}
	if status/100 == 4 || status == 0 && r.hasCode("invalid_request_error", "invalid_encrypted_content") {
		return RequestRejected
	}
	return UpstreamError
}

func (r report) fits(rule rule) bool {
	if slices.Contains(rule.statuses, r.meant()) || r.hasCode(rule.codes...) {
		return true
	}
	if rule.reason == ContextOverflow { // blames nobody, and long conversations do speak of it
		return rule.wording.MatchString(r.words)
	}
	return rule.wording != nil && r.says(rule.wording) != nil
}

// says returns the pattern's first match in the provider's own words, and its groups.
func (r report) says(pattern *regexp.Regexp) []string {
	if found := pattern.FindStringSubmatch(r.words); found != nil && !r.doubted(found[0]) {
		return found
	}
	return nil
}
