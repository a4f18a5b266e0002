package translate

import (
	"regexp"
	"strings"
)

// quirks are the ways in which a provider departs from what most servers accept.
type quirks struct {
	systemAnywhere   bool  // takes instructions in the middle of a conversation
	completionTokens bool  // Chat: the limit is max_completion_tokens
	fixedSampling    bool  // refuses temperature and top_p while it reasons
	verbosity        bool  // Chat: knows verbosity
	noStreamOptions  bool  // Chat: refuses stream_options, and reports usage unasked
	callIDLength     int   // Chat: the longest call id, if less than maxID
	leastLimit       int64 // Responses: the lowest max_output_tokens
	needsReasoning   bool  // Chat: wants reasoning_content on every message with calls
	needsSignature   bool  // Chat: wants a thought signature on every message with calls
	cacheOnRequest   bool  // Messages: caches a prompt only when told to
}

var openAI = quirks{systemAnywhere: true, completionTokens: true, fixedSampling: true, verbosity: true, callIDLength: 40, leastLimit: 16}

// providers is keyed by domain; a row covers its subdomains.
var providers = map[string]quirks{
	"api.openai.com":                    openAI,
	"openai.azure.com":                  openAI,
	"api.anthropic.com":                 {cacheOnRequest: true},
	"api.deepseek.com":                  {needsReasoning: true},
	"generativelanguage.googleapis.com": {needsSignature: true},
	"mistral.ai":                        {noStreamOptions: true, callIDLength: digestLength},
}

func quirksOf(host string) quirks {
	for host = strings.ToLower(host); host != ""; _, host, _ = strings.Cut(host, ".") {
		if q, ok := providers[host]; ok {
			return q
		}
	}
	return quirks{}
}

// budgetedClaude matches the Claude models up to 4.5. The list is closed,
// whereas one of the later models would need a change with every release.
var budgetedClaude = regexp.MustCompile(`claude-(3|[a-z]+-4([-.][015]\b|[-@]20|$))`)

func isClaude(model string) bool { return strings.Contains(model, "claude") }

// thinksAdaptively reports whether a Messages model takes an effort in place
// of a thinking budget. Such models take no sampling parameters either.
func thinksAdaptively(model string) bool {
	return isClaude(model) && !budgetedClaude.MatchString(model)
}
