package protocol

import (
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Input returns the request's own part of the conversation, as a JSON array of
// items. Plain text becomes one user message. The result may point into the
// request's body, so clone it if it is to outlive the request.
func (r *Request) Input() rawjson.Value {
	history := r.history()
	switch {
	case history.IsArray():
		return history
	case history.IsString():
		return rawjson.Value("[" + message("user", history.Text()) + "]")
	}
	return "[]"
}

// WithHistory returns the request as one that continues no stored response. The
// earlier items are put in front of its own input. Each list is a JSON array, and
// the oldest comes first. They are copied, into an empty buffer that newBuffer returns.
func (r *Request) WithHistory(earlier []rawjson.Value, newBuffer func(size int) []byte) *Request {
	body := r.Body.Without(continuesKey)
	if history := r.history(); history != "" && !history.IsArray() && !history.IsString() {
		return newRequest(r.Operation, body) // The provider is to refuse this input, so it stays.
	}
	lists := make([]rawjson.Value, 0, len(earlier)+1)
	lists = append(lists, earlier...)
	lists = append(lists, r.Input())
	joined := joinIn(newBuffer(joinedSize(lists)), lists)
	return newRequest(r.Operation, body.With(r.Protocol.Layout().History, joined))
}

// JoinLists returns one JSON array with the elements of all those arrays.
func JoinLists(lists ...rawjson.Value) []byte {
	return joinIn(make([]byte, 0, joinedSize(lists)), lists)
}

// joinedSize returns a size that is enough for the lists when they are joined.
func joinedSize(lists []rawjson.Value) int {
	size := len("[]")
	for _, list := range lists {
		size += len(list)
	}
	return size
}

// joinIn joins the lists in a buffer that is empty.
func joinIn(buffer []byte, lists []rawjson.Value) []byte {
	joined := append(buffer, '[')
	for _, list := range lists {
		items := rawjson.Value(strings.TrimSpace(string(list))).Inside()
		if items != "" && len(joined) > 1 {
			joined = append(joined, ',')
		}
		joined = append(joined, items...)
	}
	return append(joined, ']')
}
