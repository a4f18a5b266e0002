package translate

import (
	"cmp"
	"strings"
)

// responsesDecoder sees each output item up to three times: in deltas, when it
// is done, and in the terminal event. A server may skip any of them, so each
// sighting adds only what the earlier ones lacked.
type responsesDecoder struct {
	*answer
	items map[itemKey]*outputItem
	begun [callBlock + 1][]*outputItem // by kind, in order
}

// itemKey is one of the names that an item goes by. Servers differ in which
// they give, and some change an item's id from one event to the next.
type itemKey struct {
	kind blockKind
	name value // an id, in its quotes, or an output index
}

type itemNames struct{ callID, id, index value }

type outputItem struct {
	block   *block // of reasoning or a call
	callID  value
	summary int64 // the index of the summary part being read
	said    bool
	done    bool
	settled bool // its encrypted content has come
}

var itemKinds = map[string]blockKind{"message": textBlock, "reasoning": reasoningBlock, "function_call": callBlock}

func newResponsesDecoder(a *answer) decoder {
	return &responsesDecoder{answer: a, items: map[itemKey]*outputItem{}}
}

func (d *responsesDecoder) event(name string, data value) {
	var names itemNames
	var delta text
	for key, member := range data.fields() {
		switch key {
		case "type":
			name = member.str()
		case "item_id":
			names.id = member
		case "output_index":
			names.index = member
		case "delta":
			delta = member.text()
		}
	}
	switch name {
	case "response.created", "response.in_progress", "response.queued":
		d.start(data.get("response").get("model"))
	case "response.output_item.added":
		d.readAdded(data.get("item"), names.index)
	case "response.output_text.delta":
		d.readText(d.item(textBlock, names), textBlock, delta)
	case "response.refusal.delta":
		d.readText(d.item(textBlock, names), refusalBlock, delta)
	case "response.reasoning_summary_text.delta":
		d.readSummary(d.item(reasoningBlock, names), data.get("summary_index").count(), delta)
	case "response.reasoning_text.delta", "response.reasoning.delta":
		d.readThought(d.item(reasoningBlock, names), delta)
	case "response.function_call_arguments.delta":
		d.write(d.item(callBlock, names).block, delta)
	case "response.function_call_arguments.done":
		d.readArguments(d.item(callBlock, names).block, data.get("arguments"))
	case "response.output_item.done":
		d.readDone(data.get("item"), names.index)
	case "response.completed", "response.incomplete":
		d.readResponse(data.get("response"), name == "response.incomplete")
		d.finish()
	}
}

func (d *responsesDecoder) end() {}

func (d *responsesDecoder) whole(reply value) {
	status := reply.get("status").str()
	if status != "" && status != "completed" && status != "incomplete" || !reply.get("output").isArray() && status == "" {
		d.fail(errNoAnswer)
	}
	d.readResponse(reply, false)
}

func (d *responsesDecoder) readResponse(response value, incomplete bool) {
	d.usage.readOpenAIUsage(response.get("usage"), "input", "output")
	d.start(response.get("model"))
	if incomplete || response.get("status").str() == "incomplete" {
		d.stop = stopLength
		if response.get("incomplete_details").get("reason").str() == "content_filter" {
			d.stop = stopFiltered
		}
	}
	d.readOutput(response.get("output"))
}

// readOutput takes the final list of items. Some servers give them all new ids
// there, and a call taken for a new one would be run twice.
func (d *responsesDecoder) readOutput(output value) {
	streamed := d.begun
	var seen [callBlock + 1]int
	for v := range output.items() {
		kind, known := d.kindOf(v)
		if !known {
			continue
		}
		names, earlier := namesOf(v, ""), streamed[kind]
		switch it := d.named(kind, names); {
		case it != nil && len(earlier) > 0:
			d.settle(it, kind, v)
		case seen[kind] < len(earlier):
			d.settle(earlier[seen[kind]], kind, v)
		case kind == callBlock || len(earlier) == 0 || earlier[len(earlier)-1].done:
			d.settle(d.begin(kind, names), kind, v)
		}
		seen[kind]++
	}
}

// kindOf ignores the items of hosted tools, which ask nothing of the client.
func (d *responsesDecoder) kindOf(item value) (blockKind, bool) {
	if item.kind() == "custom_tool_call" {
		d.fail(errNoCarrier) // none was offered
	}
	kind, known := itemKinds[item.kind()]
	return kind, known
}

func (d *responsesDecoder) named(kind blockKind, names itemNames) *outputItem {
	for _, name := range [...]value{names.callID, names.id, names.index} {
		if it := d.items[itemKey{kind, name}]; it != nil && it.mayBe(names) {
			return it
		}
	}
	return nil
}

func (it *outputItem) mayBe(names itemNames) bool {
	return it.callID.text() == "" || names.callID.text() == "" || it.callID == names.callID
}

// item finds an item, or begins one that was never announced.
func (d *responsesDecoder) item(kind blockKind, names itemNames) *outputItem {
	if it := d.named(kind, names); it != nil {
		return it
	}
	if n := len(d.begun[kind]); n > 0 {
		if it := d.begun[kind][n-1]; !it.done && it.mayBe(names) {
			return it
		}
	}
	return d.begin(kind, names)
}

func (d *responsesDecoder) begin(kind blockKind, names itemNames) *outputItem {
	it := &outputItem{callID: value(strings.Clone(string(names.callID)))}
	for _, name := range [...]value{names.callID, names.id, names.index} {
		if d.hold(len(name) + blockSize/4); name != "" && name != `""` {
			d.items[itemKey{kind, value(strings.Clone(string(name)))}] = it
		}
	}
	if kind != textBlock {
		it.block = d.add(&block{kind: kind})
	}
	d.begun[kind] = append(d.begun[kind], it)
	return it
}

func namesOf(item, index value) itemNames {
	return itemNames{item.get("call_id"), item.get("id"), index}
}

func (d *responsesDecoder) readAdded(v, index value) {
	kind, known := d.kindOf(v)
	if !known {
		return
	}
	if it := d.begin(kind, namesOf(v, index)); kind == callBlock {
		d.identify(it.block, cmp.Or(v.get("call_id"), v.get("id")), v.get("name"))
	}
}

func (d *responsesDecoder) readDone(v, index value) {
	if kind, known := d.kindOf(v); known {
		it := d.item(kind, namesOf(v, index))
		it.done = true
		d.settle(it, kind, v)
	}
}

// settle takes an item in its final form.
func (d *responsesDecoder) settle(it *outputItem, kind blockKind, v value) {
	switch kind {
	case callBlock:
		d.identify(it.block, cmp.Or(v.get("call_id"), v.get("id")), v.get("name"))
		d.readArguments(it.block, v.get("arguments"))
		it.block.cut = it.block.cut || v.get("status").str() == "incomplete"
		d.endCall(it.block)
	case reasoningBlock:
		d.readReasoning(it, v)
	default:
		d.readMessage(it, v)
	}
}

func (d *responsesDecoder) readMessage(it *outputItem, v value) {
	if it.said {
		return
	}
	for p := range v.get("content").items() {
		d.readText(it, textBlock, p.get("text").text())
		d.readText(it, refusalBlock, p.get("refusal").text())
	}
}

func (d *responsesDecoder) readText(it *outputItem, kind blockKind, t text) {
	it.said = it.said || t != ""
	d.say(kind, t)
}

func (d *responsesDecoder) readReasoning(it *outputItem, v value) {
	if it.settled {
		return
	}
	if !it.said {
		for p := range v.get("content").items() {
			d.readThought(it, p.get("text").text())
		}
	}
	if !it.said {
		for p := range v.get("summary").items() {
			d.readSummary(it, it.summary+1, p.get("text").text())
		}
	}
	it.block.seal.ID = d.keep(v.get("id"))
	it.block.signature.WriteString(d.keep(v.get("encrypted_content")))
	it.settled = it.block.signature.Len() > 0
}

func (d *responsesDecoder) readSummary(it *outputItem, index int64, t text) {
	if t == "" {
		return
	}
	if it.said && index != it.summary {
		t = `\n\n` + t
	}
	it.summary = index
	d.think(it, t)
}

func (d *responsesDecoder) readThought(it *outputItem, t text) {
	if t != "" {
		d.think(it, t)
		it.block.seal.Field = "content"
	}
}

func (d *responsesDecoder) think(it *outputItem, t text) {
	if it.block.closed {
		it.block = d.current(reasoningBlock)
	}
	it.said = true
	d.write(it.block, t)
}

// readArguments takes a call's final arguments, and adds what the deltas lacked.
func (d *responsesDecoder) readArguments(b *block, arguments value) {
	all := arguments.arguments()
	if b.closed || len(all) <= len(b.text())/6 { // an escape is at most six times what it stands for
		return
	}
	if rest, ok := strings.CutPrefix(all.decode(), b.text().decode()); ok {
		d.write(b, escape(rest))
	}
}
