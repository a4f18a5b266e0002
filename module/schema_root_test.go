package module_test

import (
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// onlyObjects is a provider that, like OpenAI, gives structured output only as an object.
// Gemini gives any.
func onlyObjects(h *script.Hit) script.Reply {
	if h.Protocol() == script.Gemini {
		return h.Answer(`["a}"]`)
	}
	schema := h.Get("[response_format.json_schema.schema,text.format.schema,output_config.format.schema].0")
	if schema.Get("properties.value.type").Str != "array" {
		return script.Error(400, "", `Invalid schema for response_format 'output': schema must be a JSON Schema of 'type: "object"', got 'type: "array"'.`)
	}
	return h.Answer(`{"value": ["a}"]}`)
}

func TestArrayIsServedFromEveryProtocolToEvery(t *testing.T) {
	for _, client := range script.AllProtocols {
		for _, provider := range script.AllProtocols {
			config := "provider a {; protocol " + string(provider) + "; }; combo combo a/m"
			harness.InMemory(t, config, func(w *world) {
				w.Log(client, " from ", provider)
				w.Set(onlyObjects, "a")
				format := client.Format(`{"type":"array","items":{"type":"string"}}`)
				for _, streams := range []bool{false, true} {
					w.Order()
					a := w.Ask(question{Protocol: client, Stream: streams, Fields: []string{format}})
					w.Equal("text", a.Read().Text, `["a}"]`)
				}
				w.Equal("attempts, with any repair remembered", w.Ask(question{Protocol: client, Fields: []string{format}}).Receipt().Get("attempts.#").Num, 1.0)
			})
		}
	}
}

func TestCheckSeesTheAnswerWithoutItsWrapper(t *testing.T) {
	harness.InMemory(t, "provider a {; protocol chat; }; combo combo a/m {; check json; }", func(w *world) {
		w.Set(onlyObjects, "a")
		format := `"generationConfig":{"responseMimeType":"application/json","responseSchema":{"type":"ARRAY","items":{"type":"STRING"}}}`
		for _, streams := range []bool{false, true} {
			a := w.Ask(question{Protocol: script.Gemini, Stream: streams, Fields: []string{format}})
			w.Equal("text", a.Read().Text, `["a}"]`)
		}
	})
}
