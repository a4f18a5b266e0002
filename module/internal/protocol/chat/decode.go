package chat

import (
	"cmp"
	"fmt"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

const maxChoices = protocol.MaxChoices

// A decoder reads a completion, whole or as a stream of chunks.
type decoder struct {
	*protocol.Progress

	// choice is the index of the choice that is being read.
	choice uint8

	// stages says how far each choice has got. begun and done count those that have
	// begun, and those that are finished.
	stages      [maxChoices]stage
	begun, done int

	// calls finds a tool call by any of its names.
	calls map[callKey]*call

	// signed is the text that the next signed reasoning detail covers.
	signed []byte

	// id is that of the first chunk that has one. steady is whether a later chunk
	// had the same id and no role. Only then does a new id with a role mean a new reply.
	id     string
	steady bool

	// answered is whether there has been output other than reasoning.
	answered bool

	// pieces counts the pieces of output in the chunk that is being read. A chunk
	// with exactly one can serve as a pattern for the next.
	pieces int
}

// A stage is how far a choice has got.
type stage uint8

const (
	unseen stage = iota
	running
	finished // It has a finish reason.
)

func (chat) NewDecoder(p *protocol.Progress) protocol.Decoder { return &decoder{Progress: p} }

func (d *decoder) Event(kind string, chunk rawjson.Members) {
	if !chunk.Value.IsObject() && kind != "error" {
		d.Garbled()
	}
	d.pieces = 0
	d.read(&chunk, kind == "error", "delta")
	if d.pieces != 1 {
		d.Repeatable(nil)
	}
	d.OnlyUsage = chunk.Get("usage") != "" && !chunk.Get("choices").IsSet()

	expected := max(d.begun, min(d.Choices, maxChoices), 1)
	d.Ended = d.Closed || d.done >= expected
}

func (d *decoder) Whole(request *protocol.Request, reply rawjson.Members) {
	d.read(&reply, protocol.IsError(&reply), "message")
	if !reply.Get("choices").IsArray() {
		d.Garbled()
	}
	d.Ended = true

	nearlyAllReasoning := d.Usage.Reasoning > 0 && d.Usage.Reasoning*10 >= d.Usage.Output*9
	if !d.answered && nearlyAllReasoning && !request.IsProbe() {
		d.Reject(failure.New(failure.ReasoningExhausted, "reasoning used up the token limit"))
	}
}

// read takes a chunk or a completion, which differ in the name of one field.
func (d *decoder) read(root *rawjson.Members, isError bool, field string) {
	d.Bill.NoteModel(root.Get("model"))
	d.Bill.NoteTier(root.Get("service_tier"))
	groq := root.Get("x_groq")
	usageKeys.Read(d.Progress, groq.Get("usage"))

	choices := root.Get("choices")
	isBareError := choices == "" && root.Text("message") != "" // Its fields are at the root.
	if isError || isBareError {
		d.Report(root.Value)
	} else if e := groq.Get("error"); e.IsSet() {
		d.ReportField(e)
	} else {
		d.Start(root.Get("model"))
	}
	for choice := range d.Items(choices) {
		d.readChoice(root.Get("id"), choice.Members(), field)
	}
	d.readSources(root)
	usageKeys.Read(d.Progress, root.Get("usage"))
}

// readChoice takes one choice of the chunk or completion with that id.
func (d *decoder) readChoice(id rawjson.Value, choice rawjson.Members, field string) {
	usageKeys.Read(d.Progress, choice.Get("usage")) // Moonshot reports it here.
	if e := choice.Get("error"); e.IsSet() {
		d.ReportField(e)
	}
	ending, word := d.Stop(choice.Get("finish_reason"))
	if ending == protocol.Unknown {
		d.RejectEnding(failure.UnknownFinish, word, fmt.Sprintf(
			"the finish_reason %q is not known; if it means finished, name it in the provider's accept_finish", word))
	}

	// OpenRouter may call a failure "stop", or a call that the limit cut "tool_calls". The
	// provider's own word is beside that.
	native := choice.Get("native_finish_reason")
	if meant, _ := protocol.EndingOf(native); meant == protocol.Failed || meant == protocol.Limit {
		d.Stop(native)
	}

	index := uint8(choice.Get("index").Count() % maxChoices)
	message := choice.Get(field).Members()
	if d.Closed {
		d.Opens() // A choice after [DONE] is part of another reply.
	} else if d.stages[index] == running || d.id == "" {
		d.readID(id.Text(), message.Text("role") != "")
	}
	if d.Failure != nil {
		return
	}

	// A translated answer has only the first choice that began.
	outputsBefore := d.Outputs
	if !d.Keeps() || d.begun == 0 || index == d.choice {
		d.choice = index
		d.readMessage(message, field == "message")
	}
	if d.stages[index] == unseen {
		d.stages[index] = running
		d.begun++
	}
	switch {
	case ending != protocol.NoReason && d.stages[index] == running:
		d.stages[index] = finished
		d.done++
	case ending == protocol.NoReason && d.stages[index] == finished && d.Outputs > outputsBefore:
		// Output after a finish reason shows that the choice was not finished after all.
		d.stages[index] = running
		d.done--
	}
}

// readID looks for the start of another reply. Some servers give each chunk an
// id of its own, or repeat the role in each. With those, a new start cannot be told.
func (d *decoder) readID(id rawjson.Text, hasRole bool) {
	switch same := string(id) == d.id; {
	case d.id == "":
		d.id = d.Copy(string(id))
	case same && !hasRole:
		d.steady = true
	case !same && id != "" && hasRole && d.steady:
		d.Opens()
	}
}

// say adds the text that is under the keys, and returns its block.
func (d *decoder) say(kind ir.BlockKind, t rawjson.Text, keys ...string) *ir.Block {
	b := d.Say(kind, t)
	if b != nil {
		d.answered = d.answered || kind != ir.ReasoningBlock
		d.pieces++
		d.Repeatable(b, keys...)
	}
	return b
}

// thoughtKeys are all that reasoning comes under, often under several at once.
var thoughtKeys = append(reasoningFields[:], "text", "summary")

// unusual notes that the chunk is no plain delta, and so is no pattern for the next.
func (d *decoder) unusual() { d.pieces += 2 }

// showForeign notes output that only Chat can hold.
func (d *decoder) showForeign() {
	d.answered = true
	d.unusual()
	d.ShowForeign()
}

// readMessage takes a whole message, or a delta of one.
func (d *decoder) readMessage(message rawjson.Members, whole bool) {
	d.readReasoning(&message)
	d.say(ir.TextBlock, message.Text("content"), "content")
	for part := range d.Items(message.Get("content")) {
		d.readPart(part.Members())
	}
	d.readAnnotations(message.Get("annotations"))
	d.say(ir.RefusalBlock, message.Text("refusal"), "refusal")
	for c := range d.Items(message.Get("tool_calls")) {
		m := c.Members()
		d.readCall(m, m.Get("function"), whole)
	}
	if function := message.Get("function_call"); function != "" {
		d.readCall(rawjson.Members{}, function, whole)
	}
	if says(message.Get("audio")) || says(message.Get("images")) {
		d.showForeign()
	}
}

// says reports whether v holds text at any depth. Servers send skeletons that
// name only a type.
func says(v rawjson.Value) bool {
	for key, text := range v.Texts() {
		if text != "" && key != "type" && key != "format" {
			return true
		}
	}
	return false
}

// readPart takes a part of Mistral's lists of text and thinking.
func (d *decoder) readPart(part rawjson.Members) {
	d.unusual()
	kind := part.Str("type")
	if kind == "reference" {
		return // A citation adds nothing to the text.
	}
	switch kind {
	case "text", "":
		d.say(ir.TextBlock, part.Text("text"))
	case "refusal":
		d.say(ir.RefusalBlock, part.Text(kind))
	case "thinking":
		d.readThoughts(part.Get(kind))
	default:
		d.showForeign()
	}
}

// readThoughts takes reasoning in whatever it is wrapped.
func (d *decoder) readThoughts(v rawjson.Value) {
	for key, text := range v.Texts() {
		d.unusual()
		if key == "" || key == "text" || key == "content" {
			d.say(ir.ReasoningBlock, text)
		}
	}
}

// readReasoning takes a message's reasoning, under whichever name it comes.
func (d *decoder) readReasoning(message *rawjson.Members) {
	before := d.Outputs
	for _, field := range reasoningFields {
		if d.Outputs > before {
			break // Some servers send the same reasoning under two names.
		}
		v := message.Get(field)
		if v.Text() != "" {
			b := d.say(ir.ReasoningBlock, v.Text(), thoughtKeys...)
			b.Seal.Field = cmp.Or(b.Seal.Field, rawjson.Text(field))
		} else if v.IsSet() {
			d.readThoughts(v)
		}
	}
	said := d.Outputs > before
	for detail := range d.Items(message.Get("reasoning_details")) {
		d.readDetail(detail.Members(), said)
	}
}

// readDetail takes an entry of OpenRouter's reasoning_details. A stream gives
// the text in pieces and the signature last, but wants them back in one entry.
// said is whether the text has already come in a plain field.
func (d *decoder) readDetail(detail rawjson.Members, said bool) {
	entry := detail.Value
	piece := detail.Text("text")
	signed := detail.Get("signature").IsSet()
	if !said {
		d.say(ir.ReasoningBlock, cmp.Or(piece, detail.Text("summary")), thoughtKeys...)
	}
	opaque := signed || detail.Get("data").IsSet()
	if opaque || d.Keeps() {
		d.unusual()
	}
	d.Show(opaque)
	if !d.Keeps() {
		return
	}
	if d.Hold(len(piece)) {
		d.signed = append(d.signed, piece...)
	}
	if signed {
		w := new(rawjson.Writer).Object("").Text("text", rawjson.TextOf(d.signed))
		for key, v := range entry.Fields() {
			if key != "text" {
				w.Member(key, v)
			}
		}
		entry = w.End().Value()
		d.signed = nil
	}
	if opaque {
		d.Detail(d.Current(ir.ReasoningBlock), entry)
	}
}
