package protocol

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// responses is OpenAI's Responses.
type responses struct{ openAI }

var responsesFields = fields{
	turns:     "input",
	system:    []string{"instructions", "prompt"},
	state:     []string{"previous_response_id", "conversation"},
	tools:     []string{"tools"},
	limits:    []string{"max_output_tokens"},
	finalOnly: []string{"stream_options", "tool_choice", "parallel_tool_calls", "max_tool_calls", "background"},
}

func (responses) Name() string    { return "responses" }
func (responses) Path() string    { return "/responses" }
func (responses) fields() *fields { return &responsesFields }

func (responses) isToolResult(turn gjson.Result) bool {
	return strings.HasSuffix(turn.Get("type").Str, "_output")
}

func (responses) instruct(body rawjson.Object, instruction string) rawjson.Object {
	return body.With("instructions", leadWith(instruction, body.Get("instructions")))
}

func (responses) Text(reply gjson.Result) string {
	var text strings.Builder
	for item := range rawjson.Items(reply.Get("output")) {
		writeText(&text, item.Get("content"), "output_text")
	}
	return text.String()
}

func (r responses) observeWhole(p *Progress, request *Request, reply gjson.Result) {
	status := reply.Get("status").Str
	switch {
	case failure.Present(reply):
		status = "failed"
	case status == "" && !reply.Get("output").IsArray():
		p.Garbled = true
		return
	case (status == "queued" || status == "in_progress") && request.Body.Get("background").Bool():
		r.observeResponse(p, reply)
		p.Stopped, p.Ended = true, true // the client asked for a ticket
		return
	}
	r.observeEnd(p, status, reply)
}

func (r responses) observeEvent(p *Progress, kind string, event gjson.Result) {
	response := event.Get("response")
	switch kind {
	case "":
		p.Garbled = true
		return
	case "error", "response.error":
		r.observeResponse(p, response)
		p.fail(event.Raw)
	case "response.failed":
		r.observeEnd(p, "failed", response)
	case "response.incomplete":
		r.observeEnd(p, "incomplete", response)
	case "response.completed":
		// The response may own up to what the event's name does not.
		status := response.Get("status").Str
		if status != "incomplete" && status != "failed" {
			status = "completed"
		}
		r.observeEnd(p, status, response)
	case "response.created", "response.in_progress", "response.queued", "response.heartbeat", "keepalive", "ping":
		r.observeResponse(p, response)
	default:
		p.Output = p.Output || r.observeContent(p, kind, event)
	}
	if p.Failure == nil {
		p.countEvent(event.Raw)
	}
}

// observeContent reports whether an event within the response is output.
func (responses) observeContent(p *Progress, kind string, event gjson.Result) bool {
	switch {
	case strings.HasPrefix(kind, "codex."):
		return false
	case strings.HasPrefix(kind, "response.output_item."):
		item := event.Get("item")
		p.Thinking = kind == "response.output_item.added" && item.Get("type").Str == "reasoning"
		return isOutputItem(item)
	case strings.HasPrefix(kind, "response.content_part."), strings.HasPrefix(kind, "response.reasoning_summary_part."):
		return isOutputPart(event.Get("part"))
	case strings.HasPrefix(kind, "response.") && (strings.HasSuffix(kind, ".delta") || strings.HasSuffix(kind, ".done")):
		return anyFilled(event, "delta", "text", "refusal", "arguments", "input", "code", "transcript")
	}
	return true
}

func isOutputItem(item gjson.Result) bool {
	if kind := item.Get("type").Str; kind != "message" && kind != "reasoning" {
		return item.IsObject()
	}
	return anyItem(item.Get("content"), isOutputPart) || anyItem(item.Get("summary"), isOutputPart)
}

func isOutputPart(part gjson.Result) bool {
	return anyFilled(part, "text", "refusal", "data", "transcript")
}

// observeEnd notes a response that is over, with that status.
func (r responses) observeEnd(p *Progress, status string, response gjson.Result) {
	r.observeResponse(p, response)
	switch {
	case status == "failed" || status == "cancelled" || failure.Present(response):
		if response.Get("error").Exists() { // alone, since the response may be long
			response.Raw = `{"error":` + response.Get("error").Raw + `}`
		}
		p.fail(response.Raw)
		return
	case status == "queued" || status == "in_progress":
		return
	case status == "incomplete":
		reason := cmp.Or(response.Get("incomplete_details.reason").Str, string(failure.MissingTerminalEvent))
		if transport, ok := failure.ParseTransport(reason); ok {
			p.Failure = transport.Failure()
			return
		}
		p.Stopped = true
	}
	p.Output = p.Output || anyItem(response.Get("output"), isOutputItem)
	p.Ended, p.Closed = true, true
}

func (responses) observeResponse(p *Progress, response gjson.Result) {
	if p.ID == "" {
		p.ID = strings.Clone(response.Get("id").Str)
	}
	responsesUsage.observe(p, response)
}

var responsesUsage = usagePaths{
	input: "input_tokens", cached: "input_tokens_details.cached_tokens",
	output: "output_tokens", reasoning: "output_tokens_details.reasoning_tokens",
}

// countEvent keeps the number that an event of our own would carry. The key is
// searched for from its rare letter, since most events are not parsed.
func (p *Progress) countEvent(event string) {
	if _, rest, found := strings.Cut(event, `quence_number":`); found {
		if n := gjson.Parse(rest[:min(len(rest), 20)]); n.Type == gjson.Number {
			p.sequence = count(n)
		}
	}
	p.sequence++
}

// breakOff sends an error event for the SDKs, then response.failed for Codex.
func (responses) breakOff(p *Progress, code, message string) []byte {
	flat := fmt.Sprintf(`"code":%s,"message":%s`, rawjson.Quote(code), rawjson.Quote(message))
	events := fmt.Appendf(nil, "event: error\n"+
		`data: {"type":"error","sequence_number":%d,%s,"param":null,"error":%s}`+"\n\n",
		p.sequence, flat, streamError(code, message))
	return fmt.Appendf(events, "event: response.failed\n"+
		`data: {"type":"response.failed","sequence_number":%d,`+
		`"response":{"id":%s,"object":"response","status":"failed","output":[],"error":{%s}}}`+"\n\n",
		p.sequence+1, rawjson.Quote(p.ID), flat)
}
