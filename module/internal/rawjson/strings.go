package rawjson

import (
	"encoding/json"
	"iter"
)

// Texts yields every string value in valid JSON, at any depth, with the key
// that most recently preceded it.
func (v Value) Texts() iter.Seq2[string, Text] {
	return func(yield func(key string, value Text) bool) {
		var key string
		for b, i := readOnly(v), 0; i < len(b); i++ {
			if b[i] != '"' {
				continue
			}
			end, _ := stringEnd(b, i)
			if text := v[i:end].Text(); at(b, skipSpace(b, end)) == ':' {
				key = text.Decode()
			} else if !yield(key, text) {
				return
			}
			i = end - 1
		}
	}
}

// Strings is Texts, decoded.
func Strings(b []byte) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for key, text := range ValueOf(b).Texts() {
			if !yield(key, text.Decode()) {
				return
			}
		}
	}
}

// Quote returns s as a JSON string.
func Quote(s string) []byte {
	quoted, _ := json.Marshal(s) // a string always marshals
	return quoted
}
