package translate

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

var (
	halfChat    = script.CallPiece(`{"index":0,"id":"c","function":{"name":"f","arguments":"{\"a\":"}}`)
	bareChat    = script.CallPiece(`{"index":0,"id":"c","function":{"name":"f"}}`)
	bareItem    = script.Item("added", 0, `{"type":"function_call","call_id":"c","name":"f"}`)
	bareBlock   = script.BlockStart(0, `{"type":"tool_use","id":"c","name":"f","input":{}}`)
	halfItem    = script.ItemDelta("function_call_arguments", 0, `{"a":`)
	halfBlock   = script.BlockDelta(0, "input_json_delta", "partial_json", `{"a":`)
	streamCases = []struct {
		name, upstream string
		events         []string
		want           script.Read
		err            error
	}{
		{"busy", "chat", script.BusyStreams["chat"], script.Read{Thought: script.Thought, Text: script.Words, Calls: []string{script.Oslo, script.Rome}, Ending: "calls"}, nil},
		{"busy", "responses", script.BusyStreams["responses"], script.Read{Thought: script.Thought, Text: script.Words, Calls: []string{script.Oslo, script.Rome}, Ending: "calls"}, nil},
		{"busy", "messages", script.BusyStreams["messages"], script.Read{Thought: script.Thought, Text: script.Words, Calls: []string{script.Oslo, script.Rome}, Ending: "calls"}, nil},

		{"length", "chat", []string{script.Finish("length"), script.Done}, script.Read{Ending: "length"}, nil},
		{"length", "responses", []string{script.Incomplete("max_output_tokens")}, script.Read{Ending: "length"}, nil},
		{"another named reason", "responses", []string{script.Incomplete("max_messages")}, script.Read{Ending: "length"}, nil},
		{"length", "messages", []string{script.MessageEnd("max_tokens")}, script.Read{Ending: "length"}, nil},
		{"filter", "chat", []string{script.Finish("content_filter")}, script.Read{Ending: "filter"}, nil},
		{"filter", "responses", []string{script.Incomplete("content_filter")}, script.Read{Ending: "filter"}, nil},
		{"filter", "messages", []string{script.MessageEnd("refusal")}, script.Read{Ending: "filter"}, nil},

		{"half a call at the limit", "chat", []string{halfChat, script.Finish("length"), script.Done}, script.Read{Ending: "length"}, nil},
		{"half a call at the limit", "responses", []string{bareItem, halfItem, script.Incomplete("max_output_tokens")}, script.Read{Ending: "length"}, nil},
		{"half a call at the limit", "messages", []string{bareBlock, halfBlock, script.BlockStop(0), script.MessageEnd("max_tokens")}, script.Read{Ending: "length"}, nil},
		{"only a name at the limit", "chat", []string{bareChat, script.Finish("length"), script.Done}, script.Read{Ending: "length"}, nil},
		{"only a name at the limit", "messages", []string{bareBlock, script.BlockStop(0), script.MessageEnd("max_tokens")}, script.Read{Ending: "length"}, nil},
		{"half a call passed off as whole", "chat", []string{halfChat, script.Finish("tool_calls")}, script.Read{}, ir.ErrBadCall},
		{"half a call passed off as whole", "responses", []string{bareItem, halfItem, script.Completed()}, script.Read{}, ir.ErrBadCall},
		{"half a call passed off as whole", "messages", []string{bareBlock, halfBlock, script.BlockStop(0), script.MessageEnd("end_turn")}, script.Read{}, ir.ErrBadCall},
		{"arguments that are no object", "chat", []string{script.CallPiece(`{"function":{"name":"f","arguments":"[1]"}}`), script.Done}, script.Read{}, ir.ErrBadCall},
		{"a call with no name", "chat", []string{script.CallPiece(`{"id":"c","function":{"arguments":"{}"}}`), script.Done}, script.Read{}, ir.ErrBadCall},
		{"arguments for no call", "messages", []string{halfBlock, script.MessageEnd("end_turn")}, script.Read{}, ir.ErrBadCall},
		{"no arguments", "chat", []string{bareChat, script.Finish("stop"), script.Done}, script.Read{Calls: []string{"{}"}, Ending: "calls"}, nil},
		{"no arguments", "responses", []string{bareItem, script.Completed()}, script.Read{Calls: []string{"{}"}, Ending: "calls"}, nil},
		{"no arguments", "messages", []string{bareBlock, script.BlockStop(0), script.MessageEnd("end_turn")}, script.Read{Calls: []string{"{}"}, Ending: "calls"}, nil},

		{"calls that share an index", "chat", []string{
			script.CallPiece(`{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}`),
			script.CallPiece(`{"index":0,"id":"b","function":{"name":"f","arguments":{"n":1}}}`), script.Done,
		}, script.Read{Calls: []string{"{}", `{"n":1}`}, Ending: "calls"}, nil},
		{"calls with neither index nor id", "chat", []string{
			script.CallPiece(`{"function":{"name":"f","arguments":"{"}}`), script.CallPiece(`{"function":{"arguments":"}"}}`),
			script.CallPiece(`{"function":{"name":"g","arguments":"{}"}}`), script.Done,
		}, script.Read{Calls: []string{"{}", "{}"}, Ending: "calls"}, nil},
		{"a name that comes late", "chat", []string{
			script.CallPiece(`{"index":0,"id":"a","function":{"arguments":"{"}}`), script.CallPiece(`{"index":0,"function":{"name":"f","arguments":"}"}}`), script.Done,
		}, script.Read{Calls: []string{"{}"}, Ending: "calls"}, nil},
		{"a name that changes", "chat", []string{bareChat, script.CallPiece(`{"index":0,"function":{"name":"g","arguments":"{}"}}`), script.Done}, script.Read{}, ir.ErrNoCarrier},
		{"reasoning under two names", "chat", []string{
			script.Delta(`{"reasoning":"hm","reasoning_content":"hm","reasoning_details":[{"type":"reasoning.text","text":"hm"}]}`), script.Done,
		}, script.Read{Thought: "hm", Ending: "end"}, nil},
		{"content as a list", "chat", []string{
			script.Delta(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"hi"}]}`), script.Done,
		}, script.Read{Thought: "hm", Text: "hi", Ending: "end"}, nil},
		{"text with its finish reason", "chat", []string{`{"choices":[{"finish_reason":"stop","delta":{"content":"hi"}}]}`}, script.Read{Text: "hi", Ending: "end"}, nil},
		{"events after the terminal", "chat", []string{script.Chat.Text("hi"), script.Done, script.Chat.Text("late"), script.Done}, script.Read{Text: "hi", Ending: "end"}, nil},
		{"audio", "chat", []string{script.Delta(`{"audio":{"data":"AA=="}}`), script.Done}, script.Read{}, ir.ErrNoCarrier},

		{"output only in the terminal", "responses", []string{script.Responses.Opening(), script.Completed(script.ThoughtItem, script.TextItem, script.OsloItem)},
			script.Read{Thought: script.Thought, Text: script.Words, Calls: []string{script.Oslo}, Ending: "calls"}, nil},
		{"output only in done items", "responses", []string{script.Item("done", 0, script.TextItem), script.Item("done", 1, script.OsloItem), script.Item("done", 2, script.RomeItem), script.Completed()},
			script.Read{Text: script.Words, Calls: []string{script.Oslo, script.Rome}, Ending: "calls"}, nil},
		{"new ids in the terminal", "responses", []string{
			script.ItemDelta("output_text", 0, script.Words), script.Item("done", 1, script.OsloItem),
			script.Completed(script.TextItem, strings.ReplaceAll(script.OsloItem, "_1", "_9")),
		}, script.Read{Text: script.Words, Calls: []string{script.Oslo}, Ending: "calls"}, nil},
		{"deltas that stop short of the item", "responses", []string{
			script.Item("added", 0, `{"type":"function_call","call_id":"call_1","name":"weather"}`),
			script.ItemDelta("function_call_arguments", 0, `{"city":`), script.Item("done", 0, script.OsloItem), script.Completed(),
		}, script.Read{Calls: []string{script.Oslo}, Ending: "calls"}, nil},
		{"a summary in parts", "responses", []string{
			`{"type":"response.reasoning_summary_text.delta","summary_index":0,"delta":"a"}`,
			`{"type":"response.reasoning_summary_text.delta","summary_index":1,"delta":"b"}`, script.Completed(),
		}, script.Read{Thought: "a\n\nb", Ending: "end"}, nil},
		{"a hosted tool", "messages", []string{
			script.BlockStart(0, `{"type":"server_tool_use","id":"s","name":"web_search"}`), halfBlock, script.BlockStop(0),
			script.BlockDelta(1, "text_delta", "text", "hi"), script.MessageEnd("end_turn"),
		}, script.Read{Text: "hi", Ending: "end"}, nil},
	}
)

func TestStream(t *testing.T) {
	eachDirection(t, func(t *testing.T, client, upstream string) {
		x := translate(t, client, upstream, hello(client), target)
		for _, c := range streamCases {
			if c.upstream != upstream {
				continue
			}
			out, err := play(x, c.events)
			expected := c.want
			expected.Ended = c.err == nil
			if got := hear(t, client, out); err != c.err || !reflect.DeepEqual(got, expected) {
				t.Errorf("%s: heard %+v, %v; want %+v, %v", c.name, got, err, expected, c.err)
			}
		}
	})
}

func TestCutStreamIsNeverCompleted(t *testing.T) {
	eachDirection(t, func(t *testing.T, client, upstream string) {
		x, events := translate(t, client, upstream, hello(client), target), script.BusyStreams[upstream]
		end := len(events)
		if upstream == "chat" {
			end = slices.Index(events, script.Finish("tool_calls")) + 1
		}
		for n := range end {
			out, err := play(x, events[:n])
			h := hear(t, client, out)
			if err != nil || h.Ended || h.Ending != "" {
				t.Errorf("cut after %d events: heard %+v, %v", n, h, err)
			}
			for _, arguments := range h.Calls {
				if arguments != script.Oslo && arguments != script.Rome {
					t.Errorf("cut after %d events: a call was completed as %s", n, arguments)
				}
			}
		}
	})
}

func TestEventsAreNotHeldBack(t *testing.T) {
	eachDirection(t, func(t *testing.T, client, upstream string) {
		s := translate(t, client, upstream, hello(client), target).stream()
		var out string
		for _, event := range script.BusyStreams[upstream] {
			out += s.feed(event)
			for _, piece := range []string{`"Two "`, `"Let me "`, `"call_1"`} {
				if strings.Contains(event, piece) && !strings.Contains(out, piece) {
					t.Errorf("%s was held back", piece)
				}
			}
		}
		if !hear(t, client, out).Ended {
			t.Error("the terminal waited for the connection to close")
		}
	})
}

func TestStreamShape(t *testing.T) {
	const tools = `"tools":[{"type":"custom","name":"apply_patch"},{"type":"tool_search","execution":"client"},
		{"type":"namespace","name":"mcp__docs","tools":[{"type":"function","name":"find"}]}]`
	calling := func(name, arguments string) []string {
		return []string{script.CallPiece(`{"id":"c","function":{"name":"` + name + `","arguments":` + quote(arguments) + `}}`), script.Done}
	}
	const doneItem = `#(type=="response.output_item.done").item`
	emptyThought := script.Item("added", 0, `{"type":"reasoning","id":"rs_1","summary":[]}`)
	for _, c := range []struct {
		name, client, upstream, field string
		events                        []string
		want                          want
	}{
		{"Responses order", "responses", "chat", "", []string{script.Delta(`{"content":"hi"}`), script.Done}, want{"#.type": `["response.created",
			"response.in_progress","response.output_item.added","response.content_part.added","response.output_text.delta",
			"response.output_text.done","response.content_part.done","response.output_item.done","response.completed"]`}},
		{"Messages order", "messages", "chat", "", []string{script.Delta(`{"content":"hi"}`), script.Done}, want{"#.type": `["message_start",
			"content_block_start","content_block_delta","content_block_stop","message_delta","message_stop"]`}},
		{"blocks never overlap", "messages", "chat", "", script.BusyStreams["chat"], want{"#.index": `[0,0,0,0,0,1,1,1,1,2,2,2,2,3,3,3]`}},
		{"a preamble opens nothing", "responses", "messages", "", []string{script.CachedStart, script.BlockStart(0, `{"type":"text","text":""}`)},
			want{"#.type": `["response.created","response.in_progress"]`}},
		{"thinking opens at once", "responses", "messages", "", []string{script.BlockStart(0, `{"type":"thinking"}`)}, want{"2.item.type": `"reasoning"`, "2.item.summary": "[]"}},
		{"reasoning opens at once", "messages", "responses", "", []string{emptyThought}, want{"1.content_block.type": `"thinking"`}},
		{"a wordless thought is sealed", "messages", "responses", "", []string{emptyThought, script.Incomplete("max_output_tokens")}, want{"2.delta.type": `"signature_delta"`}},
		{"usage with the finish reason", "chat", "messages", "", []string{script.CachedStart, script.MessageEnd("max_tokens")},
			want{"#": "3", "1.choices.0.finish_reason": `"length"`, "1.usage.total_tokens": "18"}},
		{"usage in its own chunk", "chat", "messages", `"stream_options":{"include_usage":true}`, []string{script.CachedStart, script.MessageEnd("max_tokens")},
			want{"1.usage": "", "2.choices": "[]", "2.usage.total_tokens": "18"}},
		{"a surrogate pair split in two", "responses", "chat", "", []string{script.Delta(`{"content":"\ud83d"}`), script.Delta(`{"content":"\ude00"}`), script.Done},
			want{doneItem + ".content.0.text": `"😀"`}},
		{"a refusal", "responses", "chat", "", []string{script.Delta(`{"refusal":"no"}`), script.Done}, want{doneItem + ".content": `[{"type":"refusal","refusal":"no"}]`}},
		{"a refusal", "messages", "chat", "", []string{script.Delta(`{"refusal":"no"}`), script.Done}, want{"2.delta.text": `"no"`, "4.delta.stop_reason": `"refusal"`}},
		{"a freeform call", "responses", "chat", tools, calling("apply_patch", `{"input":"+a\n"}`),
			want{doneItem + ".[type,call_id,name,input]": `["custom_tool_call","c","apply_patch","+a\n"]`}},
		{"a namespaced call", "responses", "chat", tools, calling("mcp__docs__find", `{}`),
			want{doneItem + ".[type,namespace,name]": `["function_call","mcp__docs","find"]`}},
		{"a message between agents", "responses", "chat", strings.Replace(tools, "mcp__docs", "collaboration", 1), calling("collaboration__find", `{}`),
			want{doneItem + ".encrypted_function_args": "[]"}},
		{"a tool search", "responses", "chat", tools, calling("tool_search", "{\n\"query\":\"x\"}"),
			want{doneItem + ".[type,execution,arguments]": `["tool_search_call","client",{"query":"x"}]`}},
		{"Chat's own freeform call", "chat", "messages", `"tools":[{"type":"custom","custom":{"name":"f"}}]`,
			[]string{bareBlock, script.BlockDelta(0, "input_json_delta", "partial_json", `{"input":"x"}`), script.MessageEnd("end_turn")},
			want{"#.choices.0.delta.tool_calls.0.custom.input": `["","","x"]`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			out, err := play(translate(t, c.client, c.upstream, hello(c.client, c.field), target), c.events)
			if err != nil {
				t.Fatal(err)
			}
			c.want.check(t, eventList(t, out))
		})
	}
}

func TestFreeformCallNeedsItsInput(t *testing.T) {
	x := translate(t, "responses", "chat", hello("responses", `"tools":[{"type":"custom","name":"f"}]`), target)
	if _, err := play(x, []string{bareChat, script.Done}); !errors.Is(err, ir.ErrBadCall) {
		t.Errorf("got %v", err)
	}
}

// JSON inside a string has passed nobody's check on depth.
func TestBottomlessArguments(t *testing.T) {
	arguments := quote(`{"a":` + strings.Repeat("[", 1<<20))
	x := translate(t, "responses", "chat", hello("responses"), target)
	if _, err := play(x, []string{script.CallPiece(`{"function":{"name":"f","arguments":` + arguments + `}}`), script.Done}); !errors.Is(err, ir.ErrBadCall) {
		t.Errorf("got %v", err)
	}
	translate(t, "responses", "messages", input(strings.Replace(calledF, `""`, arguments, 1), answeredF), target)
}

func TestEndlessAnswerIsStopped(t *testing.T) {
	s := translate(t, "messages", "chat", hello("messages"), target).stream()
	event := script.Chat.Text(strings.Repeat("a", 1<<20))
	for range ir.MaxAnswer>>20 + 1 {
		s.feed(event)
	}
	if s.Err != ir.ErrTooLarge || s.Failure == nil {
		t.Errorf("got %v", s.Err)
	}
}

func TestWhole(t *testing.T) {
	wants := map[string]want{
		"chat": {
			"choices.0.finish_reason":                       `"tool_calls"`,
			"choices.0.message.[content,reasoning_content]": `[` + quote(script.Words) + `,"Two cities."]`,
			"choices.0.message.tool_calls.1":                `{"id":"call_2","type":"function","function":{"name":"weather","arguments":` + quote(script.Rome) + `}}`,
			"usage.[prompt_tokens,completion_tokens,prompt_tokens_details.cached_tokens,completion_tokens_details.reasoning_tokens]": `[11,7,4,3]`,
		},
		"responses": {
			"status":                            `"completed"`,
			"output.#.type":                     `["reasoning","message","function_call","function_call"]`,
			"output.0.summary.0.text":           quote(script.Thought),
			"output.1.content.0.text":           quote(script.Words),
			"output.3.[call_id,name,arguments]": `["call_2","weather",` + quote(script.Rome) + `]`,
			"usage.[input_tokens,output_tokens,input_tokens_details.cached_tokens,output_tokens_details.reasoning_tokens]": `[11,7,4,3]`,
		},
		"messages": {
			"stop_reason":        `"tool_use"`,
			"content.0.thinking": quote(script.Thought),
			"content.1.text":     quote(script.Words),
			"content.3":          `{"type":"tool_use","id":"call_2","name":"weather","input":` + script.Rome + `}`,
			"usage.[input_tokens,output_tokens,cache_read_input_tokens,output_tokens_details.thinking_tokens]": `[7,7,4,3]`,
		},
	}
	eachDirection(t, func(t *testing.T, client, upstream string) {
		x := translate(t, client, upstream, hello(client), target)
		out, err := x.whole([]byte("\n\n" + script.BusyReplies[upstream]))
		if err != nil {
			t.Fatal(err)
		}
		wants[client].check(t, string(out))
		for _, reply := range []string{`{}`, `[]`, `"ok"`, `{"status":"queued","output":[]}`} {
			if out, err := x.whole([]byte(reply)); err == nil {
				t.Errorf("%s became %s", reply, out)
			}
		}
	})
}

func TestWholeEdges(t *testing.T) {
	const half = `"message":{"tool_calls":[{"id":"c","function":{"name":"f","arguments":"{\"a\":"}}]}`
	for _, c := range []struct {
		name, client, upstream, reply string
		want                          want // nil for an error
	}{
		{"half a call at the limit", "messages", "chat", `{"choices":[{"finish_reason":"length",` + half + `}]}`, want{"content": "[]", "stop_reason": `"max_tokens"`}},
		{"half a call passed off as whole", "messages", "chat", `{"choices":[{"finish_reason":"tool_calls",` + half + `}]}`, nil},
		{"a cut call that parses", "responses", "messages", `{"stop_reason":"max_tokens","content":[{"type":"tool_use","id":"a","name":"f","input":{}},
			{"type":"tool_use","id":"b","name":"f","input":{"path":"x"}}]}`, want{"output.#.call_id": `["a"]`, "status": `"incomplete"`}},
		{"an incomplete item", "chat", "responses", `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[{"type":"function_call","status":"incomplete","name":"f","arguments":"{}"}]}`,
			want{"choices.0.message.tool_calls": "", "choices.0.finish_reason": `"length"`}},
		{"two messages with one id", "chat", "responses", script.Output(script.TextItem, script.TextItem), want{"choices.0.message.content": quote(script.Words + script.Words)}},
		{"DeepSeek's cache count", "messages", "chat", `{"choices":[{"message":{"content":"a"}}],"usage":{"prompt_tokens":10,"prompt_cache_hit_tokens":6}}`,
			want{"usage.[input_tokens,cache_read_input_tokens]": "[4,6]"}},
		{"Groq's usage", "messages", "chat", `{"choices":[{"message":{"content":"a"}}],"x_groq":{"usage":{"prompt_tokens":10}}}`, want{"usage.input_tokens": "10"}},
		{"reasoning counted apart", "responses", "chat", `{"choices":[{"message":{"content":"a"}}],"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":17,
			"completion_tokens_details":{"reasoning_tokens":5}}}`, want{"usage.[output_tokens,total_tokens]": "[7,17]"}},
		{"cache writes are input", "chat", "messages", `{"content":[{"type":"text","text":"a"}],"usage":{"input_tokens":1,"cache_creation_input_tokens":9}}`,
			want{"usage.[prompt_tokens,prompt_tokens_details.cache_write_tokens]": "[10,9]"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			out, err := translate(t, c.client, c.upstream, hello(c.client), target).whole([]byte(c.reply))
			if (err != nil) != (c.want == nil) {
				t.Fatalf("got %s, %v", out, err)
			}
			c.want.check(t, string(out))
		})
	}
}

func TestTextDeltaDoesNotAllocate(t *testing.T) {
	eachDirection(t, func(t *testing.T, client, upstream string) {
		s, event := translate(t, client, upstream, hello(client), target).stream(), textDelta(upstream)
		if n := testing.AllocsPerRun(200, func() { s.Observe(event); s.out.Pieces() }); n > 0 || s.Outputs == 0 {
			t.Errorf("%v allocations for %d outputs", n, s.Outputs)
		}
	})
}

func textDelta(upstream string) sse.Event {
	var events sse.Splitter
	_ = events.Fill(strings.NewReader(script.Protocol(upstream).Text(" word\n")))
	event, _ := events.Next()
	return event
}
