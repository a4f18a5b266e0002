package protocol

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode"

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

func newRequest(op *Operation, body rawjson.Object) *Request {
	return &Request{Operation: op, Protocol: op.Protocol, Body: body, Stream: op.Generates && body.Get("stream") == "true"}
}

func (r *Request) history() rawjson.Value { return r.Body.Get(r.Protocol.Layout().History) }

func (r *Request) limitAt(key string) int { return int(min(r.Body.Get(key).Count(), 1<<30)) }

// Limit returns the request's output limit, or zero if it has none.
func (r *Request) Limit() int {
	for _, key := range r.Protocol.Layout().Limits {
		if limit := r.limitAt(key); limit > 0 {
			return limit
		}
	}
	return 0
}

// IsProbe reports whether the limit is too small for the sender to expect an answer.
func (r *Request) IsProbe() bool { return r.Limit() > 0 && r.Limit() < MinRealLimit }

const continuesKey = "previous_response_id"

// Continues returns the id of the stored response that the request continues.
func (r *Request) Continues() string { return r.Body.Get(continuesKey).Str() }

// Stored reports whether the provider may keep the response, to be continued.
func (r *Request) Stored() bool { return r.Body.Get("store") != "false" }

// Background reports whether the request is answered before it has been worked on.
func (r *Request) Background() bool { return r.Body.Get("background") == "true" }

// CacheKey returns the client's name for the conversation, if it gave one.
func (r *Request) CacheKey() string { return r.Body.Get("prompt_cache_key").Str() }

// FollowsToolResult reports whether the conversation ends in a tool's result.
func (r *Request) FollowsToolResult() bool {
	var last rawjson.Value
	for item := range r.history().Items() {
		if role := item.Get("role").Str(); role != "system" && role != "developer" { // agents slip reminders in
			last = item
		}
	}
	return r.Protocol.IsToolResult(last)
}

// OffersTools reports whether the model is given tools to call.
func (r *Request) OffersTools() bool {
	return r.tool.get(func() bool {
		return slices.ContainsFunc(r.Protocol.Layout().Tools, func(key string) bool { return r.Body.Get(key).IsSet() }) ||
			r.history().Any(func(item rawjson.Value) bool { return r.isToolList(item) && item.Get("tools").IsSet() })
	})
}

func (r *Request) isToolList(item rawjson.Value) bool {
	kind := r.Protocol.Layout().ToolList
	return kind != "" && item.Kind() == kind
}

// HasImages reports whether the conversation, tool results included, shows one.
func (r *Request) HasImages() bool {
	isImage := func(part rawjson.Value) bool { return slices.Contains(r.Protocol.Layout().Images, part.Kind()) }
	holdsImage := func(part rawjson.Value) bool { return isImage(part) || part.Get("content").Any(isImage) }
	return r.images.get(func() bool {
		return r.history().Any(func(item rawjson.Value) bool {
			m := item.Members()
			return m.Get("content").Any(holdsImage) || m.Get("output").Any(isImage) || isImage(m.Get("output"))
		})
	})
}

// opaqueKeys hold what a model does not read as text, or is not shown again.
var opaqueKeys = []string{
	"data", "url", "image_url", "images", "file_data", "result", "encrypted_content", "signature",
	"thought_signature", "thinking", "reasoning", "reasoning_content", "id", "call_id", "tool_call_id",
	"tool_use_id", "type", "role",
}

// charactersPerToken is high, so that a target is tried when in doubt: English
// runs to four or five.
const charactersPerToken = 6

// Tokens estimates the prompt's size, on the low side.
func (r *Request) Tokens() int {
	return r.tokens.get(func() int {
		characters, l := 0, r.Protocol.Layout()
		for _, field := range slices.Concat(l.Instructions, []string{l.History}, l.Tools) {
			for key, text := range r.Body.Get(field).Texts() {
				if !slices.Contains(opaqueKeys, key) {
					characters += countCharacters(text)
				}
			}
		}
		return characters / charactersPerToken
	})
}

// countCharacters counts a run of white space once, as indentation is nearly free.
func countCharacters(text rawjson.Text) (n int) {
	wasSpace := false
	for c := range text.Runes() {
		isSpace := unicode.IsSpace(c)
		if !isSpace || !wasSpace {
			n++
		}
		wasSpace = isSpace
	}
	return n
}

// Exceeds reports whether the prompt is clearly larger than that many tokens.
func (r *Request) Exceeds(tokens int) bool {
	return r.Body.Len()/charactersPerToken > tokens && r.Tokens() > tokens
}

// Opening yields text that stays the same as the conversation grows: the first
// thing that the user said, and the instructions before it. Pins are stored
// under its hash.
func (r *Request) Opening() iter.Seq[string] {
	return func(yield func(string) bool) {
		// Only the text, as clients move cache marks from turn to turn.
		say := func(content rawjson.Value) bool {
			return yield(content.Str()) && !content.Any(func(part rawjson.Value) bool { return !yield(part.Get("text").Str()) })
		}
		for _, key := range r.Protocol.Layout().Instructions {
			if !say(r.Body.Get(key)) {
				return
			}
		}
		if !yield(r.history().Str()) {
			return
		}
		for item := range r.history().Items() {
			if m := item.Members(); !say(m.Get("content")) || m.Str("role") == "user" {
				return
			}
		}
	}
}

// MayEncryptReasoning reports whether a later request of the session may carry
// encrypted reasoning.
func (r *Request) MayEncryptReasoning() bool { return r.Protocol.Layout().Reasoning != "" }

// CarriesEncryptedReasoning reports whether the request replays reasoning that
// only the account which made it can read.
func (r *Request) CarriesEncryptedReasoning() bool {
	return r.MayEncryptReasoning() && strings.Contains(string(r.history()), "ypted_content") &&
		r.history().Any(func(item rawjson.Value) bool { return item.Get("encrypted_content").IsSet() })
}
