package translate

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// This file scripts upstreams, and reads what clients are sent.

var (
	protocolNames = []string{"chat", "responses", "messages"}
	target        = Options{Model: "m", MaxTokens: 8192, Origin: "a"}
)

func eachDirection(t *testing.T, test func(t *testing.T, client, upstream string)) {
	for _, client := range protocolNames {
		for _, upstream := range protocolNames {
			if client != upstream {
				t.Run(client+" to "+upstream, func(t *testing.T) { test(t, client, upstream) })
			}
		}
	}
}

// tb is what testing.T and rapid.T share.
type tb interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

func translate(t tb, from, to, body string, opts Options) *Exchange {
	t.Helper()
	x, err := Translate(from, to, []byte(body), opts)
	if err != nil {
		t.Fatalf("Translate: %v", err)
	}
	if !json.Valid(x.Body) {
		t.Fatalf("invalid JSON: %s", x.Body)
	}
	return x
}

// hello is a request in any of the protocols, with more fields if given.
func hello(protocol string, fields ...string) string {
	fields = slices.DeleteFunc(fields, func(field string) bool { return field == "" })
	history := `"messages":[{"role":"user","content":"hi"}]`
	if protocol == "responses" {
		history = `"input":"hi"`
	}
	return `{"model":"combo",` + strings.Join(append(fields, history), ",") + `}`
}

// want maps gjson paths to the JSON expected there; "" expects nothing.
type want map[string]string

func (w want) check(t tb, document string) {
	t.Helper()
	for path, expected := range w {
		got := gjson.Get(document, path)
		if got.Exists() != (expected != "") || !reflect.DeepEqual(got.Value(), gjson.Parse(expected).Value()) {
			t.Errorf("%s is %s, want %s\nin %s", path, got.Raw, expected, document)
		}
	}
}

func chunk(delta string) string { return `{"choices":[{"index":0,"delta":` + delta + `}]}` }
func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}
func callChunk(call string) string { return chunk(`{"tool_calls":[` + call + `]}`) }

func blockStart(index int, block string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, block)
}

func blockDelta(index int, kind, field, content string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":%q,%q:%s}}`, index, kind, field, quote(content))
}

func blockStop(index int) string {
	return fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index)
}

func messageDelta(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":7,"output_tokens_details":{"thinking_tokens":3}}}`
}

func item(event string, index int, item string) string {
	return fmt.Sprintf(`{"type":"response.output_item.%s","output_index":%d,"item":%s}`, event, index, item)
}

func itemDelta(event string, index int, delta string) string {
	return fmt.Sprintf(`{"type":"response.%s.delta","output_index":%d,"delta":%s}`, event, index, quote(delta))
}

func completed(output ...string) string {
	return `{"type":"response.completed","response":` + response(output...) + `}`
}

func incomplete(reason string) string {
	return `{"type":"response.incomplete","response":{"status":"incomplete","incomplete_details":{"reason":"` + reason + `"}}}`
}

func response(output ...string) string {
	return `{"model":"m","status":"completed","output":[` + strings.Join(output, ",") + `],"usage":{"input_tokens":11,"output_tokens":7,` +
		`"total_tokens":18,"input_tokens_details":{"cached_tokens":4},"output_tokens_details":{"reasoning_tokens":3}}}`
}

func quote(s string) string { return string(gjson.AppendJSONString(nil, s)) }

const (
	done         = "[DONE]"
	created      = `{"type":"response.created","response":{"model":"m","status":"in_progress","output":[]}}`
	messageStop  = `{"type":"message_stop"}`
	messageStart = `{"type":"message_start","message":{"model":"m","content":[],"usage":{"input_tokens":7,"cache_read_input_tokens":4,"output_tokens":1}}}`
	chatUsage    = `"usage":{"prompt_tokens":11,"completion_tokens":7,"total_tokens":18,"prompt_tokens_details":{"cached_tokens":4},"completion_tokens_details":{"reasoning_tokens":3}}`

	thoughtItem = `{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"Two cities."}],"encrypted_content":"SIGNED"}`
	textItem    = `{"type":"message","id":"msg_1","content":[{"type":"output_text","text":"Let me \"look\".\n"}]}`
	osloItem    = `{"type":"function_call","id":"fc_1","call_id":"call_1","name":"weather","arguments":"{\"city\":\"Oslo\"}"}`
	romeItem    = `{"type":"function_call","id":"fc_2","call_id":"call_2","name":"weather","arguments":"{\"city\":\"Rome\"}"}`

	thought = "Two cities."
	words   = "Let me \"look\".\n"
	oslo    = `{"city":"Oslo"}`
	rome    = `{"city":"Rome"}`
)

// busyStreams and busyReplies all say the same: reasoning, text and two calls,
// which the streams interleave.
var busyStreams = map[string][]string{
	"chat": {
		chunk(`{"role":"assistant","content":null}`),
		chunk(`{"reasoning_content":"Two "}`), chunk(`{"reasoning_content":"cities."}`),
		chunk(`{"content":"Let me "}`), chunk(`{"content":"\"look\".\n"}`),
		callChunk(`{"index":0,"id":"call_1","function":{"name":"weather","arguments":""}}`),
		callChunk(`{"index":1,"id":"call_2","function":{"name":"weather","arguments":"{\"city\":"}}`),
		callChunk(`{"index":0,"id":null,"function":{"name":null,"arguments":"{\"city\":"}}`),
		callChunk(`{"index":1,"id":"call_2","function":{"name":"weather","arguments":"\"Rome\"}"}}`),
		callChunk(`{"index":0,"function":{"arguments":"\"Oslo\"}"}}`),
		finish("tool_calls"), `{"choices":[],` + chatUsage + `}`, done,
	},
	"responses": {
		created,
		item("added", 0, `{"type":"reasoning","id":"rs_1","summary":[]}`),
		itemDelta("reasoning_summary_text", 0, "Two "), itemDelta("reasoning_summary_text", 0, "cities."),
		item("done", 0, thoughtItem),
		item("added", 1, `{"type":"message","id":"msg_1","content":[]}`),
		itemDelta("output_text", 1, "Let me "), itemDelta("output_text", 1, "\"look\".\n"),
		item("done", 1, textItem),
		item("added", 2, `{"type":"function_call","id":"fc_1","call_id":"call_1","name":"weather","arguments":""}`),
		item("added", 3, `{"type":"function_call","id":"fc_2","call_id":"call_2","name":"weather","arguments":""}`),
		itemDelta("function_call_arguments", 3, `{"city":`), itemDelta("function_call_arguments", 2, `{"city":`),
		itemDelta("function_call_arguments", 3, `"Rome"}`), itemDelta("function_call_arguments", 2, `"Oslo"}`),
		item("done", 2, osloItem), item("done", 3, romeItem),
		completed(thoughtItem, textItem, osloItem, romeItem),
	},
	"messages": {
		messageStart,
		blockStart(0, `{"type":"thinking","thinking":""}`),
		blockDelta(0, "thinking_delta", "thinking", "Two "), blockDelta(0, "thinking_delta", "thinking", "cities."),
		blockDelta(0, "signature_delta", "signature", "SIGNED"), blockStop(0),
		blockStart(1, `{"type":"text","text":""}`),
		blockDelta(1, "text_delta", "text", "Let me "), blockDelta(1, "text_delta", "text", "\"look\".\n"), blockStop(1),
		blockStart(2, `{"type":"tool_use","id":"call_1","name":"weather","input":{}}`),
		blockStart(3, `{"type":"tool_use","id":"call_2","name":"weather","input":{}}`),
		blockDelta(3, "input_json_delta", "partial_json", `{"city":`), blockDelta(2, "input_json_delta", "partial_json", `{"city":`),
		blockDelta(3, "input_json_delta", "partial_json", `"Rome"}`), blockDelta(2, "input_json_delta", "partial_json", `"Oslo"}`),
		blockStop(2), blockStop(3), messageDelta("tool_use"), messageStop,
	},
}

var busyReplies = map[string]string{
	"chat": `{"choices":[{"finish_reason":"tool_calls","message":{"content":"Let me \"look\".\n","reasoning_content":"Two cities.","tool_calls":[
		{"id":"call_1","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}},
		{"id":"call_2","function":{"name":"weather","arguments":"{\"city\":\"Rome\"}"}}]}}],` + chatUsage + `}`,
	"responses": response(thoughtItem, textItem, osloItem, romeItem),
	"messages": `{"stop_reason":"tool_use","content":[{"type":"thinking","thinking":"Two cities.","signature":"SIGNED"},
		{"type":"text","text":"Let me \"look\".\n"},
		{"type":"tool_use","id":"call_1","name":"weather","input":{"city":"Oslo"}},
		{"type":"tool_use","id":"call_2","name":"weather","input":{"city":"Rome"}}],
		"usage":{"input_tokens":7,"cache_read_input_tokens":4,"output_tokens":7,"output_tokens_details":{"thinking_tokens":3}}}`,
}

// play streams events through x, and then ends the stream. It wipes each event
// once it has been read, to catch anything that is kept without a copy.
func play(x *Exchange, events []string) (string, error) {
	s := x.Stream()
	var out []byte
	var err error
	for _, event := range events {
		data := []byte(event)
		if out, err = s.Event(out, "", data); err != nil {
			return string(out), err
		}
		clear(data)
	}
	out, err = s.End(out)
	return string(out), err
}

// eventList checks a stream's framing, and returns its data as a JSON array.
func eventList(t tb, stream string) string {
	t.Helper()
	var list []string
	for event := range strings.SplitAfterSeq(stream, "\n\n") {
		if event == "" {
			continue
		}
		name, data, _ := strings.Cut(event, "data: ")
		data, whole := strings.CutSuffix(data, "\n\n")
		if data == done {
			data = quote(done)
		}
		if kind := gjson.Get(data, "type").Str; kind != "" && name != "event: "+kind+"\n" {
			t.Fatalf("misnamed event %q", event)
		}
		if !whole || strings.ContainsAny(data, "\r\n") || !json.Valid([]byte(data)) {
			t.Fatalf("malformed event %q", event)
		}
		if n := gjson.Get(data, "sequence_number"); n.Exists() && n.Int() != int64(len(list)) {
			t.Fatalf("event %d is numbered %s", len(list), n.Raw)
		}
		list = append(list, data)
	}
	return "[" + strings.Join(list, ",") + "]"
}

// heard is what a client can take from a stream. Calls are those it may run.
type heard struct {
	Thought, Text string
	Calls         []string
	Stop          string
	Ended         bool
}

func hear(t tb, stream string) (h heard) {
	t.Helper()
	var open []string
	for e := range gjson.Parse(eventList(t, stream)).Values() {
		if h.Ended {
			t.Fatalf("%s follows the terminal", e.Raw)
		}
		switch kind := e.Get("type").Str; {
		case kind == "":
			open = h.chat(e, open)
		case strings.HasPrefix(kind, "response."):
			h.responses(e)
		default:
			open = h.messages(e, open)
		}
	}
	return h
}

func (h *heard) chat(e gjson.Result, open []string) []string {
	delta := e.Get("choices.0.delta")
	h.Thought += delta.Get("reasoning_content").Str
	h.Text += delta.Get("content").Str + delta.Get("refusal").Str
	if c := delta.Get("tool_calls.0"); c.Get("id").Exists() {
		open = append(open, "")
	} else if c.Exists() {
		open[c.Get("index").Int()] += c.Get("function.arguments").Str
	}
	if reason := e.Get("choices.0.finish_reason").Str; reason != "" {
		h.Stop = reason
	}
	if h.Stop == "tool_calls" {
		h.Calls = open
	}
	h.Ended = e.Str == done
	return open
}

func (h *heard) responses(e gjson.Result) {
	switch e.Get("type").Str {
	case "response.reasoning_summary_text.delta":
		h.Thought += e.Get("delta").Str
	case "response.output_text.delta", "response.refusal.delta":
		h.Text += e.Get("delta").Str
	case "response.output_item.done":
		if e.Get("item.type").Str == "function_call" {
			h.Calls = append(h.Calls, e.Get("item.arguments").Str)
		}
	case "response.completed":
		h.Stop, h.Ended = "completed", true
	case "response.incomplete":
		h.Stop, h.Ended = e.Get("response.incomplete_details.reason").Str, true
	}
}

func (h *heard) messages(e gjson.Result, open []string) []string {
	h.Thought += e.Get("delta.thinking").Str
	h.Text += e.Get("delta.text").Str
	switch e.Get("type").Str {
	case "content_block_start":
		return nil
	case "content_block_stop":
		if open != nil {
			h.Calls = append(h.Calls, strings.Join(open, ""))
		}
	case "message_delta":
		h.Stop = e.Get("delta.stop_reason").Str
	case "message_stop":
		h.Ended = true
	}
	if piece := e.Get("delta.partial_json"); piece.Exists() {
		open = append(open, piece.Str)
	}
	return open
}

// stops spells each way of stopping for each client.
var stops = map[string]map[string]string{
	"end":    {"chat": "stop", "responses": "completed", "messages": "end_turn"},
	"calls":  {"chat": "tool_calls", "responses": "completed", "messages": "tool_use"},
	"length": {"chat": "length", "responses": "max_output_tokens", "messages": "max_tokens"},
	"filter": {"chat": "content_filter", "responses": "content_filter", "messages": "refusal"},
}
