package chat

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// A history is a conversation that is being made to follow a target's rules. It is read
// in one pass: noteCall sees each call of a message, and then conformMessage sees the message.
type history struct {
	*protocol.Fit
	list     *rawjson.List
	open     protocol.OpenCalls // the calls of earlier messages that have no result yet
	previous string             // the role of the last message
	begun    bool               // whether the leading instructions are over

	// These are about the message being read.
	calls     protocol.OpenCalls
	callCount int
	editCalls bool // whether any of its calls has to change
}

// maxEditedCalls is the most calls that a message may have if they need editing. It
// bounds how much one message can grow.
const maxEditedCalls = 1024

// unsigned is what Gemini accepts as the signature of another model's call.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func conformHistory(f *protocol.Fit) {
	h := history{Fit: f, list: rawjson.NewList(f.Get(layout.History))}
	h.list.Skim("tool_calls", h.noteCall, h.conformMessage)
	h.interrupt()
	if f.Translated && f.Has(vendors.StrictOrder) && h.previous == "assistant" {
		h.insert(`{"role":"user","content":"` + ir.GoOn + `"}`)
	}
	f.Store(layout.History, h.list)
}

// insert adds a message ahead of the one being read, or at the end once all have been read.
func (h *history) insert(message string) {
	h.list.Insert(func(dst []byte) []byte { return append(dst, message...) })
}

// interrupt adds a result for each call that is still open.
func (h *history) interrupt() {
	if len(h.open) == 0 {
		return
	}
	h.previous = "tool"
	h.list.Insert(func(dst []byte) []byte {
		return h.open.Interrupt(dst, `{"role":"tool","tool_call_id":`, `,"content":"`+ir.Interrupted+`"}`)
	})
}

// targetID returns a call's id as the target takes it.
func (h *history) targetID(id rawjson.Value) rawjson.Value {
	limit := idLimit(h.Quirks)
	tooLong := limit < ir.MaxID && len(id.Text()) > limit
	if limit != ir.DigestID && !tooLong {
		return id
	}
	portable := ir.Portable(id.Str(), limit)
	if portable == id.Str() {
		return id
	}
	return protocol.Quoted(rawjson.Text(portable))
}

// targetExtra returns the extra_content that a call is to have in place of extra. Gemini
// keeps its signature there, and wants one on a message's first call.
func (h *history) targetExtra(extra rawjson.Value, isFirst bool) rawjson.Value {
	signed := extra.Get("google", "thought_signature").IsSet()
	if h.Forget && signed && extra != unsigned {
		extra = ""
		signed = false
		h.Forgot = true
	}
	switch {
	case h.AnswerFields != nil:
		return "" // This target refuses any field that it does not know.
	case h.Has(vendors.NeedsSignature) && isFirst && !signed:
		return unsigned
	}
	return extra
}

func (h *history) noteCall(call *rawjson.Members) {
	if h.editCalls && h.callCount >= maxEditedCalls {
		h.Err = rawjson.ErrGrown
		return
	}
	id := h.targetID(call.Get("id"))
	if h.Has(vendors.NeedsResults) {
		h.calls.Add(id)
	}
	if !h.editCalls && call.Value.IsObject() {
		extra := call.Get("extra_content")
		h.editCalls = id != call.Get("id") || h.targetExtra(extra, h.callCount == 0) != extra
	}
	h.callCount++
}

func (h *history) conformMessage(m *rawjson.Members) {
	role := m.Str("role")
	if role != "tool" {
		h.interrupt()
	}
	switch role {
	case "tool":
		h.conformResult(m)
	case "system", "developer", "user":
		role = h.conformInput(m, role)
	default:
		if h.Has(vendors.StrictOrder) && role == "assistant" && h.callCount == 0 && !m.Get("content").IsSet() {
			h.list.Remove()
			return
		}
		h.conformAnswer(m, role == "assistant")
	}

	h.open = append(h.open, h.calls...)
	h.calls = h.calls[:0]
	h.callCount = 0
	h.editCalls = false
	h.previous = role
	if role != "system" && role != "developer" {
		h.begun = true
	}
}

// conformResult gives a tool message the id that its call was given.
func (h *history) conformResult(m *rawjson.Members) {
	id := h.targetID(m.Get("tool_call_id"))
	h.open.Close(id)
	if id != m.Get("tool_call_id") {
		h.list.Replace(func(dst []byte) []byte { return m.Value.With(dst, "tool_call_id", id) })
	}
}

// conformInput edits an instruction or a user's message, and returns the role that it ends up with.
func (h *history) conformInput(m *rawjson.Members, role string) string {
	// Under a strict order, only the assistant may follow a result, and instructions must lead.
	strict := h.Has(vendors.StrictOrder)
	if strict && h.previous == "tool" {
		h.insert(`{"role":"assistant","content":"` + ir.GotResults + `"}`)
	}
	if strict && role != "user" && h.begun {
		h.list.Replace(func(dst []byte) []byte {
			dst = append(dst, `{"role":"user","content":`...)
			dst = protocol.AppendMarked(dst, cmp.Or(m.Get("content"), `""`))
			return append(dst, '}')
		})
		return "user"
	}
	if role == "developer" && h.Has(vendors.NoDeveloper) {
		h.list.Replace(func(dst []byte) []byte { return m.Value.With(dst, "role", `"system"`) })
	}
	return role
}

// appendCalls appends a message's calls, each with the id and extra_content that the target takes.
func (h *history) appendCalls(dst []byte, calls rawjson.Value) []byte {
	isFirst := true
	return calls.Rewrite(dst, func(dst []byte, _ string, call rawjson.Value) []byte {
		dst = call.Rewrite(dst, func(dst []byte, key string, v rawjson.Value) []byte {
			switch key {
			case "extra_content":
				return dst
			case "id":
				v = h.targetID(v)
			}
			return append(dst, v...)
		})
		extra := h.targetExtra(call.Get("extra_content"), isFirst)
		isFirst = false
		if extra != "" && call.IsObject() {
			return rawjson.Extend(dst, `"extra_content":`+string(extra))
		}
		return dst
	})
}
