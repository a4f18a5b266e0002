package protocol

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// chat is OpenAI's Chat Completions.
type chat struct{ openAI }

var chatFields = fields{
	turns:     "messages",
	tools:     []string{"tools", "functions"},
	limits:    []string{"max_completion_tokens", "max_tokens"},
	finalOnly: []string{"stream_options", "tool_choice", "function_call", "parallel_tool_calls", "n"},
}

func (chat) Name() string    { return "chat" }
func (chat) Path() string    { return "/chat/completions" }
func (chat) fields() *fields { return &chatFields }

func (chat) isToolResult(turn gjson.Result) bool {
	role := turn.Get("role").Str
	return role == "tool" || role == "function"
}

func (chat) instruct(body rawjson.Object, instruction string) rawjson.Object {
	turns := body.Raw("messages")
	// Many chat templates allow one system message only.
	if first := rawjson.View(turns).Get("0"); first.Get("role").Str == "system" {
		if merged, err := sjson.SetRawBytes(turns, "0.content", leadWith(instruction, first.Get("content"))); err == nil {
			return body.With("messages", merged)
		}
	}
	return body.With("messages", array(turn("system", instruction), elements(turns)))
}

func (chat) Text(reply gjson.Result) string {
	content := reply.Get("choices.0.message.content")
	var text strings.Builder
	text.WriteString(content.Str)
	writeText(&text, content, "text")
	return text.String()
}

func (c chat) observeWhole(p *Progress, r *Request, reply gjson.Result) {
	chatUsage.observe(p, reply)
	choices := reply.Get("choices")
	if failure.Present(reply) || isBareMessage(reply) {
		p.fail(reply.Raw)
		return
	}
	p.Garbled, p.Ended = !choices.IsArray(), true
	answered := false
	for choice := range rawjson.Items(choices) {
		message := choice.Get("message")
		c.observeChoice(p, choice, message)
		answered = answered || hasAnswer(message)
	}

	// A tiny limit is a probe, whose sender expects no content.
	limit, spent := r.Limit(), p.Usage
	if p.Failure == nil && !answered &&
		spent.Reasoning > 0 && spent.Reasoning*10 >= spent.Output*9 && (limit == 0 || limit >= MinRealLimit) {
		p.Failure = failure.New(failure.ReasoningExhausted, "reasoning used up the token limit")
	}
}

func (c chat) observeEvent(p *Progress, kind string, event gjson.Result) {
	chatUsage.observe(p, event)
	if kind == "error" || isBareMessage(event) {
		p.fail(event.Raw)
		return
	}
	p.Garbled = !event.IsObject()
	for choice := range rawjson.Items(event.Get("choices")) {
		if c.observeChoice(p, choice, choice.Get("delta")) {
			p.finished |= 1 << (choice.Get("index").Uint() % 64)
			p.Ended = p.Ended || bits.OnesCount64(p.finished) >= p.choices
		}
	}
}

// isBareMessage finds an error with its fields at the root, whatever its type.
func isBareMessage(v gjson.Result) bool {
	return v.Get("message").Str != "" && !v.Get("choices").Exists()
}

// abandoned are the finish reasons by which OpenRouter, vLLM and DeepSeek say
// that they gave up on an answer.
var abandoned = []string{"error", "abort", "insufficient_system_resource"}

// observeChoice reports whether the choice has finished.
func (chat) observeChoice(p *Progress, choice, message gjson.Result) bool {
	finish := choice.Get("finish_reason").Str
	if slices.Contains(abandoned, finish) || failure.Present(choice) {
		p.fail(`{"error":` + orNull(choice.Get("error")) + `}`)
		return false
	}
	p.Output = p.Output || hasAnswer(message) || hasReasoning(message)
	p.Stopped = p.Stopped || slices.Contains(semanticStops, finish)
	return finish != ""
}

func orNull(v gjson.Result) string {
	if v.Exists() {
		return v.Raw
	}
	return "null"
}

func hasAnswer(message gjson.Result) bool {
	content := message.Get("content")
	return content.Str != "" || anyItem(content, isAnswerPart) ||
		anySays(message, "tool_calls", "function_call", "refusal", "audio", "images")
}

// isAnswerPart reads a part of Mistral's array-valued content.
func isAnswerPart(part gjson.Result) bool {
	kind := part.Get("type").Str
	return kind != "thinking" && (kind != "text" || rawjson.Filled(part.Get("text")))
}

func hasReasoning(message gjson.Result) bool {
	return anySays(message, "reasoning_content", "reasoning", "reasoning_details", "reasoning_text", "thinking") ||
		anyItem(message.Get("content"), func(part gjson.Result) bool { return anySays(part, "thinking") })
}

var chatUsage = usagePaths{
	input: "prompt_tokens", cached: "prompt_tokens_details.cached_tokens",
	output: "completion_tokens", reasoning: "completion_tokens_details.reasoning_tokens",
}

func (chat) breakOff(_ *Progress, code, message string) []byte {
	return fmt.Appendf(nil, "data: {\"error\":%s}\n\n", streamError(code, message))
}

// streamError is the nested error object on which OpenAI's SDKs raise.
func streamError(code, message string) string {
	return fmt.Sprintf(`{"message":%s,"type":"server_error","param":null,"code":%s}`,
		rawjson.Quote(message), rawjson.Quote(code))
}
