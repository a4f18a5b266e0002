package protocol

import (
	"bytes"
	"iter"
	"slices"
	"sync"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// MinRealLimit is the smallest output limit taken as a wish for an answer.
// Below it a request is a probe.
const MinRealLimit = 256

// A Request is a request body and what can be read from it. It is immutable
// and safe for concurrent use.
type Request struct {
	Operation *Operation
	Protocol  Protocol
	Body      rawjson.Object
	Stream    bool

	tokens       lazy[int]
	images, tool lazy[bool]
}

// lazy holds a fact that costs a pass over the request.
type lazy[T int | bool] struct {
	once  sync.Once
	value T
}

func (l *lazy[T]) get(find func() T) T {
	l.once.Do(func() { l.value = find() })
	return l.value
}

// NewRequest returns the request with that body.
func NewRequest(p Protocol, body rawjson.Object) *Request {
	return &Request{Protocol: p, Body: body, Stream: body.Get("stream").Type == gjson.True}
}

func (r *Request) turns() gjson.Result { return r.Body.Get(r.Protocol.fields().turns) }

// Limit returns the request's output limit, or zero if it has none.
func (r *Request) Limit() int {
	for _, key := range r.Protocol.fields().limits {
		if limit := count(r.Body.Get(key)); limit > 0 {
			return int(min(limit, 1<<30))
		}
	}
	return 0
}

// FollowsToolResult reports whether the conversation ends in a tool's result.
func (r *Request) FollowsToolResult() bool {
	var last gjson.Result
	for turn := range rawjson.Items(r.turns()) {
		if !isInstruction(turn) { // agents slip reminders in after a result
			last = turn
		}
	}
	return r.Protocol.isToolResult(last)
}

func isInstruction(turn gjson.Result) bool {
	role := turn.Get("role").Str
	return role == "system" || role == "developer"
}

// OffersTools reports whether the model is given tools to call.
func (r *Request) OffersTools() bool {
	return r.tool.get(func() bool {
		return slices.ContainsFunc(r.Protocol.fields().tools, func(key string) bool { return rawjson.Filled(r.Body.Get(key)) }) ||
			anyItem(r.turns(), func(turn gjson.Result) bool { return isToolList(turn) && rawjson.Filled(turn.Get("tools")) })
	})
}

// isToolList finds the input item in which Codex sends some models their tools.
func isToolList(turn gjson.Result) bool { return turn.Get("type").Str == "additional_tools" }

// HasImages reports whether the conversation, tool results included, shows one.
func (r *Request) HasImages() bool {
	isImage := func(part gjson.Result) bool {
		return slices.Contains([]string{"image_url", "input_image", "image", "computer_screenshot"}, part.Get("type").Str)
	}
	holdsImage := func(part gjson.Result) bool { return isImage(part) || anyItem(part.Get("content"), isImage) }
	return r.images.get(func() bool {
		return anyItem(r.turns(), func(turn gjson.Result) bool {
			output := turn.Get("output")
			return anyItem(turn.Get("content"), holdsImage) || anyItem(output, isImage) || isImage(output)
		})
	})
}

// opaqueKeys hold what a model does not read as text, or is not shown again.
var opaqueKeys = []string{
	"data", "url", "image_url", "images", "file_data", "result", "encrypted_content", "signature",
	"thought_signature", "thinking", "reasoning", "reasoning_content", "id", "call_id", "tool_call_id",
	"tool_use_id", "type", "role",
}

// Texts yields the text of the prompt: instructions, conversation and tools.
func (r *Request) Texts() iter.Seq[string] {
	f := r.Protocol.fields()
	return func(yield func(string) bool) {
		for _, field := range slices.Concat(f.system, []string{f.turns}, f.tools) {
			for key, text := range rawjson.Strings(r.Body.Raw(field)) {
				if !slices.Contains(opaqueKeys, key) && !yield(text) {
					return
				}
			}
		}
	}
}

// charactersPerToken is high, so that a target is tried when in doubt: English
// runs to four or five.
const charactersPerToken = 6

// Tokens estimates the prompt's size, on the low side.
func (r *Request) Tokens() int {
	return r.tokens.get(func() int {
		characters := 0
		for text := range r.Texts() {
			var previous rune
			for _, c := range text {
				if !unicode.IsSpace(c) || !unicode.IsSpace(previous) { // indentation is nearly free
					characters++
				}
				previous = c
			}
		}
		return characters / charactersPerToken
	})
}

// Exceeds reports whether the prompt is clearly larger than that many tokens.
func (r *Request) Exceeds(tokens int) bool {
	return r.Body.Len()/charactersPerToken > tokens && r.Tokens() > tokens
}

// Opening returns text that stays the same as the conversation grows: the
// first thing that the user said, and the instructions before it.
func (r *Request) Opening() []string {
	var texts []string
	add := func(content gjson.Result) {
		// Only the text, as clients move cache marks from turn to turn.
		texts = append(texts, content.Str)
		for part := range rawjson.Items(content) {
			texts = append(texts, part.Get("text").Str)
		}
	}
	for _, key := range r.Protocol.fields().system {
		add(r.Body.Get(key))
	}
	turns := r.turns()
	texts = append(texts, turns.Str)
	for turn := range rawjson.Items(turns) {
		if add(turn.Get("content")); turn.Get("role").Str == "user" {
			break
		}
	}
	return texts
}

// CarriesEncryptedReasoning reports whether the request replays reasoning that
// only the account which made it can read.
func (r *Request) CarriesEncryptedReasoning() bool {
	return r.Protocol == Responses && bytes.Contains(r.Body.Raw("input"), []byte("ypted_content")) &&
		anyItem(r.turns(), func(item gjson.Result) bool { return rawjson.Filled(item.Get("encrypted_content")) })
}
