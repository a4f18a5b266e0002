package script

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// Read is what a client makes of a 200 reply.
type Read struct {
	Text, Thought string

	// Calls has the arguments of each call that the client may run.
	Calls []string

	// Ended is whether it came to a proper end. Ending is "end", "calls", "length"
	// or "filter" for the protocol's own words, and otherwise the word itself.
	Ended  bool
	Ending string

	Usage Usage

	// Errors has the code of each error event on which an SDK would raise.
	Errors []string
}

// Usage counts tokens. Input includes Cached.
type Usage struct{ Input, Cached, Output int64 }

var endings = map[Protocol]map[string]string{
	Chat:      {"stop": "end", "tool_calls": "calls", "length": "length", "content_filter": "filter"},
	Responses: {"completed": "end", "max_output_tokens": "length", "content_filter": "filter"},
	Messages:  {"end_turn": "end", "tool_use": "calls", "max_tokens": "length", "refusal": "filter"},
}

type reader struct {
	Read
	text, thought strings.Builder
	open          map[int64]string // the arguments of calls, by index
}

// Read reads a reply's body with none of the gateway's code.
func (p Protocol) Read(stream bool, body string) Read {
	r := &reader{open: map[int64]string{}}
	if !stream {
		r.Ended = gjson.Valid(body)
		r.whole(p, gjson.Parse(body))
		body = ""
	}
	for line := range strings.Lines(body) {
		data, ok := strings.CutPrefix(strings.TrimSpace(line), "data: ")
		switch event := gjson.Parse(data); {
		case !ok:
		case event.Get("error").IsObject():
			r.Errors = append(r.Errors, event.Get("error.code").Str)
		case p == Chat:
			r.Ended = r.Ended || data == "[DONE]"
			r.chat(event, "delta")
		case p == Responses:
			r.responses(event)
		default:
			r.messages(event)
		}
	}
	r.Text, r.Thought, r.Ending = r.text.String(), r.thought.String(), cmp.Or(endings[p][r.Ending], r.Ending)
	if p == Responses && r.Ending == "end" && r.Calls != nil {
		r.Ending = "calls"
	}
	return r.Read
}

func (r *reader) whole(p Protocol, reply gjson.Result) {
	switch p {
	case Chat:
		r.chat(reply, "message")
	case Responses:
		for _, item := range reply.Get("output").Array() {
			r.text.WriteString(item.Get("content.0.text").Str)
			r.thought.WriteString(item.Get("summary.0.text").Str)
			r.item(item)
		}
		r.response(reply)
	default:
		for _, block := range reply.Get("content").Array() {
			r.text.WriteString(block.Get("text").Str)
			r.thought.WriteString(block.Get("thinking").Str)
			if block.Get("type").Str == "tool_use" {
				r.Calls = append(r.Calls, block.Get("input").Raw)
			}
		}
		r.Ending = reply.Get("stop_reason").Str
		r.messagesUsage(reply.Get("usage"))
	}
}

func (r *reader) chat(event gjson.Result, field string) {
	choice := event.Get("choices.0")
	r.text.WriteString(choice.Get(field + ".content").Str)
	r.thought.WriteString(choice.Get(field + ".reasoning_content").Str)
	for i, call := range choice.Get(field + ".tool_calls").Array() {
		r.open[cmp.Or(call.Get("index").Int(), int64(i))] += call.Get("function.arguments").Str
	}
	if reason := choice.Get("finish_reason").Str; reason != "" {
		r.Ended, r.Ending = true, reason
		for i := 0; i < len(r.open) && reason == "tool_calls"; i++ {
			r.Calls = append(r.Calls, r.open[int64(i)])
		}
	}
	if u := event.Get("usage"); u.IsObject() {
		r.Usage = Usage{u.Get("prompt_tokens").Int(), u.Get("prompt_tokens_details.cached_tokens").Int(), u.Get("completion_tokens").Int()}
	}
}

func (r *reader) responses(event gjson.Result) {
	switch event.Get("type").Str {
	case "response.output_text.delta":
		r.text.WriteString(event.Get("delta").Str)
	case "response.reasoning_summary_text.delta":
		r.thought.WriteString(event.Get("delta").Str)
	case "response.output_item.done":
		r.item(event.Get("item"))
	case "response.completed", "response.incomplete":
		r.Ended = true
		r.response(event.Get("response"))
	}
}

func (r *reader) item(item gjson.Result) {
	if item.Get("type").Str == "function_call" {
		r.Calls = append(r.Calls, item.Get("arguments").Str)
	}
}

func (r *reader) response(response gjson.Result) {
	u := response.Get("usage")
	r.Ending = cmp.Or(response.Get("incomplete_details.reason").Str, response.Get("status").Str)
	r.Usage = Usage{u.Get("input_tokens").Int(), u.Get("input_tokens_details.cached_tokens").Int(), u.Get("output_tokens").Int()}
}

func (r *reader) messages(event gjson.Result) {
	switch index := event.Get("index").Int(); event.Get("type").Str {
	case "message_start":
		r.messagesUsage(event.Get("message.usage"))
	case "content_block_delta":
		r.text.WriteString(event.Get("delta.text").Str)
		r.thought.WriteString(event.Get("delta.thinking").Str)
		r.open[index] += event.Get("delta.partial_json").Str
	case "content_block_stop":
		if r.open[index] != "" {
			r.Calls = append(r.Calls, r.open[index])
		}
	case "message_delta":
		r.Ending = event.Get("delta.stop_reason").Str
		r.messagesUsage(event.Get("usage"))
	case "message_stop":
		r.Ended = true
	}
}

func (r *reader) messagesUsage(u gjson.Result) {
	if u.Get("input_tokens").Exists() {
		r.Usage.Cached = u.Get("cache_read_input_tokens").Int()
		r.Usage.Input = u.Get("input_tokens").Int() + u.Get("cache_creation_input_tokens").Int() + r.Usage.Cached
	}
	r.Usage.Output = u.Get("output_tokens").Int()
}
