package protocol

import (
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// References returns the ids of the stored items that the conversation refers to, in order.
// The caller must not change them.
func (r *Request) References() []string { return r.references.get(r.findReferences) }

func (r *Request) findReferences() []string {
	l := r.Protocol.Layout()
	if l.Reference == "" {
		return nil
	}
	// Agents send long conversations with store set to false. Those are read only
	// if they mention references. That would miss a reference that leaves out its type.
	if !r.Stored() && !r.mentions(l.Reference) {
		return nil
	}
	var ids []string
	r.history().Skim("", nil, func(item *rawjson.Members) {
		if id := l.referredTo(item); id != "" {
			ids = append(ids, id)
		}
	})
	return ids
}

// referredTo returns the id that an item refers to, or "" if it is no reference.
func (l *Layout) referredTo(item *rawjson.Members) string {
	kind := item.Str("type")
	if kind == l.Reference || (kind == "" && item.Get("role") == "") {
		return item.Str("id")
	}
	return ""
}

// WithItems returns the request with those items, by id, in place of the references
// to them. A reference to an empty item is removed, and any other reference stays.
func (r *Request) WithItems(items map[string]rawjson.Value) *Request {
	l := r.Protocol.Layout()
	history := r.history().Rewrite(nil, func(dst []byte, _ string, v rawjson.Value) []byte {
		fields := v.Members()
		if item, known := items[l.referredTo(&fields)]; known {
			v = item
		}
		return append(dst, v...)
	})
	return r.with(l.History, history)
}
