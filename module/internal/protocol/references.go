package protocol

import (
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// WithoutReferences returns the request less its references to the stored items
// whose ids are unwanted.
func (r *Request) WithoutReferences(unwanted func(id string) bool) *Request {
	l, history := r.Protocol.Layout(), r.history()
	drops := func(item rawjson.Value) bool { return item.Kind() == l.Reference && unwanted(item.Get("id").Str()) }
	if l.Reference == "" || !strings.Contains(string(history), l.Reference) || !history.Any(drops) {
		return r
	}
	return r.with(l.History, history.Without(make([]byte, 0, len(history)), drops))
}
