//go:build unix

package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// A shape is a way for a request, or one event of its reply, to be large.
type shape struct {
	name string

	// In a request, the list is repeated items, in which # is a serial number.
	// There is no item if it is the event that is large.
	fields string // around the list, which is %s; $ is the conversation's key
	item   map[script.Protocol]string

	// odd is whether the request says so little that it may not be translated.
	odd bool
}

func byProtocol(chat, responses, messages string) map[script.Protocol]string {
	return map[script.Protocol]string{script.Chat: chat, script.Responses: responses, script.Messages: messages}
}

func inAll(item string) map[script.Protocol]string { return byProtocol(item, item, item) }

const lastMessage = `{"role":"user","content":"q"}`

// historyKey names the conversation, after anything else that the protocol requires.
var historyKey = byProtocol(`"messages"`, `"input"`, `"max_tokens":1024,"messages"`)

var shapes = []shape{
	{"tiny items", `$:[%s]`, inAll("0"), true},
	{"tiny parts", `$:[{"role":"user","content":[%s]}]`,
		byProtocol(`{"type":"text","text":"a"}`, `{"type":"input_text","text":"a"}`, `{"type":"text","text":"a"}`), false},
	{"many messages", `$:[%s,` + lastMessage + `]`, inAll(`{"role":"user","content":"a"},{"role":"assistant","content":"b"}`), false},
	{"many tools", `$:[` + lastMessage + `],"tools":[%s]`, byProtocol(`{"type":"function","function":{"name":"f#"}}`,
		`{"type":"function","name":"f#"}`, `{"name":"f#","input_schema":{"type":"object"}}`), true},
	{name: "huge event"},
}

// request returns a request of about that size, if the shape is a request's.
func (s shape) request(from, to script.Protocol, size int) string {
	model := "to-" + string(to)
	if s.item == nil {
		return from.Request(model, true, "q")
	}
	var list strings.Builder
	for i := 0; list.Len() < size; i++ {
		list.WriteString("," + strings.ReplaceAll(s.item[from], "#", strconv.Itoa(i)))
	}
	return `{"model":"` + model + `","stream":true,` + strings.NewReplacer("$", historyKey[from], "%s", list.String()[1:]).Replace(s.fields) + "}"
}

// reply returns a stream and its text. It waits for together to close, then
// keeps the gateway holding all but the end of the text's event for a moment.
func (s shape) reply(p script.Protocol, size int, together <-chan struct{}) (script.Reply, string) {
	if s.item != nil {
		return script.Stream(script.Until(together), script.Say(p.Answer(true, "token").Body())), "token"
	}
	text := words(size / len("token "))
	event := p.Text(text)
	end := len(event) - len("}\n\n")
	// The ending does not repeat the text, so that only one event is large.
	return script.Stream(script.Say(p.Preamble()), script.Until(together), script.Say(event[:end]),
		script.Pause(300*time.Millisecond), script.Say(event[end:], p.Ending(""))), text
}
