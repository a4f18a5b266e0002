package module_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// selling returns a config whose combo is one model of a provider with those lines.
func selling(provider, model string) string {
	return "provider a {;" + provider + "; }; combo combo a/" + model + ";"
}

const (
	saidHi       = `{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"hi"}]}`
	webSearch    = `{"type":"web_search_call","status":"completed","action":{"type":"search"}}`
	openedPage   = `{"type":"web_search_call","status":"completed","action":{"type":"open_page"}}`
	drawnImage   = `{"type":"image_generation_call","status":"completed","result":"AAAA"}`
	tenthOfAMtok = `"input_tokens":100000,"output_tokens":10000`
)

// billedResponse plays a Responses provider whose final response has those members.
func billedResponse(members string, items ...string) script.Script {
	output := strings.Join(append(items, saidHi), ",")
	response := `{"object":"response","status":"completed","output":[` + output + `],` + members + `}`
	return func(h *script.Hit) script.Reply {
		if !h.Get("stream").Bool() {
			return script.JSON(200, response)
		}
		created := script.Event("response.created", `"response":{"service_tier":"auto"}`)
		return script.Stream(script.Say(created, script.Event("response.completed", `"response":`+response)))
	}
}

// billedMessage plays Claude. A stream starts with the first usage and ends with the last.
func billedMessage(model, first, last string) script.Script {
	head := `"type":"message","role":"assistant","model":"` + model + `"`
	return func(h *script.Hit) script.Reply {
		if !h.Get("stream").Bool() {
			return script.JSON(200, `{`+head+`,"content":[{"type":"text","text":"hi"}],"stop_reason":"end_turn","usage":{`+last+`}}`)
		}
		return script.Stream(script.Say(
			script.Event("message_start", `"message":{`+head+`,"content":[],"usage":{`+first+`}}`),
			messages.Text("hi"),
			script.Event("message_delta", `"delta":{"stop_reason":"end_turn"}`, `"usage":{`+last+`}`),
			script.Event("message_stop")))
	}
}

// billedChat plays a Chat provider whose completion or last chunk has those members.
func billedChat(members string) script.Script {
	return func(h *script.Hit) script.Reply {
		if !h.Get("stream").Bool() {
			return script.JSON(200, `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}],`+members+`}`)
		}
		return script.Stream(script.Say(chat.Text("hi"), script.Finish("stop"), script.Data(`{"choices":[],`+members+`}`), script.Done))
	}
}

// The list prices for a million tokens are 1.25 and 10 for GPT-5, 0.25 and 2 for
// its mini, 5 and 25 for Opus, and 10 and 50 for Fable.
func TestThePriceFollowsWhatWasServed(t *testing.T) {
	const (
		openAI    = "vendor openai; protocol responses"
		anthropic = "vendor anthropic; protocol messages"
		usage     = `"usage":{` + tenthOfAMtok + `}`
		chatUsage = `"usage":{"prompt_tokens":100000,"completion_tokens":10000}`
		served    = `{"type":"fallback_message","model":"claude-opus-4-8",` + tenthOfAMtok + `}`
	)
	claude := func(usage string) script.Script { return billedMessage("claude-opus-4-8", `"input_tokens":1`, usage) }
	fallingBack := func(declinedOutput string) script.Script {
		declined := `{"type":"message","model":"claude-fable-5","input_tokens":100000,"output_tokens":` + declinedOutput + `}`
		return billedMessage("claude-fable-5", `"input_tokens":5,"cache_read_input_tokens":99995`,
			tenthOfAMtok+`,"iterations":[`+declined+`,`+served+`]`)
	}
	for name, c := range map[string]struct {
		provider, model string
		reply           script.Script
		want            string
	}{
		"flex":               {openAI, "gpt-5", billedResponse(usage + `,"service_tier":"flex"`), "0.1125"},
		"priority":           {openAI, "gpt-5", billedResponse(usage + `,"service_tier":"priority"`), "0.45"},
		"priority in Chat":   {"vendor openai; protocol chat", "gpt-5", billedChat(chatUsage + `,"service_tier":"priority"`), "0.45"},
		"a declared tier":    {openAI + "; model gpt-5 {; price 1 1; }", "gpt-5", billedResponse(usage + `,"service_tier":"priority"`), "0.22"},
		"another model":      {openAI, "gpt-5-mini", billedResponse(usage + `,"model":"gpt-5-2025-08-07"`), "0.225"},
		"an unknown model":   {openAI, "gpt-5", billedResponse(usage + `,"model":"unheard-of"`), "0.225"},
		"a declared alias":   {openAI + "; model m {; price 1 1; }", "m", billedResponse(usage + `,"model":"gpt-5"`), "0.11"},
		"same_as":            {openAI + "; model m {; same_as gpt-5; }", "m", billedResponse(usage), "0.225"},
		"searches":           {openAI, "gpt-5", billedResponse(usage, webSearch, openedPage, webSearch), "0.245"},
		"counted searches":   {openAI, "gpt-5", billedResponse(usage+`,"tool_usage":{"web_search":{"num_requests":3}}`, webSearch), "0.255"},
		"a file search":      {openAI, "gpt-5", billedResponse(usage, `{"type":"file_search_call"}`), "0.2275"},
		"an image":           {openAI, "gpt-5", billedResponse(usage+`,"tool_usage":{"image_gen":{"input_tokens":200,"output_tokens":1000}}`, drawnImage), "0.266"},
		"an uncounted image": {openAI, "gpt-5", billedResponse(usage, drawnImage), "0.4746"},
		"an uncounted image that names its quality, and one that does not": {openAI, "gpt-5",
			billedResponse(usage, `{"type":"image_generation_call","quality":"low","result":"AAAA"}`, drawnImage), "0.49092"},
		"twelve hours in the cache": {openAI, "gpt-5", billedResponse(`"usage":{` + tenthOfAMtok +
			`,"input_tokens_details":{"cache_write_tokens":80000,"cache_write_tokens_details":{"ttl_12h_tokens":80000}}}`), "0.375"},
		"image tokens": {"vendor gemini; protocol chat", "gemini-2.5-flash-image",
			billedChat(`"usage":{"prompt_tokens":1000,"completion_tokens":2000,"completion_tokens_details":{"image_tokens":1000}}`), "0.0328"},
		"writes that are called reads too": {"vendor openrouter; protocol chat", "anthropic/claude-sonnet-4.5",
			billedChat(`"usage":{"prompt_tokens":5000,"completion_tokens":100,"prompt_tokens_details":{"cached_tokens":4000,"cache_write_tokens":4000}}`), "0.0195"},

		"fast mode":         {anthropic, "claude-opus-4-8", claude(tenthOfAMtok + `,"speed":"fast"`), "1.5"},
		"in the US":         {anthropic, "claude-opus-4-8", claude(tenthOfAMtok + `,"inference_geo":"us"`), "0.825"},
		"Claude's searches": {anthropic, "claude-opus-4-8", claude(tenthOfAMtok + `,"server_tool_use":{"web_search_requests":50}`), "1.25"},
		"a full cache read": {anthropic, "claude-opus-4-8", billedMessage("claude-opus-4-8", `"input_tokens":100000`,
			`"input_tokens":0,"cache_read_input_tokens":100000,"output_tokens":10000`), "0.3"},
		"a model that declined": {anthropic, "claude-fable-5", fallingBack("2000"), "1.85"},
		"one that did at once":  {anthropic, "claude-fable-5", fallingBack("0"), "0.75"},
	} {
		harness.InMemory(t, selling(c.provider, c.model), func(w *world) {
			w.Set(c.reply, "a")
			for _, client := range script.Protocols {
				for _, stream := range []bool{false, true} {
					cost := w.Ask(question{Protocol: client, Stream: stream}).Receipt().Get("cost").Raw
					if cost != c.want {
						t.Errorf("%s, %s client, stream %v: got %s, want %s", name, client, stream, cost, c.want)
					}
				}
			}
		})
	}
}

func TestARefusalWithNoOutputIsNotBilled(t *testing.T) {
	harness.InMemory(t, selling("vendor anthropic", "claude-fable-5"), func(w *world) {
		w.Reply(ok(`{"type":"message","content":[],"stop_reason":"refusal","usage":{"input_tokens":1000,"output_tokens":0}}`), "a")
		w.Equal("cost", w.Ask(question{Protocol: messages}).Receipt().Get("cost").Raw, "0")
	})
}

func TestABudgetIsKeptFromWhatHasNoPrice(t *testing.T) {
	const declared = "model m {; price 1 1; }"
	for _, c := range []struct {
		provider, model string
		protocol        script.Protocol
		field           string
		served          bool
	}{
		{"vendor openai", "gpt-5", responses, `"service_tier":"priority"`, true},
		{"vendor openai", "gpt-5", responses, `"service_tier":"ultrafast"`, false},
		{"vendor openai", "gpt-5", responses, `"service_tier":"ultrafast","service_tier":"default"`, false},
		{"vendor openai", "gpt-5", responses, `"tools":[{"type":"web_search"},{"type":"image_generation"},{"type":"shell"}]`, true},
		{"vendor openai", "gpt-5", responses, `"tools":[{"type":"image_generation","model":"unheard-of"}]`, false},
		{"vendor openai", "gpt-5", responses, `"tools":[{"type":"code_interpreter"}]`, false},
		{"vendor openai", "gpt-5", responses, `"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`, false},
		{"vendor openai", "gpt-5", chat, `"web_search_options":{}`, false},
		{"vendor openai", "gpt-5", chat, `"modalities":["text","audio"]`, false},
		{"vendor openai", "gpt-audio", chat, `"modalities":["text","audio"]`, true},
		{"vendor anthropic", "claude-opus-5", messages, `"speed":"fast","inference_geo":"us","fallbacks":"default"`, true},
		{"vendor anthropic", "claude-haiku-4-5", messages, `"speed":"fast"`, false},
		{"vendor anthropic", "claude-opus-5", messages, `"fallbacks":[{"model":"unheard-of"}]`, false},
		{"vendor anthropic", "claude-opus-5", messages, `"tools":[{"type":"code_execution_20250825","name":"code_execution"}]`, false},
		{declared, "m", chat, `"service_tier":"flex"`, true},
		{declared, "m", chat, `"service_tier":"priority"`, false},
		{declared, "m", responses, `"tools":[{"type":"web_search"}]`, false},
		{"model m {; price 0 0; }", "m", responses, `"tools":[{"type":"code_interpreter"}]`, true},
	} {
		withLedger(t, selling(c.provider, c.model)+alice("budget 100 day"), func(w *world, _ string) {
			q := question{Protocol: c.protocol, Fields: []string{c.field}}
			if c.served {
				w.Ask(q).ServedBy("a")
			} else {
				w.Ask(q).Failed(400, "capability_mismatch").Excluded("a/" + c.model + ":unpriced")
			}
			w.Ask(withKey("of-bob", q)).ServedBy("a")
		})
	}
}

func TestATokenLimitCannotCountABackgroundRequest(t *testing.T) {
	withLedger(t, "combo combo a/m;"+alice("rate_limit 99999 tokens"), func(w *world, _ string) {
		w.Ask(question{Protocol: responses, Fields: []string{`"background":true`}}).Excluded("a/m:unpriced")
	})
}

func TestImagesAndAudioArePriced(t *testing.T) {
	const imageUsage = `"usage":{"input_tokens":300,"input_tokens_details":{"image_tokens":100},"output_tokens":1000}`
	const transcriptUsage = `"usage":{"input_tokens":1000,"input_token_details":{"audio_tokens":1000},"output_tokens":100}`
	for _, c := range []struct {
		vendor, model string
		question      question
		reply         script.Reply
		want          string
	}{
		{"openai", "gpt-image-1.5", asking("/images/generations", `"prompt":"x"`), ok(`{"data":[{"url":"u"}],` + imageUsage + `}`), "0.0338"},
		{"openai", "whisper-1", transcribing(), ok(`{"text":"hi","usage":{"type":"duration","seconds":600}}`), "0.06"},
		{"openai", "gpt-4o-transcribe", transcribing(), ok(`{"text":"hi",` + transcriptUsage + `}`), "0.007"},
		{"groq", "canopylabs/orpheus-v1-english", speaking, labelled("audio/wav", wavHeader+"\x00\x01"), "0.000044"},
	} {
		withLedger(t, selling("vendor "+c.vendor, c.model)+alice("budget 100 day"), func(w *world, _ string) {
			w.Reply(c.reply, "a")
			w.Equal(c.model, w.Ask(c.question).Receipt().Get("cost").Raw, c.want)
		})
	}
	withLedger(t, selling("vendor openai", "whisper-1")+alice("budget 100 day"), func(w *world, _ string) {
		w.Ask(transcribing(field("response_format", "text"))).Excluded("a/whisper-1:unpriced")
	})
}

func TestANewerTableIsLoaded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data.json")
	table := `[{"id":"openai","models":[{"id":"next","match":{"equals":"next"},"prices":{"input_mtok":0,"output_mtok":1000000}}]}]`
	if err := os.WriteFile(path, []byte(table), 0o600); err != nil {
		t.Fatal(err)
	}
	harness.InMemory(t, "prices "+path+";"+selling("vendor openai", "next"), func(w *world) {
		w.Equal("cost", w.Ask(question{}).Receipt().Get("cost").Raw, "7")
	})
}

func TestAnEstimateCountsImagesAndFiles(t *testing.T) {
	for part, least := range map[string]int64{
		`{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}`: 1500,
		`{"type":"file","file":{"file_id":"file-1"}}`:                          10000,
		`{"type":"file","file":{"file_data":"AAAA"}}`:                          2000,
	} {
		harness.InMemory(t, pricedA, func(w *world) {
			w.Set(billedChat(`"usage":null`), "a")
			q := asking("/chat/completions", `"messages":[{"role":"user","content":[`+part+`]}]`)
			if got := w.Ask(q).Receipt().Get("usage.input_tokens").Int(); got < least || got > least+100 {
				t.Errorf("%s was estimated at %d tokens", part, got)
			}
		})
	}
}

func TestAnEstimateCountsTheResponseThatIsContinued(t *testing.T) {
	harness.InMemory(t, pricedA, func(w *world) {
		w.Set(billedResponse(`"id":"resp_1","usage":{`+tenthOfAMtok+`}`), "a")
		w.Ask(question{Protocol: responses})
		w.Set(billedResponse(`"id":"resp_2"`), "a")
		receipt := w.Ask(question{Protocol: responses, Fields: []string{`"previous_response_id":"resp_1"`}}).Receipt()
		if got := receipt.Get("usage.input_tokens").Int(); got < 110000 || got > 110100 {
			t.Errorf("the prompt was estimated at %d tokens", got)
		}
	})
}

func TestAnEstimateCountsTheSilenceOfAModelThatReasons(t *testing.T) {
	for _, c := range []struct {
		model  string
		fields []string
		want   int64
	}{
		{model: "gpt-5", want: 501},
		{model: "gpt-5", fields: []string{`"reasoning_effort":"none"`}, want: 1},
		{model: "gpt-5", fields: []string{`"max_completion_tokens":300`}, want: 300},
		{model: "gpt-4o", want: 1},
		{model: "m", fields: []string{`"reasoning_effort":"high"`}, want: 501},
	} {
		harness.InMemory(t, "combo combo a/"+c.model, func(w *world) {
			w.Reply(script.Stream(script.Pause(10*time.Second), script.Say(chat.Text("four")), script.Pause(time.Second), script.Reset), "a")
			receipt := w.Ask(question{Stream: true, Fields: c.fields}).Receipt()
			w.Equal(c.model+strings.Join(c.fields, ""), receipt.Get("usage.output_tokens").Int(), c.want)
		})
	}
}

func TestAnEmptyAnswerCostsItsPrompt(t *testing.T) {
	harness.InMemory(t, selling("model m {; price 1000000 0; }", "m"), func(w *world) {
		w.Reply(ok(`{"choices":[{"message":{"content":""},"finish_reason":"stop"}]}`), "a")
		if receipt := w.Ask(question{}).Went("a/m:empty_output").Receipt(); receipt.Get("cost").Float() == 0 {
			t.Errorf("got %s", receipt)
		}
	})
}

func TestAPrewarmIsAnsweredByNoOutput(t *testing.T) {
	response := `{"object":"response","status":"completed","output":[],"usage":{"input_tokens":5000,"output_tokens":0}}`
	prewarm := []string{`"prompt_cache_options":{"prewarm":true}`}
	harness.InMemory(t, "combo combo a/m b/m", func(w *world) {
		w.Reply(ok(response), "a")
		w.Ask(question{Protocol: responses, Fields: prewarm}).Went("a/m")

		w.Reply(script.Stream(script.Say(responses.Opening(), script.Event("response.completed", `"response":`+response))), "a")
		w.Ask(question{Protocol: responses, Stream: true, Fields: prewarm}).Went("a/m")

		w.Reply(ok(`{"type":"message","content":[],"stop_reason":"end_turn","usage":{"input_tokens":5000}}`), "a")
		w.Ask(asking("/messages", `"max_tokens":0,"messages":[{"role":"user","content":"x"}]`)).Went("a/m")
		w.Ask(question{Protocol: messages}).Went("a/m:empty_output b/m")
	})
}

func TestMetadataIsNotOutput(t *testing.T) {
	for p, kind := range map[script.Protocol]string{responses: "response.metadata", messages: "message_metadata"} {
		harness.InMemory(t, "combo combo a/m b/m", func(w *world) {
			metadata := script.Event(kind, `"metadata":{"a":"b"}`)
			w.Reply(script.Stream(script.Say(p.Opening(), metadata), script.Pause(time.Second), script.Reset), "a")
			w.Ask(question{Protocol: p, Stream: true}).ServedBy("b")
		})
	}
}

func TestUsageIsTakenAfterAStopSequenceThatWeApplied(t *testing.T) {
	harness.InMemory(t, selling("protocol responses;"+dollarAToken, "m"), func(w *world) {
		end := script.Event("response.completed", `"response":{"status":"completed","output":[],"usage":{"input_tokens":9,"output_tokens":500}}`)
		w.Reply(script.Stream(script.Say(responses.Preamble(), responses.Text("hi STOP and on")), script.Pause(time.Second/2), script.Say(end)), "a")
		w.Equal("cost", w.Ask(question{Stream: true, Fields: []string{`"stop":"STOP"`}}).Receipt().Get("cost").Raw, "500")
	})
}
