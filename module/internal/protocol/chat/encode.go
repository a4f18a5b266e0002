package chat

import (
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

type encoder struct {
	*protocol.Progress
	w        *rawjson.Writer
	prefix   string // of every chunk
	calls    int64
	thoughts int64
}

func (chat) NewEncoder(w *rawjson.Writer, p *protocol.Progress) ir.Encoder {
	return &encoder{Progress: p, w: w}
}

var blockFields = [...]string{ir.TextBlock: "content", ir.RefusalBlock: "refusal", ir.ReasoningBlock: "reasoning_content"}

func (e *encoder) header(w *rawjson.Writer, object rawjson.Text) *rawjson.Writer {
	w.Object("").Str("id", ir.NewID("chatcmpl-")).Text("object", object).Int("created", e.Created)
	return w.Str("model", e.Model).Array("choices")
}

// chunk opens a chunk as far as its delta; sendChunk closes it.
func (e *encoder) chunk() *rawjson.Writer { return e.w.Put(e.prefix).Put(`{"index":0,"delta":{`) }
func (e *encoder) sendChunk()             { e.w.Put(`},"finish_reason":null}]`).Send() }

func (e *encoder) Start() {
	e.prefix = string(e.header(new(rawjson.Writer).Put("data: "), "chat.completion.chunk").Bytes())
	e.chunk().Text("role", "assistant").Text("content", "")
	e.sendChunk()
}

func (e *encoder) Open(b *ir.Block) {
	if b.Kind != ir.CallBlock {
		return
	}
	writeCall(e.chunk().Array("tool_calls").Object("").Int("index", e.calls), b, "", "").EndArray()
	e.sendChunk()
	e.calls++
}

func (e *encoder) Delta(b *ir.Block, t rawjson.Text) {
	switch {
	case b.Kind != ir.CallBlock:
		e.chunk().Text(blockFields[b.Kind], t)
		e.sendChunk()
	case b.Tool.Kind == ir.Freeform:
		e.callDelta("custom", "input", "") // a sign of life: the input is unwrapped when whole
	default:
		e.callDelta("function", "arguments", t)
	}
}

func (e *encoder) callDelta(kind, field string, t rawjson.Text) {
	e.chunk().Array("tool_calls").Object("").Int("index", e.calls-1).Object(kind).Text(field, t).End().End().EndArray()
	e.sendChunk()
}

func (e *encoder) Close(b *ir.Block) {
	if b.Tool.Kind == ir.Freeform {
		e.callDelta("custom", "input", b.Freeform())
	}
	if b.Sealed != "" {
		e.detail(e.chunk().Array("reasoning_details"), b).EndArray()
		e.sendChunk()
	}
}

func (e *encoder) detail(w *rawjson.Writer, b *ir.Block) *rawjson.Writer {
	e.thoughts++
	return w.Typed("", "reasoning.encrypted").Text("data", b.Sealed).Int("index", e.thoughts-1).End()
}

func (e *encoder) Finish() {
	w := e.chunk().End().Text("finish_reason", e.finishReason()).End().EndArray()
	if e.UsageChunk {
		w.Send()
		w.Put(e.prefix).EndArray()
	}
	usageKeys.Write(w, e.Usage).Send()
	w.Put("data: [DONE]\n\n")
}

func (e *encoder) finishReason() rawjson.Text {
	switch {
	case e.Ending == protocol.Filtered:
		return "content_filter"
	case e.Ending.IsCut():
		return "length"
	case e.Has(ir.CallBlock):
		return "tool_calls"
	default:
		return "stop"
	}
}

func (e *encoder) Whole() {
	w := e.header(e.w, "chat.completion").Object("").Int("index", 0).Object("message").Text("role", "assistant")
	if !e.Has(ir.TextBlock) && (e.Has(ir.CallBlock) || e.Has(ir.RefusalBlock)) {
		w.Raw("content", "null")
	} else {
		e.WriteJoined(w, "content", ir.TextBlock)
	}
	if e.Has(ir.RefusalBlock) {
		e.WriteJoined(w, "refusal", ir.RefusalBlock)
	}
	if e.Has(ir.ReasoningBlock) {
		e.WriteJoined(w, "reasoning_content", ir.ReasoningBlock).Array("reasoning_details")
		for b := range e.Blocks() {
			if b.Kind == ir.ReasoningBlock {
				e.detail(w, b)
			}
		}
		w.EndArray()
	}
	if e.Has(ir.CallBlock) {
		w.Array("tool_calls")
		for b := range e.Blocks() {
			if b.Kind == ir.CallBlock {
				writeCall(w.Object(""), b, b.Text(), b.Freeform())
			}
		}
		w.EndArray()
	}
	w.End().Raw("logprobs", "null").Text("finish_reason", e.finishReason()).End().EndArray()
	usageKeys.Write(w, e.Usage).End()
}

// writeCall fills in and closes a call's object.
func writeCall(w *rawjson.Writer, b *ir.Block, arguments, input rawjson.Text) *rawjson.Writer {
	w.Str("id", b.ID)
	if b.Tool.Kind == ir.Freeform {
		return w.Text("type", "custom").Object("custom").Str("name", b.Tool.Name).Text("input", input).End().End()
	}
	return w.Text("type", "function").Object("function").Str("name", b.Tool.Name).Text("arguments", arguments).End().End()
}
