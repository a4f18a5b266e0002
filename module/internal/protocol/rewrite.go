package protocol

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

func (r *Request) with(body rawjson.Object) *Request {
	edited := NewRequest(r.Protocol, body)
	edited.Operation = r.Operation
	return edited
}

// ForText returns the request for a whole reply without tools: one whose text
// is for another model rather than the client.
func (r *Request) ForText() *Request {
	f := r.Protocol.fields()
	body := r.Body.Without(slices.Concat(f.tools, f.finalOnly)...)
	if r.Stream {
		body = body.With("stream", []byte("false"))
	}
	body, _ = withoutTurns(body, f.turns, isToolList)
	return r.with(body)
}

// Instructed returns the request with a leading instruction, if there is one.
func (r *Request) Instructed(instruction string) *Request {
	if instruction == "" {
		return r
	}
	return r.with(r.Protocol.instruct(r.Body, instruction))
}

// Restarted returns the request with its instructions and conversation
// replaced by one user turn. Its tools and options stay.
func (r *Request) Restarted(text string) *Request {
	f := r.Protocol.fields()
	var turns [][]byte
	for item := range rawjson.Items(r.turns()) {
		if isToolList(item) {
			turns = append(turns, []byte(item.Raw))
		}
	}
	body := r.Body.Without(slices.Concat(f.system, f.state)...)
	return r.with(body.With(f.turns, array(append(turns, turn("user", text))...)))
}

// Continued returns the request with one more user turn.
func (r *Request) Continued(text string) *Request {
	key := r.Protocol.fields().turns
	earlier := elements(r.Body.Raw(key))
	if turns := r.turns(); turns.Type == gjson.String {
		earlier = turn("user", turns.Str)
	}
	return r.with(r.Body.With(key, array(earlier, turn("user", text))))
}

// WithLimit returns the request's body with each output limit it has replaced
// by adjust's.
func (r *Request) WithLimit(adjust func(int) int) rawjson.Object {
	const minThinkingBudget = 1024
	body := r.Body
	for _, key := range r.Protocol.fields().limits {
		old := int(min(count(body.Get(key)), 1<<30))
		limit := adjust(old)
		if old == 0 || limit == old {
			continue
		}
		body = body.With(key, strconv.AppendInt(nil, int64(limit), 10))

		// Messages refuses a thinking budget that is not below the limit.
		if budget := int(body.Get("thinking").Get("budget_tokens").Int()); budget >= limit && limit > minThinkingBudget {
			if thinking, err := sjson.SetBytes(body.Raw("thinking"), "budget_tokens", max(minThinkingBudget, limit/2)); err == nil {
				body = body.With("thinking", thinking)
			}
		}
	}
	return body
}

// WithoutReasoning returns a Responses body less its reasoning items, and
// whether it had any.
func WithoutReasoning(body rawjson.Object) (rawjson.Object, bool) {
	return withoutTurns(body, responsesFields.turns, func(item gjson.Result) bool { return item.Get("type").Str == "reasoning" })
}

func withoutTurns(body rawjson.Object, key string, unwanted func(gjson.Result) bool) (rawjson.Object, bool) {
	turns := body.Get(key)
	if !anyItem(turns, unwanted) {
		return body, false
	}
	kept := append(make([]byte, 0, len(turns.Raw)), '[')
	for item := range rawjson.Items(turns) {
		if !unwanted(item) {
			kept = append(append(kept, item.Raw...), ',')
		}
	}
	return body.With(key, append(bytes.TrimSuffix(kept, []byte(",")), ']')), true
}

// leadWith returns content, a string or text blocks, with text put first.
func leadWith(text string, content gjson.Result) []byte {
	if content.IsArray() {
		return array(fmt.Appendf(nil, `{"type":"text","text":%s}`, rawjson.Quote(text)), elements([]byte(content.Raw)))
	}
	if content.Str != "" {
		text += "\n\n" + content.Str
	}
	return rawjson.Quote(text)
}

// turn is a message of plain text, which all three protocols spell alike.
func turn(role, text string) []byte {
	return fmt.Appendf(nil, `{"role":%q,"content":%s}`, role, rawjson.Quote(text))
}

// elements returns what is between an array's brackets, or nil for another value.
func elements(raw []byte) []byte {
	if !bytes.HasPrefix(raw, []byte("[")) {
		return nil
	}
	return bytes.TrimSpace(raw[1 : len(raw)-1])
}

// array joins runs of elements, of which some may be empty.
func array(runs ...[]byte) []byte {
	joined := []byte{'['}
	for _, run := range runs {
		if len(run) > 0 {
			joined = append(append(joined, run...), ',')
		}
	}
	return append(bytes.TrimSuffix(joined, []byte(",")), ']')
}
