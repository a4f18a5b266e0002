package protocol

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// messages is Anthropic's Messages.
type messages struct{}

var messagesFields = fields{
	turns:     "messages",
	system:    []string{"system"},
	tools:     []string{"tools", "mcp_servers"},
	limits:    []string{"max_tokens"},
	finalOnly: []string{"tool_choice"},
}

func (messages) Name() string    { return "messages" }
func (messages) Path() string    { return "/messages" }
func (messages) fields() *fields { return &messagesFields }

func (messages) Authorize(header http.Header, key string) { header["X-Api-Key"] = []string{key} }

var anthropicErrorTypes = map[int]string{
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

func (messages) Envelope(status int, e Error) Envelope {
	for _, known := range anthropicErrorTypes {
		if e.Type == known {
			return Envelope{Type: "error", Error: e}
		}
	}
	if e.Type = anthropicErrorTypes[status]; e.Type == "" {
		e.Type = anthropicErrorTypes[status/100*100]
	}
	return Envelope{Type: "error", Error: e}
}

func (messages) isToolResult(turn gjson.Result) bool {
	return anyItem(turn.Get("content"), func(block gjson.Result) bool { return block.Get("type").Str == "tool_result" })
}

func (messages) instruct(body rawjson.Object, instruction string) rawjson.Object {
	return body.With("system", leadWith(instruction, body.Get("system")))
}

func (messages) Text(reply gjson.Result) string {
	var text strings.Builder
	writeText(&text, reply.Get("content"), "text")
	return text.String()
}

func (m messages) observeWhole(p *Progress, _ *Request, reply gjson.Result) {
	m.observeMessage(p, reply)
	if failure.Present(reply) {
		p.fail(reply.Raw)
	}
	p.Garbled, p.Ended = !reply.Get("content").IsArray() && reply.Get("type").Str != "message", true
}

func (m messages) observeEvent(p *Progress, kind string, event gjson.Result) {
	switch kind {
	case "":
		p.Garbled = true
	case "error":
		m.observeUsage(p, event.Get("usage"))
		p.fail(event.Raw)
	case "ping":
	case "message_start":
		m.observeMessage(p, event.Get("message"))
	case "content_block_start":
		block := event.Get("content_block")
		p.Thinking = block.Get("type").Str == "thinking"
		p.Output = p.Output || isOutputBlock(block)
	case "content_block_delta":
		for key, value := range event.Get("delta").ForEach {
			p.Output = p.Output || key.Str != "type" && rawjson.Filled(value)
		}
	case "content_block_stop":
		p.Thinking = false
	case "message_delta":
		m.observeStop(p, event.Get("delta"))
		m.observeUsage(p, event.Get("usage"))
	case "message_stop":
		p.Ended, p.Closed = true, true
	default:
		p.Output = true
	}
}

func (m messages) observeMessage(p *Progress, message gjson.Result) {
	p.Output = p.Output || anyItem(message.Get("content"), isOutputBlock)
	m.observeStop(p, message)
	m.observeUsage(p, message.Get("usage"))
}

func isOutputBlock(block gjson.Result) bool {
	if kind := block.Get("type").Str; kind != "text" && kind != "thinking" {
		return block.IsObject()
	}
	return anyFilled(block, "text", "thinking", "signature")
}

func (messages) observeStop(p *Progress, message gjson.Result) {
	p.Stopped = p.Stopped || slices.Contains(semanticStops, message.Get("stop_reason").Str)
}

// observeUsage keeps what a later report leaves out.
func (messages) observeUsage(p *Progress, usage gjson.Result) {
	update := func(total *int64, path string) { *total = max(*total, count(usage.Get(path))) }
	if n := count(usage.Get("input_tokens")); n > 0 {
		p.uncachedInput = n
	}
	update(&p.cacheWrites, "cache_creation_input_tokens")
	update(&p.Usage.Cached, "cache_read_input_tokens")
	update(&p.Usage.Output, "output_tokens")
	update(&p.Usage.Reasoning, "output_tokens_details.thinking_tokens")
	p.Usage.Input = p.uncachedInput + p.cacheWrites + p.Usage.Cached
}

func (messages) breakOff(_ *Progress, code, message string) []byte {
	if !strings.Contains(message, code) { // the SDKs show no code
		message += ": " + code
	}
	return fmt.Appendf(nil, "event: error\n"+
		`data: {"type":"error","error":{"type":"overloaded_error","message":%s,"code":%s}}`+"\n\n",
		rawjson.Quote(message), rawjson.Quote(code))
}
