package protocol

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"unicode"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// MinRealLimit is the smallest output limit that is taken as a wish for an answer.
// A request with a lower limit is a probe.
const MinRealLimit = 256

// maxLimit caps an output limit as it is read, so that sums of limits cannot overflow.
const maxLimit = 1 << 30

// continuesKey is the key by which a request names the stored response that it continues.
const continuesKey = "previous_response_id"

// A Request is a request body and what can be read from it. It is immutable
// and safe for concurrent use.
type Request struct {
	Operation *Operation
	Protocol  Protocol
	Body      rawjson.Object

	// Stream is whether the reply is to be streamed.
	Stream bool

	// form is the one that the reply takes.
	form ReplyForm

	// Each of these costs a pass over the conversation, and every target may ask.
	tokens      lazy[int]
	hasImages   lazy[bool]
	offersTools lazy[bool]
	references  lazy[[]string]
}

// lazy holds a fact that is worked out when it is first needed.
type lazy[T int | bool | []string] struct {
	once  sync.Once
	value T
}

func (l *lazy[T]) get(find func() T) T {
	l.once.Do(func() { l.value = find() })
	return l.value
}

func newRequest(op *Operation, body rawjson.Object) *Request {
	r := &Request{
		Operation: op,
		Protocol:  op.Protocol,
		Body:      body,
		Stream:    op.Generates && body.Get("stream") == "true",
		form:      JSON,
	}
	if op.Returns != nil {
		r.form = op.Returns(r)
	}
	return r
}

// history returns the conversation: a list of items, or in Responses perhaps a string.
func (r *Request) history() rawjson.Value {
	return r.Body.Get(r.Protocol.Layout().History)
}

// mentions reports whether the conversation has the word as a key or a type. Asking
// first spares most conversations from being read again.
func (r *Request) mentions(word string) bool {
	return r.Body.Mentions(r.Protocol.Layout().History, word)
}

// limitAt returns the output limit at one path, or zero.
func (r *Request) limitAt(path string) int { return int(min(CountAt(r.Body, path), maxLimit)) }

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
func (r *Request) IsProbe() bool {
	limit := r.Limit()
	return limit > 0 && limit < MinRealLimit
}

// Continues returns the id of the stored response, or of the thread, that the request continues.
func (r *Request) Continues() string {
	return cmp.Or(r.ContinuesThread(), r.Body.Get(continuesKey).Str())
}

// Stored reports whether the provider may keep the response, to be continued.
func (r *Request) Stored() bool { return r.Body.Get("store") != "false" }

// Background reports whether the provider is to reply at once, and do the work later.
func (r *Request) Background() bool { return r.Body.Get("background") == "true" }

// CacheKey returns the client's name for the conversation, if it gave one.
func (r *Request) CacheKey() string { return r.Body.Get("prompt_cache_key").Str() }

// FollowsToolResult reports whether the conversation ends in a tool's result.
// Instructions after the result do not count, as agents add reminders there.
func (r *Request) FollowsToolResult() bool {
	var last rawjson.Value
	for item := range r.history().Items() {
		role := item.Get("role").Str()
		if role != "system" && role != "developer" {
			last = item
		}
	}
	return r.Protocol.IsToolResult(last)
}

// OffersTools reports whether the model is given tools to call.
func (r *Request) OffersTools() bool {
	return r.offersTools.get(func() bool {
		for _, key := range r.Protocol.Layout().Tools {
			if r.Body.Get(key).IsSet() {
				return true
			}
		}
		return r.history().Any(func(item rawjson.Value) bool {
			return r.isToolList(item) && item.Get("tools").IsSet()
		})
	})
}

// isToolList reports whether an item of the conversation is one that offers tools.
func (r *Request) isToolList(item rawjson.Value) bool {
	kind := r.Protocol.Layout().ToolList
	return kind != "" && item.Kind() == kind
}

// HasImages reports whether there is an image in the conversation, tool results included.
func (r *Request) HasImages() bool {
	return r.hasImages.get(func() bool {
		for attachment := range r.Protocol.Layout().shape().Attachments(r) {
			if attachment.Image {
				return true
			}
		}
		return false
	})
}

// opaqueKeys hold what a model does not read as text, or is not shown again.
var opaqueKeys = []string{
	"data", "url", "image_url", "images", "file_data", "result",
	"encrypted_content", "signature", "thought_signature", "thinking", "reasoning", "reasoning_content",
	"id", "call_id", "tool_call_id", "tool_use_id", "type", "role",
	"thoughtSignature", "fileUri", "file_uri", "mimeType", "mime_type",
}

// charactersPerToken is four or five for English. We assume more, so that a
// target is tried when it is in doubt whether the prompt fits.
const charactersPerToken = 6

// Tokens estimates the prompt's size, on the low side.
func (r *Request) Tokens() int {
	return r.tokens.get(func() int {
		l := r.Protocol.Layout()
		characters := 0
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

// countCharacters counts a run of white space once, as indentation takes few tokens.
func countCharacters(text rawjson.Text) int {
	count := 0
	wasSpace := false
	for c := range text.Runes() {
		isSpace := unicode.IsSpace(c)
		if !isSpace || !wasSpace {
			count++
		}
		wasSpace = isSpace
	}
	return count
}

// Exceeds reports whether the prompt is clearly larger than that many tokens. The
// body's size settles it for most requests, with no pass over the conversation.
func (r *Request) Exceeds(tokens int) bool {
	return r.Body.Len()/charactersPerToken > tokens && r.Tokens() > tokens
}

// Opening yields text that stays the same as the conversation grows: the first
// thing that the user said, and the instructions before it. Pins are stored
// under its hash.
func (r *Request) Opening() iter.Seq[string] { return r.Protocol.Layout().shape().Opening(r) }

func (usualShape) Opening(r *Request) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, key := range r.Protocol.Layout().Instructions {
			if !yieldTexts(r.Body.Get(key), yield) {
				return
			}
		}
		if !yield(r.history().Str()) {
			return
		}
		for item := range r.history().Items() {
			m := item.Members()
			if !yieldTexts(m.Get("content"), yield) || m.Str("role") == "user" {
				return
			}
		}
	}
}

// yieldTexts yields the text of a string or of a list of parts, and reports whether
// to go on. The rest of a part is skipped, as clients move cache marks between turns.
func yieldTexts(content rawjson.Value, yield func(string) bool) bool {
	if !yield(content.Str()) {
		return false
	}
	for part := range content.Items() {
		if !yield(part.Get("text").Str()) {
			return false
		}
	}
	return true
}

// MayEncryptReasoning reports whether a later request of the session may carry
// encrypted reasoning.
func (r *Request) MayEncryptReasoning() bool { return r.Protocol.Layout().Reasoning != "" }

// CarriesEncryptedReasoning reports whether the request replays reasoning that
// only the account which made it can read.
func (r *Request) CarriesEncryptedReasoning() bool {
	if !r.MayEncryptReasoning() {
		return false
	}

	if !r.mentions("encrypted_content") {
		return false
	}
	return r.history().Any(func(item rawjson.Value) bool { return item.Get("encrypted_content").IsSet() })
}
