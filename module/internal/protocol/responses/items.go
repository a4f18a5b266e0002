package responses

import (
	"cmp"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// An item is an output item of an upstream's reply, while it is being read.
//
// An item's content can come up to three times: in deltas, in the event that ends the
// item, and in the final list. The flags keep it from being taken twice.
type item struct {
	block   *ir.Block // the block of reasoning or of a call, and nil for a message
	callID  rawjson.Value
	summary int64 // the index of the summary part that is being read

	// start is where a message's text begins in the answer.
	start ir.Position

	said    bool // whether any of its text has been taken, other than in whole parts
	inParts bool // whether its text came in whole parts
	done    bool // whether an event has ended it
	phased  bool // whether its phase has been kept
	settled bool // whether its encrypted content has come
}

// itemNames are the names that an item goes by. Servers differ in which they
// give, and some change an item's id from one event to the next.
type itemNames struct {
	callID rawjson.Value
	id     rawjson.Value
	index  rawjson.Value
}

// all returns the names, the most reliable first.
func (n itemNames) all() [3]rawjson.Value { return [3]rawjson.Value{n.callID, n.id, n.index} }

// An itemKey is one name of an item. An id keeps its quotes, and so differs from any index.
type itemKey struct {
	kind ir.BlockKind
	name rawjson.Value
}

// itemKinds has the kind of block for each type of item that can be translated.
var itemKinds = map[string]ir.BlockKind{
	"message":       ir.TextBlock,
	"reasoning":     ir.ReasoningBlock,
	"function_call": ir.CallBlock,
}

func namesOf(v *rawjson.Members, index rawjson.Value) itemNames {
	return itemNames{callID: v.Get("call_id"), id: v.Get("id"), index: index}
}

// kindOf returns the kind of block for an item, and whether there is one. It counts any
// other item as output. A translated answer can do without a hosted tool's item, since
// that asks nothing of the client. It also notes the item's id.
func (d *decoder) kindOf(v *rawjson.Members) (ir.BlockKind, bool) {
	d.NoteItem(v.Str("id"))
	kind, known := itemKinds[v.Str("type")]
	d.Show(!known && v.Value.IsObject())
	if v.Str("type") == "custom_tool_call" {
		// A translated request offers no custom tool, so the client could not run this call.
		d.ShowForeign()
	}
	return kind, known
}

// named returns the item that has one of the names, or nil.
func (d *decoder) named(kind ir.BlockKind, names itemNames) *item {
	for _, name := range names.all() {
		it := d.items[itemKey{kind: kind, name: name}]
		if it != nil && it.mayBe(names) {
			return it
		}
	}
	return nil
}

// mayBe reports whether the names could be this item's. Only another call id rules that out.
func (it *item) mayBe(names itemNames) bool {
	return it.callID.Text() == "" || names.callID.Text() == "" || it.callID == names.callID
}

// item returns the item that an event is about. If no item has its names, that is the
// latest open item of the kind, or else a new one that was never announced.
func (d *decoder) item(kind ir.BlockKind, names itemNames) *item {
	if it := d.named(kind, names); it != nil {
		return it
	}
	if begun := d.begun[kind]; len(begun) > 0 {
		latest := begun[len(begun)-1]
		if !latest.done && latest.mayBe(names) {
			return latest
		}
	}
	return d.begin(kind, names)
}

// begin adds an item under each of its names.
func (d *decoder) begin(kind ir.BlockKind, names itemNames) *item {
	it := &item{callID: rawjson.Value(d.Copy(string(names.callID)))}
	for _, name := range names.all() {
		if name != "" && name != `""` {
			key := itemKey{kind: kind, name: rawjson.Value(d.Copy(string(name)))}
			d.items[key] = it
		}
	}
	if kind == ir.TextBlock {
		// A message gets its blocks as its text comes, but counts toward the limits now.
		d.Track()
	} else {
		it.block = d.Add(&ir.Block{Kind: kind})
	}
	d.begun[kind] = append(d.begun[kind], it)
	return it
}

// readAdded reads the item in a response.output_item.added event.
func (d *decoder) readAdded(v rawjson.Members, index rawjson.Value) {
	kind, known := d.kindOf(&v)
	d.Thinking = known && kind == ir.ReasoningBlock
	if !known {
		return
	}
	it := d.begin(kind, namesOf(&v, index))
	switch kind {
	case ir.CallBlock:
		d.identifyCall(it, &v)
	case ir.TextBlock:
		d.readPhase(it, &v)
	}
	d.Show(v.Get("content").Any(hasContent) || v.Get("summary").Any(hasContent))
}

// readDone reads the item in a response.output_item.done event.
func (d *decoder) readDone(v rawjson.Members, index rawjson.Value) {
	d.Thinking = false
	if isSearch(&v) {
		d.readSearch(&v)
		d.searchesTaken++
	}
	kind, known := d.kindOf(&v)
	if !known {
		return
	}
	it := d.item(kind, namesOf(&v, index))
	it.done = true
	d.settle(it, kind, &v)
}

// readOutput reads the final list of items. Some servers give them all new ids there, and
// a call that was taken for a new one would be run twice. So an item that is not known by
// name is matched by its place among the streamed items of its kind.
func (d *decoder) readOutput(output rawjson.Value) {
	streamedByKind := d.begun // This is a copy, which the items begun below are not added to.
	var seen [ir.CallBlock + 1]int
	searches := 0
	for element := range d.Items(output) {
		v := element.Members()
		if isSearch(&v) {
			searches++
			if searches > d.searchesTaken {
				d.readSearch(&v)
			}
		}
		kind, known := d.kindOf(&v)
		if !known {
			continue
		}
		names := namesOf(&v, "")
		streamed := streamedByKind[kind]
		switch it := d.named(kind, names); {
		case it != nil && len(streamed) > 0:
			d.settle(it, kind, &v)
		case seen[kind] < len(streamed):
			d.settle(streamed[seen[kind]], kind, &v)
		case kind == ir.CallBlock || len(streamed) == 0 || streamed[len(streamed)-1].done:
			// Further text is new only if the last item was ended. Otherwise that item's
			// deltas may already have held it.
			d.settle(d.begin(kind, names), kind, &v)
		}
		seen[kind]++
	}
}

// settle reads an item in its final form, and takes what earlier events did not give.
func (d *decoder) settle(it *item, kind ir.BlockKind, v *rawjson.Members) {
	switch kind {
	case ir.CallBlock:
		d.identifyCall(it, v)
		d.readArguments(it.block, v.Get("arguments"))
		if v.Str("status") == "incomplete" {
			d.CutCall(it.block)
		}
		d.EndCall(it.block)
	case ir.ReasoningBlock:
		d.readReasoning(it, v)
	default:
		d.readMessage(it, v)
	}
}

// readMessage takes a message in its final form.
func (d *decoder) readMessage(it *item, v *rawjson.Members) {
	content := v.Get("content")
	if it.said || it.inParts {
		// The citations come first, since a late phase closes the text's block.
		d.readCitations(it, content)
		d.readPhase(it, v)
		return
	}
	d.readPhase(it, v)
	for element := range d.Items(content) {
		part := element.Members()
		d.say(it, ir.TextBlock, part.Text("text"))
		d.say(it, ir.RefusalBlock, part.Text("refusal"))
		d.Show(hasContent(element))
	}
	d.readCitations(it, content)
}

// identifyCall gives a call its id and name. The item's id serves if there is no call_id.
func (d *decoder) identifyCall(it *item, v *rawjson.Members) {
	d.Identify(it.block, cmp.Or(v.Get("call_id"), v.Get("id")), v.Get("name"))
}

// readPhase keeps a message's phase, which the upstream wants back. No protocol has an
// opaque field on text, so the phase goes in the seal of the reasoning beside it.
func (d *decoder) readPhase(it *item, v *rawjson.Members) {
	phase := v.Text("phase")
	if phase == "" || it.phased || !d.Keeps() {
		return
	}
	it.phased = true
	d.Current(ir.ReasoningBlock).Seal.Phase = rawjson.Text(d.Copy(string(phase)))
}

// readPart takes a part of a message in its final form, unless deltas gave its text.
func (d *decoder) readPart(it *item, part *rawjson.Members) {
	if it.said {
		return
	}
	d.noteStart(it)
	text := part.Text("text")
	refusal := part.Text("refusal")
	d.Say(ir.TextBlock, text)
	d.Say(ir.RefusalBlock, refusal)
	if text != "" || refusal != "" {
		it.inParts = true
	}
}

// say adds text or a refusal to a message. It returns the block, or nil if t is empty.
func (d *decoder) say(it *item, kind ir.BlockKind, t rawjson.Text) *ir.Block {
	if t != "" {
		d.noteStart(it)
		it.said = true
	}
	return d.Say(kind, t)
}

// readReasoning takes reasoning in its final form. Its text is the first that it has of
// these: deltas, plain content, and a summary.
func (d *decoder) readReasoning(it *item, v *rawjson.Members) {
	if it.settled {
		return
	}
	if !it.said {
		for part := range v.Get("content").Items() {
			d.reason(it, part.Get("text").Text())
		}
	}
	if !it.said {
		for part := range v.Get("summary").Items() {
			d.summarize(it, it.summary+1, part.Get("text").Text())
		}
	}
	encrypted := v.Text("encrypted_content")
	it.block.Seal.ID = rawjson.Text(d.Copy(string(v.Text("id"))))
	d.Sign(it.block, encrypted)
	it.settled = encrypted != ""
}

// summarize adds text to the summary part at index. Each part is a paragraph. It returns
// the block, or nil if t is empty.
func (d *decoder) summarize(it *item, index int64, t rawjson.Text) *ir.Block {
	if t == "" {
		return nil
	}
	if it.said && index != it.summary {
		d.think(it, `\n\n`)
	}
	it.summary = index
	return d.think(it, t)
}

// reason adds text to the reasoning's plain content. It returns the block, or nil if t is empty.
func (d *decoder) reason(it *item, t rawjson.Text) *ir.Block {
	if t == "" {
		return nil
	}
	b := d.think(it, t)
	b.Seal.Field = "content"
	return b
}

// think adds text to the block of reasoning, or to a new one if other output has closed that.
func (d *decoder) think(it *item, t rawjson.Text) *ir.Block {
	if it.block.Closed {
		it.block = d.Current(ir.ReasoningBlock)
	}
	it.said = true
	d.Write(it.block, t)
	return it.block
}

// readArguments takes a call's final arguments, and adds what the deltas lacked.
func (d *decoder) readArguments(b *ir.Block, arguments rawjson.Value) {
	if b.Closed {
		return
	}
	had := b.Text()
	if had == "" {
		d.WriteArguments(b, arguments)
		return
	}

	// The two may be escaped differently, so they are compared decoded. Final arguments
	// that are too short to hold the deltas are skipped, which bounds the work.
	const longestEscape = len(`\u0000`)
	all := arguments.Text()
	if all == had || len(all) <= len(had)/longestEscape {
		return
	}
	if rest, ok := strings.CutPrefix(all.Decode(), had.Decode()); ok {
		d.Write(b, rawjson.Escape(rest))
	}
}
