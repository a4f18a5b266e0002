package protocol

import (
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// This file edits a conversation for a target whose user and assistant must take turns.
// Nothing that was said is lost or moved. It leaves alone a protocol with a Shape of its own.

// noted is the assistant's message that we put between two of the user's that cannot be joined.
const noted = "Understood."

// JoinTurns makes one message of each run of messages in one role, as far as they differ
// only in their content. It reports whether it joined any.
func (f *Fit) JoinTurns(p Protocol) bool {
	layout := p.Layout()
	history := f.Get(layout.History)
	if !history.IsArray() || layout.Shape != nil {
		return false
	}

	// last is the latest message of the run, and contents has that of each.
	var last rawjson.Value
	var contents []rawjson.Value
	joinedAny := false
	w := rawjson.NewWriter(len(history)).Array("")
	endRun := func() {
		if len(contents) > 1 {
			last = rawjson.ValueOf(last.With(nil, "content", joinContents(contents, layout.textPartOf(last))))
			joinedAny = true
		}
		w.Raw("", last)
		contents = contents[:0]
	}
	for item := range history.Items() {
		if !canJoin(last, item) {
			endRun()
		}
		last = item
		contents = append(contents, item.Get("content"))
	}
	endRun()

	if joinedAny {
		f.Body = f.Body.With(layout.History, w.EndArray().Bytes())
	}
	return joinedAny
}

// canJoin reports whether a message's content can be put in front of the next one's. The
// earlier one must have nothing else that would be lost, such as calls or reasoning.
func canJoin(earlier, later rawjson.Value) bool {
	first, second := earlier.Members(), later.Members()
	role := first.Str("role")
	if role != "system" && role != "user" && role != "assistant" {
		return false
	}
	if second.Str("role") != role || second.Get("name") != first.Get("name") {
		return false
	}
	for key, v := range earlier.Fields() {
		switch key {
		case "role", "name", "content", "type", "id", "status":
			continue
		}
		if v.IsSet() {
			return false
		}
	}
	isContent := func(v rawjson.Value) bool { return v == "" || v.IsString() || v.IsArray() }
	return isContent(first.Get("content")) && isContent(second.Get("content"))
}

// textPartOf returns the type of a part that holds the text of that message.
func (l *Layout) textPartOf(message rawjson.Value) string {
	if l.AnswerPart != "" && message.Get("role").Str() == "assistant" {
		return l.AnswerPart
	}
	return l.TextPart
}

// joinContents returns the contents of several messages as one. Strings that follow each
// other become paragraphs. The result is a string unless a content is a list of parts.
func joinContents(contents []rawjson.Value, textPart string) rawjson.Value {
	var paragraphs []byte
	hasParts := false
	w := new(rawjson.Writer).Array("")
	endText := func() {
		if paragraphs != nil {
			w.Typed("", textPart).Text("text", rawjson.TextOf(paragraphs)).End()
			paragraphs = nil
		}
	}
	for _, content := range contents {
		if content.Text() != "" && paragraphs != nil {
			paragraphs = append(paragraphs, `\n\n`...)
		}
		paragraphs = append(paragraphs, content.Text()...)
		for part := range content.Items() {
			endText()
			w.Raw("", part)
			hasParts = true
		}
	}
	if !hasParts {
		return Quoted(rawjson.TextOf(paragraphs))
	}
	endText()
	return w.EndArray().Value()
}

// FillTurns adds a short message wherever a speaker has missed its turn, and reports whether
// it added any. The user is to speak first, and only the assistant may follow a tool's result.
func (f *Fit) FillTurns(p Protocol) bool {
	layout := p.Layout()
	if !f.Get(layout.History).IsArray() || layout.Shape != nil {
		return false
	}
	list := rawjson.NewList(f.Get(layout.History))
	add := func(role string, text rawjson.Text) {
		list.Insert(func(dst []byte) []byte { return append(dst, message(role, text)...) })
	}

	previous := "" // It stays empty until the leading instructions are over.
	list.Skim("", nil, func(item *rawjson.Members) {
		speaker := item.Str("role")
		switch {
		case speaker == "system" || speaker == "developer":
			return
		case speaker == "" && p.IsToolResult(item.Value):
			speaker = "tool"
		case speaker == "":
			speaker = "other" // This is a call or reasoning, which a server joins to the message beside it.
		case speaker == "assistant" && (previous == "" || previous == "assistant"):
			add("user", ir.GoOn)
		case speaker == "user" && previous == "tool":
			add("assistant", ir.GotResults)
		case speaker == "user" && previous == "user":
			add("assistant", noted)
		}
		previous = speaker
	})
	f.Store(layout.History, list)
	return list.Changed()
}

// RecastInstructions makes the instructions that stand beside the conversation its first
// message, in the user's role. It reports whether there were any.
func (f *Fit) RecastInstructions(p Protocol) bool {
	layout := p.Layout()
	if layout.Instructions == nil || layout.Shape != nil {
		return false
	}
	key := layout.Instructions[0]
	instructions := f.Get(key)
	if !instructions.IsSet() || !f.Get(layout.History).IsSet() {
		return false
	}
	first := string(AppendMarked([]byte(`{"role":"user","content":`), instructions)) + "}"
	history := appendArray(nil, first, f.request(p).Input().Inside())
	f.Body = f.Body.Without(key).With(layout.History, history)
	return true
}
