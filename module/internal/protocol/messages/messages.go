// Package messages is Anthropic's Messages.
package messages

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Protocol is Messages.
var Protocol protocol.Protocol = messages{}

type messages struct{}

var layout = protocol.Layout{
	Path:         "/messages",
	History:      "messages",
	Instructions: []string{"system"},
	Tools:        []string{"tools", "mcp_servers"},
	Limits:       []string{"max_tokens"},
	FinalOnly:    []string{"tool_choice"},
	Binding:      []string{"compaction", "container", "inference_geo", "mcp_servers", "resumption", "thread"},
	Images:       []string{"image"},
	Formats:      [][]string{{"output_config", "format"}, {"output_format"}},
	NoSystemRole: true,
	Stops:        "stop_sequences",
	Words: strings.Fields(`metadata service_tier speed top_k cache_control context_management diagnostics
		bash browser computer memory text_editor web_search web_fetch code_execution tool_search_tool_regex mcp_toolset
		server_tool_use web_search_tool_result web_fetch_tool_result code_execution_tool_result tool_search_tool_result
		bash_code_execution_tool_result text_editor_code_execution_tool_result mcp_tool_use mcp_tool_result
		container_upload compaction document search_result tool_result tool_addition tool_removal tool`),
}

// CountedKeys are the keys that count_tokens takes; it refuses any other.
var CountedKeys = []string{"messages", "system", "tools", "tool_choice", "thinking", "output_config", "mcp_servers"}

// IsCount reports whether a reply of count_tokens holds a count.
func IsCount(_ *protocol.Request, _ http.Header, reply []byte) bool {
	return rawjson.Valid(reply) && rawjson.ValueOf(reply).Get("input_tokens") != ""
}

func (messages) Name() string             { return "messages" }
func (messages) Layout() *protocol.Layout { return &layout }

func (messages) Authorize(header http.Header, key string) { header["X-Api-Key"] = []string{key} }

// Declare names the version that translation writes.
func (messages) Declare(header http.Header) { header.Set("Anthropic-Version", "2023-06-01") }

var errorTypes = map[int]string{
	http.StatusBadRequest:            "invalid_request_error",
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "billing_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	http.StatusInternalServerError:   "api_error",
	http.StatusServiceUnavailable:    "overloaded_error",
	http.StatusGatewayTimeout:        "timeout_error",
}

// tooLong is how Anthropic's overflow begins. Claude Code compacts on it.
const tooLong = "prompt is too long"

func (messages) Envelope(status int, e protocol.Error) protocol.Envelope {
	if e.Code == "context_length_exceeded" && !strings.HasPrefix(e.Message, tooLong) {
		e.Message = tooLong + ": " + e.Message
	}
	if !slices.Contains(slices.Collect(maps.Values(errorTypes)), e.Type) {
		e.Type = cmp.Or(errorTypes[status], errorTypes[status/100*100])
	}
	return protocol.Envelope{Type: "error", Error: e}
}

func (messages) BreakOff(w *rawjson.Writer, b protocol.Break) {
	e := b.Error
	if e.Type == "" && !strings.Contains(e.Message, e.Code) { // the SDKs show no code
		e.Message += ": " + e.Code
	}
	w.Event("error").Typed("error", cmp.Or(e.Type, "overloaded_error")).Str("message", e.Message).Str("code", e.Code).End()
	b.WriteBeside(w).Send()
}

func (messages) IsToolResult(message rawjson.Value) bool {
	return message.Get("content").Any(func(block rawjson.Value) bool { return block.Kind() == "tool_result" })
}
