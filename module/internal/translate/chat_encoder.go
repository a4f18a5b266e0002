package translate

import "strings"

type chatEncoder struct {
	*answer
	prefix   string // of every chunk
	calls    int64
	thoughts int64
}

func newChatEncoder(a *answer) encoder { return &chatEncoder{answer: a} }

var chatFields = map[blockKind]string{textBlock: "content", refusalBlock: "refusal", reasoningBlock: "reasoning_content"}

func (e *chatEncoder) header(w *writer, object text) *writer {
	w.object("").str("id", mint("chatcmpl-")).text("object", object).int("created", e.created)
	return w.str("model", e.model).array("choices")
}

// chunk opens a chunk as far as its delta; sendChunk closes it.
func (e *chatEncoder) chunk() *writer { return e.w.put(e.prefix).put(`{"index":0,"delta":{`) }
func (e *chatEncoder) sendChunk()     { e.w.put(`},"finish_reason":null}]`).send() }

func (e *chatEncoder) start() {
	e.prefix = string(e.header(new(writer).put("data: "), "chat.completion.chunk").buf)
	e.chunk().text("role", "assistant").text("content", "")
	e.sendChunk()
}

func (e *chatEncoder) open(b *block) {
	if b.kind != callBlock {
		return
	}
	writeChatCall(e.chunk().array("tool_calls").object("").int("index", e.calls), b, "", "").endArray()
	e.sendChunk()
	e.calls++
}

func (e *chatEncoder) delta(b *block, t text) {
	switch {
	case b.kind != callBlock:
		e.chunk().text(chatFields[b.kind], t)
		e.sendChunk()
	case b.tool.kind == freeformTool:
		e.callDelta("custom", "input", "") // a sign of life: the input is unwrapped when whole
	default:
		e.callDelta("function", "arguments", t)
	}
}

func (e *chatEncoder) callDelta(kind, field string, t text) {
	e.chunk().array("tool_calls").object("").int("index", e.calls-1).object(kind).text(field, t).end().end().endArray()
	e.sendChunk()
}

func (e *chatEncoder) close(b *block) {
	if b.tool.kind == freeformTool {
		e.callDelta("custom", "input", b.freeform())
	}
	if b.sealed != "" {
		e.detail(e.chunk().array("reasoning_details"), b).endArray()
		e.sendChunk()
	}
}

func (e *chatEncoder) detail(w *writer, b *block) *writer {
	e.thoughts++
	return w.typed("", "reasoning.encrypted").text("data", b.sealed).int("index", e.thoughts-1).end()
}

func (e *chatEncoder) finish() {
	w := e.chunk().end().text("finish_reason", e.finishReason()).end().endArray()
	if e.usageChunk {
		w.send()
		w.put(e.prefix).endArray()
	}
	e.usage.writeOpenAIUsage(w, "prompt", "completion")
	w.send()
	w.put("data: [DONE]\n\n")
}

func (e *chatEncoder) finishReason() text {
	switch {
	case e.stop == stopLength:
		return "length"
	case e.stop == stopFiltered:
		return "content_filter"
	case e.closed(callBlock) != nil:
		return "tool_calls"
	default:
		return "stop"
	}
}

func (e *chatEncoder) whole() {
	w := e.header(&e.w, "chat.completion").object("").int("index", 0).object("message").text("role", "assistant")
	content, refusal, calls := e.joined(textBlock), e.joined(refusalBlock), e.closed(callBlock)
	if content == "" && (calls != nil || refusal != "") {
		w.raw("content", "null")
	} else {
		w.text("content", content)
	}
	w.optional("refusal", refusal).optional("reasoning_content", e.joined(reasoningBlock))
	if thoughts := e.closed(reasoningBlock); thoughts != nil && thoughts[0].sealed != "" {
		w.array("reasoning_details")
		for _, b := range thoughts {
			e.detail(w, b)
		}
		w.endArray()
	}
	if calls != nil {
		w.array("tool_calls")
		for _, b := range calls {
			writeChatCall(w.object(""), b, b.text(), b.freeform())
		}
		w.endArray()
	}
	w.end().raw("logprobs", "null").text("finish_reason", e.finishReason()).end().endArray()
	e.usage.writeOpenAIUsage(w, "prompt", "completion")
	w.end()
}

func (e *chatEncoder) joined(kind blockKind) text {
	var all strings.Builder
	for _, b := range e.closed(kind) {
		all.WriteString(string(b.text()))
	}
	return text(all.String())
}

// writeChatCall fills in and closes a call's object.
func writeChatCall(w *writer, b *block, arguments, input text) *writer {
	w.str("id", b.id)
	if b.tool.kind == freeformTool {
		return w.text("type", "custom").object("custom").str("name", b.tool.name).text("input", input).end().end()
	}
	return w.text("type", "function").object("function").str("name", b.tool.name).text("arguments", arguments).end().end()
}
