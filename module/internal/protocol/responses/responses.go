package responses

import (
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/openai"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Protocol is Responses.
var Protocol protocol.Protocol = responses{}

type responses struct{ openai.HTTP }

// layout says where a Responses request keeps things.
var layout = protocol.Layout{
	Path:         "/responses",
	Relays:       true,
	History:      "input",
	Instructions: []string{"instructions", "prompt"},
	State:        []string{"previous_response_id", "conversation"},
	Tools:        []string{"tools"},
	Limits:       []string{"max_output_tokens"},
	FinalOnly:    []string{"stream_options", "tool_choice", "parallel_tool_calls", "max_tool_calls", "background"},
	Binding:      []string{"background", "conversation", "image", "moderation", "prompt", "top_logprobs"},
	TextPart:     "input_text",
	Images:       []string{"input_image", "computer_screenshot"},
	Formats:      [][]string{{"text", "format"}},
	ToolList:     "additional_tools",
	Update:       "configuration_update",
	Reference:    "item_reference",
	Reasoning:    "reasoning",
	Counter:      "sequence_number",
	Generates:    "generate",
	Words: openai.Words(`truncation max_tool_calls context_management client_metadata tool_search namespace
		apply_patch computer computer_use_preview local_shell shell compaction item_reference encrypted_content
		apply_patch_call computer_call local_shell_call shell_call image_generation_call mcp_call mcp_approval_request
		code_interpreter_call file_search_call mcp_list_tools web_search_call`),
}

var usageKeys = openai.ResponsesUsage

func (responses) Name() string             { return "responses" }
func (responses) Layout() *protocol.Layout { return &layout }

// BreakOff implements protocol.Protocol. It sends two events: the SDKs raise on
// error, and Codex acts only on response.failed.
func (responses) BreakOff(w *rawjson.Writer, b protocol.Break) {
	e := b.Error
	openai.WriteParam(event(w, &b.Sequence, "error").Str("code", e.Code).Str("message", e.Message), e)
	openai.WriteError(w, b).Send()

	failed := resource{id: b.ID, model: b.Model, created: time.Now().Unix(), status: "failed"}
	failed.failure = new(rawjson.Writer).Object("").Str("code", e.Code).Str("message", e.Message).End().Value()
	failed.writeEmpty(event(w, &b.Sequence, "response.failed")).Send()
}

// event opens the stream's next event, and counts it.
func event(w *rawjson.Writer, sequence *int64, name string) *rawjson.Writer {
	*sequence++
	return w.Event(name).Int(layout.Counter, *sequence-1)
}

func (responses) IsToolResult(item rawjson.Value) bool {
	return strings.HasSuffix(item.Kind(), "_output")
}
