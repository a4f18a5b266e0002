package translate

import (
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// An emptyFieldsFix takes the fields that hold nothing out of the earlier answers.
//
// OpenAI's SDKs send an answer back as they have parsed it, with fields such as
// "refusal": null and "annotations": []. A strict server refuses those. They all go at
// once, since such a server may name only one at a time.
type emptyFieldsFix struct{}

func findEmptyFields(p *Prepared, r *failure.Refusal) []fix {
	if r.Says(failure.OfNull) || (r.Says(failure.Unsupported) && slices.ContainsFunc(p.emptyFields(), r.Mentions)) {
		return []fix{emptyFieldsFix{}}
	}
	return nil
}

// isEmptyField reports whether a field of a message holds nothing, and so can go. The
// content stays, since some servers require it even when it is null.
func isEmptyField(key string, v rawjson.Value) bool {
	isNull := v == "" || v == "null" // Fields gives a null as "", and Rewrite as it is written.
	return key != "content" && (isNull || (v.IsArray() && !v.IsSet()))
}

func isAnswer(message rawjson.Value) bool { return message.Get("role").Str() == "assistant" }

// emptyFields returns the names of the first few empty fields in the earlier answers.
func (p *Prepared) emptyFields() []string {
	// An SDK has a handful, and each name costs a search of the error.
	const maxNames = 16
	var names []string
	for message := range p.Body.Get(p.Protocol.Layout().History).Items() {
		if !isAnswer(message) {
			continue
		}
		for key, v := range message.Fields() {
			if len(names) < maxNames && isEmptyField(key, v) && !slices.Contains(names, key) {
				names = append(names, key)
			}
		}
	}
	return names
}

func (emptyFieldsFix) apply(p *Prepared) bool {
	key := p.Protocol.Layout().History
	return p.edit(func(fit *protocol.Fit) bool {
		history := fit.Get(key)
		if !history.IsArray() {
			return false
		}
		edited := history.Rewrite(make([]byte, 0, len(history)), appendWithoutEmptyFields)
		if len(edited) == len(history) {
			return false
		}
		fit.Body = fit.Body.With(key, edited)
		return true
	})
}

// appendWithoutEmptyFields appends a message, less its empty fields if it is an answer.
func appendWithoutEmptyFields(dst []byte, _ string, message rawjson.Value) []byte {
	if !isAnswer(message) {
		return append(dst, message...)
	}
	return message.Rewrite(dst, func(dst []byte, key string, v rawjson.Value) []byte {
		if isEmptyField(key, v) {
			return dst
		}
		return append(dst, v...)
	})
}

func (emptyFieldsFix) name() string { return "empty_fields" }
