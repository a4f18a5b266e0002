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
	outage   class = 1 << iota // a 3xx or a 5xx
	limit                      // a 402, a 429, or a code of either
	refusal                    // any other 4xx
	inStream                   // under a 2xx, with no 4xx for its code
)

// A rule gives a reason to an error of its classes that has any one of its signals.
type rule struct {
	reason  Reason
	excused bool
	under   class

	// These count unless the request holds them too, since errors quote it.
	statuses []int
	codes    []string       // whole values of code, type and the like, in lower case
	wording  *regexp.Regexp // found in the message, in lower case

	// These spare the target, so they always count: else a client could get it
	// blamed by putting the provider's own words in a request.
	about *regexp.Regexp // found in the message or the codes, with spaces for underscores
	when  func(report) bool
}

func anyOf(phrases ...string) *regexp.Regexp {
	return regexp.MustCompile(strings.Join(phrases, "|"))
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
	staleReasoning = anyOf("invalid encrypted content", "could not decrypt the provided encrypted content",
		`array above max length.*input\[\d+\]\.content`, "invalid .?signature.? in .?thinking.? block",
		"bound to a different conversation", "(corrupted|invalid) thought signature", "thought signature is not valid",
		"invalid .?data.? in .?redacted thinking", `thinking\.(signature|thinking): field required`, `item with id .rs \S* not found`,
		"blocks in the latest assistant message cannot be modified", "of type .reasoning. was provided without",
		`(reasoning (content|details|text)|messages\W+\d+\W+(assistant\W+)?reasoning)\b.{0,40}(`+unsupportedWording+`)`,
		`(`+unsupportedWording+`).{0,60}\b(reasoning (content|details|text)|messages\W+\d+\W+reasoning)`)
	missingReasoning = anyOf("reasoning content is missing", "missing .?reasoning content", "reasoning content.{0,40}must be passed back")
	restricted       = anyOf("must be one of", "expected one of", "input should be", "(supported|valid) (values|levels)")
	unsupported      = anyOf(unsupportedWording, "is deprecated", "not enabled", "may not be enabled", "cannot both be specified",
		"may only be set to 1", `only [\d.]+ is allowed`, "only the default", "expected .thinking. or .redacted thinking.")
)

const (
	unsupportedWording = "unsupported|not (currently |yet )?support|n't support|unrecognized|extra inputs|extra forbidden|" +
		"(unknown|unexpected) (parameter|name|field|argument|keyword|key)"

	llamaOverflow = "exceed context size error|context size has been exceeded|increase the physical batch size"
	overflow      = llamaOverflow + "|context length exceeded|maximum context length|exceeds? the context (window|length)|" +
		"(prompt|input) is too long|exceeds the maximum number of tokens|maximum prompt length|" +
		"reduce the length of the messages|too large for model|longer than the (model's )?context length|" +
		"exceeds the available context size|exceed context limit|exceeds the maximum allowed input length|" +
		"more than max tokens allowed"
	unparsable = `failed to parse (input|messages|tool|grammar)|json\.exception|error parsing tool call|` +
		"tool use failed|remaining in message header"

	screened = "data inspection failed|sensitive words detected|image content policy" // another provider may not mind

	// An error that names a part of the request and has a complaint is about that part.
	part = `\b(item|file|pdf|thread|image|audio|video|media|document|container|conversation|previous response|` +
		`response with id|prompt with id|vector store|cached ?content|skill|tool|web search|beta|feature|capability|` +
		`service tier|parameter|field|value)s?\b`
	complaint = `\b(not? (\w+ )?(found|exist|supported|available|enabled|allowed|permitted|accessible)|no such|` +
		`unknown|invalid|unsupported|unexpected|incompatible|expired|disabled|empty|permissions?|access|too (large|small)|` +
		`(not|unable to|failed to) (be )?(find|load|read|decode|parse|process))`
)

// rules hold all that is known of how providers word their errors. The first
// that fits wins.
var rules = []rule{
	{reason: ContextOverflow, under: outage, about: anyOf(llamaOverflow)},
	{reason: ContentPolicy, under: ^outage,
		codes: []string{
			"content_filter", "content_policy_violation", "invalid_prompt", "cyber_policy", "bio_policy",
			"misalignment_policy_violation", "moderation_blocked", "responsibleaipolicyviolation",
		},
		wording: anyOf("content exists risk", "(content|misalignment)_policy_violation", "content management policy",
			"content filtering policy", "violating our usage polic", "violates usage guidelines"),
		when: func(r report) bool { return r.moderated && r.meant() == http.StatusForbidden }},

	// What this request brought on itself.
	{reason: ContextOverflow, under: refusal | inStream, about: anyOf(overflow)},
	{reason: QuotaExhausted, excused: true, under: ^outage, // cheaper requests pass
		about: anyOf("requires more credits", "can only afford", "prompt tokens limit exceeded", "requires at least .* balance")},
	{reason: RateLimited, excused: true, under: limit, // smaller or plainer requests pass
		about: anyOf("request too large", "(long|1m) context", "fast mode", `\bflex\b`),
		when: func(r report) bool {
			return r.status == http.StatusRequestEntityTooLarge && r.Code == "rate_limit_exceeded"
		}},
	{reason: AuthFailed, excused: true, under: refusal, // a beta header can draw it
		about: anyOf("oauth authentication is currently not supported")},
	{reason: RequestRejected, under: ^outage, // the rest may be the words of a server that the client chose
		about: anyOf("mcp server", "while downloading", "(download|fetch|retrieve) (the )?(image|file|content|url)")},
	{reason: RequestRejected, under: refusal | inStream, about: anyOf(screened)},
	{reason: UpstreamError, excused: true, under: outage, about: anyOf(screened)},
	{reason: AuthFailed, excused: true, under: refusal, // a firewall's page, which a prompt with code in it can draw
		when: func(r report) bool {
			return r.status == http.StatusForbidden && strings.HasPrefix(r.header.Get("Content-Type"), "text/html")
		}},
	{reason: RequestRejected, under: refusal, about: anyOf(unparsable)}, // or of the model, told what to say
	{reason: UpstreamError, excused: true, under: outage | inStream, // local servers answer these with a 500
		about: anyOf(overflow, unparsable, "jinja", "raise exception", "chat template", "roles must alternate")},
	{reason: UpstreamError, excused: true, under: outage,
		about: anyOf("unsupported (param|content|value)", "input is not supported", "(load|decode|identify) image",
			"required for image input", "invalid (json )?schema", "validation errors? for", "invalid value")},

	// What the provider says of the key or the model.
	{reason: QuotaExhausted, under: ^outage, statuses: []int{http.StatusPaymentRequired}, codes: quotaCodes,
		wording: anyOf("credit balance is too low", "reached your specified .{0,40}usage limits",
			"used all available credits", "out of credits", "insufficient[ _](quota|credits?|balance)",
			"exceeded your current quota", "spend(ing)? limit", "billing hard limit")},
	{reason: RateLimited, under: ^outage, statuses: []int{http.StatusTooManyRequests}, codes: rateCodes,
		wording: anyOf("rate[ -]limit(ed| reached| exceeded)", "too many requests", `\blimit\b.{0,40}(try again|retry) (in|after) \d`)},
	{reason: AuthFailed, under: ^outage, codes: []string{"invalid_api_key", "api_key_invalid"},
		wording: anyOf("api key not valid", "api_key_invalid", "(incorrect|invalid) (x-)?api[ -]key", "api key expired")},
	{reason: ModelUnavailable, under: ^outage,
		codes: []string{"model_not_found", "invalid_model", "deploymentnotfound", "model_decommissioned"},
		wording: anyOf(`(unknown|invalid|no such) model([^\w-]|$)`, "not a valid model", "model identifier is invalid",
			`\bmodel:? (\S+ )?(was |is |does )?not (exist|found)`)},

	{reason: RequestRejected, under: ^outage,
		about: anyOf(part+".*"+complaint, complaint+".*"+part, staleReasoning.String(), "(that|does not|doesn't) support",
			"can handle the requested", "no allowed providers", "must be verified to (stream|generate|use reasoning)", "supported in (the )?v1/"),
		when: func(r report) bool {
			return r.meant() != http.StatusUnauthorized && !slices.Contains([]string{"", "model", "None", "key"}, r.Param)
		}},

	// What the status means when nothing says more.
	{reason: AuthFailed, under: ^outage, statuses: []int{http.StatusUnauthorized, http.StatusForbidden},
		codes: []string{"authentication_error", "permission_error"}},
	{reason: ModelUnavailable, under: ^outage, statuses: []int{http.StatusNotFound, http.StatusGone},
		codes: []string{"not_found_error"}},
	{reason: UpstreamError, under: ^outage, statuses: []int{http.StatusRequestTimeout, statusOverCapacity},
		codes: []string{"server_is_overloaded", "overloaded_error", "capacity_exceeded"}},
	{reason: RequestRejected, under: refusal | inStream,
		about: anyOf("invalid (request|argument|type|input)", "bad ?request", "validation ?(error|exception)", "extra inputs"),
		when:  func(r report) bool { return r.meant()/100 == 4 }},
}

// knownStatus reports whether a rule lists the status.
func knownStatus(status int) bool {
	return slices.ContainsFunc(rules, func(rule rule) bool { return slices.Contains(rule.statuses, status) })
}

// knownCode reports whether a rule lists the code.
func knownCode(code string) bool {
	_, transport := ParseTransport(code)
	return transport || slices.ContainsFunc(rules, func(rule rule) bool { return slices.Contains(rule.codes, code) })
}
