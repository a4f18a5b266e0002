package translate

import (
	"cmp"
	"encoding/json"
	"strings"
)

// chatReasoningFields are the spellings of reasoning text in a message.
var chatReasoningFields = []string{"reasoning_content", "reasoning"}

type chatDecoder struct {
	*answer
	calls   map[string]*chatCall // by index
	byID    map[string]*chatCall
	signed  strings.Builder // the text that the next signed reasoning detail covers
	stopped bool
}

type chatCall struct {
	*block
	upstreamID   string
	upstreamName string
}

func newChatDecoder(a *answer) decoder {
	return &chatDecoder{answer: a, calls: map[string]*chatCall{}, byID: map[string]*chatCall{}}
}

func (d *chatDecoder) event(_ string, data value) {
	if data == "[DONE]" {
		d.finish()
		return
	}
	d.read(data, "delta")
}

// end finishes at last, because usage may follow the finish reason.
func (d *chatDecoder) end() {
	if d.stopped {
		d.finish()
	}
}

func (d *chatDecoder) whole(reply value) {
	if !reply.get("choices").isArray() {
		d.fail(errNoAnswer)
	}
	d.read(reply, "message")
}

// read takes a chunk or a completion, which differ in the name of one field.
func (d *chatDecoder) read(v value, field string) {
	var model, choice value
	for key, member := range v.fields() {
		switch key {
		case "model":
			model = member
		case "choices":
			choice = member.first()
		case "usage":
			d.usage.readOpenAIUsage(member, "prompt", "completion")
		case "x_groq":
			d.usage.readOpenAIUsage(member.get("usage"), "prompt", "completion")
		}
	}
	d.start(model)
	for key, member := range choice.fields() {
		switch key {
		case field:
			d.readMessage(member, field == "message")
		case "finish_reason":
			d.readStop(member.str())
		}
	}
}

func (d *chatDecoder) readStop(reason string) {
	switch reason {
	case "":
		return
	case "length", "model_length", "max_tokens":
		d.stop = stopLength
	case "content_filter", "refusal":
		d.stop = stopFiltered
	case "error", "abort", "insufficient_system_resource":
		d.fail(errAborted)
	}
	d.stopped = true
}

func (d *chatDecoder) readMessage(message value, whole bool) {
	var content, refusal, thought, details, calls value
	var field string
	for key, member := range message.fields() {
		switch key {
		case "content":
			content = member
		case "refusal":
			refusal = member
		case "reasoning_content", "reasoning", "reasoning_text":
			if thought.text() == "" { // some servers send it under two names
				thought, field = member, key
			}
		case "reasoning_details":
			details = member
		case "tool_calls":
			calls = member
		case "audio", "images", "function_call":
			if member.isSet() {
				d.fail(errNoCarrier)
			}
		}
	}
	if thought.text() != "" {
		b := d.current(reasoningBlock)
		if b.seal.Field == "" {
			b.seal.Field = strings.Clone(field)
		}
		d.write(b, thought.text())
	}
	for detail := range details.items() {
		d.readDetail(detail, thought.text() != "")
	}
	d.readContent(content)
	d.say(refusalBlock, refusal.text())
	for c := range calls.items() {
		d.readCall(c, whole)
	}
}

// readContent also takes Mistral's lists of text and thinking.
func (d *chatDecoder) readContent(content value) {
	d.say(textBlock, content.text())
	for p := range content.items() {
		for thought := range p.get("thinking").items() {
			d.say(reasoningBlock, thought.get("text").text())
		}
		d.say(textBlock, p.get("text").text())
	}
}

// readDetail takes an entry of OpenRouter's reasoning_details. A stream gives
// the text in pieces and the signature last; it is wanted back in one entry.
func (d *chatDecoder) readDetail(detail value, said bool) {
	piece := detail.get("text").text()
	if !said {
		d.say(reasoningBlock, cmp.Or(piece, detail.get("summary").text()))
	}
	d.hold(len(piece))
	d.signed.WriteString(string(piece))
	if detail.get("signature").isSet() {
		m := detail.members()
		m["text"] = value(`"` + d.signed.String() + `"`)
		detail = m.object()
		d.signed.Reset()
	} else if !detail.get("data").isSet() {
		return
	}
	d.hold(len(detail))
	b := d.current(reasoningBlock)
	b.seal.Details = append(b.seal.Details, json.RawMessage(detail))
}

func (d *chatDecoder) readCall(v value, whole bool) {
	index, id, function := v.get("index"), v.get("id"), v.get("function")
	name, arguments := function.get("name"), function.get("arguments").arguments()
	c := d.calls[string(index)]
	if index == "" {
		c = cmp.Or(d.byID[id.str()], c)
	}
	if c == nil && id.text() == "" && name.text() == "" && arguments == "" {
		return
	}
	thought := d.readSignature(v)
	fresh := c == nil || whole || c.isFollowedBy(index, id, name)
	if fresh {
		c = d.register(index, id)
	}
	if c.upstreamName == "" {
		c.upstreamName = d.keep(name)
	} else if name.text() != "" && name.str() != c.upstreamName {
		d.fail(errBadCall) // the client has been told another name
	}
	d.identify(c.block, id, name)
	if thought != nil {
		thought.seal.ID = c.id
	}
	if fresh {
		d.add(c.block)
	}
	d.write(c.block, arguments)
}

// isFollowedBy reports whether a piece that seems to be c's begins another call.
// Gemini gives every call the same index, or none.
func (c *chatCall) isFollowedBy(index, id, name value) bool {
	switch {
	case c.upstreamName == "" || name.text() == "":
		return false
	case id.text() == "":
		return index == ""
	default:
		return c.upstreamID != "" && id.str() != c.upstreamID
	}
}

// readSignature puts Gemini's signature of a call in reasoning ahead of it, as
// no client's calls have an opaque field.
func (d *chatDecoder) readSignature(call value) *block {
	signature := call.get("extra_content").get("google").get("thought_signature")
	if signature.text() == "" {
		return nil
	}
	thought := d.current(reasoningBlock)
	if thought.signature.Len() > 0 {
		thought = d.add(&block{kind: reasoningBlock})
	}
	thought.signature.WriteString(d.keep(signature))
	return thought
}

func (d *chatDecoder) register(index, id value) *chatCall {
	c := &chatCall{block: &block{kind: callBlock}, upstreamID: d.keep(id)}
	d.hold(len(index))
	d.calls[strings.Clone(string(index))] = c
	d.calls[""] = c // a piece with no index is for the latest call
	if c.upstreamID != "" {
		d.byID[c.upstreamID] = c
	}
	return c
}
