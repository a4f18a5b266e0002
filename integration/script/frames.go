package script

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// A Protocol writes what a provider of that protocol would.
type Protocol string

// The protocols.
const (
	Chat      Protocol = "chat"
	Responses Protocol = "responses"
	Messages  Protocol = "messages"
)

// Protocols lists them.
var Protocols = []Protocol{Chat, Responses, Messages}

// Every answer reports this usage.
const (
	InputTokens  = 11
	OutputTokens = 7
)

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always marshals
	return string(quoted)
}

func (p Protocol) pick(chat, responses, messages string) string {
	switch p {
	case Chat:
		return chat
	case Responses:
		return responses
	}
	return messages
}

// Path returns the protocol's endpoint.
func (p Protocol) Path() string {
	return "/v1" + p.pick("/chat/completions", "/responses", "/messages")
}

// Format returns the field by which a request asks for JSON of that schema.
func (p Protocol) Format(schema string) string {
	return p.pick(`"response_format":{"type":"json_schema","json_schema":{"name":"x","schema":`+schema+`}}`,
		`"text":{"format":{"type":"json_schema","name":"x","schema":`+schema+`}}`,
		`"output_config":{"format":{"type":"json_schema","schema":`+schema+`}}`)
}

// Request returns a request's body. Fields are further members, as JSON.
func (p Protocol) Request(model string, stream bool, question string, fields ...string) string {
	members := append([]string{fmt.Sprintf(`"model":%s,"stream":%t,%s:[{"role":"user","content":%s}]`, quote(model), stream,
		p.pick(`"messages"`, `"input"`, `"max_tokens":1024,"messages"`), quote(question))}, fields...)
	return "{" + strings.Join(members, ",") + "}"
}

// Data returns an event with no name.
func Data(data string) string { return "data: " + data + "\n\n" }

// Event returns an event of Responses or Messages. Fields are members, as JSON.
func Event(kind string, fields ...string) string {
	return "event: " + kind + "\n" + Data("{"+strings.Join(append([]string{`"type":"` + kind + `"`}, fields...), ",")+"}")
}

// Chunk returns a Chat event. Both arguments are JSON.
func Chunk(delta, finish string) string {
	return Data(`{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1767225600,"model":"m","service_tier":"default",` +
		`"system_fingerprint":"fp_1","choices":[{"index":0,"delta":` + delta + `,"logprobs":null,"finish_reason":` + finish + `}],"usage":null}`)
}

// Done is the last event of Chat.
const Done = "data: [DONE]\n\n"

const (
	chatUsage = `"usage":{"prompt_tokens":11,"completion_tokens":7,"total_tokens":18}`
	usage     = `"usage":{"input_tokens":11,"output_tokens":7}`
	inText    = `"item_id":"msg_1","output_index":0,"content_index":0`
)

// Response returns a Responses reply. Output is its items, as JSON.
func Response(status, output string, fields ...string) string {
	head := fmt.Sprintf(`"id":"resp_1","object":"response","created_at":1767225600,"model":"m","status":%q,"output":[%s]`, status, output)
	return "{" + strings.Join(append([]string{head}, fields...), ",") + "}"
}

func part(text string) string {
	return `{"type":"output_text","text":` + quote(text) + `,"annotations":[]}`
}

func item(status, parts string) string {
	return fmt.Sprintf(`{"id":"msg_1","type":"message","role":"assistant","status":%q,"content":[%s]}`, status, parts)
}

func message(content, stop, usage string) string {
	return `{"id":"msg_1","type":"message","role":"assistant","model":"m","content":[` + content + `],"stop_reason":` + stop + "," + usage + "}"
}

// Opening returns the first event of a stream.
func (p Protocol) Opening() string {
	return p.pick(
		Chunk(`{"role":"assistant","content":""}`, "null"),
		Event("response.created", `"response":`+Response("in_progress", "")),
		Event("message_start", `"message":`+message("", "null", `"usage":{"input_tokens":11,"output_tokens":1}`)))
}

// Preamble returns all the events that come before the first text.
func (p Protocol) Preamble() string {
	return p.Opening() + p.pick("",
		Event("response.output_item.added", `"output_index":0`, `"item":`+item("in_progress", ""))+
			Event("response.content_part.added", inText, `"part":`+part("")),
		Event("content_block_start", `"index":0`, `"content_block":{"type":"text","text":""}`)+Event("ping"))
}

// Thinking returns an event that opens silent reasoning. Chat has none.
func (p Protocol) Thinking() string {
	return p.pick("",
		Event("response.output_item.added", `"output_index":0`, `"item":{"id":"rs_1","type":"reasoning","summary":[]}`),
		Event("content_block_start", `"index":0`, `"content_block":{"type":"thinking","thinking":""}`))
}

// Text returns an event of text.
func (p Protocol) Text(text string) string {
	switch p {
	case Chat:
		return Chunk(`{"content":`+quote(text)+`}`, "null")
	case Responses:
		return Event("response.output_text.delta", inText, `"delta":`+quote(text), `"logprobs":[]`)
	}
	return Event("content_block_delta", `"index":0`, `"delta":{"type":"text_delta","text":`+quote(text)+`}`)
}

// Ending returns the events that properly end an answer of that text.
func (p Protocol) Ending(text string) string {
	done := item("completed", part(text))
	return p.pick(
		Chunk("{}", `"stop"`)+Data(`{"id":"chatcmpl-1","object":"chat.completion.chunk","choices":[],`+chatUsage+"}")+Done,
		Event("response.output_item.done", `"output_index":0`, `"item":`+done)+
			Event("response.completed", `"response":`+Response("completed", done, usage)),
		Event("content_block_stop", `"index":0`)+
			Event("message_delta", `"delta":{"stop_reason":"end_turn"}`, `"usage":{"output_tokens":7}`)+Event("message_stop"))
}

// Failure returns the event by which a provider reports an error in a stream.
func (p Protocol) Failure(code, message string) string {
	e := fmt.Sprintf(`"error":{"code":%s,"message":%s}`, quote(code), quote(message))
	return p.pick(Data("{"+e+"}"), Event("response.failed", `"response":`+Response("failed", "", e)), Event("error", e))
}

// Whole returns an answer that is not streamed.
func (p Protocol) Whole(text string) string {
	return p.pick(
		`{"id":"chatcmpl-1","object":"chat.completion","created":1767225600,"model":"m","choices":[{"index":0,`+
			`"message":{"role":"assistant","content":`+quote(text)+`},"finish_reason":"stop"}],`+chatUsage+"}",
		Response("completed", item("completed", part(text)), usage),
		message(`{"type":"text","text":`+quote(text)+`}`, `"end_turn"`, usage))
}

// Answer returns a healthy reply. A stream has an event for each word.
func (p Protocol) Answer(stream bool, text string) Reply {
	if !stream {
		return JSON(http.StatusOK, p.Whole(text))
	}
	steps := []Step{Say(p.Preamble())}
	for word := range strings.SplitAfterSeq(text, " ") {
		steps = append(steps, Say(p.Text(word)))
	}
	return Stream(append(steps, Say(p.Ending(text)))...)
}
