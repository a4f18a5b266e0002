package strict

import (
	"fmt"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// A chatDialect is how one vendor's Chat answers differ from another's.
type chatDialect struct {
	idPrefix string
	idLength int

	// reasoning, if it shows any, returns the members of a message or a delta.
	reasoning func(p *Prompt, reasoning, text string) string

	// echoes is whether it wants that reasoning back.
	echoes bool

	// wholeCalls is whether a streamed call comes in one delta.
	wholeCalls bool

	// signs is Gemini's way: a signature on the first call and, in a stream, calls
	// with no index that finish as "stop".
	signs bool

	usage usagePlace
}

// A usagePlace is where a stream reports its usage.
type usagePlace int

const (
	whenAsked usagePlace = iota // in a chunk of its own
	onLastChunk
	underGroq
)

func member(name string) func(*Prompt, string, string) string {
	return func(_ *Prompt, reasoning, text string) string {
		return fmt.Sprintf(`"content":%s,%q:%s`, orNull(text), name, quote(reasoning))
	}
}

func (d chatDialect) answer(p *Prompt, turn *Turn) script.Reply {
	const usage = `"usage":{"prompt_tokens":11,"completion_tokens":7,"total_tokens":18}`
	head := fmt.Sprintf(`"id":"chatcmpl-%s","created":1767225600,"model":%s`, p.id("answer", 24), quote(p.model()))
	var events []string
	chunk := func(delta, finish, more string) {
		events = append(events, script.Data(fmt.Sprintf(
			`{%s,"object":"chat.completion.chunk","choices":[{"index":0,"delta":{%s},"finish_reason":%s}]%s}`, head, delta, orNull(finish), more)))
	}

	chunk(`"role":"assistant","content":""`, "", "")
	message := `"content":` + orNull(turn.Text)
	if d.reasoning != nil && turn.Reasoning != "" {
		message = d.reasoning(p, turn.Reasoning, turn.Text)
		for _, piece := range pieces(turn.Reasoning) {
			chunk(d.reasoning(p, piece, ""), "", "")
		}
	}
	if d.echoes {
		turn.Proof = turn.Reasoning
	}
	for _, piece := range pieces(turn.Text) {
		chunk(`"content":`+quote(piece), "", "")
	}

	var calls []string
	for i := range turn.Calls {
		call := &turn.Calls[i]
		call.ID = d.idPrefix + p.id(fmt.Sprint("call ", i), d.idLength)
		index, signature := fmt.Sprintf(`"index":%d,`, i), ""
		if d.signs {
			index = ""
		}
		if d.signs && i == 0 {
			turn.Proof = sign("gemini", call.ID)
			signature = fmt.Sprintf(`"extra_content":{"google":{"thought_signature":%q}},`, turn.Proof)
		}
		members := func(arguments string) string {
			return fmt.Sprintf(`%s"id":%q,"type":"function","function":{"name":%s,"arguments":%s}`, signature, call.ID, quote(call.Tool.Name), quote(arguments))
		}
		calls = append(calls, "{"+members(call.Arguments)+"}")
		if d.wholeCalls {
			chunk(`"tool_calls":[{`+index+members(call.Arguments)+`}]`, "", "")
			continue
		}
		chunk(`"tool_calls":[{`+index+members("")+`}]`, "", "")
		for _, piece := range pieces(call.Arguments) {
			chunk(`"tool_calls":[{`+index+`"function":{"arguments":`+quote(piece)+`}}]`, "", "")
		}
	}

	finish, last := "stop", "stop"
	if calls != nil {
		message, finish = message+`,"tool_calls":`+list(calls), "tool_calls"
	}
	if !d.signs {
		last = finish
	}
	chunk("", last, map[usagePlace]string{onLastChunk: "," + usage, underGroq: `,"x_groq":{` + usage + "}"}[d.usage])
	if d.usage == whenAsked && p.get("stream_options.include_usage").Bool() {
		events = append(events, script.Data("{"+head+`,"object":"chat.completion.chunk","choices":[],`+usage+"}"))
	}
	return p.reply(fmt.Sprintf(`{%s,"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant",%s},"finish_reason":%q}],%s}`,
		head, message, finish, usage), append(events, script.Done))
}
