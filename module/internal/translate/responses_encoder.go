package translate

type responsesEncoder struct {
	*answer
	id       string
	itemIDs  map[*block]text
	itemID   text  // of the open block
	index    int64 // of the open block
	hasPart  bool  // the open block's one part has been announced
	sequence int64
}

func newResponsesEncoder(a *answer) encoder {
	return &responsesEncoder{answer: a, id: mint("resp_"), itemIDs: map[*block]text{}, index: -1}
}

// partShape is how Responses spells a block that is made of text.
type partShape struct {
	kind, field, index           string
	added, delta, done, partDone string // events, in order
}

var partShapes = [...]partShape{
	textBlock: {"output_text", "text", "content_index",
		"response.content_part.added", "response.output_text.delta",
		"response.output_text.done", "response.content_part.done"},
	refusalBlock: {"refusal", "refusal", "content_index",
		"response.content_part.added", "response.refusal.delta",
		"response.refusal.done", "response.content_part.done"},
	reasoningBlock: {"summary_text", "text", "summary_index",
		"response.reasoning_summary_part.added", "response.reasoning_summary_text.delta",
		"response.reasoning_summary_text.done", "response.reasoning_summary_part.done"},
}

func (e *responsesEncoder) event(name string) *writer {
	e.sequence++
	return e.w.event(name).int("sequence_number", e.sequence-1)
}

func (e *responsesEncoder) itemEvent(name string) *writer {
	return e.event(name).text("item_id", e.itemID).int("output_index", e.index)
}

func (e *responsesEncoder) partEvent(name string, b *block) *writer {
	return e.itemEvent(name).int(partShapes[b.kind].index, 0)
}

func (e *responsesEncoder) start() {
	for _, name := range []string{"response.created", "response.in_progress"} {
		e.event(name)
		e.header("response", "in_progress").raw("incomplete_details", "null").raw("output", "[]").end().send()
	}
}

func (e *responsesEncoder) open(b *block) {
	e.index++
	e.itemID, e.hasPart = e.idOf(b), false
	e.event("response.output_item.added").int("output_index", e.index)
	e.writeItem("item", b).send()
}

func (e *responsesEncoder) delta(b *block, t text) {
	switch {
	case b.kind != callBlock:
		shape := &partShapes[b.kind]
		if !e.hasPart {
			e.hasPart = true
			writePart(e.partEvent(shape.added, b), "part", b.kind, "").send()
		}
		withLogprobs(e.partEvent(shape.delta, b).text("delta", t), b.kind).send()
	case b.tool.kind == functionTool:
		e.itemEvent("response.function_call_arguments.delta").text("delta", t).send()
	case b.tool.kind == freeformTool:
		// A sign of life: the input is unwrapped when it is whole.
		e.itemEvent("response.custom_tool_call_input.delta").text("delta", "").send()
	}
}

func (e *responsesEncoder) close(b *block) {
	switch {
	case e.hasPart:
		shape := &partShapes[b.kind]
		withLogprobs(e.partEvent(shape.done, b).text(shape.field, b.text()), b.kind).send()
		writePart(e.partEvent(shape.partDone, b), "part", b.kind, b.text()).send()
	case b.kind != callBlock:
	case b.tool.kind == functionTool:
		e.itemEvent("response.function_call_arguments.done").str("name", b.tool.name).text("arguments", b.text()).send()
	case b.tool.kind == freeformTool:
		e.itemEvent("response.custom_tool_call_input.delta").text("delta", b.freeform()).send()
		e.itemEvent("response.custom_tool_call_input.done").text("input", b.freeform()).send()
	}
	e.event("response.output_item.done").int("output_index", e.index)
	e.writeItem("item", b).send()
}

func (e *responsesEncoder) finish() {
	if e.stop == stopNatural {
		e.event("response.completed")
	} else {
		e.event("response.incomplete")
	}
	e.writeResponse("response").send()
}

func (e *responsesEncoder) whole() { e.writeResponse("") }

func (e *responsesEncoder) header(key string, status text) *writer {
	w := e.w.object(key).str("id", e.id).text("object", "response").int("created_at", e.created)
	return w.str("model", e.model).text("status", status).bool("store", false).raw("error", "null")
}

func (e *responsesEncoder) writeResponse(key string) *writer {
	switch e.stop {
	case stopLength:
		e.header(key, "incomplete").raw("incomplete_details", `{"reason":"max_output_tokens"}`)
	case stopFiltered:
		e.header(key, "incomplete").raw("incomplete_details", `{"reason":"content_filter"}`)
	default:
		e.header(key, "completed").raw("incomplete_details", "null")
	}
	e.w.array("output")
	for _, b := range e.closed() {
		e.writeItem("", b)
	}
	e.usage.writeOpenAIUsage(e.w.endArray(), "input", "output")
	return e.w.end()
}

// itemType returns a block's type, and the prefix that OpenAI requires of its
// id should the client replay it there.
func itemType(b *block) (kind, prefix string) {
	switch {
	case b.kind == reasoningBlock:
		return "reasoning", "rs_"
	case b.kind != callBlock:
		return "message", "msg_"
	case b.tool.kind == freeformTool:
		return "custom_tool_call", "ctc_"
	case b.tool.kind == searchTool:
		return "tool_search_call", "tsc_"
	default:
		return "function_call", "fc_"
	}
}

func (e *responsesEncoder) idOf(b *block) text {
	if e.itemIDs[b] == "" {
		_, prefix := itemType(b)
		e.itemIDs[b] = text(mint(prefix))
	}
	return e.itemIDs[b]
}

// writeItem writes a block as an output item: an empty one until it is closed.
func (e *responsesEncoder) writeItem(key string, b *block) *writer {
	kind, _ := itemType(b)
	w := e.w.typed(key, kind).text("id", e.idOf(b))
	status, content, input := text("in_progress"), text(""), value("{}")
	if b.closed {
		status, content, input = "completed", b.text(), b.input
	}
	switch b.kind {
	case callBlock:
		return writeResponsesCall(w.text("status", status), b, content, input).end()
	case reasoningBlock:
		w.optional("encrypted_content", b.sealed).array("summary")
	default:
		w.text("status", status).text("role", "assistant").array("content")
	}
	if content != "" {
		writePart(w, "", b.kind, content)
	}
	return w.endArray().end()
}

func writeResponsesCall(w *writer, b *block, arguments text, input value) *writer {
	w.str("call_id", b.id)
	if b.tool.kind == searchTool {
		return w.text("execution", "client").raw("arguments", input)
	}
	w.str("name", b.tool.name).optional("namespace", escape(b.tool.namespace))
	if b.tool.kind == freeformTool {
		return w.text("input", input.get("input").text())
	}
	if b.tool.namespace == "collaboration" {
		// Codex otherwise passes a message between its agents on as ciphertext.
		w.raw("encrypted_function_args", "[]")
	}
	return w.text("arguments", arguments)
}

func writePart(w *writer, key string, kind blockKind, t text) *writer {
	w.typed(key, partShapes[kind].kind).text(partShapes[kind].field, t)
	if kind == textBlock {
		w.raw("annotations", "[]")
	}
	return w.end()
}

// withLogprobs adds a field that the SDKs require of text events.
func withLogprobs(w *writer, kind blockKind) *writer {
	if kind == textBlock {
		w.raw("logprobs", "[]")
	}
	return w
}
