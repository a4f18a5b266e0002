package strict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// Claude always thinks, and binds its thinking to the conversation.
var Claude = &Provider{
	Name: "claude", Vendor: "anthropic", Model: "claude-opus-5-5", wording: anthropicError,
	endpoints: []endpoint{{protocol: script.Messages, answer: messagesDialect{alwaysThinks: true}.answer, remembers: true, rules: slices.Concat(anthropicRules, []rule{
		{"thinking is adaptive", oneOf("thinking.type", "adaptive", func(kind string) *fault {
			return invalid(`"thinking.type.%s" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.`, kind)
		})},
		{"no temperature", when(hasTemperature, invalid("`temperature` is deprecated for this model."))},
		{"no forced tool", when(forcesTool, invalid(`tool_choice: type "tool" and "any" are not supported for this model.`))},
		{"no prefill", when(equals("messages.@reverse.0.role", "assistant"),
			invalid("This model does not support assistant message prefill. The conversation must end with a user message."))},
		{"place of a system turn", placeOfSystemTurn},
		{BoundReasoning, boundThinking},
	})}},
}

// OldClaude thinks within a budget, when asked to.
var OldClaude = &Provider{
	Name: "old-claude", Vendor: "anthropic", Model: "claude-sonnet-4-5", wording: anthropicError,
	endpoints: []endpoint{{protocol: script.Messages, answer: messagesDialect{}.answer, rules: slices.Concat(anthropicRules, []rule{
		{"no adaptive thinking", when(equals("thinking.type", "adaptive"), invalid("adaptive thinking is not supported on this model"))},
		{"no effort", when(present("output_config.effort"), invalid("This model does not support the effort parameter."))},
		{"no system turn", when(present(`messages.#(role=="system")`), invalid("role 'system' is not supported on this model"))},
		{"least budget", whileBudgeted(func(p *Prompt) bool { return p.get("thinking.budget_tokens").Int() < 1024 },
			invalid("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"))},
		{"budget under the limit", whileBudgeted(func(p *Prompt) bool { return p.get("thinking.budget_tokens").Int() >= p.get("max_tokens").Int() },
			invalid("`max_tokens` must be greater than `thinking.budget_tokens`."))},
		{"no temperature while thinking", whileBudgeted(hasTemperature, invalid("`temperature` may only be set to 1 when thinking is enabled."))},
		{"no forced tool while thinking", whileBudgeted(forcesTool, invalid("Thinking may not be enabled when tool_choice forces tool use."))},
		{"a tool loop opens with thinking", loopOpensWithThinking},
		{"only thinking can be cleared", when(func(p *Prompt) bool {
			return !budgeted(p) && present(`context_management.edits.#(type=="clear_thinking_20251015")`)(p)
		}, invalid("`clear_thinking_20251015` strategy requires `thinking` to be enabled or adaptive"))},
	})}},
}

var (
	budgeted   = equals("thinking.type", "enabled")
	forcesTool = equals("tool_choice.type", "any", "tool")
)

func whileBudgeted(broken func(*Prompt) bool, f *fault) func(*Prompt) *fault {
	return when(func(p *Prompt) bool { return budgeted(p) && broken(p) }, f)
}

var anthropicRules = []rule{
	{"known fields", onlyFields(`model messages max_tokens cache_control compaction container context_management diagnostics
		fallback_credit_token fallbacks inference_geo mcp_servers metadata output_config output_format service_tier speed
		billing_policy resumption server_timeout_minutes stop_sequences stream system temperature thinking thread tool_choice tools top_k top_p`,
		func(field string) *fault { return invalid("%s: Extra inputs are not permitted", field) })},
	{"a limit", when(equals("max_tokens", ""), invalid("max_tokens: Field required"))},
	{"no empty text", noPart(func(part Part) bool { return part.Kind == Text && part.Text == "" && part.Role != "tool" },
		func(Part) *fault { return invalid("messages: text content blocks must be non-empty") })},
	{"form of a call id", noPart(func(part Part) bool { return part.Kind == ToolCall && !plainName.MatchString(part.ID) },
		func(part Part) *fault {
			return invalid("%s.tool_use.id: String should match pattern '%s'", part.path(), plainName)
		})},
	{"calls and results pair", paired(func(call Part) *fault {
		return invalid("messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after: %s. "+
			"Each `tool_use` block must have a corresponding `tool_result` block in the next message.", call.message, call.ID)
	}, func(result Part) *fault {
		return invalid("%s: unexpected `tool_use_id` found in `tool_result` blocks: %s. "+
			"Each `tool_result` block must have a corresponding `tool_use` block in the previous message.", result.path(), result.ID)
	})},
	{"no union at a schema's root", eachTool(func(i int, tool gjson.Result) *fault {
		if tool.Get("input_schema.[oneOf,allOf,anyOf].#").Int() == 0 {
			return nil
		}
		return invalid("tools.%d.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level", i)
	})},
	{"a referenced tool is declared", func(p *Prompt) *fault {
		return noPart(func(part Part) bool {
			return part.Kind == Reference && !slices.ContainsFunc(p.Tools, func(t Tool) bool { return t.Name == part.Name })
		}, func(part Part) *fault { return invalid("Tool reference '%s' not found in available tools", part.Name) })(p)
	}},
	{"four cache marks", func(p *Prompt) *fault {
		if marks := strings.Count(p.Body, `"cache_control":`); marks > 4 {
			return invalid("A maximum of 4 blocks with cache_control may be provided. Found %d.", marks)
		}
		return nil
	}},
	{ForeignReasoning, noPart(func(part Part) bool {
		_, ok := openThinking(part)
		return part.Kind == Reasoning && !ok
	}, func(part Part) *fault { return invalid("%s: Invalid `signature` in `thinking` block", part.path()) })},
}

func (p Part) path() string { return fmt.Sprintf("messages.%d.content.%d", p.message, p.block) }

func placeOfSystemTurn(p *Prompt) *fault {
	return first(p.messages, func(i int, message gjson.Result) *fault {
		switch {
		case message.Get("role").Str != "system" || message.Get("content").Raw == "[]": // one that only sets the effort goes anywhere
		case i == 0 || p.messages[i-1].Get("role").Str == "assistant":
			return invalid("messages.%d: role 'system' must follow a 'user' message or an 'assistant' message ending in a server tool result", i)
		case i+1 < len(p.messages) && p.messages[i+1].Get("role").Str == "user":
			return invalid("messages.%d: role 'system' must precede an 'assistant' message or end the array", i)
		}
		return nil
	})
}

func loopOpensWithThinking(p *Prompt) *fault {
	loop := p.toolLoop()
	if !budgeted(p) || len(loop) == 0 || loop[0].Kind == Reasoning {
		return nil
	}
	found := "text"
	if loop[0].Kind == ToolCall {
		found = "tool_use"
	}
	return invalid("%s.type: Expected `thinking` or `redacted_thinking`, but found `%s`. When `thinking` is enabled, a final `assistant` "+
		"message must start with a thinking block (preceeding the lastmost set of `tool_use` and `tool_result` blocks). We recommend "+ //nolint:misspell // its own
		"you include thinking blocks from previous turns. To avoid this requirement, disable `thinking`.", loop[0].path(), found)
}

// A binding is what a thinking block's signature records.
type binding struct {
	model    string
	prefix   string // a digest of the tools and of all before the block but thinking
	previous string // a digest of the model's block before this one, if there was one
}

func (b binding) sign(thinking string) string {
	return sign("anthropic", digest(thinking)[:12], b.model, b.prefix, b.previous)
}

func openThinking(part Part) (binding, bool) {
	if part.Kind != Reasoning {
		return binding{}, false
	}
	facts := verify("anthropic", part.Proof)
	if facts == nil || facts[0] != digest(part.Text)[:12] {
		return binding{}, false
	}
	return binding{facts[1], facts[2], facts[3]}, true
}

// bind returns the binding of the block that the model is about to write, and the
// first of its earlier blocks that is not where it was written. Blocks may be gone
// from the start, but not from between others.
func (p *Prompt) bind() (next binding, moved *Part) {
	next = binding{model: p.model(), prefix: digest(slices.Sorted(slices.Values(p.head()))...)[:12]}
	for _, part := range p.Parts {
		if part.Kind != Reasoning {
			next.prefix = digest(next.prefix, part.String())[:12]
		} else if was, _ := openThinking(part); was.model == next.model {
			if moved == nil && (was.prefix != next.prefix || was.previous != cmp.Or(next.previous, was.previous)) {
				moved = &part
			}
			next.previous = digest(part.Proof)[:12]
		}
	}
	return next, moved
}

func boundThinking(p *Prompt) *fault {
	const beta = "thinking-binding-controls-2026-08-01"
	drops := p.get("thinking.block_binding.prefix_mismatch_behavior").Str == "drop_block" &&
		strings.Contains(strings.Join(p.header.Values("Anthropic-Beta"), ","), beta)
	if _, moved := p.bind(); moved != nil && !drops {
		return invalid("%s: Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the block, or set "+
			"`thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\". That setting requires the `%s` value in the `anthropic-beta` header.",
			moved.path(), beta)
	}
	return nil
}

func anthropicError(f fault) string {
	return `{"type":"error","error":{"type":"invalid_request_error","message":` + quote(f.message) + `},"request_id":"req_011CWkB65"}`
}
