package translate

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
)

// secondTurn is what a client sends after a whole reply: its first request, the
// reply verbatim, and a result for each of the calls named.
func secondTurn(t tb, client, upstream, reply string, ids ...string) string {
	t.Helper()
	out, err := translate(t, client, upstream, hello(client), target).whole([]byte(reply))
	if err != nil {
		t.Fatalf("Whole: %v", err)
	}
	said := map[string]string{
		"chat":      gjson.GetBytes(out, "choices.0.message").Raw,
		"responses": strings.Trim(gjson.GetBytes(out, "output").Raw, "[]"),
		"messages":  `{"role":"assistant","content":` + gjson.GetBytes(out, "content").Raw + `}`,
	}
	list := []string{userHi, said[client]}
	for _, id := range ids {
		list = append(list, result(client, id, "ok"))
	}
	return history(client, list)
}

func result(protocol, id, content string) string {
	switch protocol {
	case "chat":
		return `{"role":"tool","tool_call_id":"` + id + `","content":` + quote(content) + `}`
	case "responses":
		return `{"type":"function_call_output","call_id":"` + id + `","output":` + quote(content) + `}`
	default:
		return user(`{"type":"tool_result","tool_use_id":"` + id + `","content":` + quote(content) + `}`)
	}
}

func history(protocol string, list []string) string {
	if protocol == "responses" {
		return input(list...)
	}
	return messages(list...)
}

// replayed is how each upstream gets back the reasoning of its busy answer.
var replayed = map[string]want{
	"chat":      {"messages.1.reasoning_content": quote(script.Thought)},
	"responses": {"input.1": script.ThoughtItem},
	"messages":  {"messages.1.content.0": `{"type":"thinking","thinking":"Two cities.","signature":"SIGNED"}`},
}

func TestReasoningReturnsOnlyToItsOrigin(t *testing.T) {
	eachDirection(t, func(t *testing.T, client, upstream string) {
		next := secondTurn(t, client, upstream, script.BusyReplies[upstream], "call_1", "call_2")
		replayed[upstream].check(t, string(translate(t, client, upstream, next, target).Body))

		elsewhere := [][]byte{translate(t, client, upstream, next, Target{Origin: "b"}).Body, unsealed(client, []byte(next))}
		for _, other := range protocolNames {
			if other != client && other != upstream {
				elsewhere = append(elsewhere, translate(t, client, other, next, target).Body)
			}
		}
		for _, body := range elsewhere {
			s := string(body)
			if strings.Contains(s, ir.Marker) || strings.Contains(s, "SIGNED") || strings.Contains(s, script.Thought) || strings.Count(s, "call_2") != 2 {
				t.Errorf("another provider was sent %s", s)
			}
		}
	})
}

func TestReasoningReturnsAsItCame(t *testing.T) {
	const call = `"tool_calls":[{"id":"c","function":{"name":"f"}}]`
	for _, c := range []struct {
		name, upstream, reply string
		want                  want
	}{
		{"redacted", "messages", `{"content":[{"type":"redacted_thinking","data":"X"},{"type":"tool_use","id":"c","name":"f"}]}`,
			want{"messages.1.content.0": `{"type":"redacted_thinking","data":"X"}`}},
		{"plain content", "responses", script.Output(`{"type":"reasoning","content":[{"type":"reasoning_text","text":"hm"}]}`, calledF),
			want{"input.1": `{"type":"reasoning","summary":[],"content":[{"type":"reasoning_text","text":"hm"}]}`}},
		{"only a summary", "responses", script.Output(`{"type":"reasoning","id":"rs_1","summary":[{"text":"hm"}]}`, calledF),
			want{"input.1.type": `"function_call"`}},
		{"Groq's spelling", "chat", `{"choices":[{"message":{"reasoning":"hm",` + call + `}}]}`,
			want{"messages.1.reasoning": `"hm"`, "messages.1.reasoning_content": ""}},
		{"OpenRouter's details", "chat", `{"choices":[{"message":{"reasoning_details":[{"text":"h"},{"text":"m","signature":"S"},{"data":"D"}],` + call + `}}]}`,
			want{"messages.1.reasoning_details": `[{"text":"hm","signature":"S"},{"data":"D"}]`}},
		{"Gemini's signature", "chat", `{"choices":[{"message":{"tool_calls":[{"id":"c","function":{"name":"f"},"extra_content":{"google":{"thought_signature":"S"}}}]}}]}`,
			want{"messages.1.tool_calls.0.extra_content.google.thought_signature": `"S"`}},
	} {
		for _, client := range protocolNames {
			if client != c.upstream {
				t.Run(c.name+" through "+client, func(t *testing.T) {
					next := secondTurn(t, client, c.upstream, c.reply, "c")
					c.want.check(t, string(translate(t, client, c.upstream, next, target).Body))
				})
			}
		}
	}
}

var unsealCases = []struct{ protocol, body, want string }{
	{"responses", ` {"input": [ {"encrypted_content":"@"}, 1.0 , {"encrypted_content":"@"} ,{"encrypted_content":"native"} ], "z":1} `,
		` {"input": [ 1.0 ,{"encrypted_content":"native"} ], "z":1} `},
	{"messages", `{"messages":[{"content":[{"signature":"@"}]}, {"content":[{"text":"a"}, {"signature":"@"}]}]}`, `{"messages":[{"content":[{"text":"a"}]}]}`},
	{"chat", `{"messages":[{"reasoning_content":"hm", "content" : null,"reasoning_details":[{"data":"@"}]},{"reasoning_content":"native"}]}`,
		`{"messages":[{"content" : null},{"reasoning_content":"native"}]}`},
}

func TestSealsAreRemoved(t *testing.T) {
	for _, c := range unsealCases {
		if got := unsealed(c.protocol, []byte(strings.ReplaceAll(c.body, "@", ir.Marker+"e30"))); string(got) != c.want {
			t.Errorf("%s: got %s, want %s", c.protocol, got, c.want)
		}
	}
}

func TestACleanBodyIsUntouched(t *testing.T) {
	for _, protocol := range protocolNames {
		body := history(protocol, []string{user(`{"type":"text", "text":"` + ir.Marker + `"}`)})
		if got := unsealed(protocol, []byte(body)); string(got) != body {
			t.Errorf("%s became %s", body, got)
		}
	}
}

// Clients keep seals for as long as they keep their conversations.
func TestAStoredSealIsRead(t *testing.T) {
	stored := base64.RawURLEncoding.EncodeToString([]byte(`{"source":"chat:a","text":"\u003chm\n","field":"reasoning","details":[{"data":"D"}]}`))
	body := input(userHi, `{"type":"reasoning","encrypted_content":"~caddy-combo-seal-1.`+stored+`"}`, calledF, answeredF)
	want{"messages.1.[reasoning,reasoning_details]": `["<hm\n",[{"data":"D"}]]`}.check(t, string(translate(t, "responses", "chat", body, target).Body))
}
