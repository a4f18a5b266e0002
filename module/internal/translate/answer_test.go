package translate

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var (
	halfChat    = callChunk(`{"index":0,"id":"c","function":{"name":"f","arguments":"{\"a\":"}}`)
	bareChat    = callChunk(`{"index":0,"id":"c","function":{"name":"f"}}`)
	bareItem    = item("added", 0, `{"type":"function_call","call_id":"c","name":"f"}`)
	bareBlock   = blockStart(0, `{"type":"tool_use","id":"c","name":"f","input":{}}`)
	halfItem    = itemDelta("function_call_arguments", 0, `{"a":`)
	halfBlock   = blockDelta(0, "input_json_delta", "partial_json", `{"a":`)
	streamCases = []struct {
		name, upstream string
		events         []string
		want           heard // Stop is a key of stops
		err            error
	}{
		{"busy", "chat", busyStreams["chat"], heard{Thought: thought, Text: words, Calls: []string{oslo, rome}, Stop: "calls"}, nil},
		{"busy", "responses", busyStreams["responses"], heard{Thought: thought, Text: words, Calls: []string{oslo, rome}, Stop: "calls"}, nil},
		{"busy", "messages", busyStreams["messages"], heard{Thought: thought, Text: words, Calls: []string{oslo, rome}, Stop: "calls"}, nil},

		{"nothing", "chat", []string{done}, heard{Stop: "end"}, nil},
		{"nothing", "responses", []string{created, completed()}, heard{Stop: "end"}, nil},
		{"nothing", "messages", []string{messageStart, messageDelta("end_turn"), messageStop}, heard{Stop: "end"}, nil},
		{"length", "chat", []string{finish("length"), done}, heard{Stop: "length"}, nil},
		{"length", "responses", []string{incomplete("max_output_tokens")}, heard{Stop: "length"}, nil},
		{"another named reason", "responses", []string{incomplete("max_messages")}, heard{Stop: "length"}, nil},
		{"length", "messages", []string{messageDelta("max_tokens"), messageStop}, heard{Stop: "length"}, nil},
		{"filter", "chat", []string{finish("content_filter")}, heard{Stop: "filter"}, nil},
		{"filter", "responses", []string{incomplete("content_filter")}, heard{Stop: "filter"}, nil},
		{"filter", "messages", []string{messageDelta("refusal"), messageStop}, heard{Stop: "filter"}, nil},

		{"half a call at the limit", "chat", []string{halfChat, finish("length"), done}, heard{Stop: "length"}, nil},
		{"half a call at the limit", "responses", []string{bareItem, halfItem, incomplete("max_output_tokens")}, heard{Stop: "length"}, nil},
		{"half a call at the limit", "messages", []string{bareBlock, halfBlock, blockStop(0), messageDelta("max_tokens"), messageStop}, heard{Stop: "length"}, nil},
		{"only a name at the limit", "chat", []string{bareChat, finish("length"), done}, heard{Stop: "length"}, nil},
		{"only a name at the limit", "messages", []string{bareBlock, blockStop(0), messageDelta("max_tokens"), messageStop}, heard{Stop: "length"}, nil},
		{"half a call passed off as whole", "chat", []string{halfChat, finish("tool_calls")}, heard{}, errBadCall},
		{"half a call passed off as whole", "responses", []string{bareItem, halfItem, completed()}, heard{}, errBadCall},
		{"half a call passed off as whole", "messages", []string{bareBlock, halfBlock, blockStop(0), messageStop}, heard{}, errBadCall},
		{"arguments that are no object", "chat", []string{callChunk(`{"function":{"name":"f","arguments":"[1]"}}`), done}, heard{}, errBadCall},
		{"a call with no name", "chat", []string{callChunk(`{"id":"c","function":{"arguments":"{}"}}`), done}, heard{}, errBadCall},
		{"arguments for no call", "messages", []string{halfBlock, messageStop}, heard{}, errBadCall},
		{"no arguments", "chat", []string{bareChat, finish("stop"), done}, heard{Calls: []string{"{}"}, Stop: "calls"}, nil},
		{"no arguments", "responses", []string{bareItem, completed()}, heard{Calls: []string{"{}"}, Stop: "calls"}, nil},
		{"no arguments", "messages", []string{bareBlock, blockStop(0), messageStop}, heard{Calls: []string{"{}"}, Stop: "calls"}, nil},

		{"calls that share an index", "chat", []string{
			callChunk(`{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}`),
			callChunk(`{"index":0,"id":"b","function":{"name":"f","arguments":{"n":1}}}`), done,
		}, heard{Calls: []string{"{}", `{"n":1}`}, Stop: "calls"}, nil},
		{"calls with neither index nor id", "chat", []string{
			callChunk(`{"function":{"name":"f","arguments":"{"}}`), callChunk(`{"function":{"arguments":"}"}}`),
			callChunk(`{"function":{"name":"g","arguments":"{}"}}`), done,
		}, heard{Calls: []string{"{}", "{}"}, Stop: "calls"}, nil},
		{"a name that comes late", "chat", []string{
			callChunk(`{"index":0,"id":"a","function":{"arguments":"{"}}`), callChunk(`{"index":0,"function":{"name":"f","arguments":"}"}}`), done,
		}, heard{Calls: []string{"{}"}, Stop: "calls"}, nil},
		{"a name that changes", "chat", []string{bareChat, callChunk(`{"index":0,"function":{"name":"g","arguments":"{}"}}`), done}, heard{}, errBadCall},
		{"reasoning under two names", "chat", []string{
			chunk(`{"reasoning":"hm","reasoning_content":"hm","reasoning_details":[{"type":"reasoning.text","text":"hm"}]}`), done,
		}, heard{Thought: "hm", Stop: "end"}, nil},
		{"content as a list", "chat", []string{
			chunk(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"hi"}]}`), done,
		}, heard{Thought: "hm", Text: "hi", Stop: "end"}, nil},
		{"text with its finish reason", "chat", []string{`{"choices":[{"finish_reason":"stop","delta":{"content":"hi"}}]}`}, heard{Text: "hi", Stop: "end"}, nil},
		{"events after the terminal", "chat", []string{done, chunk(`{"content":"late"}`), done}, heard{Stop: "end"}, nil},
		{"an aborted answer", "chat", []string{finish("insufficient_system_resource"), done}, heard{}, errAborted},
		{"audio", "chat", []string{chunk(`{"audio":{"data":"AA=="}}`), done}, heard{}, errNoCarrier},

		{"output only in the terminal", "responses", []string{created, completed(thoughtItem, textItem, osloItem)},
			heard{Thought: thought, Text: words, Calls: []string{oslo}, Stop: "calls"}, nil},
		{"output only in done items", "responses", []string{item("done", 0, textItem), item("done", 1, osloItem), item("done", 2, romeItem), completed()},
			heard{Text: words, Calls: []string{oslo, rome}, Stop: "calls"}, nil},
		{"new ids in the terminal", "responses", []string{
			itemDelta("output_text", 0, words), item("done", 1, osloItem),
			completed(textItem, strings.ReplaceAll(osloItem, "_1", "_9")),
		}, heard{Text: words, Calls: []string{oslo}, Stop: "calls"}, nil},
		{"deltas that stop short of the item", "responses", []string{
			item("added", 0, `{"type":"function_call","call_id":"call_1","name":"weather"}`),
			itemDelta("function_call_arguments", 0, `{"city":`), item("done", 0, osloItem), completed(),
		}, heard{Calls: []string{oslo}, Stop: "calls"}, nil},
		{"a summary in parts", "responses", []string{
			`{"type":"response.reasoning_summary_text.delta","summary_index":0,"delta":"a"}`,
			`{"type":"response.reasoning_summary_text.delta","summary_index":1,"delta":"b"}`, completed(),
		}, heard{Thought: "a\n\nb", Stop: "end"}, nil},
		{"a hosted tool", "messages", []string{
			blockStart(0, `{"type":"server_tool_use","id":"s","name":"web_search"}`), halfBlock, blockStop(0),
			blockDelta(1, "text_delta", "text", "hi"), messageStop,
		}, heard{Text: "hi", Stop: "end"}, nil},
		{"an answer off its schema", "messages", []string{bareBlock, blockStop(0), messageDelta("schema_enforcement_failed"), messageStop}, heard{}, errSchema},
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
			expected.Stop, expected.Ended = stops[c.want.Stop][client], c.err == nil
			if got := hear(t, out); !errors.Is(err, c.err) || !reflect.DeepEqual(got, expected) {
				t.Errorf("%s: heard %+v, %v; want %+v, %v", c.name, got, err, expected, c.err)
			}
		}
	})
}

func TestCutStreamIsNeverCompleted(t *testing.T) {
	eachDirection(t, func(t *testing.T, client, upstream string) {
		x, events := translate(t, client, upstream, hello(client), target), busyStreams[upstream]
		end := len(events)
		if upstream == "chat" {
			end = slices.Index(events, finish("tool_calls")) + 1
		}
		for n := range end {
			out, err := play(x, events[:n])
			h := hear(t, out)
			if err != nil || h.Ended || h.Stop != "" {
				t.Errorf("cut after %d events: heard %+v, %v", n, h, err)
			}
			for _, arguments := range h.Calls {
				if arguments != oslo && arguments != rome {
					t.Errorf("cut after %d events: a call was completed as %s", n, arguments)
				}
			}
		}
	})
}

func TestEventsAreNotHeldBack(t *testing.T) {
	eachDirection(t, func(t *testing.T, client, upstream string) {
		s := translate(t, client, upstream, hello(client), target).Stream()
		var out []byte
		for _, event := range busyStreams[upstream] {
			out, _ = s.Event(out, "", []byte(event))
			for _, piece := range []string{`"Two "`, `"Let me "`, `"call_1"`} {
				if strings.Contains(event, piece) && !strings.Contains(string(out), piece) {
					t.Errorf("%s was held back", piece)
				}
			}
		}
		if !hear(t, string(out)).Ended {
			t.Error("the terminal waited for End")
		}
	})
}

func TestStreamShape(t *testing.T) {
	const tools = `"tools":[{"type":"custom","name":"apply_patch"},{"type":"tool_search","execution":"client"},
		{"type":"namespace","name":"mcp__docs","tools":[{"type":"function","name":"find"}]}]`
	calling := func(name, arguments string) []string {
		return []string{callChunk(`{"id":"c","function":{"name":"` + name + `","arguments":` + quote(arguments) + `}}`), done}
	}
	const doneItem = `#(type=="response.output_item.done").item`
	emptyThought := item("added", 0, `{"type":"reasoning","id":"rs_1","summary":[]}`)
	for _, c := range []struct {
		name, client, upstream, field string
		events                        []string
		want                          want
	}{
		{"Responses order", "responses", "chat", "", []string{chunk(`{"content":"hi"}`), done}, want{"#.type": `["response.created",
			"response.in_progress","response.output_item.added","response.content_part.added","response.output_text.delta",
			"response.output_text.done","response.content_part.done","response.output_item.done","response.completed"]`}},
		{"Messages order", "messages", "chat", "", []string{chunk(`{"content":"hi"}`), done}, want{"#.type": `["message_start",
			"content_block_start","content_block_delta","content_block_stop","message_delta","message_stop"]`}},
		{"blocks never overlap", "messages", "chat", "", busyStreams["chat"], want{"#.index": `[0,0,0,0,0,1,1,1,1,2,2,2,2,3,3,3]`}},
		{"a preamble opens nothing", "responses", "messages", "", []string{messageStart, blockStart(0, `{"type":"text","text":""}`)},
			want{"#.type": `["response.created","response.in_progress"]`}},
		{"thinking opens at once", "responses", "messages", "", []string{blockStart(0, `{"type":"thinking"}`)}, want{"2.item.type": `"reasoning"`, "2.item.summary": "[]"}},
		{"reasoning opens at once", "messages", "responses", "", []string{emptyThought}, want{"1.content_block.type": `"thinking"`}},
		{"a wordless thought is not output", "messages", "responses", "", []string{emptyThought, completed()}, want{`#(type=="content_block_delta")`: ""}},
		{"but is sealed if it is kept", "messages", "responses", "", []string{emptyThought, incomplete("max_output_tokens")}, want{"2.delta.type": `"signature_delta"`}},
		{"usage with the finish reason", "chat", "messages", "", []string{messageStart, messageDelta("end_turn"), messageStop},
			want{"#": "3", "1.choices.0.finish_reason": `"stop"`, "1.usage.total_tokens": "18"}},
		{"usage in its own chunk", "chat", "messages", `"stream_options":{"include_usage":true}`, []string{messageStart, messageDelta("end_turn"), messageStop},
			want{"1.usage": "", "2.choices": "[]", "2.usage.total_tokens": "18"}},
		{"a surrogate pair split in two", "responses", "chat", "", []string{chunk(`{"content":"\ud83d"}`), chunk(`{"content":"\ude00"}`), done},
			want{doneItem + ".content.0.text": `"😀"`}},
		{"a refusal", "responses", "chat", "", []string{chunk(`{"refusal":"no"}`), done}, want{doneItem + ".content": `[{"type":"refusal","refusal":"no"}]`}},
		{"a refusal", "messages", "chat", "", []string{chunk(`{"refusal":"no"}`), done}, want{"2.delta.text": `"no"`, "4.delta.stop_reason": `"refusal"`}},
		{"a freeform call", "responses", "chat", tools, calling("apply_patch", `{"input":"+a\n"}`),
			want{doneItem + ".[type,call_id,name,input]": `["custom_tool_call","c","apply_patch","+a\n"]`}},
		{"a namespaced call", "responses", "chat", tools, calling("mcp__docs__find", `{}`),
			want{doneItem + ".[type,namespace,name]": `["function_call","mcp__docs","find"]`}},
		{"a message between agents", "responses", "chat", strings.Replace(tools, "mcp__docs", "collaboration", 1), calling("collaboration__find", `{}`),
			want{doneItem + ".encrypted_function_args": "[]"}},
		{"a tool search", "responses", "chat", tools, calling("tool_search", "{\n\"query\":\"x\"}"),
			want{doneItem + ".[type,execution,arguments]": `["tool_search_call","client",{"query":"x"}]`}},
		{"Chat's own freeform call", "chat", "messages", `"tools":[{"type":"custom","custom":{"name":"f"}}]`,
			[]string{bareBlock, blockDelta(0, "input_json_delta", "partial_json", `{"input":"x"}`), messageStop},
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
	if _, err := play(x, []string{bareChat, done}); !errors.Is(err, errBadCall) {
		t.Errorf("got %v", err)
	}
}

// JSON inside a string has passed nobody's check on depth.
func TestBottomlessArguments(t *testing.T) {
	arguments := quote(`{"a":` + strings.Repeat("[", 1<<20))
	x := translate(t, "responses", "chat", hello("responses"), target)
	if _, err := play(x, []string{callChunk(`{"function":{"name":"f","arguments":` + arguments + `}}`), done}); !errors.Is(err, errBadCall) {
		t.Errorf("got %v", err)
	}
	translate(t, "responses", "messages", input(strings.Replace(calledF, `""`, arguments, 1), answeredF), target)
}

func TestEndlessAnswerIsStopped(t *testing.T) {
	s := translate(t, "messages", "chat", hello("messages"), target).Stream()
	event := []byte(chunk(`{"content":"` + strings.Repeat("a", 1<<20) + `"}`))
	var out []byte
	var err error
	for range maxAnswer>>20 + 1 {
		out, err = s.Event(out[:0], "", event)
	}
	if !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestWhole(t *testing.T) {
	wants := map[string]want{
		"chat": {
			"choices.0.finish_reason":                       `"tool_calls"`,
			"choices.0.message.[content,reasoning_content]": `[` + quote(words) + `,"Two cities."]`,
			"choices.0.message.tool_calls.1":                `{"id":"call_2","type":"function","function":{"name":"weather","arguments":` + quote(rome) + `}}`,
			"usage.[prompt_tokens,completion_tokens,prompt_tokens_details.cached_tokens,completion_tokens_details.reasoning_tokens]": `[11,7,4,3]`,
		},
		"responses": {
			"status":                            `"completed"`,
			"output.#.type":                     `["reasoning","message","function_call","function_call"]`,
			"output.0.summary.0.text":           quote(thought),
			"output.1.content.0.text":           quote(words),
			"output.3.[call_id,name,arguments]": `["call_2","weather",` + quote(rome) + `]`,
			"usage.[input_tokens,output_tokens,input_tokens_details.cached_tokens,output_tokens_details.reasoning_tokens]": `[11,7,4,3]`,
		},
		"messages": {
			"stop_reason":        `"tool_use"`,
			"content.0.thinking": quote(thought),
			"content.1.text":     quote(words),
			"content.3":          `{"type":"tool_use","id":"call_2","name":"weather","input":` + rome + `}`,
			"usage.[input_tokens,output_tokens,cache_read_input_tokens,output_tokens_details.thinking_tokens]": `[7,7,4,3]`,
		},
	}
	eachDirection(t, func(t *testing.T, client, upstream string) {
		x := translate(t, client, upstream, hello(client), target)
		out, err := x.Whole([]byte("\n\n" + busyReplies[upstream]))
		if err != nil {
			t.Fatal(err)
		}
		wants[client].check(t, string(out))
		for _, reply := range []string{`{}`, `[]`, `"ok"`, `{"status":"queued","output":[]}`} {
			if out, err := x.Whole([]byte(reply)); err == nil {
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
		{"nothing", "messages", "chat", `{"choices":[{"message":{"content":null}}]}`, want{"content": "[]", "stop_reason": `"end_turn"`}},
		{"nothing", "chat", "responses", response(), want{"choices.0.message": `{"role":"assistant","content":""}`}},
		{"half a call at the limit", "messages", "chat", `{"choices":[{"finish_reason":"length",` + half + `}]}`, want{"content": "[]", "stop_reason": `"max_tokens"`}},
		{"half a call passed off as whole", "messages", "chat", `{"choices":[{"finish_reason":"tool_calls",` + half + `}]}`, nil},
		{"a cut call that parses", "responses", "messages", `{"stop_reason":"max_tokens","content":[{"type":"tool_use","id":"a","name":"f","input":{}},
			{"type":"tool_use","id":"b","name":"f","input":{"path":"x"}}]}`, want{"output.#.call_id": `["a"]`, "status": `"incomplete"`}},
		{"an incomplete item", "chat", "responses", `{"status":"incomplete","output":[{"type":"function_call","status":"incomplete","name":"f","arguments":"{}"}]}`,
			want{"choices.0.message.tool_calls": "", "choices.0.finish_reason": `"length"`}},
		{"two messages with one id", "chat", "responses", response(textItem, textItem), want{"choices.0.message.content": quote(words + words)}},
		{"DeepSeek's cache count", "messages", "chat", `{"choices":[],"usage":{"prompt_tokens":10,"prompt_cache_hit_tokens":6}}`,
			want{"usage.[input_tokens,cache_read_input_tokens]": "[4,6]"}},
		{"Groq's usage", "messages", "chat", `{"choices":[],"x_groq":{"usage":{"prompt_tokens":10}}}`, want{"usage.input_tokens": "10"}},
		{"reasoning counted apart", "responses", "chat", `{"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":17,
			"completion_tokens_details":{"reasoning_tokens":5}}}`, want{"usage.[output_tokens,total_tokens]": "[7,17]"}},
		{"cache writes are input", "chat", "messages", `{"content":[],"usage":{"input_tokens":1,"cache_creation_input_tokens":9}}`,
			want{"usage.[prompt_tokens,prompt_tokens_details.cache_write_tokens]": "[10,9]"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			out, err := translate(t, c.client, c.upstream, hello(c.client), target).Whole([]byte(c.reply))
			if (err != nil) != (c.want == nil) {
				t.Fatalf("got %s, %v", out, err)
			}
			c.want.check(t, string(out))
		})
	}
}

var textDeltas = map[string]string{
	"chat": `{"id":"chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT","object":"chat.completion.chunk","created":1741569952,"model":"gpt-5-mini",` +
		`"choices":[{"index":0,"delta":{"content":" word\n"},"logprobs":null,"finish_reason":null}]}`,
	"responses": `{"type":"response.output_text.delta","sequence_number":7,"item_id":"msg_67c9fdcf37fc8190ba82116e33fb28c5",` +
		`"output_index":0,"content_index":0,"delta":" word\n","logprobs":[]}`,
	"messages": blockDelta(0, "text_delta", "text", " word\n"),
}

func TestTextDeltaDoesNotAllocate(t *testing.T) {
	eachDirection(t, func(t *testing.T, client, upstream string) {
		s, event := translate(t, client, upstream, hello(client), target).Stream(), []byte(textDeltas[upstream])
		var out []byte
		if n := testing.AllocsPerRun(200, func() { out, _ = s.Event(out[:0], "", event) }); n > 0 || len(out) == 0 {
			t.Errorf("%v allocations for %q", n, out)
		}
	})
}

// BenchmarkTextDelta is the cost of one event in a stream of a thousand.
func BenchmarkTextDelta(b *testing.B) {
	for _, client := range protocolNames {
		for _, upstream := range protocolNames {
			if client == upstream {
				continue
			}
			b.Run(client+" to "+upstream, func(b *testing.B) {
				x, event := translate(b, client, upstream, hello(client), target), []byte(textDeltas[upstream])
				var s *Stream
				var out []byte
				b.ReportAllocs()
				for n := 0; b.Loop(); n++ {
					if n%1000 == 0 {
						s = x.Stream()
					}
					out, _ = s.Event(out[:0], "", event)
				}
			})
		}
	}
}
