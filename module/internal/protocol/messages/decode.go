package messages

import (
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A decoder reads a message, whole or as a stream of blocks.
type decoder struct {
	*protocol.Progress
	searchReader
	citationReader

	// calls has the open calls by their index. A hosted tool's call has a nil block.
	calls map[rawjson.Value]*ir.Block

	// stopped is whether the message_delta has come, which may lack a stop reason.
	stopped bool
}

func (messages) NewDecoder(p *protocol.Progress) protocol.Decoder {
	return &decoder{Progress: p, calls: map[rawjson.Value]*ir.Block{}}
}

func (d *decoder) Event(kind string, event rawjson.Members) {
	switch index := event.Get("index"); kind {
	case "":
		d.Garbled()
	case "error":
		d.readUsage(event.Get("usage"))
		d.Report(event.Value)
	case "message_start":
		d.Opens()
		d.readMessage(event.Get("message").Members())
		d.Bill.Provisional = true
	case "content_block_start":
		d.startBlock(index, event.Get("content_block").Members())
	case "content_block_delta":
		d.readDelta(index, event.Get("delta").Members())
	case "content_block_stop":
		d.SetThinking(false)
		d.endText()
		d.streaming = nil
		if d.calls[index] != nil {
			d.EndCall(d.calls[index])
			delete(d.calls, index)
		}
		d.EndPart()
	case "message_delta":
		d.stopped = true
		d.readUsage(event.Get("usage"))
		d.readStop(event.Get("delta").Get("stop_reason"))
	case "message_stop":
		// Gateways send this event alone to close a stream that broke behind them.
		if !d.stopped && d.Ending == protocol.NoReason {
			d.Reject(failure.MissingTerminalEvent.Failure())
			return
		}
		d.Ended, d.Closed = true, true
	default:
		// The client may know what to do with an event of an unknown type.
		d.Show(!protocol.IsMetadata(kind))
	}
}

// startBlock takes the event that opens a block of a stream.
func (d *decoder) startBlock(index rawjson.Value, block rawjson.Members) {
	kind := block.Str("type")
	d.BeginPart()
	d.SetThinking(kind == "thinking")
	call := d.readBlock(block)
	if kind != "thinking" && kind != "text" {
		d.Track()
		d.calls[rawjson.Value(d.Copy(string(index)))] = call
	}
	d.meterHosted(kind, &block)
}

func (d *decoder) Whole(_ *protocol.Request, reply rawjson.Members) {
	if protocol.IsError(&reply) {
		d.Report(reply.Value)
	} else if !reply.Get("content").IsArray() && reply.Str("type") != "message" {
		d.Garbled()
	}
	lastCall := d.readMessage(reply)

	// A call that was cut short looks whole, since its input is still an object.
	if lastCall != nil && d.Ending.IsCut() {
		d.CutCall(lastCall)
	}
	d.Ended = true
}

// readMessage returns the message's last block, if that is a call.
func (d *decoder) readMessage(message rawjson.Members) (last *ir.Block) {
	d.Bill.NoteModel(message.Get("model"))
	if d.ID == "" && !d.Keeps() { // A thread is continued by its last message's id.
		d.ID = d.Copy(message.Str("id"))
	}
	d.readUsage(message.Get("usage"))
	d.Start(message.Get("model"))
	for block := range d.Items(message.Get("content")) {
		last = d.readBlock(block.Members())
		d.endText()
		if last != nil {
			d.EndCall(last)
		}
	}
	d.readStop(message.Get("stop_reason"))
	return last
}

// readBlock takes a block, whole or at its start, and returns it if it is a call.
func (d *decoder) readBlock(block rawjson.Members) *ir.Block {
	switch block.Str("type") {
	case "text":
		d.beginText(&block)
		d.Say(ir.TextBlock, block.Text("text"))
	case "server_tool_use":
		d.beginSearch(&block)
		d.Show(true)
	case "web_search_tool_result":
		d.endSearch(&block)
		d.Show(true)
	case "thinking":
		b := d.Add(&ir.Block{Kind: ir.ReasoningBlock})
		d.Write(b, block.Text("thinking"))
		d.Sign(b, block.Text("signature"))
		d.Show(block.Text("signature") != "")
	case "redacted_thinking":
		d.Sign(d.Add(&ir.Block{Kind: ir.ReasoningBlock, Seal: ir.Seal{Field: "data"}}), block.Text("data"))
		d.Show(true)
	case "tool_use":
		b := d.Add(&ir.Block{Kind: ir.CallBlock})
		d.Identify(b, block.Get("id"), block.Get("name"))
		d.WriteArguments(b, block.Get("input"))
		return b
	default:
		d.Show(block.Value.IsObject())
	}
	return nil
}

// readDelta takes a piece of the block at that index. It goes by the fields that
// are there and not by the delta's type, which some servers get wrong.
func (d *decoder) readDelta(index rawjson.Value, delta rawjson.Members) {
	if thought := delta.Text("thinking"); thought != "" {
		d.Repeatable(d.Say(ir.ReasoningBlock, thought), "thinking")
	}
	if signature := delta.Text("signature"); signature != "" {
		d.Sign(d.Current(ir.ReasoningBlock), signature)
	}
	if text := delta.Text("text"); text != "" {
		d.Repeatable(d.Say(ir.TextBlock, text), "text")
	}
	if arguments := delta.Text("partial_json"); arguments != "" {
		call, begun := d.calls[index]
		if call != nil {
			d.Write(call, arguments)
			d.Repeatable(call, "partial_json")
		} else if begun {
			d.Written += len(arguments) // A hosted tool's input may be a whole program.
			d.readSearchInput(arguments)
		} else {
			d.Fail(ir.ErrBadCall)
		}
	}
	d.readCitation(delta.Get("citation"))

	// A signature is output too, as are citations and a hosted tool's arguments.
	set := 0
	for key, v := range delta.Value.Fields() {
		if key != "type" && v.IsSet() {
			set++
		}
	}
	d.Show(set > 0)
	if set != 1 {
		d.Repeatable(nil)
	}
}
