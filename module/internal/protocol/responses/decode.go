package responses

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// The decoder sees each output item up to three times: in deltas, when it is
// done, and in the terminal event. A server may skip any of them, so each
// sighting adds only what the earlier ones lacked.
type decoder struct {
	*protocol.Progress

	// items finds an item by any of its names, and begun lists each kind in order.
	items map[itemKey]*item
	begun [ir.CallBlock + 1][]*item

	// callsDone counts the calls of hosted tools whose items are done.
	// searchesReported is the provider's own count, or 0.
	callsDone        protocol.Calls
	searchesReported int64

	// searchesTaken counts the searches that events have ended, which the last event lists again.
	searchesTaken int
}

func (responses) NewDecoder(p *protocol.Progress) protocol.Decoder {
	return &decoder{Progress: p, items: map[itemKey]*item{}}
}

func (d *decoder) Event(kind string, event rawjson.Members) {
	switch kind {
	case "":
		d.Garbled()
	case "error", "response.error":
		d.readHead(event.Get("response").Members())
		d.Report(event.Value)
	case "response.failed", "response.incomplete", "response.completed":
		response := event.Get("response").Members()
		status := strings.TrimPrefix(kind, "response.")

		// Some servers name the event "completed" although the response in it is not.
		if own := response.Str("status"); status == "completed" && (own == "incomplete" || own == "failed" || own == "cancelled") {
			status = own
		}
		d.readEnd(status, response)
	case "response.created":
		d.Opens()
		d.readHead(event.Get("response").Members())
	case "response.in_progress", "response.queued":
		d.readHead(event.Get("response").Members())
	case "response.output_item.added":
		added := event.Get("item").Members()
		d.BeginPart()
		d.SetThinking(added.Text("type") == "reasoning")
		countCall(&d.Bill.Calls, &added)
		d.readAdded(added, event.Get("output_index"))
	case "response.output_item.done":
		done := event.Get("item").Members()
		d.SetThinking(false)
		countCall(&d.callsDone, &done)
		d.readDone(done, event.Get("output_index"))
		d.EndPart()
	default:
		d.readContent(kind, &event)
	}
}

// readContent takes an event from within an item, or one of an unknown type.
func (d *decoder) readContent(kind string, event *rawjson.Members) {
	names := itemNames{id: event.Get("item_id"), index: event.Get("output_index")}
	delta := event.Text("delta")
	switch kind {
	case "response.output_text.delta":
		d.Repeatable(d.say(d.item(ir.TextBlock, names), ir.TextBlock, delta), "delta")
	case "response.refusal.delta":
		d.Repeatable(d.say(d.item(ir.TextBlock, names), ir.RefusalBlock, delta), "delta")
	case "response.output_text.done", "response.refusal.done":
		d.readPart(d.item(ir.TextBlock, names), event)
	case annotationAdded:
		d.readAnnotation(names, event)
	case "response.reasoning_summary_text.delta":
		it := d.item(ir.ReasoningBlock, names)
		d.Repeatable(d.summarize(it, event.Get("summary_index").Count(), delta), "delta")
	case "response.reasoning_text.delta", "response.reasoning.delta":
		d.Repeatable(d.reason(d.item(ir.ReasoningBlock, names), delta), "delta")
	case "response.function_call_arguments.delta":
		if delta == "" {
			return
		}
		it := d.item(ir.CallBlock, names)
		d.Write(it.block, delta)
		if it.done {
			d.Fail(ir.ErrBadCall)
		}
		d.Repeatable(it.block, "delta")
	case "response.function_call_arguments.done":
		d.readArguments(d.item(ir.CallBlock, names).block, event.Get("arguments"))
	default:
		// The input of a custom or a hosted tool is billed like any other output.
		if strings.HasSuffix(kind, ".delta") && !strings.Contains(kind, "audio") {
			d.Written += len(delta)
		}
		d.Show(isOutput(kind, event))
	}
}

// isOutput judges the events that add nothing to a translated answer. One of
// an unknown type counts as output, since the client may know what to do with it.
func isOutput(kind string, event *rawjson.Members) bool {
	switch {
	case protocol.IsMetadata(kind), strings.HasPrefix(kind, "codex."):
		return false
	case strings.HasPrefix(kind, "response.content_part."), strings.HasPrefix(kind, "response.reasoning_summary_part."):
		return hasContent(event.Get("part"))
	case strings.HasPrefix(kind, "response.") && (strings.HasSuffix(kind, ".delta") || strings.HasSuffix(kind, ".done")):
		return hasContent(event.Value)
	}
	return true
}

// hasContent reports whether an event or a part holds anything that a model wrote.
func hasContent(v rawjson.Value) bool {
	m := v.Members()
	for _, key := range [...]string{"delta", "text", "refusal", "arguments", "input", "code", "data", "transcript"} {
		if m.Get(key).IsSet() {
			return true
		}
	}
	return false
}

// EndsResponse reports whether an event is an error, or shows a response that is over.
func EndsResponse(data []byte) bool {
	if !rawjson.Valid(data) {
		return false
	}
	event := rawjson.ValueOf(data).Members()
	kind := event.Str("type")
	return IsLastEvent(kind) || kind == "response.error" || protocol.IsError(&event)
}

// IsLastEvent reports whether an event of that type shows a response that is over.
func IsLastEvent(kind string) bool {
	return kind == "response.completed" || kind == "response.incomplete" || kind == "response.failed"
}

func (d *decoder) Whole(request *protocol.Request, reply rawjson.Members) {
	switch status := reply.Str("status"); {
	case protocol.IsError(&reply):
		d.readEnd("failed", reply)
	case status == "" && !reply.Get("output").IsArray():
		d.Garbled()
	case status != "queued" && status != "in_progress":
		d.readEnd(cmp.Or(status, "completed"), reply)
	case request.Body.Get("background") == "true":
		d.readHead(reply)
		d.Show(true) // The response's id is all that the client asked for.
		d.Ended = true
	}
}

// readHead takes what a response says of itself. It goes through the fields once,
// since a response has many and may be long.
func (d *decoder) readHead(response rawjson.Members) {
	var model, store, background, conversation rawjson.Value
	continuesNothing := false
	for key, v := range response.Value.Fields() {
		switch key {
		case "id":
			if d.ID == "" && !d.Keeps() {
				d.ID = d.Copy(v.Str())
			}
		case "conversation":
			conversation = v
		case "model":
			model = v
		case "store":
			store = v
		case "background":
			background = v
		case "previous_response_id":
			continuesNothing = v == ""
		case "service_tier":
			d.Bill.NoteTier(v)
		case "usage":
			usageKeys.Read(d.Progress, v)
		case "tool_usage":
			d.readToolUsage(v)
		}
	}
	d.Bill.NoteModel(model)
	d.Start(model)

	// A response in the background is held until it has been fetched, whatever it says.
	if store == "false" && background != "true" {
		d.NotStored = true
	}
	d.NoteConversation(conversation)

	// Some servers store nothing and ignore the id, so their model has no history. A proxy
	// that does supply the history may fail to repeat the id, so that alone proves nothing.
	request := d.Request()
	if d.NotStored && continuesNothing && request != nil && request.Continues() != "" {
		d.Reject(failure.Classify(http.StatusBadRequest, nil, []byte(ignoredPrevious)))
	}
}

// ignoredPrevious is the refusal that a server should have sent, if it cannot continue a response.
const ignoredPrevious = `{"error":{"type":"invalid_request_error","code":"previous_response_not_found",` +
	`"message":"The provider stores no responses, and ignored previous_response_id"}}`

// readEnd takes a response that is over, with that status.
func (d *decoder) readEnd(status string, response rawjson.Members) {
	d.readHead(response)
	output := response.Get("output")
	d.billCalls(output)

	reason := response.Get("incomplete_details").Get("reason")
	switch e := response.Get("error"); {
	case e.IsSet():
		d.ReportField(e) // The rest of the response may be too long to classify.
	case status == "failed" || status == "cancelled":
		d.Report(response.Value)
	case status == "incomplete" || reason.IsSet():
		d.readIncomplete(reason)
	case status == "completed":
		d.Ending = protocol.Finished
	default:
		d.Garbled()
	}
	if d.Failure == nil {
		d.readOutput(output)
		d.Ended, d.Closed = true, true
	}
}

// readIncomplete takes the reason why a response is incomplete. A gateway may
// give a fault of its own transport as the reason.
func (d *decoder) readIncomplete(reason rawjson.Value) {
	ending, word := d.Stop(reason)
	if ending == protocol.NoReason {
		word = string(failure.MissingTerminalEvent)
	}
	if transport, ok := failure.ParseTransport(word); ok {
		d.Reject(transport.Failure())
	}
	if ending != protocol.Filtered && ending != protocol.Overflowed {
		d.Ending = protocol.Limit // Whatever the word, the response is not complete.
	}
}
