package chat

import (
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/openai"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Protocol is Chat Completions.
var Protocol protocol.Protocol = chat{}

type chat struct{ openai.HTTP }

// layout says where a Chat request keeps things.
var layout = protocol.Layout{
	Path:      "/chat/completions",
	Relays:    true,
	History:   "messages",
	Tools:     []string{"tools", "functions"},
	Limits:    []string{"max_completion_tokens", "max_tokens"},
	FinalOnly: []string{"stream_options", "tool_choice", "function_call", "parallel_tool_calls", "n"},
	Binding: []string{
		"audio", "function_call", "functions", "logit_bias", "logprobs", "moderation", "top_logprobs",
		// The constrained decoding of vLLM and llama.cpp.
		"grammar", "guided_choice", "guided_grammar", "guided_json", "guided_regex", "json_schema", "structured_outputs",
	},
	TextPart:   "text",
	Images:     []string{"image_url", "image"},
	Words:      openai.Words("prediction thinking chat_template_kwargs provider audio image video_url function"),
	Formats:    [][]string{{"response_format"}},
	AskUsage:   []string{"stream_options", "include_usage"},
	Stops:      "stop",
	EndsInDone: true,
	Choices:    "choices",
}

var usageKeys = openai.ChatUsage

// reasoningFields are the spellings of reasoning text in a message. Servers take
// back only the first two.
var reasoningFields = [...]string{"reasoning_content", "reasoning", "reasoning_text", "thinking"}

func (chat) Name() string             { return "chat" }
func (chat) Layout() *protocol.Layout { return &layout }

// BreakOff implements protocol.Protocol. The SDKs raise on a chunk that has an error.
func (chat) BreakOff(w *rawjson.Writer, b protocol.Break) {
	openai.WriteError(w.Put("data: {"), b).Send()
}

func (chat) IsToolResult(message rawjson.Value) bool {
	role := message.Get("role").Str()
	return role == "tool" || role == "function"
}
