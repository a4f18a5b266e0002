package module_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// longThought reports far more output than the reply shows.
const longThought = `"usage":{"prompt_tokens":11,"completion_tokens":500}`

// completesWithUsage plays a server that reports a completion's usage only if it is asked to.
func completesWithUsage(h *script.Hit) script.Reply {
	events := []string{script.Data(`{"choices":[{"index":0,"text":"hi","finish_reason":"stop"}]}`)}
	if h.Get("stream_options.include_usage").Bool() {
		events = append(events, script.Data(`{"choices":[],`+longThought+`}`))
	}
	return script.Stream(script.Say(append(events, script.Done)...))
}

func streamCompletion(w *world, options string) *harness.Answer {
	return w.Post("/v1/completions", `{"model":"combo","prompt":"x","stream":true,"stream_options":`+options+`}`)
}

func TestAStreamedCompletionIsAskedForItsUsage(t *testing.T) {
	for options, shown := range map[string]bool{`null`: false, `{"include_usage":false}`: false, `{"include_usage":true}`: true} {
		harness.InMemory(t, pricedA, func(w *world) {
			w.Set(completesWithUsage, "a")
			a := streamCompletion(w, options)
			w.Equal("the output charged", a.Receipt().Get("usage.output_tokens").Num, 500.0)
			w.Equal("the client got the usage", strings.Contains(a.Body, "usage"), shown)
			w.Has(a.Body, `"hi"`, "[DONE]")
		})
	}
}

func TestACompletionGivesUpItsUsageOnlyIfThatIsRefused(t *testing.T) {
	for refused, want := range map[string]float64{"stream_options": 1, "stream_options.other": 500} {
		harness.InMemory(t, pricedA, func(w *world) {
			w.Set(func(h *script.Hit) script.Reply {
				if h.Get(refused).Exists() {
					return script.Error(400, "unknown_parameter", "Unknown parameter: '"+refused+"'.")
				}
				return completesWithUsage(h)
			}, "a")
			a := streamCompletion(w, `{"other":true}`)
			w.Has(a.Body, `"hi"`)
			w.Equal("the output charged", a.Receipt().Get("usage.output_tokens").Num, want)
		})
	}
}

func TestAStreamThatFailsAtItsFinishIsChargedItsUsage(t *testing.T) {
	badCall := script.CallPiece(`{"index":0,"id":"c","type":"function","function":{"name":"f","arguments":"{bad"}}`)
	usage := script.Data(`{"choices":[],`+longThought+`}`) + script.Done
	for _, start := range []string{badCall + script.Finish("tool_calls"), chat.Text("hi") + script.Finish("unheard_of")} {
		together := script.Stream(script.Say(start, usage))
		apart := script.Stream(script.Say(start), script.Pause(time.Second), script.Say(usage))
		for _, hold := range []string{"output", "answer"} {
			harness.InMemory(t, "hold "+hold+"; max_fails 100;"+selling("protocol chat;"+dollarAToken, "m"), func(w *world) {
				for _, reply := range []script.Reply{together, apart} {
					w.Reply(reply, "a")
					for _, client := range script.Protocols {
						a := w.Ask(question{Protocol: client, Stream: true})
						w.Equal("the output charged", a.Receipt().Get("usage.output_tokens").Num, 500.0)
						w.Has(a.Body, "error")
						w.Lacks(a.Body, "[DONE]")
					}
				}
			})
		}
	}
}

func TestAnAnswerInTheWrongFormIsCharged(t *testing.T) {
	whole := func(text string) script.Reply {
		return script.JSON(200, `{"choices":[{"message":{"content":"`+text+`"},"finish_reason":"stop"}],`+longThought+`}`)
	}
	for name, c := range map[string]struct {
		stream        bool
		reply         script.Reply
		input, output float64
	}{
		"whole for a stream":  {stream: true, reply: whole("hi"), input: 11, output: 500},
		"a stream for whole":  {reply: lateUsage(0), input: 11, output: 500},
		"too long to be read": {stream: true, reply: whole(strings.Repeat("x", 70_000)), input: 8},
		"a page":              {reply: script.JSON(200, "<html></html>")},
		"other JSON":          {stream: true, reply: script.JSON(200, `{"status":"ok"}`)},
	} {
		harness.InMemory(t, pricedA, func(w *world) {
			w.Reply(c.reply, "a")
			usage := w.Ask(question{Stream: c.stream, Prompt: "hello"}).Went("a/m:invalid_response").Receipt().Get("usage")
			w.Equal(name, []float64{usage.Get("input_tokens").Num, usage.Get("output_tokens").Num}, []float64{c.input, c.output})
		})
	}
}

func TestNoFieldTalksHiddenReasoningDown(t *testing.T) {
	for fields, want := range map[string]float64{
		`"n":1`:   500,
		`"n":8`:   4000,
		`"n":"8"`: 4000,
		`"max_completion_tokens":1,"max_tokens":9000`:              500,
		`"thinking":{"type":"disabled"},"reasoning_effort":"high"`: 500,
		`"reasoning_effort":"none"`:                                0,
	} {
		harness.InMemory(t, selling("model gpt-5 {; price 1 1; }", "gpt-5"), func(w *world) {
			w.Reply(script.Hung, "a")
			a := w.Start(question{Stream: true, Fields: []string{fields}})
			time.Sleep(10 * time.Second)
			a.Leave()
			w.Equal(fields, a.Wait().Receipt().Get("usage.output_tokens").Num, want)
		})
	}
}

func TestLeavingDoesNotMakeWhatToolsFoundFree(t *testing.T) {
	const search = `{"type":"server_tool_use","id":"s","name":"web_search","input":{}}`
	page := `{"type":"web_fetch_tool_result","content":"` + strings.Repeat("a word. ", 50_000) + `"}`
	start := script.Event("message_start", `"message":{"content":[],"usage":{"input_tokens":100,"output_tokens":1}}`)
	text := script.BlockStart(1, `{"type":"text","text":""}`) + script.BlockDelta(1, "text_delta", "text", "hi")
	for block, want := range map[string]int{search: 100 + 8000, page: 100 + len(page)/4} {
		harness.InMemory(t, selling("vendor anthropic", "claude-opus-4-8"), func(w *world) {
			w.Reply(script.Stream(script.Say(start, script.BlockStart(0, block), script.BlockStop(0), text), script.Hang), "a")
			a := w.Start(question{Protocol: messages, Stream: true})
			a.Leave()
			w.Equal("the input charged", a.Wait().Receipt().Get("usage.input_tokens").Num, float64(want))
		})
	}
}

func TestWhatHasNoPriceIsFoundInAnyForm(t *testing.T) {
	for field, refused := range map[string]bool{
		`"background":"true"`:                                          true,
		`"background":1`:                                               true,
		`"background":null`:                                            false,
		`"tools":[{"google_search":{}}]`:                               true,
		`"tools":[{"function":{"name":"f"}}]`:                          false,
		`"tools":[{"name":"f","input_schema":{}}]`:                     false,
		`"tools":[{"type":"namespace","tools":[{"type":"x_search"}]}]`: true,
		`"tools":[{"type":"namespace","tools":[{"type":"function"}]}]`: false,
		`"extra_body":{"google":{"tools":[{"google_search":{}}]}}`:     true,
		`"extra_body":{"google":{"thinking_config":{}}}`:               false,
		`"extra_body":{"model":"dearer"}`:                              true,
		`"extra_body":{"web_search_options":{}}`:                       true,
	} {
		withLedger(t, pricedA+alice("budget 100000 day"), func(w *world, _ string) {
			a := w.Ask(question{Fields: []string{field}})
			w.Equal(field, strings.Contains(a.Body, "unpriced"), refused)
		})
	}
}

func TestALimitInAStringAndAConversationAreReserved(t *testing.T) {
	// Either is more than the rate limit, so the second request waits for the first.
	for _, field := range []string{`"max_output_tokens":"64000"`, `"conversation":"conv_1"`} {
		withLedger(t, pricedA+alice("rate_limit 10000 tokens"), func(w *world, _ string) {
			w.Slow(time.Second, "a")
			long := question{Protocol: script.Responses, Fields: []string{field}}
			first := w.Start(long)
			w.Equal(field, w.Ask(long).Took, 2*time.Second)
			first.Wait()
		})
	}
}

func TestGeminiBillsSearchesByThePromptOrByTheQuery(t *testing.T) {
	const reply = `{"candidates":[{"content":{"parts":[{"text":"hi"}]},"finishReason":"STOP",` +
		`"groundingMetadata":{"webSearchQueries":["a","b","c"]}}],"usageMetadata":{"promptTokenCount":1000,"candidatesTokenCount":1000}}`
	for model, want := range map[string]string{"gemini-2.5-pro": "0.04625", "gemini-3-pro-preview": "0.056"} {
		harness.InMemory(t, selling("vendor gemini; protocol gemini", model), func(w *world) {
			w.Reply(script.JSON(200, reply), "a")
			w.Equal(model, w.Ask(question{}).Receipt().Get("cost").Raw, want)
		})
	}
}

func TestImagesAreReserved(t *testing.T) {
	// Ten images cost about $2.50 at high quality, and $0.16 at low.
	for quality, want := range map[string]time.Duration{"high": 2 * time.Second, "low": time.Second} {
		withLedger(t, selling("vendor openai", "gpt-image-1")+alice("budget 2 day"), func(w *world, _ string) {
			w.Reply(script.JSON(200, `{"data":[{"b64_json":"AAAA"}],"usage":{"input_tokens":1,"output_tokens":1}}`).After(time.Second), "a")
			draw := question{Path: "/v1/images/generations", Body: `{"model":"combo","prompt":"x","n":10,"quality":"` + quality + `"}`}
			first := w.Start(draw)
			w.Equal("the second request's time", w.Ask(draw).Took, want)
			first.Wait()
		})
	}
}
