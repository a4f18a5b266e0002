package translate

import (
	"cmp"
	"errors"
	"strings"
)

var errSchema = errors.New("the provider could not hold its answer to the schema")

type messagesDecoder struct {
	*answer
	calls    map[string]*block // by index
	uncached int64
}

func newMessagesDecoder(a *answer) decoder {
	return &messagesDecoder{answer: a, calls: map[string]*block{}}
}

func (d *messagesDecoder) event(name string, data value) {
	var index, delta value
	for key, member := range data.fields() {
		switch key {
		case "type":
			name = member.str()
		case "index":
			index = member
		case "delta":
			delta = member
		}
	}
	switch name {
	case "message_start":
		d.readMessage(data.get("message"))
	case "content_block_start":
		d.hold(len(index) + 1)
		d.calls[strings.Clone(string(index))] = d.readBlock(data.get("content_block"))
	case "content_block_delta":
		d.readDelta(index, delta)
	case "content_block_stop":
		if b := d.calls[string(index)]; b != nil {
			d.endCall(b)
		}
	case "message_delta":
		d.readStop(delta.get("stop_reason").str())
		d.readUsage(data.get("usage"))
	case "message_stop":
		d.finish()
	case "ping":
		d.start("")
	}
}

func (d *messagesDecoder) end() {}

func (d *messagesDecoder) whole(reply value) {
	if !reply.get("content").isArray() {
		d.fail(errNoAnswer)
	}
	// A call that was cut short comes as an object all the same.
	if last := d.readMessage(reply); last != nil && d.stop != stopNatural {
		last.cut = true
	}
}

// readMessage returns the message's last block, if that is a call.
func (d *messagesDecoder) readMessage(message value) (last *block) {
	d.readUsage(message.get("usage"))
	d.readStop(message.get("stop_reason").str())
	d.start(message.get("model"))
	for b := range message.get("content").items() {
		if last = d.readBlock(b); last != nil {
			d.endCall(last)
		}
	}
	return last
}

// readBlock takes a block, whole or at its start, and returns it if it is a call.
func (d *messagesDecoder) readBlock(v value) *block {
	switch v.kind() {
	case "text":
		d.say(textBlock, v.get("text").text())
	case "thinking":
		b := d.add(&block{kind: reasoningBlock})
		d.write(b, v.get("thinking").text())
		b.signature.WriteString(d.keep(v.get("signature")))
	case "redacted_thinking":
		b := d.add(&block{kind: reasoningBlock, seal: seal{Field: "data"}})
		b.signature.WriteString(d.keep(v.get("data")))
	case "tool_use":
		b := d.add(&block{kind: callBlock})
		d.identify(b, v.get("id"), v.get("name"))
		if input := v.get("input"); input.isSet() {
			d.write(b, input.arguments())
		}
		return b
	}
	return nil
}

func (d *messagesDecoder) readDelta(index, delta value) {
	for key, member := range delta.fields() {
		switch key {
		case "text":
			d.say(textBlock, member.text())
		case "thinking":
			d.say(reasoningBlock, member.text())
		case "signature":
			if member.text() != "" {
				d.current(reasoningBlock).signature.WriteString(d.keep(member))
			}
		case "partial_json":
			// A block that began but is not a call is a hosted tool's.
			if b, begun := d.calls[string(index)]; b != nil {
				d.write(b, member.text())
			} else if !begun {
				d.fail(errBadCall)
			}
		}
	}
}

func (d *messagesDecoder) readStop(reason string) {
	switch reason {
	case "max_tokens", "model_context_window_exceeded", "pause_turn":
		d.stop = stopLength
	case "refusal":
		d.stop = stopFiltered
	case "schema_enforcement_failed":
		d.fail(errSchema)
	}
}

// readUsage takes running totals, of which a later event may repeat only some.
func (d *messagesDecoder) readUsage(v value) {
	u := &d.usage
	d.uncached = cmp.Or(v.get("input_tokens").count(), d.uncached)
	u.cached = cmp.Or(v.get("cache_read_input_tokens").count(), u.cached)
	u.written = cmp.Or(v.get("cache_creation_input_tokens").count(), u.written)
	u.output = cmp.Or(v.get("output_tokens").count(), u.output)
	u.reasoning = cmp.Or(v.get("output_tokens_details").get("thinking_tokens").count(), u.reasoning)
	u.input = d.uncached + u.cached + u.written
}
