package protocol

import (
	"slices"
	"strconv"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// ForText returns the request for a whole reply without tools: one whose text
// is for another model rather than the client.
func (r *Request) ForText() *Request {
	l := r.Protocol.Layout()
	body := r.Body.Without(slices.Concat(l.Tools, l.FinalOnly)...)
	if r.Stream {
		body = body.With("stream", []byte("false"))
	}
	if history := r.history(); history.Any(r.isToolList) {
		body = body.With(l.History, history.Without(make([]byte, 0, len(history)), r.isToolList))
	}
	return newRequest(r.Operation, body)
}

// Instructed returns the request with a leading instruction, if there is one.
func (r *Request) Instructed(instruction string) *Request {
	l, text, history := r.Protocol.Layout(), rawjson.Escape(instruction), r.history()
	switch {
	case instruction == "":
		return r
	case l.Instructions != nil:
		return r.with(l.Instructions[0], leadWith(nil, text, r.Body.Get(l.Instructions[0])))
	}

	// Many chat templates allow one system message only.
	first := history.First()
	if first.Get("role").Str() != "system" || first.Get("content") == "" {
		return r.with(l.History, array(nil, message("system", text), elements(history)))
	}
	merged := append(make([]byte, 0, len(history)+len(text)+64), '[')
	led := false
	merged = first.Rewrite(merged, func(dst []byte, key string, v rawjson.Value) []byte {
		switch {
		case key != "content":
			return append(dst, v...)
		case led:
			return dst
		}
		led = true
		return leadWith(dst, text, first.Get("content"))
	})
	_, rest, _ := strings.Cut(string(history), string(first))
	return r.with(l.History, append(merged, rest...))
}

// Restarted returns the request with its instructions and conversation
// replaced by one user message. Its tools and options stay.
func (r *Request) Restarted(text string) *Request {
	l := r.Protocol.Layout()
	var tools rawjson.Value
	if history := r.history(); history.Any(r.isToolList) {
		tools = rawjson.ValueOf(history.Without(nil, func(item rawjson.Value) bool { return !r.isToolList(item) }))
	}
	body := r.Body.Without(slices.Concat(l.Instructions, l.State)...)
	return newRequest(r.Operation, body.With(l.History, array(nil, elements(tools), message("user", rawjson.Escape(text)))))
}

// Continued returns the request with one more user message.
func (r *Request) Continued(text string) *Request {
	earlier := elements(r.history())
	if r.history().IsString() {
		earlier = message("user", r.history().Text())
	}
	return r.with(r.Protocol.Layout().History, array(nil, earlier, message("user", rawjson.Escape(text))))
}

func (r *Request) with(key string, value []byte) *Request {
	return newRequest(r.Operation, r.Body.With(key, value))
}

// Spending returns the request with its limit lowered by that many tokens.
func (r *Request) Spending(tokens int) *Request {
	return newRequest(r.Operation, r.WithLimit(func(limit int) int { return max(limit-tokens, 1) }))
}

// Continuing returns the request as it continues the stored response of that id.
func (r *Request) Continuing(id string) *Request { return r.with(continuesKey, rawjson.Quote(id)) }

// MinThinkingBudget is the fewest tokens that a model can be given to think in.
const MinThinkingBudget = 1024

// WithLimit returns the request's body with each output limit it has replaced
// by adjust's.
func (r *Request) WithLimit(adjust func(int) int) rawjson.Object {
	body := r.Body
	for _, key := range r.Protocol.Layout().Limits {
		old := r.limitAt(key)
		limit := int64(adjust(old))
		if old == 0 || limit == int64(old) {
			continue
		}
		body = body.With(key, strconv.AppendInt(nil, limit, 10))

		// Claude refuses a thinking budget that is not below the limit.
		if thinking := body.Get("thinking"); thinking.Get("budget_tokens").Count() >= limit && limit > MinThinkingBudget {
			body = body.With("thinking", thinking.Rewrite(nil, func(dst []byte, key string, v rawjson.Value) []byte {
				if key == "budget_tokens" {
					return strconv.AppendInt(dst, max(MinThinkingBudget, limit/2), 10)
				}
				return append(dst, v...)
			}))
		}
	}
	return body
}

// leadWith appends content, a string or text blocks, with text put first.
func leadWith(dst []byte, text rawjson.Text, content rawjson.Value) []byte {
	switch {
	case content.IsArray():
		return array(dst, `{"type":"text","text":"`+string(text)+`"}`, elements(content))
	case content.Text() == "":
		return append(dst, `"`+text+`"`...)
	}
	return append(append(dst, `"`+text+`\n\n`...), content[1:]...)
}

// message is one of plain text, which all the protocols spell alike.
func message(role string, text rawjson.Text) string {
	return `{"role":"` + role + `","content":"` + string(text) + `"}`
}

// elements returns what is between an array's brackets, or nothing for another value.
func elements(v rawjson.Value) string {
	if !v.IsArray() {
		return ""
	}
	return strings.TrimSpace(string(v[1 : len(v)-1]))
}

// array appends two runs of elements, of which one may be empty, as an array.
func array(dst []byte, first, second string) []byte {
	dst = append(append(slices.Grow(dst, len(first)+len(second)+3), '['), first...)
	if first != "" && second != "" {
		dst = append(dst, ',')
	}
	return append(append(dst, second...), ']')
}
