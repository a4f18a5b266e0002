package module_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const (
	gemini = script.Gemini

	// geminiPair is a combo of two providers that speak Gemini.
	geminiPair = "max_fails 99; provider a {; protocol gemini; }; provider b {; protocol gemini; }; combo combo a/m b/m;"

	geminiHello = `"contents":[{"parts":[{"text":"hello"}]}]`
)

func TestGeminiTravelsInItsPath(t *testing.T) {
	harness.InMemory(t, geminiPair+"combo team/Fast a/models/x@1; combo unlisted c/m", func(w *world) {
		const body = `{"system_instruction":{"parts":[{"text":"s"}]}, ` + geminiHello + `}`
		for path, want := range map[string]string{
			"/v1beta/models/team/Fast:generateContent":                      "/a/v1/models/x@1:generateContent",
			"/v1/models/combo:generateContent?alt=sse&key=mine&fields=a":    "/a/v1/models/m:generateContent?fields=a",
			"/v1beta/models/combo:streamGenerateContent?%24alt=sse":         "/a/v1/models/m:streamGenerateContent?alt=sse",
			"/v1beta/models/combo:streamGenerateContent?alt=json&other=yes": "/a/v1/models/m:streamGenerateContent?other=yes&alt=sse",
		} {
			a := w.Post(path, body, "Authorization", "", "X-Goog-Api-Key", harness.ClientKey)
			h := w.LastHit()
			w.Equal(path, []any{a.Status, h.URI, h.Body}, []any{200, want, body})
			w.Equal("keys", []string{h.Header.Get("X-Goog-Api-Key"), h.Header.Get("Authorization")}, []string{"key-of-a", ""})
		}

		w.Ask(question{Protocol: gemini, Fields: []string{`"model":"other"`, `"stream":true`}}).ServedBy("a")
		w.Equal("the body's model and stream flag", w.LastHit().Get("[model,stream]").Raw, "[]")

		w.Ask(question{Protocol: gemini, Model: "unlisted"}).ServedBy("c")
		w.Equal("a provider that lists no protocol", w.LastHit().URI, "/c/v1/chat/completions")
	})
}

func TestGeminiAtGooglesOwnAddresses(t *testing.T) {
	const config = "provider g http://UPSTREAM/a/v1beta/openai {; key k; vendor gemini; protocol gemini chat; };" +
		"provider b {; vendor vertex; }; combo studio g/gemini-3-pro; combo cloud b/google/gemini-3-pro"
	harness.InMemory(t, config, func(w *world) {
		for _, c := range []struct {
			model    string
			protocol script.Protocol
			uri, key string
		}{
			{"studio", chat, "/a/v1beta/openai/chat/completions", "Bearer k"},
			{"studio", messages, "/a/v1beta/models/gemini-3-pro:generateContent", "k"},
			{"cloud", chat, "/b/v1/endpoints/openapi/chat/completions", "Bearer key-of-b"},
			{"cloud", gemini, "/b/v1/publishers/google/models/gemini-3-pro:generateContent", "Bearer key-of-b"},
		} {
			status := w.Ask(question{Model: c.model, Protocol: c.protocol}).Status
			h := w.LastHit()
			w.Equal(c.model, []any{status, h.URI, h.Header.Get("Authorization") + h.Header.Get("X-Goog-Api-Key")}, []any{200, c.uri, c.key})
		}
	})
}

func TestASealFromGooglesChatOpensInGemini(t *testing.T) {
	const config = "provider a {; protocol %s; }; combo combo a/gemini-3-pro"
	const tools = `"tools":[{"name":"read","input_schema":{"type":"object"}}]`
	harness.InMemory(t, strings.Replace(config, "%s", "chat", 1), func(w *world) {
		w.Reply(script.JSON(200, `{"choices":[{"finish_reason":"stop","message":{"tool_calls":[{"id":"c1",`+
			`"function":{"name":"read","arguments":"{}"},"extra_content":{"google":{"thought_signature":"c2ln"}}}]}}]}`), "a")
		turn := w.Ask(question{Protocol: messages, Fields: []string{tools}}).Get("content").Raw

		w.Load(strings.Replace(config, "%s", "gemini", 1))
		w.Set(script.Healthy, "a")
		w.Ask(question{Protocol: messages, Body: `{"model":"combo","max_tokens":999,` + tools + `,"messages":[{"role":"user","content":"go"},` +
			`{"role":"assistant","content":` + turn + `},{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"x"}]}]}`}).ServedBy("a")
		w.Equal("the call", w.LastHit().Get("contents.1.parts").Raw, `[{"functionCall":{"id":"c1","name":"read","args":{}},"thoughtSignature":"c2ln"}]`)
	})
}

func TestGeminiRefusalsAreInGooglesEnvelope(t *testing.T) {
	harness.InMemory(t, geminiPair, func(w *world) {
		const path = "/v1beta/models/combo:generateContent"
		for _, c := range []struct{ path, body, status, says string }{
			{path, `{"contents":`, "INVALID_ARGUMENT", "ends early"},
			{path, `{"messages":[]}`, "INVALID_ARGUMENT", `"contents" must be a list`},
			{path, `{"contents":"hello"}`, "INVALID_ARGUMENT", `"contents" must be a list`},
			{path, `{` + geminiHello + `,"generationConfig":7}`, "INVALID_ARGUMENT", `"generationConfig" must be an object`},
			{path, `{` + geminiHello + `,"generationConfig":{},"generation_config":{}}`, "INVALID_ARGUMENT", "more than one"},
			{"/v1beta/models/other:generateContent", `{` + geminiHello + `}`, "NOT_FOUND", "The combos are: combo"},
			{"/v1beta/models/combo:dance", `{}`, "NOT_FOUND", "no such endpoint"},
			{"/v1/models/combo:embedContent", `{}`, "NOT_FOUND", "no such endpoint"},
			{"/v1" + path, `{}`, "NOT_FOUND", "It is at " + path},
			{"/v1beta/models/combo:countTokens", `{"generateContentRequest":7}`, "INVALID_ARGUMENT", "not an object"},
		} {
			a := w.Post(c.path, c.body)
			w.Equal(c.path+" "+c.body, []any{int(a.Get("error.code").Int()), a.Get("error.status").Str}, []any{a.Status, c.status})
			w.Has(a.Get("error.message").Str, c.says)
		}

		a := w.Post(path+"?key="+harness.ClientKey, `{`+geminiHello+`}`, "Authorization", "")
		w.Has(a.Body, `"code":401`, "UNAUTHENTICATED", "not accepted in the URL", "x-goog-api-key")
		w.Equal("another path under the second base", w.Get("/v1beta/files", "Authorization", "").Status, 401)
		w.Equal("providers asked", w.Order(), "")

		w.Reply(script.Limited("30"), "a", "b")
		a = w.Ask(question{Protocol: gemini}).Failed(429, "all_targets_cooling_down")
		w.Equal("details", a.Get("error.[status,details.0.reason,details.1.retryDelay]").Raw, `["RESOURCE_EXHAUSTED","rate_limit_exceeded","30s"]`)
	})
}

func TestGeminiListsModels(t *testing.T) {
	harness.InMemory(t, "provider a {; model m {; context_window 1000; }; }; combo team/x a/m; combo other-* a/*", func(w *world) {
		w.Equal("the list", w.Get("/v1beta/models").Get("models.#.[name,inputTokenLimit]").Raw, `[["models/team/x",1000]]`)
		w.Equal("one model", w.Get("/v1beta/models/other-y").Get("name").Str, "models/other-y")
		w.Equal("an unknown one", w.Get("/v1beta/models/none").Get("error.status").Str, "NOT_FOUND")
		w.Equal("for Google's SDK", w.Get("/v1/models", "X-Goog-Api-Client", "sdk").Get("models.0.name").Str, "models/team/x")
		w.Equal("for anyone else", w.Get("/v1/models").Get("data.0.id").Str, "team/x")
	})
}

func TestGeminiCountsTokens(t *testing.T) {
	harness.InMemory(t, geminiPair+"combo unlisted c/m", func(w *world) {
		w.Reply(script.JSON(200, `{"totalTokens":3}`), "a")
		const instructions = `"systemInstruction":{"parts":[{"text":"s"}]}`
		for sent, want := range map[string]string{
			`{` + geminiHello + `}`: `{` + geminiHello + `}`,
			`{"generateContentRequest":{` + geminiHello + `,` + instructions + `,"model":"models/combo"}}`: `{"generateContentRequest":{` + geminiHello + `,` + instructions + `,"model":"models/m"}}`,
		} {
			a := w.Post("/v1beta/models/combo:countTokens", sent)
			w.Equal("count", []string{a.Body, w.LastHit().URI, w.LastHit().Body}, []string{`{"totalTokens":3}`, "/a/v1/models/m:countTokens", want})
		}
		w.Equal("with no target that counts", w.Post("/v1beta/models/unlisted:countTokens", `{`+geminiHello+`}`).Status, 404)
	})
}

func TestAGeminiStreamWithoutEventsIsOneArray(t *testing.T) {
	harness.InMemory(t, geminiPair+"handover off; combo unlisted c/m", func(w *world) {
		ask := func(model string) gjson.Result {
			a := w.Post("/v1beta/models/"+model+":streamGenerateContent", `{`+geminiHello+`}`)
			w.Equal("form of "+a.Body, []any{a.Header.Get("Content-Type"), json.Valid([]byte(a.Body))}, []any{"application/json", true})
			return gjson.Parse(a.Body)
		}
		const texts = "#.candidates.0.content.parts.0.text"
		w.Equal("translated", ask("unlisted").Get(texts).Raw, `["answer ","from ","c",""]`)

		w.Reply(gemini.Answer(true, "late").After(50*time.Second), "a")
		w.Equal("kept alive", ask("combo").Get(texts).Raw, `["","late",""]`)

		w.Reply(script.Stream(script.Say(gemini.Text("half")), script.Reset), "a")
		w.Equal("cut", ask("combo").Get("[0.candidates.0.content.parts.0.text,1.error.code,#]").Raw, `["half",502,2]`)
	})
}

func TestWhatEndsAGeminiStream(t *testing.T) {
	harness.InMemory(t, geminiPair+"handover off", func(w *world) {
		stop := script.Candidate("STOP", script.TextPart("one"))
		for events, want := range map[string]string{
			stop:                             "end",
			stop + gemini.Text("two") + stop: "end",
			stop + gemini.Text("two"):        "missing_terminal_event",
			stop + script.GeminiData(`{"usageMetadata":{"promptTokenCount":1}}`): "end",
			script.Candidate("MAX_TOKENS"):                                       "length",
			script.Candidate("RECITATION"):                                       "filter",
			script.GeminiData(`{"promptFeedback":{"blockReason":"OTHER"}}`):      "filter",
			gemini.Text("one") + script.Candidate("MALFORMED_FUNCTION_CALL"):     "upstream_error",
			gemini.Text("one") + script.Candidate("OTHER"):                       "unknown_finish",
			gemini.Text("one") + script.Candidate("FINISH_REASON_UNSPECIFIED"):   "missing_terminal_event",
		} {
			w.Reply(script.Stream(script.Say(events)), "a")
			read := w.Ask(question{Protocol: messages, Stream: true}).Read()
			w.Equal(events, read.Ending+strings.Join(read.Errors, " "), want)
		}
	})
}

func TestGeminiOptionsInEitherSpelling(t *testing.T) {
	const config = "provider a {; protocol gemini; model m {; max_output_tokens 500; }; }; combo combo {; target a/m {; set generationConfig.topP 0.5; }; }"
	harness.InMemory(t, config, func(w *world) {
		w.Ask(question{Protocol: gemini, Fields: []string{`"generation_config":{"max_output_tokens":9000,"top_p":1,"top_k":3}`}}).ServedBy("a")
		var got map[string]float64
		w.Must(json.Unmarshal([]byte(w.LastHit().Get("generation_config").Raw), &got))
		w.Equal("config", got, map[string]float64{"maxOutputTokens": 500, "topP": 0.5, "top_k": 3})
	})
}

func TestAGeminiRequestInChat(t *testing.T) {
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		for fields, want := range map[string][2]string{
			`"tools":{"function_declarations":[{"name":"f","parameters":{"type":"OBJECT","propertyOrdering":["type"],"properties":` +
				`{"type":{"type":"ARRAY","nullable":true,"max_items":"2","items":{"type":"STRING","enum":["OBJECT"]}}}}}]}`: {
				"tools.0.function.parameters",
				`{"type":"object","properties":{"type":{"type":["array","null"],"maxItems":2,"items":{"type":"string","enum":["OBJECT"]}}}}`,
			},
			`"tools":[{"functionDeclarations":[{"name":"f"},{"name":"g"}]}],"toolConfig":{"functionCallingConfig":{"mode":"any","allowedFunctionNames":["g"]}}`: {
				"tool_choice.function.name", `"g"`,
			},
			`"generationConfig":{"maxOutputTokens":300,"stopSequences":["x"],"topK":null,"thinkingConfig":{"thinking_level":"LOW"}}`: {
				"[max_tokens,stop,reasoning_effort]", `[300,["x"],"low"]`,
			},
			gemini.Format(`{"items":{"type":"STRING"}}`): {"response_format.json_schema.schema.properties.value", `{"items":{"type":"string"}}`},
		} {
			w.Ask(question{Protocol: gemini, Fields: []string{fields}}).ServedBy("a")
			w.Equal(fields, w.LastHit().Get(want[0]).Raw, want[1])
		}

		w.Ask(question{Protocol: gemini, Body: `{"contents":[{"parts":[{"text":"a"},{"text":"b"}]},` +
			`{"role":"model","parts":[{"text":"Hel"}]},{"role":"model","parts":[{"text":"lo"},{"text":""}]},{"parts":[{"text":"c"}]}]}`}).ServedBy("a")
		w.Equal("a stream that was kept in its pieces", w.LastHit().Get("messages.#.content").Raw, `["a\n\nb","Hello","c"]`)

		w.Ask(question{Protocol: gemini, Body: `{"contents":{"parts":{"inline_data":{"mime_type":"image/png","data":"-_8"}}}}`}).ServedBy("a")
		w.Equal("base64 for URLs", w.LastHit().Get("messages.0.content.0.image_url.url").Str, "data:image/png;base64,+/8=")

		for _, fields := range []string{`"cachedContent":"c"`, `"generationConfig":{"candidateCount":2}`, `"generationConfig":{"responseModalities":["IMAGE"]}`} {
			w.Ask(question{Protocol: gemini, Fields: []string{fields}}).Failed(400, "capability_mismatch")
		}
	})
}

func TestAChatRequestInGemini(t *testing.T) {
	harness.InMemory(t, "provider a {; protocol gemini; }; combo * a/*", func(w *world) {
		for model, want := range map[string]string{
			"gemini-2.0-flash": `{}`,
			"gemini-2.5-flash": `{"thinkingConfig":{"thinkingBudget":8192}}`,
			"gemini-3-pro":     `{"thinkingConfig":{"thinkingLevel":"low"}}`,
			"gemini-9":         `{"thinkingConfig":{"thinkingLevel":"medium"}}`,
		} {
			w.Ask(question{Model: model, Fields: []string{`"reasoning_effort":"medium"`}}).ServedBy("a")
			w.Equal(model, w.LastHit().Get("generationConfig").Raw, want)
		}

		w.Ask(question{Body: `{"model":"m","messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"https://a.test/b.PNG?c"}}]}]}`}).ServedBy("a")
		w.Equal("an image by URL", w.LastHit().Get("contents.0.parts").Raw, `[{"fileData":{"mimeType":"image/png","fileUri":"https://a.test/b.PNG?c"}}]`)
	})
}

func TestASealSurvivesAnSDKAndNeverReachesGoogle(t *testing.T) {
	harness.InMemory(t, "provider a {; protocol messages; }; provider b {; protocol gemini; }; combo combo a/m; combo google b/m", func(w *world) {
		w.Reply(script.JSON(200, script.BusyReplies["messages"]), "a")
		turn := w.Ask(question{Protocol: gemini}).Get("candidates.0.content")

		// Python's SDK decodes a signature, and encodes it again for URLs.
		signature := turn.Get("parts.0.thoughtSignature").Str
		seal, err := base64.StdEncoding.DecodeString(signature)
		w.Must(err)
		body := `{"contents":[{"parts":[{"text":"go"}]},` + strings.Replace(turn.Raw, signature, base64.RawURLEncoding.EncodeToString(seal), 1) + `]}`

		w.Ask(question{Protocol: gemini, Body: body})
		w.Equal("at home", w.LastHit().Get("messages.1.content.0.[thinking,signature]").Raw, `["Two cities.","SIGNED"]`)
		w.Ask(question{Protocol: gemini, Model: "google", Body: body}).ServedBy("b")
		w.Lacks(w.LastHit().Body, "thoughtSignature")
	})
}

func TestGeminiIsBilledByItsOwnCounts(t *testing.T) {
	harness.InMemory(t, geminiPair+"handover off", func(w *world) {
		chunk := func(count string) string {
			return script.GeminiData(`{"candidates":[{"content":{"parts":[{"text":"a"}]}}],"usageMetadata":` +
				`{"promptTokenCount":10,"toolUsePromptTokenCount":5,"cachedContentTokenCount":4,"thoughtsTokenCount":100,"candidatesTokenCount":` + count + `}}`)
		}
		w.Reply(script.Stream(script.Say(chunk("1"), chunk("20"), chunk("300")), script.Reset), "a")
		usage := w.Ask(question{Protocol: gemini, Stream: true}).Receipt().Get("usage.[input_tokens,cached_tokens,output_tokens,reasoning_tokens]")
		w.Equal("usage of a cut stream", usage.Raw, "[15,4,400,100]")
	})
}

func TestGeminiInAPipelineAndUnderChecks(t *testing.T) {
	const config = geminiPair + "provider c {; protocol gemini; model m {; lacks vision; }; };" +
		"combo steps a/m b/m {; strategy pipeline; }; combo checked a/m b/m {; check json; }; combo blind c/m b/m"
	harness.InMemory(t, config, func(w *world) {
		w.Ask(question{Protocol: gemini, Model: "steps", Stream: true}).ServedBy("b")
		w.Equal("the first step", w.Hits()[0].URI, "/a/v1/models/m:generateContent")
		w.Has(w.LastHit().Get("contents.0.parts.0.text").Str, "answer from a")

		w.Reply(gemini.Answer(false, `{"a":"b"}`), "a")
		w.Reply(gemini.Answer(false, `{"a":1}`), "b")
		format := `"generationConfig":{"responseMimeType":"application/json","responseSchema":{"type":"OBJECT","properties":{"a":{"type":"INTEGER"}}}}`
		w.Equal("the answer that fits", w.Ask(question{Protocol: gemini, Model: "checked", Fields: []string{format}}).Provider(), "b")

		image := `{"contents":[{"parts":[{"inlineData":{"mimeType":"image/png","data":"AA=="}}]}]}`
		w.Equal("who is shown an image", w.Ask(question{Protocol: gemini, Model: "blind", Body: image}).Provider(), "b")
	})
}

func TestASignatureOnTextFollowsItAndComesBack(t *testing.T) {
	harness.InMemory(t, geminiPair, func(w *world) {
		const signed = `{"text":"Hello.","thoughtSignature":"c2ln"}`
		w.Reply(script.JSON(200, script.GeminiReply("STOP", signed)), "a")
		content := w.Ask(question{Protocol: messages}).Get("content")
		w.Equal("blocks", content.Get("#.type").Raw, `["text","thinking"]`)

		w.Ask(question{Protocol: messages, Body: `{"model":"combo","max_tokens":999,"messages":[{"role":"user","content":"a"},` +
			`{"role":"assistant","content":` + content.Raw + `},{"role":"user","content":"b"}]}`})
		w.Equal("the earlier answer", w.LastHit().Get("contents.1.parts").Raw, "["+signed+"]")
	})
}

func TestAGeminiClientHearsOfReasoningThatItIsNotShown(t *testing.T) {
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		thought := script.Say(script.Delta(`{"reasoning_content":"hm"}`))
		w.Reply(script.Stream(thought, script.Pause(time.Second), script.Say(chat.Text("Yes."), chat.Ending(""))), "a")
		a := w.Ask(question{Protocol: gemini, Stream: true})
		w.Must(gemini.WellFormed(a.Body))
		w.Equal("first byte, thought and text", []any{a.First, a.Read().Thought, a.Read().Text}, []any{time.Duration(0), "", "Yes."})
	})
}

func TestGeminiGoesDownTheChainUnderItsOwnBase(t *testing.T) {
	const config = "provider app next {; key k; protocol gemini; }; provider plain next; combo combo app/m; combo other plain/m"
	harness.InMemory(t, config, func(w *world) {
		w.Next = w.App("a")
		w.Ask(question{Protocol: gemini}).ServedBy("a")
		h := w.LastHit()
		w.Equal("request", []string{h.URI, h.Header.Get("Authorization")}, []string{"/a/v1beta/models/m:generateContent", "Bearer k"})
		w.Ask(question{Protocol: gemini, Model: "other"}).ServedBy("a")
		w.Equal("translated", w.LastHit().URI, "/a/v1/chat/completions")
	})
}

func TestAGeminiClientsOldImagesBecomeNotes(t *testing.T) {
	harness.InMemory(t, "provider a {; protocol gemini; model m {; lacks vision; }; }; combo combo a/m", func(w *world) {
		const image = `{"inlineData":{"mimeType":"image/png","data":"AA=="}}`
		w.Ask(question{Protocol: gemini, Body: `{"contents":[{"parts":[` + image + `]},{"role":"model","parts":[{"functionCall":{"name":"f"}}]},` +
			`{"parts":[{"functionResponse":{"name":"f","response":{},"parts":[` + image + `]}}]}]}`}).ServedBy("a")
		w.Lacks(w.LastHit().Body, "inlineData")
		w.Equal("notes", strings.Count(w.LastHit().Body, "An image was here"), 2)
	})
}

func TestGeminiIsAskedAgainWithoutWhatItRefused(t *testing.T) {
	harness.InMemory(t, "provider a {; protocol gemini; }; combo combo a/m", func(w *world) {
		const body = `{"contents":[{"parts":[{"text":"go"}]},{"role":"model","parts":[{"functionCall":{"name":"f"},"thoughtSignature":"c2ln"}]},` +
			`{"parts":[{"functionResponse":{"name":"f","response":{}}}]}],"generationConfig":{"presencePenalty":1,"topP":1}}`
		for message, want := range map[string][2]string{
			"Corrupted thought signature.":        {"contents.1.parts.0.thoughtSignature", `"skip_thought_signature_validator"`},
			"Penalty is not enabled for models/m": {"generationConfig", `{"topP":1}`},
		} {
			refusal := script.JSON(400, `{"error":{"code":400,"message":"`+message+`","status":"INVALID_ARGUMENT"}}`)
			w.Set(script.InTurn(script.Always(refusal), script.Healthy), "a")
			w.Ask(question{Protocol: gemini, Body: body}).ServedBy("a")
			w.Equal(message, w.LastHit().Get(want[0]).Raw, want[1])
		}
	})
}
