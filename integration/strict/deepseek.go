package strict

import (
	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// DeepSeek shows its reasoning, and wants it back as it was.
var DeepSeek = &Provider{
	Name: "deepseek", Vendor: "deepseek", Model: "deepseek-v4-pro", TextOnly: true,
	wording: func(f fault) string { return openAIError(*f.coded("invalid_request_error", "")) },
	endpoints: []endpoint{{protocol: script.Chat, remembers: true,
		answer: chatDialect{idPrefix: "call_00_", idLength: 24, reasoning: member("reasoning_content"), echoes: true, usage: onLastChunk}.answer,
		rules: []rule{
			{"no developer role", noPart(isDeveloper, func(part Part) *fault {
				return invalid(undeserializable+"messages[%d].role: unknown variant `developer`, expected one of `system`, `user`, `assistant`, `tool`", part.message)
			})},
			{"no images", noPart(isImage, func(part Part) *fault {
				return invalid(undeserializable+"messages[%d]: unknown variant `image_url`, expected `text`", part.message)
			})},
			{"calls and results pair", paired(func(Part) *fault {
				return invalid("%s (insufficient tool messages following tool_calls message)", callsNeedResults)
			}, resultNeedsCall)},
			{"each answer has its reasoning", func(p *Prompt) *fault {
				if len(p.Tools) == 0 || p.get("thinking.type").Str == "disabled" {
					return nil
				}
				return first(p.messages, func(_ int, message gjson.Result) *fault {
					if message.Get("role").Str != "assistant" || message.Get("reasoning_content").Type == gjson.String {
						return nil
					}
					return invalid("The `reasoning_content` in the thinking mode must be passed back to the API.")
				})
			}},
		}}},
}

// DeepSeekMessages is DeepSeek's imitation of Claude. It has no rule of its own:
// what matters is that it leaves signatures which Claude cannot read.
var DeepSeekMessages = &Provider{
	Name: "deepseek-messages", Vendor: "deepseek", Model: "deepseek-v4-pro", TextOnly: true, wording: anthropicError,
	endpoints: []endpoint{{protocol: script.Messages, answer: messagesDialect{alwaysThinks: true, imitation: true}.answer}},
}

const undeserializable = "Failed to deserialize the JSON body into the target type: "

func isDeveloper(part Part) bool { return part.Role == "developer" }
