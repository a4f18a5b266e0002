package failure

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A class is a set of the ways in which an error can arrive.
type class uint8

const (
	// outage is a 3xx or a 5xx.
	outage class = 1 << iota
	// limit is a 402, a 429, or an error with the code of a quota or a rate limit.
	limit
	// refusal is any other 4xx.
	refusal
	// inStream is an error under a 2xx that gives no 4xx as its code.
	inStream

	notOutage = limit | refusal | inStream
)

// A rule gives a reason to an error that has any one of the rule's signals.
type rule struct {
	reason Reason

	// excused marks an error that the request brought on itself.
	excused bool

	// under is the classes of error that the rule applies to.
	under class

	// These three signals may count against the target. Errors quote requests, so
	// a code or wording is ignored if the request holds it too. Codes are compared
	// whole, and wording is looked for in the message. Both are in lower case.
	statuses []int
	codes    []string
	wording  *regexp.Regexp

	// These two signals spare the target, so they always count. Otherwise a client
	// could get the target blamed by putting the provider's own words in a request.
	// The pattern is looked for in the error's subject.
	about *regexp.Regexp
	when  func(report) bool
}

// fits reports whether the error has any of the rule's signals.
func (u rule) fits(r report) bool {
	if slices.Contains(u.statuses, r.meantStatus()) || r.hasCode(u.codes) {
		return true
	}
	if u.wording != nil && u.wording.MatchString(r.words) {
		return true
	}
	if u.about != nil && u.about.MatchString(r.subject) {
		return true
	}
	return u.when != nil && u.when(r)
}

// anyOf returns a pattern that matches any of these patterns.
func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(strings.Join(patterns, "|"))
}

var (
	quotaCodes = []string{
		"insufficient_quota", "credit_balance_exhausted", "organization_spend_limit_exceeded",
		"project_spend_limit_exceeded", "billing_hard_limit_reached", "billing_error",
		"enforced_spend_limit_reached", "usage_limit_reached",
	}
	rateCodes = []string{
		"rate_limit_exceeded", "rate_limit_error", "resource_exhausted", "too_many_requests", "throttlingexception",
	}
)

const (
	// llamaOverflow is how llama.cpp reports an overflow. It may do so under a 500.
	llamaOverflow = "exceed context size error|context size has been exceeded|increase the physical batch size"

	// overflow is how any provider says that a prompt is too long for the model.
	overflow = llamaOverflow +
		"|(prompt|input|messages|conversation) (is |are |was )?too long" +
		"|too many (prompt|input) tokens" +
		"|context (length|window) exceeded" +
		"|exceed(s|ed)? (the )?(model's )?(max |maximum |available )?context (window|length|size|limit)" +
		"|longer than the (model's )?context length" +
		"|maximum (context|prompt) length" +
		"|exceeds the maximum (number of tokens|allowed input length)" +
		"|reduce the length of the messages" +
		"|too large for model" +
		"|more than max tokens allowed"

	// unparsable says that the server could not parse the request, or the model's output.
	// A prompt can tell the model what to write, so the request is to blame for both.
	unparsable = `failed to parse (input|messages|tool|grammar)|json\.exception|error parsing tool call|` +
		"tool use failed|remaining in message header"

	// screened is a filter that only some providers have, so another target may answer.
	screened = "data inspection failed|sensitive words detected|image content policy"

	// An error that names a part of the request and has a complaint is about that part.
	part = `\b(item|file|pdf|thread|image|audio|video|media|document|container|conversation|previous response|` +
		`response with id|prompt with id|vector store|cached ?content|skill|tool|web search|beta|feature|capability|` +
		`service tier|parameter|field|value)s?\b`
	complaint = `\b(not? (\w+ )?(found|exist|supported|available|enabled|allowed|permitted|accessible)|no such|` +
		`unknown|invalid|unsupported|unexpected|incompatible|expired|disabled|empty|permissions?|access|too (large|small)|` +
		`(not|unable to|failed to) (be )?(find|load|read|decode|parse|process))`
)

// rules hold what is known of how providers word their errors. The first that fits wins.
var rules = slices.Concat(policyRules, requestRules, targetRules, fallbackRules)

// policyRules come first, because a refusal by moderation ends the whole request.
var policyRules = []rule{
	{
		reason: ContentPolicy,
		under:  notOutage,
		codes: []string{
			"content_filter", "content_policy_violation", "invalid_prompt", "cyber_policy", "bio_policy",
			"misalignment_policy_violation", "moderation_blocked", "responsibleaipolicyviolation",
		},
		wording: anyOf("content exists risk", "(content|misalignment)_policy_violation", "content management policy",
			"content filtering policy", "violating our usage polic", "violates usage guidelines"),
		when: report.isModerated,
	},
}

// requestRules find what this request brought on itself. They come before targetRules,
// because such an error often has the status of a bad key or of a limit.
var requestRules = []rule{
	{reason: ContextOverflow, under: outage, about: anyOf(llamaOverflow)},
	{reason: ContextOverflow, under: refusal | inStream, about: anyOf(overflow)},

	// This request costs more than the account has left. Cheaper requests pass.
	{
		reason:  QuotaExhausted,
		excused: true,
		under:   notOutage,
		about:   anyOf("requires more credits", "can only afford", "prompt tokens limit exceeded", "requires at least .* balance"),
	},
	// The limit is on this request's size or tier. Smaller or plainer requests pass.
	{
		reason:  RateLimited,
		excused: true,
		under:   limit,
		about:   anyOf("request too large", "(long|1m) context", "fast mode", `\bflex\b`),
		when:    report.isTooLargeForLimit,
	},
	// The limit is on one feature. Requests that do not use it pass.
	{reason: RateLimited, excused: true, under: limit, when: report.limitsOneFeature},

	// A client's beta header can draw this error from Anthropic.
	{reason: AuthFailed, excused: true, under: refusal, about: anyOf("oauth authentication is currently not supported")},

	// The rest of such an error may be the words of a server that the client chose.
	{
		reason: RequestRejected,
		under:  notOutage,
		about:  anyOf("mcp server", "while downloading", "(download|fetch|retrieve) (the )?(image|file|content|url)"),
	},
	{reason: RequestRejected, under: refusal | inStream, about: anyOf(screened)},
	{reason: UpstreamError, excused: true, under: outage, about: anyOf(screened)},

	// A prompt with code in it can set off a firewall.
	{reason: AuthFailed, excused: true, under: refusal, when: report.isFirewallPage},
	{reason: RequestRejected, under: refusal, about: anyOf(unparsable)},

	// Local servers answer many bad requests with a 500.
	{
		reason:  UpstreamError,
		excused: true,
		under:   outage | inStream,
		about:   anyOf(overflow, unparsable, "jinja", "raise exception", "chat template", ofTemplate.String()),
	},
	{
		reason:  UpstreamError,
		excused: true,
		under:   outage,
		about: anyOf("unsupported (param|content|value)", "input is not supported", "(load|decode|identify) image",
			"required for image input", "invalid (json )?schema", "validation errors? for", "invalid value"),
	},
}

// targetRules find what the provider says of the provider key or of the model.
var targetRules = []rule{
	{
		reason:   QuotaExhausted,
		under:    notOutage,
		statuses: []int{http.StatusPaymentRequired},
		codes:    quotaCodes,
		wording: anyOf("credit balance is too low", "reached your specified .{0,40}usage limits",
			"used all available credits", "out of credits", "insufficient[ _](quota|credits?|balance)",
			"exceeded your current quota", "spend(ing)? limit", "billing hard limit"),
	},
	{
		reason:   RateLimited,
		under:    notOutage,
		statuses: []int{http.StatusTooManyRequests},
		codes:    rateCodes,
		wording: anyOf("rate[ -]limit(ed| reached| exceeded)", "too many requests",
			`\blimit\b.{0,40}(try again|retry) (in|after) \d`),
	},
	{
		reason:  AuthFailed,
		under:   notOutage,
		codes:   []string{"invalid_api_key", "api_key_invalid"},
		wording: anyOf("api key not valid", "api_key_invalid", "(incorrect|invalid) (x-)?api[ -]key", "api key expired"),
	},
	{
		reason: ModelUnavailable,
		under:  notOutage,
		codes:  []string{"model_not_found", "invalid_model", "deploymentnotfound", "model_decommissioned"},
		wording: anyOf(`(unknown|invalid|no such) model([^\w-]|$)`, "not a valid model", "model identifier is invalid",
			`\bmodel:? (\S+ )?(was |is |does )?not (exist|found)`, "(supported|valid) (api )?model (names|ids) are"),
	},
}

// fallbackRules are the broad ones, for an error that no more exact rule knows.
var fallbackRules = []rule{
	// A 403 or a 404 may be about a part of the request, such as a file that it names.
	{
		reason: RequestRejected,
		under:  notOutage,
		about: anyOf(part+".*"+complaint, complaint+".*"+part, staleReasoning.String(),
			"(that|does not|doesn't) support", "can handle the requested", "no allowed providers",
			"must be verified to (stream|generate|use reasoning)", "supported in (the )?v1/"),
		when: report.blamesParam,
	},

	// Otherwise the status means what it usually does.
	{
		reason:   AuthFailed,
		under:    notOutage,
		statuses: []int{http.StatusUnauthorized, http.StatusForbidden},
		codes:    []string{"authentication_error", "permission_error"},
	},
	{
		reason:   ModelUnavailable,
		under:    notOutage,
		statuses: []int{http.StatusNotFound, http.StatusGone},
		codes:    []string{"not_found_error"},
	},
	{
		reason:   UpstreamError,
		under:    notOutage,
		statuses: []int{http.StatusRequestTimeout, statusOverCapacity},
		codes:    []string{"server_is_overloaded", "overloaded_error", "capacity_exceeded"},
	},
	{
		reason: RequestRejected,
		under:  refusal | inStream,
		about:  anyOf("invalid (request|argument|type|input)", "bad ?request", "validation ?(error|exception)", "extra inputs"),
		when:   func(r report) bool { return isClientError(r.meantStatus()) },
	},
}

// isModerated recognises OpenRouter's refusal, which has no code.
func (r report) isModerated() bool {
	return r.moderated && r.meantStatus() == http.StatusForbidden
}

// isTooLargeForLimit recognises Groq's error for a request with more tokens than a minute allows.
func (r report) isTooLargeForLimit() bool {
	return r.status == http.StatusRequestEntityTooLarge && r.Code == "rate_limit_exceeded"
}

// isFirewallPage recognises a 403 in HTML, which no provider's API sends.
func (r report) isFirewallPage() bool {
	return r.status == http.StatusForbidden && strings.HasPrefix(r.header.Get("Content-Type"), "text/html")
}

// blamesParam reports whether the error names a parameter that the client chose.
func (r report) blamesParam() bool {
	switch r.Param {
	case "", pythonNull, "model", "key":
		return false
	}
	return r.meantStatus() != http.StatusUnauthorized
}

// pythonNull is the param that some servers written in Python give when there is none.
const pythonNull = "None"

// knownStatus reports whether a rule lists the status.
func knownStatus(status int) bool {
	return slices.ContainsFunc(rules, func(u rule) bool { return slices.Contains(u.statuses, status) })
}

// knownCode reports whether a rule lists the code, or it is a transport reason.
func knownCode(code string) bool {
	if _, isTransport := ParseTransport(code); isTransport {
		return true
	}
	return slices.ContainsFunc(rules, func(u rule) bool { return slices.Contains(u.codes, code) })
}
