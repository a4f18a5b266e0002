package protocol

import (
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// ForText returns the request as one for a whole reply without tools. The text of
// that reply is for another model to read, and not for the client.
func (r *Request) ForText() *Request {
	l := r.Protocol.Layout()
	body := r.Body.Without(l.Tools...)
	for _, path := range l.FinalOnly {
		body = withAt(body, path, "")
	}
	if r.Stream {
		body = body.With("stream", []byte("false"))
	}
	if history := r.history(); history.Any(r.isToolList) {
		body = body.With(l.History, history.Without(make([]byte, 0, len(history)), r.isToolList))
	}
	return newRequest(r.Operation, body)
}

// Instructed returns the request with an instruction ahead of its own. An empty
// instruction changes nothing.
func (r *Request) Instructed(instruction string) *Request {
	if instruction == "" {
		return r
	}
	l := r.Protocol.Layout()
	text := rawjson.Escape(instruction)
	if l.Instructions != nil {
		key := l.Instructions[0]
		return r.with(key, l.shape().LedBy(text, r.Body.Get(key)))
	}

	// This protocol keeps its instructions in the conversation.
	history := r.history()
	first := history.First()
	if first.Get("role").Str() != "system" || first.Get("content") == "" {
		return r.with(l.History, appendArray(nil, message("system", text), history.Inside()))
	}

	// Many chat templates allow only one system message, so the instruction joins it.
	merged := make([]byte, 0, len(history)+len(text)+64)
	merged = append(merged, '[')
	written := false
	merged = first.Rewrite(merged, func(dst []byte, key string, v rawjson.Value) []byte {
		if key != "content" {
			return append(dst, v...)
		}
		if written {
			return dst // The key is repeated.
		}
		written = true
		return appendLedBy(dst, text, first.Get("content"))
	})
	_, rest, _ := strings.Cut(string(history), string(first))
	return r.with(l.History, append(merged, rest...))
}

// Restarted returns the request with its instructions and conversation
// replaced by one user message. Its tools and options stay.
func (r *Request) Restarted(text string) *Request {
	l := r.Protocol.Layout()
	var toolLists rawjson.Value
	if history := r.history(); history.Any(r.isToolList) {
		isOther := func(item rawjson.Value) bool { return !r.isToolList(item) }
		toolLists = rawjson.ValueOf(history.Without(nil, isOther))
	}
	history := appendArray(nil, toolLists.Inside(), l.shape().UserMessage(rawjson.Escape(text)))
	body := r.Body.Without(slices.Concat(l.Instructions, l.State)...)
	return newRequest(r.Operation, body.With(l.History, history))
}

// Continued returns the request with one more user message.
func (r *Request) Continued(text string) *Request {
	history := r.history()
	earlier := history.Inside()
	if history.IsString() {
		earlier = message("user", history.Text())
	}
	longer := appendArray(nil, earlier, r.Protocol.Layout().shape().UserMessage(rawjson.Escape(text)))
	return r.with(r.Protocol.Layout().History, longer)
}

// Continuing returns the request as one that continues the stored response of that id.
func (r *Request) Continuing(id string) *Request {
	return r.with(continuesKey, rawjson.Quote(id))
}

// WithoutReferences returns the request less its references to the stored items
// whose ids are unwanted.
func (r *Request) WithoutReferences(unwanted func(id string) bool) *Request {
	l := r.Protocol.Layout()
	history := r.history()
	isUnwanted := func(item rawjson.Value) bool {
		return item.Kind() == l.Reference && unwanted(item.Get("id").Str())
	}
	if l.Reference == "" || !r.mentions(l.Reference) || !history.Any(isUnwanted) {
		return r
	}
	return r.with(l.History, history.Without(make([]byte, 0, len(history)), isUnwanted))
}

// with returns the request with a top-level key set.
func (r *Request) with(key string, value []byte) *Request {
	return newRequest(r.Operation, r.Body.With(key, value))
}

// appendLedBy appends content, which is a string or a list of blocks, with text put first.
func appendLedBy(dst []byte, text rawjson.Text, content rawjson.Value) []byte {
	if content.IsArray() {
		return appendArray(dst, `{"type":"text","text":"`+string(text)+`"}`, content.Inside())
	}
	if content.Text() == "" {
		return append(dst, Quoted(text)...)
	}
	dst = append(dst, `"`+text+`\n\n`...)
	dst = append(dst, content.Text()...)
	return append(dst, '"')
}

// message returns a message of plain text, in the usual shape.
func message(role string, text rawjson.Text) string {
	return `{"role":"` + role + `","content":"` + string(text) + `"}`
}

// appendArray appends an array made of two runs of elements. Either may be empty.
func appendArray(dst []byte, first, second string) []byte {
	dst = slices.Grow(dst, len(first)+len(second)+len("[,]"))
	dst = append(dst, '[')
	dst = append(dst, first...)
	if first != "" && second != "" {
		dst = append(dst, ',')
	}
	dst = append(dst, second...)
	return append(dst, ']')
}
