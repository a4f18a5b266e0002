package preflight

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/internal/property"
)

// pieces are what the replies of each protocol are drawn from, odd and broken
// forms included.
type pieces struct {
	events  []string // of a stream
	parts   []string // of a whole reply
	endings func(t *rapid.T, reason string) (events []string, whole string)
}

const halfCall = `"name":"f","arguments":"{\"a\":"`

var reasons = []string{
	"", "stop", "STOP", "end_turn", "eos", "tool_calls", "tool_use", "length", "max_tokens", "max_output_tokens", "pause_turn",
	"content_filter: RECITATION", "refusal", "safety", "model_context_window_exceeded", "error", "network_error", "adapter_eof",
	"function_call_filter: MALFORMED_FUNCTION_CALL", "never_seen_before", "accepted",
}

var chatUsages = []string{
	`"usage":null`, `"usage":{"prompt_tokens":11,"completion_tokens":7,"prompt_cache_hit_tokens":4}`,
	`"x_groq":{"usage":{"prompt_tokens":11,"completion_tokens":7}}`, `"x_groq":{"error":"over_capacity"}`,
	`"usage":{"prompt_tokens":11,"completion_tokens":2,"total_tokens":18,"completion_tokens_details":{"reasoning_tokens":5}}`,
}

var chatMessages = []string{
	`"content":"hi"`, `"content":"hi"`, `"content":""`, `"content":null`, `"reasoning_content":"hm"`, `"thinking":"hm"`, `"reasoning":{"text":"hm"}`,
	`"reasoning_details":[{"type":"reasoning.encrypted","data":"D"}]`, `"reasoning_details":[{"type":"reasoning.text"}]`, `"refusal":"no"`,
	`"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"hi"}]`, `"function_call":{"name":"f","arguments":"{}"}`, `"audio":{"id":null}`,
	`"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"a\":1}"}}]`, `"tool_calls":[{"index":1,"id":"b","function":{` + halfCall + `}}]`,
	`"tool_calls":[{"index":1,"function":{"arguments":"1}"}}]`, `"tool_calls":[{"index":2,"function":{"name":"f","arguments":{"a":1}}}]`,
	`"tool_calls":[{"type":"function","function":{"name":""}}]`,
}

var responsesItems = []string{
	script.TextItem, script.ThoughtItem, script.OsloItem, `{"type":"message","content":[]}`, `{"type":"reasoning","encrypted_content":"E"}`,
	`{"type":"function_call","call_id":"h",` + halfCall + `}`, `{"type":"function_call","call_id":"n","name":"f"}`,
	`{"type":"function_call","call_id":"i","name":"f","arguments":"{}","status":"incomplete"}`, `{"type":"message","content":[{"type":"refusal","refusal":"no"}]}`,
}

var messagesBlocks = []string{
	`{"type":"text","text":"hi"}`, `{"type":"text","text":""}`, `{"type":"thinking","thinking":""}`, `{"type":"thinking","thinking":"hm","signature":"S"}`,
	`{"type":"redacted_thinking","data":"D"}`, `{"type":"tool_use","id":"a","name":"f","input":{}}`, `{"type":"tool_use","name":"f","input":{"a":1}}`,
	`{"type":"tool_use","name":"f","input":[1]}`, `{"type":"tool_use"}`,
}

func each(list []string, wrap func(i int, s string) string) (wrapped []string) {
	for i, s := range list {
		wrapped = append(wrapped, wrap(i, s))
	}
	return wrapped
}

var replyPieces = map[script.Protocol]pieces{
	chat: {
		events: each(chatMessages, func(_ int, m string) string { return script.Delta("{" + m + "}") }),
		parts:  chatMessages,
		endings: func(t *rapid.T, reason string) ([]string, string) {
			finish, usage := script.Finish(reason), rapid.SampledFrom(chatUsages).Draw(t, "usage")
			return []string{finish, finish + script.Data(`{"choices":[],`+usage+`}`) + script.Done, finish + script.Done},
				`{"choices":[{"message":{@},"finish_reason":"` + reason + `"}],` + usage + `}`
		},
	},
	responses: {
		events: slices.Concat(
			each(responsesItems, func(i int, item string) string { return script.Item("done", i, item) }),
			[]string{
				responses.Text("hi"), responses.Thinking(), script.Event("response.output_text.done", `"text":"hi"`), script.ItemDelta("reasoning_text", 0, "hm"),
				script.Item("added", 9, `{"type":"function_call","name":"f"}`), script.ItemDelta("function_call_arguments", 9, "{}"), script.Event("codex.rate_limits"),
			}),
		parts: responsesItems,
		endings: func(t *rapid.T, reason string) ([]string, string) {
			incomplete := script.Response("incomplete", "@", `"incomplete_details":{"reason":"`+reason+`"}`)
			return []string{script.Completed(), script.Completed(script.TextItem), script.Incomplete(reason)},
				rapid.SampledFrom([]string{script.Output("@"), script.Output("@"), incomplete, script.Response("odd", "@"), `{"output":[@]}`}).Draw(t, "form")
		},
	},
	messages: {
		events: append(each(messagesBlocks, func(_ int, block string) string { return script.BlockStart(0, block) }),
			messages.Text("hi"), script.BlockStop(0), script.BlockDelta(0, "input_json_delta", "partial_json", `{"a":`),
			script.BlockDelta(0, "input_json_delta", "partial_json", "1}"), script.BlockDelta(0, "signature_delta", "signature", "S")),
		parts: messagesBlocks,
		endings: func(_ *rapid.T, reason string) ([]string, string) {
			return []string{script.MessageEnd(reason), script.MessageEnd(reason), script.Event("message_stop")},
				`{"content":[@],"stop_reason":"` + reason + `","usage":{"input_tokens":2,"cache_creation_input_tokens":5,"cache_read_input_tokens":4,"output_tokens":7}}`
		},
	},
}

func drawReply(t *rapid.T, p script.Protocol, stream bool) string {
	from := replyPieces[p]
	endings, whole := from.endings(t, rapid.SampledFrom(reasons).Draw(t, "reason"))
	if !stream {
		return strings.Replace(whole, "@", strings.Join(rapid.SliceOfN(rapid.SampledFrom(from.parts), 0, 3).Draw(t, "parts"), ","), 1)
	}
	faults := []string{": ping\n\n", "data: oops\n\n", `data: {"cut":` + "\n\n", p.Failure("insufficient_quota", "no"), script.Done}
	events := rapid.SliceOfN(rapid.SampledFrom(slices.Concat(from.events, from.events, faults)), 0, 5).Draw(t, "events")
	events = append(events, rapid.SampledFrom(append(endings, "")).Draw(t, "end"))
	return strings.SplitAfter(p.Opening()+strings.Join(events, ""), script.Done)[0]
}

// meant is the table of endings, as a client of another protocol reads them.
func meant(read script.Read) string {
	word, _, _ := strings.Cut(strings.ToLower(read.Ending), ":")
	switch word {
	case "", "end", "calls", "stop", "end_turn", "eos", "tool_calls", "tool_use", "accepted", "completed":
		return "finished"
	case "filter", "content_filter", "refusal", "safety":
		return "filtered"
	}
	return "cut"
}

func TestEveryClientGetsTheSameVerdict(t *testing.T) {
	property.Check(t, 3000, func(t *rapid.T) {
		upstream, stream := rapid.SampledFrom(script.Protocols).Draw(t, "upstream"), rapid.Bool().Draw(t, "stream")
		reply, afterResult := drawReply(t, upstream, stream), rapid.Bool().Draw(t, "after a result")
		ask := func(client script.Protocol) (outcome, script.Read) {
			spec := newSpec(client, upstream, stream)
			if afterResult {
				spec = newSpec(client, upstream, stream, toolResults[client])
			}
			spec.AcceptFinish = []string{"Accepted"}
			o := finish(spec, runSpec(spec, nil, strings.NewReader(reply)))
			return o, client.Read(stream, o.sent)
		}

		want, passed := ask(upstream)
		if stream && strings.Count(reply, `"index":0,"id":"a"`) > 1 && want.cut == "invalid_response" {
			return // arguments that are sent twice can be mended only in translation
		}
		ending := meant(passed)
		if ending == "finished" && strings.Contains(want.sent, `"incomplete_details"`) {
			ending = "cut" // incomplete, whatever the word
		}
		for _, client := range script.Protocols {
			got, read := ask(client)
			if got.failed != want.failed || got.cut != want.cut || got.usage != want.usage {
				got.sent, want.sent = "", ""
				t.Fatalf("%s: %+v; passed through: %+v", client, got, want)
			}
			if (got.cut != "") != (len(read.Errors) == 1) {
				t.Fatalf("%s was cut by %q, and read %+v", client, got.cut, read)
			}
			if client == upstream || cmp.Or(got.failed, got.cut) != "" {
				continue
			}
			refused := client == messages && strings.Contains(reply, `"refusal":"no"`) // it has no other way to say so
			if !read.Ended || meant(read) != ending && !refused || read.Usage != (script.Usage{Input: want.usage.Input, Cached: want.usage.Cached, Output: want.usage.Output}) {
				t.Fatalf("%s read %+v; want it %s, with %+v", client, read, ending, want.usage)
			}
		}
	})
}

var toolResults = map[script.Protocol]string{
	chat:      afterTool,
	responses: `"input":[{"type":"function_call_output","output":"x"}]`,
	messages:  `"messages":[{"role":"user","content":[{"type":"tool_result","content":"x"}]}]`,
}
