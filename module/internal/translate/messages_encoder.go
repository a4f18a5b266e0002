package translate

type messagesEncoder struct {
	*answer
	index int64 // of the open block
}

func newMessagesEncoder(a *answer) encoder { return &messagesEncoder{answer: a, index: -1} }

func (e *messagesEncoder) header(key string) *writer {
	return e.w.typed(key, "message").str("id", mint("msg_")).text("role", "assistant").str("model", e.model)
}

func (e *messagesEncoder) start() {
	e.w.event("message_start")
	e.header("message").raw("content", "[]").raw("stop_reason", "null").raw("stop_sequence", "null")
	e.writeUsage().end().send()
}

func (e *messagesEncoder) open(b *block) {
	e.index++
	e.w.event("content_block_start").int("index", e.index)
	e.writeBlock("content_block", b, "", "{}").send()
}

func (e *messagesEncoder) writeBlock(key string, b *block, content text, input value) *writer {
	switch b.kind {
	case callBlock:
		return e.w.typed(key, "tool_use").str("id", b.id).str("name", b.tool.name).raw("input", input).end()
	case reasoningBlock:
		return e.w.typed(key, "thinking").text("thinking", content).text("signature", b.sealed).end()
	default:
		return e.w.typed(key, "text").text("text", content).end()
	}
}

func (e *messagesEncoder) delta(b *block, t text) {
	switch b.kind {
	case callBlock:
		e.sendDelta("input_json_delta", "partial_json", t)
	case reasoningBlock:
		e.sendDelta("thinking_delta", "thinking", t)
	default:
		e.sendDelta("text_delta", "text", t)
	}
}

func (e *messagesEncoder) sendDelta(kind, field string, t text) {
	e.w.event("content_block_delta").int("index", e.index).typed("delta", kind).text(field, t).end().send()
}

func (e *messagesEncoder) close(b *block) {
	if b.sealed != "" {
		e.sendDelta("signature_delta", "signature", b.sealed)
	}
	e.w.event("content_block_stop").int("index", e.index).send()
}

func (e *messagesEncoder) finish() {
	e.w.event("message_delta").object("delta").text("stop_reason", e.stopReason()).raw("stop_sequence", "null").end()
	e.writeUsage().send()
	e.w.event("message_stop").send()
}

func (e *messagesEncoder) whole() {
	e.header("").array("content")
	for _, b := range e.closed() {
		e.writeBlock("", b, b.text(), b.input)
	}
	e.w.endArray().text("stop_reason", e.stopReason()).raw("stop_sequence", "null")
	e.writeUsage().end()
}

func (e *messagesEncoder) stopReason() text {
	switch {
	case e.stop == stopLength:
		return "max_tokens"
	case e.stop == stopFiltered || e.closed(refusalBlock) != nil:
		return "refusal"
	case e.closed(callBlock) != nil:
		return "tool_use"
	default:
		return "end_turn"
	}
}

func (e *messagesEncoder) writeUsage() *writer {
	u := e.usage
	w := e.w.object("usage").int("input_tokens", max(u.input-u.cached-u.written, 0)).int("output_tokens", u.output)
	w.int("cache_read_input_tokens", u.cached).int("cache_creation_input_tokens", u.written)
	return w.object("output_tokens_details").int("thinking_tokens", u.reasoning).end().end()
}
