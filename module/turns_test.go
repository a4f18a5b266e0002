package module_test

import (
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// conversationOf returns a body in which the messages are under that key.
func conversationOf(key string, messages ...string) string {
	return `{"model":"combo","` + key + `":[` + strings.Join(messages, ",") + `]}`
}

func turnOf(role, text string) string { return `{"role":"` + role + `","content":"` + text + `"}` }

// refusesOnce is a provider that gives that error, and then answers.
func refusesOnce(status int, message string) script.Script {
	return script.InTurn(script.Always(script.Error(status, "", message)), script.Healthy)
}

// gemmaTemplate is a local server whose template has no system role, and wants turns to be taken.
func gemmaTemplate(h *script.Hit) script.Reply {
	roles := h.Get("[messages,input].@flatten.#.role").Array()
	if roles[0].Str == "system" || h.Get("instructions").Exists() || h.Get("system").Exists() {
		return script.Error(500, "", "System role not supported")
	}
	for i, role := range roles {
		if (role.Str == "user") != (i%2 == 0) {
			return script.Error(500, "", "Conversation roles must alternate user/assistant/user/assistant/...")
		}
	}
	return script.Healthy(h)
}

func TestEachWordingOfTheOrderOfRolesIsRepaired(t *testing.T) {
	for _, message := range []string{
		"Conversation roles must alternate user/assistant/user/assistant/...",
		"Error: Jinja Exception: After the optional system message, conversation roles must alternate user and assistant roles except for tool calls and results.",
		"After the (optional) system message(s), user or tool message(s) should alternate with assistant message(s).",
		"After the (optional) system message(s), user and assistant roles should be alternating.",
		"A conversation must alternate between user and assistant roles. Make sure the conversation alternates and try again.",
		"A conversation must start with a user message. Try again with a conversation that starts with a user message.",
		"deepseek-reasoner does not support successive user or assistant messages (messages[1] and messages[2] in your input).",
		"Unexpected role 'user' after role 'tool'",
	} {
		for _, status := range []int{400, 500} {
			harness.InMemory(t, "combo combo a/m", func(w *world) {
				w.Log(status, message)
				w.Set(refusesOnce(status, message), "a")
				body := conversationOf("messages", turnOf("user", "one"), turnOf("user", "two"))
				w.Post("/v1/chat/completions", body).ServedBy("a")
				w.Equal("messages", w.LastHit().Get("messages").Raw, "["+turnOf("user", `one\n\ntwo`)+"]")

				w.Order()
				w.Equal("left out", w.Post("/v1/chat/completions", body).Receipt().Get("attempts.0.left_out").Raw, `["turns"]`)
				w.Equal("order once it is remembered", w.Order(), "a")
			})
		}
	}
}

func TestTurnsAreTakenAndNothingIsLost(t *testing.T) {
	const (
		calls  = `"tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}]`
		result = `{"role":"tool","tool_call_id":"c","content":"r"}`
		image  = `{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}`
		ada    = `{"role":"user","name":"ada","content":"a"}`
		mused  = `{"role":"assistant","content":"a","reasoning_content":"hm"}`
	)
	question := turnOf("user", "q")
	for name, c := range map[string]struct{ sent, want []string }{
		"leading instructions": {
			sent: []string{turnOf("system", "a"), turnOf("developer", "b"), question},
			want: []string{turnOf("system", `a\n\nb`), question},
		},
		"later instructions": {
			sent: []string{turnOf("system", "a"), question, turnOf("system", "b")},
			want: []string{turnOf("system", "a"), turnOf("user", `q\n\n<system-reminder>\nb\n</system-reminder>`)},
		},
		"parts": {
			sent: []string{question, `{"role":"user","content":[` + image + `]}`, turnOf("user", "b")},
			want: []string{`{"role":"user","content":[{"type":"text","text":"q"},` + image + `,{"type":"text","text":"b"}]}`},
		},
		"a greeting": {
			sent: []string{turnOf("assistant", "hello"), question},
			want: []string{turnOf("user", "Continue."), turnOf("assistant", "hello"), question},
		},
		"calls and results": {
			sent: []string{question, turnOf("assistant", "a"), `{"role":"assistant","content":null,` + calls + `}`, result, result, question},
			want: []string{question, `{"role":"assistant","content":"a",` + calls + `}`, result, result, turnOf("assistant", "I have the results."), question},
		},
		"names":     {sent: []string{ada, question}, want: []string{ada, turnOf("assistant", "Understood."), question}},
		"reasoning": {sent: []string{question, mused, mused}, want: []string{question, mused, turnOf("user", "Continue."), mused}},
		"only instructions are in the way": {
			sent: []string{turnOf("system", "a"), question},
			want: []string{turnOf("user", `<system-reminder>\na\n</system-reminder>\n\nq`)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			harness.InMemory(t, "combo combo a/m", func(w *world) {
				w.Set(refusesOnce(400, "roles must alternate"), "a")
				w.Post("/v1/chat/completions", conversationOf("messages", c.sent...)).ServedBy("a")
				w.Equal("messages", w.LastHit().Get("messages").Raw, "["+strings.Join(c.want, ",")+"]")
			})
		})
	}
}

func TestTemplateWithoutASystemRoleServesEveryClient(t *testing.T) {
	turns := []string{turnOf("user", "first-question"), turnOf("user", "second-question")}
	clients := map[string]string{
		"/v1/chat/completions": conversationOf("messages", turnOf("system", "the-rules"), turns[0], turns[1]),
		"/v1/responses":        `{"instructions":"the-rules",` + conversationOf("input", turns...)[1:],
		"/v1/messages":         `{"system":[{"type":"text","text":"the-rules"}],"max_tokens":999,` + conversationOf("messages", turns...)[1:],
		"/v1beta/models/combo:generateContent": `{"systemInstruction":{"parts":[{"text":"the-rules"}]},` +
			`"contents":[{"parts":[{"text":"first-question"}]},{"parts":[{"text":"second-question"}]}]}`,
	}
	for _, speaks := range []string{"chat", "responses", "messages"} {
		for path, body := range clients {
			harness.InMemory(t, "provider a {; protocol "+speaks+"; }; combo combo a/m", func(w *world) {
				w.Log(speaks, path)
				w.Set(gemmaTemplate, "a")
				w.Equal("status", w.Post(path, body).Status, 200)
				sentInOrder(w, "the-rules", "first-question", "second-question")
			})
		}
	}
}

func TestInstructionsOfAnAgentAreRepairedForATemplate(t *testing.T) {
	for _, message := range []string{
		"System message must be at the beginning.",
		"Only user, assistant and tool roles are supported, got system",
		"Only one system message is allowed",
	} {
		harness.InMemory(t, "combo combo a/m", func(w *world) {
			w.Set(refusesOnce(500, message), "a")
			w.Ask(question{Protocol: script.Responses, Body: withItems(turnOf("system", "more")+","+turnOf("user", "q"), `"instructions":"the-rules"`)}).ServedBy("a")
			w.Equal(message, w.LastHit().Get("[instructions,input.#.role]").Raw, `["the-rules",["user","user"]]`)
		})
	}
}

func TestOrderThatCannotBeRepairedIsNotAskedAgain(t *testing.T) {
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		w.Reply(script.Error(400, "", "roles must alternate"), "a")
		w.Ask(question{}).Failed(400, "request_rejected")
		w.Equal("order", w.Order(), "a")
	})
}

func TestInstructionsThatEndAConversationAreRepaired(t *testing.T) {
	for _, message := range []string{
		"Expected last role User or Tool (or Assistant with prefix True) for serving but got system",
		"Last message must have role `user`.",
		"Last message role should be 'user'",
		"messages.2: role 'system' must precede an 'assistant' message or end the array",
	} {
		harness.InMemory(t, "combo combo a/m", func(w *world) {
			w.Set(refusesOnce(400, message), "a")
			w.Post("/v1/chat/completions", conversationOf("messages", turnOf("system", "a"), turnOf("user", "q"), turnOf("system", "b"))).ServedBy("a")
			w.Equal(message, w.LastHit().Get("messages.#.role").Raw, `["system","user","user"]`)
		})
	}
}

func TestRefusedPrefillCostsNoInstructionsTheirRole(t *testing.T) {
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		w.Reply(script.Error(400, "", "Last message must have role `user`."), "a")
		w.Post("/v1/chat/completions", conversationOf("messages", turnOf("user", "q"), turnOf("system", "b"), turnOf("assistant", "a")))
		w.Equal("order", w.Order(), "a")
	})
}

func TestGreetingIsRepairedThoughTheErrorNamesTheSystem(t *testing.T) {
	const message = "The first message (except the system message) of deepseek-reasoner must be a user message, but an assistant message detected."
	harness.InMemory(t, "combo combo a/m", func(w *world) {
		w.Set(refusesOnce(400, message), "a")
		w.Post("/v1/chat/completions", conversationOf("messages", turnOf("system", "a"), turnOf("assistant", "hello"), turnOf("user", "q"))).ServedBy("a")
		w.Equal("roles", w.LastHit().Get("messages.#.role").Raw, `["system","user","assistant","user"]`)
	})
}
