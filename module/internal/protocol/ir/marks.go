package ir

import (
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// A Mark says that the prompt is to be cached up to the piece that has it. Zero is none.
type Mark uint8

// maxMarks is the most that Claude takes.
const maxMarks = 4

const ephemeral = `{"type":"ephemeral"}`

type caching struct {
	// CacheKey is whether the client has named its conversation for a cache.
	CacheKey bool

	marks []rawjson.Value
	whole rawjson.Value // the mark that goes wherever the prompt ends
}

// NewMark returns the mark for a client's cache_control.
func (r *Request) NewMark(control rawjson.Value) Mark {
	switch {
	case control == "":
	case r.Quirks.Has(vendors.CacheMarks) && len(r.marks) < maxMarks:
		r.marks = append(r.marks, control)
		return Mark(len(r.marks))
	default:
		r.LeaveOut("cache_control")
	}
	return 0
}

// Mark puts a client's cache_control on what was added last. That of a call, or of
// anything in its result, is written on the result.
func (r *Request) Mark(control rawjson.Value) {
	switch mark := r.NewMark(control); {
	case mark == 0:
	case r.result != nil:
		r.result.Mark = mark
	case r.into != nil:
		r.into.mark(mark)
	}
}

func (s Parts) mark(mark Mark) {
	for i, p := range slices.Backward(s) {
		if p.Call != nil {
			p.Call.Mark = mark
			return
		}
		if p.File != nil || !p.Text.IsBlank() {
			s[i].Mark = mark
			return
		}
	}
}

// planCache asks for caching where the client has not, but is likely to be back. A
// one-off call would only pay more.
func (r *Request) planCache() {
	if !r.Quirks.Has(vendors.CacheMarks) {
		return
	}
	r.whole = r.Take("cache_control")
	if r.whole == "" && r.marks == nil &&
		(r.CacheKey || len(r.Tools) > 0 || slices.ContainsFunc(r.parts, func(p Part) bool { return p.role == Assistant })) {
		r.whole = ephemeral
		r.Instructions.mark(r.NewMark(ephemeral)) // other conversations begin with these too
	}
}

// MarkEnd moves the mark of the whole request, if it has one, to its last piece.
func (r *Request) MarkEnd() {
	_, parts := r.LastTurn()
	for calls := parts.HasCall(); calls && parts[len(parts)-1].Call == nil; { // results come last
		parts = parts[:len(parts)-1]
	}
	if mark := r.NewMark(r.whole); mark != 0 {
		parts.mark(mark)
	}
	r.whole = ""
}

// WriteMark writes a piece's mark, if it has one.
func (r *Request) WriteMark(w *rawjson.Writer, mark Mark) *rawjson.Writer {
	if mark == 0 {
		return w
	}
	return w.Raw("cache_control", r.marks[mark-1])
}

// WriteWholeMark writes the mark of the whole request, if it has one. For a protocol
// whose pieces cannot be marked, it stands in for theirs.
func (r *Request) WriteWholeMark(w *rawjson.Writer, standIn bool) {
	if standIn && r.whole == "" && r.marks != nil {
		r.whole = r.marks[len(r.marks)-1]
	}
	w.Raw("cache_control", r.whole)
}
