package strict

import (
	"slices"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// Gemini signs the first call of each answer.
var Gemini = &Provider{
	Name: "gemini", Vendor: "gemini", Model: "gemini-3-pro-preview", wording: geminiError,
	endpoints: []endpoint{{protocol: script.Chat, remembers: true,
		answer: chatDialect{idPrefix: "function-call-", idLength: 19, wholeCalls: true, signs: true, usage: onLastChunk}.answer,
		rules: []rule{
			{"known fields", noFields("store seed logprobs top_logprobs frequency_penalty logit_bias metadata prediction prompt_cache_key",
				func(field string) *fault {
					return invalid("Invalid JSON payload received. Unknown name %q: Cannot find field.", field)
				})},
			{"known effort", oneOf("reasoning_effort", "high low medium minimal none", func(effort string) *fault {
				return invalid("Invalid reasoning_effort: %s. Valid values are: high, low, medium, minimal, none", effort)
			})},
			{"calls and results pair", paired(unequalParts, unequalParts)},
			{"a tool loop is signed", loopIsSigned},
			{ForeignReasoning, func(p *Prompt) *fault {
				return noPart(func(part Part) bool {
					signature := p.signature(part)
					return signature != "" && !slices.Contains(placeholders, signature) && verify("gemini", signature) == nil
				}, func(Part) *fault { return invalid("Corrupted thought signature.") })(p)
			}},
		}}},
}

const thoughtSignature = "extra_content.google.thought_signature"

// placeholders are the signatures that Gemini takes on another model's calls.
var placeholders = []string{"skip_thought_signature_validator", "context_engineering_is_the_way_to_go"}

func (p *Prompt) signature(part Part) string {
	if part.Kind != ToolCall {
		return ""
	}
	return p.messages[part.message].Get("tool_calls").Array()[part.block].Get(thoughtSignature).Str
}

func unequalParts(Part) *fault {
	return invalid("Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.")
}

func loopIsSigned(p *Prompt) *fault {
	return first(p.toolLoop(), func(_ int, part Part) *fault {
		if part.Kind != ToolCall || part.block > 0 || p.signature(part) != "" {
			return nil
		}
		return invalid("Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly, and "+
			"missing thought_signature may lead to degraded model performance. Additional data, function call `default_api:%s` , position %d. "+
			"Please refer to https://ai.google.dev/gemini-api/docs/thought-signatures for more details.", part.Name, part.message+1)
	})
}

func geminiError(f fault) string {
	return `[{"error":{"code":400,"message":` + quote(f.message) + `,"status":"INVALID_ARGUMENT"}}]`
}
