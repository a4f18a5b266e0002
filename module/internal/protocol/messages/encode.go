package messages

import (
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

type encoder struct {
	*protocol.Progress
	w     *rawjson.Writer
	index int64 // of the open block
}

func (messages) NewEncoder(w *rawjson.Writer, p *protocol.Progress) ir.Encoder {
	return &encoder{Progress: p, w: w, index: -1}
}

func (e *encoder) header(key string) *rawjson.Writer {
	return e.w.Typed(key, "message").Str("id", ir.NewID("msg_")).Text("role", "assistant").Str("model", e.Model)
}

func (e *encoder) Start() {
	e.w.Event("message_start")
	e.header("message").Raw("content", "[]").Raw("stop_reason", "null").Raw("stop_sequence", "null")
	e.writeUsage().End().Send()
}

func (e *encoder) Open(b *ir.Block) {
	e.index++
	e.w.Event("content_block_start").Int("index", e.index)
	e.writeBlock("content_block", b, "", "{}").Send()
}

func (e *encoder) writeBlock(key string, b *ir.Block, content rawjson.Text, input rawjson.Value) *rawjson.Writer {
	switch b.Kind {
	case ir.CallBlock:
		return e.w.Typed(key, "tool_use").Str("id", b.ID).Str("name", b.Tool.Name).Raw("input", input).End()
	case ir.ReasoningBlock:
		return e.w.Typed(key, "thinking").Text("thinking", content).Text("signature", b.Sealed).End()
	default:
		return e.w.Typed(key, "text").Text("text", content).End()
	}
}

func (e *encoder) Delta(b *ir.Block, t rawjson.Text) {
	switch b.Kind {
	case ir.CallBlock:
		e.sendDelta("input_json_delta", "partial_json", t)
	case ir.ReasoningBlock:
		e.sendDelta("thinking_delta", "thinking", t)
	default:
		e.sendDelta("text_delta", "text", t)
	}
}

func (e *encoder) sendDelta(kind, field string, t rawjson.Text) {
	e.w.Event("content_block_delta").Int("index", e.index).Typed("delta", kind).Text(field, t).End().Send()
}

func (e *encoder) Close(b *ir.Block) {
	if b.Sealed != "" {
		e.sendDelta("signature_delta", "signature", b.Sealed)
	}
	e.w.Event("content_block_stop").Int("index", e.index).Send()
}

func (e *encoder) Finish() {
	e.writeStop(e.w.Event("message_delta").Object("delta")).End()
	e.writeUsage().Send()
	e.w.Event("message_stop").Send()
}

func (e *encoder) Whole() {
	e.header("").Array("content")
	for b := range e.Blocks() {
		e.writeBlock("", b, b.Text(), b.Input)
	}
	e.writeStop(e.w.EndArray())
	e.writeUsage().End()
}

func (e *encoder) writeStop(w *rawjson.Writer) *rawjson.Writer {
	reason := e.stopReason()
	if reason == "end_turn" && e.StoppedAt != "" {
		return w.Text("stop_reason", "stop_sequence").Str("stop_sequence", e.StoppedAt)
	}
	return w.Text("stop_reason", reason).Raw("stop_sequence", "null")
}

func (e *encoder) stopReason() rawjson.Text {
	switch {
	case e.Ending.IsCut() && e.Ending != protocol.Filtered:
		return "max_tokens"
	case e.Ending == protocol.Filtered || e.Has(ir.RefusalBlock):
		return "refusal"
	case e.Has(ir.CallBlock):
		return "tool_use"
	default:
		return "end_turn"
	}
}

func (e *encoder) writeUsage() *rawjson.Writer {
	u := e.Usage
	w := e.w.Object("usage").Int("input_tokens", u.Input-u.Cached-u.CacheWrite).Int("output_tokens", u.Output)
	w.Int("cache_read_input_tokens", u.Cached).Int("cache_creation_input_tokens", u.CacheWrite)
	return w.Object("output_tokens_details").Int("thinking_tokens", u.Reasoning).End().End()
}
