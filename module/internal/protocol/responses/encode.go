package responses

import (
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

type encoder struct {
	*protocol.Progress
	w       *rawjson.Writer
	itemIDs map[*ir.Block]rawjson.Text
	itemID  rawjson.Text // of the open block
	index   int64        // of the open block
	hasPart bool         // the open block's one part has been announced
}

func (responses) NewEncoder(w *rawjson.Writer, p *protocol.Progress) ir.Encoder {
	p.ID = ir.NewID("resp_")
	return &encoder{Progress: p, w: w, itemIDs: map[*ir.Block]rawjson.Text{}, index: -1}
}

func (e *encoder) event(name string) *rawjson.Writer { return event(e.w, &e.Sequence, name) }

func (e *encoder) itemEvent(name string) *rawjson.Writer {
	return e.event(name).Text("item_id", e.itemID).Int("output_index", e.index)
}

func (e *encoder) partEvent(name string, b *ir.Block) *rawjson.Writer {
	return e.itemEvent(name).Int(blockParts[b.Kind].index, 0)
}

func (e *encoder) Start() {
	for _, name := range []string{"response.created", "response.in_progress"} {
		e.event(name)
		e.header("response", "in_progress").Raw("incomplete_details", "null").Raw("output", "[]").End().Send()
	}
}

func (e *encoder) Open(b *ir.Block) {
	e.index++
	e.itemID, e.hasPart = e.idOf(b), false
	e.event("response.output_item.added").Int("output_index", e.index)
	e.writeItem("item", b).Send()
}

func (e *encoder) Delta(b *ir.Block, t rawjson.Text) {
	switch {
	case b.Kind != ir.CallBlock:
		shape := blockParts[b.Kind]
		if !e.hasPart {
			e.hasPart = true
			writePart(e.partEvent(shape.added, b), "part", b.Kind, "").Send()
		}
		withLogprobs(e.partEvent(shape.delta, b).Text("delta", t), b.Kind).Send()
	case b.Tool.Kind == ir.Function:
		e.itemEvent("response.function_call_arguments.delta").Text("delta", t).Send()
	case b.Tool.Kind == ir.Freeform:
		// A sign of life: the input is unwrapped when it is whole.
		e.itemEvent("response.custom_tool_call_input.delta").Text("delta", "").Send()
	}
}

func (e *encoder) Close(b *ir.Block) {
	switch {
	case e.hasPart:
		shape := blockParts[b.Kind]
		withLogprobs(e.partEvent(shape.done, b).Text(shape.field, b.Text()), b.Kind).Send()
		writePart(e.partEvent(shape.partDone, b), "part", b.Kind, b.Text()).Send()
	case b.Kind != ir.CallBlock:
	case b.Tool.Kind == ir.Function:
		e.itemEvent("response.function_call_arguments.done").Str("name", b.Tool.Name).Text("arguments", b.Text()).Send()
	case b.Tool.Kind == ir.Freeform:
		e.itemEvent("response.custom_tool_call_input.delta").Text("delta", b.Freeform()).Send()
		e.itemEvent("response.custom_tool_call_input.done").Text("input", b.Freeform()).Send()
	}
	e.event("response.output_item.done").Int("output_index", e.index)
	e.writeItem("item", b).Send()
}

func (e *encoder) Finish() {
	if !e.Ending.IsCut() {
		e.event("response.completed")
	} else {
		e.event("response.incomplete")
	}
	e.writeResponse("response").Send()
}

func (e *encoder) Whole() { e.writeResponse("") }

func (e *encoder) header(key string, status rawjson.Text) *rawjson.Writer {
	w := e.w.Object(key).Str("id", e.ID).Text("object", "response").Int("created_at", e.Created)
	return w.Str("model", e.Model).Text("status", status).Bool("store", false).Raw("error", "null")
}

func (e *encoder) writeResponse(key string) *rawjson.Writer {
	switch {
	case e.Ending == protocol.Filtered:
		e.header(key, "incomplete").Raw("incomplete_details", `{"reason":"content_filter"}`)
	case e.Ending.IsCut():
		e.header(key, "incomplete").Raw("incomplete_details", `{"reason":"max_output_tokens"}`)
	default:
		e.header(key, "completed").Raw("incomplete_details", "null")
	}
	e.w.Array("output")
	for b := range e.Blocks() {
		e.writeItem("", b)
	}
	return usageKeys.Write(e.w.EndArray(), e.Usage).End()
}

func itemType(b *ir.Block) string {
	switch {
	case b.Kind == ir.ReasoningBlock:
		return "reasoning"
	case b.Kind != ir.CallBlock:
		return "message"
	case b.Tool.Kind == ir.Freeform:
		return "custom_tool_call"
	case b.Tool.Kind == ir.Search:
		return "tool_search_call"
	default:
		return "function_call"
	}
}

func (e *encoder) idOf(b *ir.Block) rawjson.Text {
	if e.itemIDs[b] == "" {
		e.itemIDs[b] = rawjson.Text(ir.NewID(idPrefixes[itemType(b)] + "_"))
	}
	return e.itemIDs[b]
}

// writeItem writes a block as an output item: an empty one until it is closed.
func (e *encoder) writeItem(key string, b *ir.Block) *rawjson.Writer {
	w := e.w.Typed(key, itemType(b)).Text("id", e.idOf(b))
	status, content, input := rawjson.Text("in_progress"), rawjson.Text(""), rawjson.Value("{}")
	if b.Closed {
		status, content, input = "completed", b.Text(), b.Input
	}
	switch b.Kind {
	case ir.CallBlock:
		return writeCall(w.Text("status", status), b, content, input).End()
	case ir.ReasoningBlock:
		w.Optional("encrypted_content", b.Sealed).Array("summary")
	default:
		w.Text("status", status).Text("role", "assistant").Array("content")
	}
	if content != "" {
		writePart(w, "", b.Kind, content)
	}
	return w.EndArray().End()
}

func writeCall(w *rawjson.Writer, b *ir.Block, arguments rawjson.Text, input rawjson.Value) *rawjson.Writer {
	w.Str("call_id", b.ID)
	if b.Tool.Kind == ir.Search {
		return w.Text("execution", "client").Raw("arguments", input)
	}
	w.Str("name", b.Tool.Name).Optional("namespace", rawjson.Escape(b.Tool.Namespace))
	if b.Tool.Kind == ir.Freeform {
		return w.Text("input", input.Get("input").Text())
	}
	if b.Tool.Namespace == "collaboration" {
		// Codex otherwise passes a message between its agents on as ciphertext.
		w.Raw("encrypted_function_args", "[]")
	}
	return w.Text("arguments", arguments)
}

func writePart(w *rawjson.Writer, key string, kind ir.BlockKind, t rawjson.Text) *rawjson.Writer {
	w.Typed(key, blockParts[kind].kind).Text(blockParts[kind].field, t)
	if kind == ir.TextBlock {
		w.Raw("annotations", "[]")
	}
	return w.End()
}

// withLogprobs adds a field that the SDKs require of text events.
func withLogprobs(w *rawjson.Writer, kind ir.BlockKind) *rawjson.Writer {
	if kind == ir.TextBlock {
		w.Raw("logprobs", "[]")
	}
	return w
}
