package module_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// chatTurn puts a stream's deltas together. Most clients join the values of a
// field, and Node's helper keeps the last.
func chatTurn(a *harness.Answer, joins bool) map[string]any {
	turn := map[string]any{}
	for _, delta := range eventsOf(a).Get("#.choices.0.delta").Array() {
		for key, v := range delta.Map() {
			text, _ := turn[key].(string)
			list, _ := turn[key].([]any)
			switch {
			case !joins && key != "content":
				turn[key] = v.Value()
			case v.IsArray():
				turn[key] = append(list, v.Value().([]any)...)
			default:
				turn[key] = text + v.Str
			}
		}
	}
	return turn
}

// replay sends a conversation that has those turns, and returns it as it went upstream.
func replay(w *world, p script.Protocol, turns string) gjson.Result {
	key := map[bool]string{false: "messages", true: "input"}[p == responses]
	w.Set(script.Healthy, "a", "b", "c")
	w.Post(p.Path(), `{"model":"combo","max_tokens":9,"`+key+`":[{"role":"user","content":"q"},`+turns+`,{"role":"user","content":"go"}]}`)
	return w.LastHit().Get(key)
}

func TestOnlyTheFinishersChatReasoningGoesBack(t *testing.T) {
	const detail = `"reasoning_details":[{"type":"reasoning.text","text":"T","signature":"signed T","index":0}]`
	forms := []string{`"reasoning_content":"T"`, `"reasoning":"T"`, `"reasoning":"T","reasoning_content":"T"`, `"reasoning":"T",` + detail, detail}
	thinks := func(form, text string) string { return script.Delta("{" + strings.ReplaceAll(form, "T", text) + "}") }
	for _, cut := range forms {
		for _, finisher := range forms {
			harness.InMemory(t, trio("priority"), func(w *world) {
				w.Reply(diesAfter(chat.Opening(), thinks(cut, `\ncut \u00e9`), thinks(cut, `cut\n`)), "a")
				w.Reply(diesAfter(chat.Opening(), thinks(cut, "cut again")), "b")
				w.Reply(script.Stream(script.Say(chat.Opening(), thinks(finisher, "good"), chat.Text("hi"), chat.Ending(""))), "c")
				a := w.Ask(question{Stream: true}).Went("a/m:adapter_eof b/m:adapter_eof c/m")
				for _, joins := range []bool{true, false} {
					turn, _ := json.Marshal(chatTurn(a, joins))
					sent := replay(w, chat, string(turn)).Get("1")
					w.Equal("what was cut, or a seal, in "+sent.Raw, strings.Contains(sent.Raw, "cut") || strings.Contains(sent.Raw, "seal"), false)
					if joins && cut != detail {
						want := `{"role":"assistant","content":"hi",` + strings.ReplaceAll(finisher, "T", "good") + `}`
						const fields = "[reasoning,reasoning_content,reasoning_details.#.signature]"
						w.Equal(cut+" then "+finisher, sent.Get(fields).Raw, gjson.Get(want, fields).Raw)
					}
				}
			})
		}
	}
}

func TestDeepSeekGetsReasoningAfterAHandover(t *testing.T) {
	harness.InMemory(t, "provider a {; vendor deepseek; };"+pair, func(w *world) {
		w.Set(cutInThought, "a")
		w.Set(says(script.Said{Thought: "good", Arguments: "{}"}), "b")
		turn := chatTurn(w.Ask(question{Stream: true}), true)
		turn["tool_calls"] = json.RawMessage(`[{"id":"c","type":"function","function":{"name":"read","arguments":"{}"}}]`)
		for held, want := range map[any]string{turn["reasoning_content"]: `"good"`, "musing ": `""`, "amusing good": `""`} {
			turn["reasoning_content"] = held
			message, _ := json.Marshal(turn)
			w.Equal("reasoning", replay(w, chat, string(message)).Get("1.reasoning_content").Raw, want)
		}
	})
}

func TestBlocksThatAHandoverLeftAreNotReplayed(t *testing.T) {
	harness.InMemory(t, pair, func(w *world) {
		w.Set(cutAfter("signed-a", script.Said{Thought: "musing"}), "a")
		w.Set(says(script.Said{Thought: "good", Text: "hi"}), "b")
		signatures := eventsOf(w.Ask(question{Protocol: messages, Stream: true})).Get("#(index==0)#.delta.signature").Array()
		w.Equal("signatures", len(signatures), 2)

		// Go's SDK joins them, and the others keep the last.
		for _, signature := range []string{signatures[0].Str + signatures[1].Str, signatures[1].Str} {
			turn := `{"role":"assistant","content":[{"type":"thinking","thinking":"musing","signature":"` + signature + `"},{"type":"text","text":"hi"}]}`
			w.Equal("content", replay(w, messages, turn).Get("1.content").Raw, `[{"type":"text","text":"hi"}]`)
		}
	})
	for _, config := range []string{"provider a {; vendor anthropic; };" + pair, "combo combo a/claude-opus-4-6"} {
		harness.InMemory(t, config, func(w *world) {
			const thought = `{"type":"thinking","thinking":"hm","signature":"s"}`
			turn := `{"role":"assistant","content":[` + thought + `,{"type":"text","text":""},` + thought + `,{"type":"text","text":"hi"}]}`
			w.Equal(config, replay(w, messages, turn).Get("1.content.#.text").Raw, `["hi"]`)
		})
	}
}

func TestAReferenceToAbandonedReasoningIsDropped(t *testing.T) {
	harness.InMemory(t, pair, func(w *world) {
		w.Set(cutInThought, "a")
		w.Set(says(script.Said{Thought: "good", Text: "hi"}), "b")
		items := eventsOf(w.Ask(question{Protocol: responses, Stream: true})).Get(`@reverse.0.response.output.#.{id,"type":!"item_reference"}`).Raw
		w.Has(items, "rs_a")
		w.Equal("references", replay(w, responses, items[1:len(items)-1]).Get("#.id").Raw, `["rs_b","msg_1"]`)
	})
}
