package protocol

import (
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// An Ending is what a finish or stop reason means.
type Ending int

// The endings. Those from Limit on leave an answer cut.
const (
	NoReason Ending = iota
	Finished
	CalledTool
	Limit
	Filtered
	Overflowed
	Failed
	Unknown
)

// endings serves every protocol, since gateways mix their words.
var endings = map[string]Ending{
	"stop": Finished, "eos": Finished, "eos_token": Finished, "end_turn": Finished, "stop_sequence": Finished, "complete": Finished,

	"tool_calls": CalledTool, "function_call": CalledTool, "tool_use": CalledTool,

	"length": Limit, "model_length": Limit, "max_tokens": Limit, "max_output_tokens": Limit, "pause_turn": Limit,

	"content_filter": Filtered, "refusal": Filtered, "safety": Filtered, "sensitive": Filtered,

	"model_context_window_exceeded": Overflowed,

	"error": Failed, "abort": Failed, "network_error": Failed, "insufficient_system_resource": Failed,
	"function_call_filter": Failed, "schema_enforcement_failed": Failed,
}

// provoked are the bad endings to which a prompt can lead a sound model.
var provoked = []string{
	"function_call_filter", "schema_enforcement_failed",
	"malformed_function_call", "unexpected_tool_call", "prohibited_content", "recitation", "blocklist", "spii", "image_safety", // Gemini
}

// maxWord is the longest reason that is read or repeated.
const maxWord = 64

// endingWord returns a reason without its letter case or any ": suffix".
func endingWord(reason string) string {
	word, _, _ := strings.Cut(failure.Clamp(reason, maxWord), ":")
	return strings.ToLower(strings.TrimSpace(word))
}

// EndingOf returns what a reason means, and its word.
func EndingOf(reason rawjson.Value) (Ending, string) {
	if reason.Text().IsBlank() && (reason == "" || reason.IsString()) {
		return NoReason, ""
	}
	word := endingWord(string(reason))
	if reason.IsString() {
		word = endingWord(reason.Str())
	}
	if ending, known := endings[word]; known {
		return ending, word
	}
	return Unknown, word
}

// IsCut reports whether the model was stopped before it was done.
func (e Ending) IsCut() bool { return e >= Limit }
