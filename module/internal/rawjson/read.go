package rawjson

import (
	"encoding/json"
	"iter"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// View opens b for queries without copying it. Strings read from the result
// may share b's memory: clone any that must outlive it.
func View(b []byte) gjson.Result {
	return gjson.Parse(unsafe.String(unsafe.SliceData(b), len(b)))
}

// Filled reports whether v is a string, an array or an object that is not empty.
func Filled(v gjson.Result) bool {
	if v.Type == gjson.JSON {
		return strings.Trim(v.Raw, "{}[] \t\r\n") != ""
	}
	return v.Str != ""
}

// Items yields the elements of an array, and nothing for any other value.
func Items(array gjson.Result) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		if array.IsArray() {
			array.ForEach(func(_, item gjson.Result) bool { return yield(item) })
		}
	}
}

// Strings yields every string value in valid JSON, at any depth, with the key
// that most recently preceded it.
func Strings(b []byte) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		var key string
		for i := 0; i < len(b); i++ {
			if b[i] != '"' {
				continue
			}
			end, _ := stringEnd(b, i)
			if text := View(b[i:end]).Str; at(b, skipSpace(b, end)) == ':' {
				key = text
			} else if !yield(key, text) {
				return
			}
			i = end - 1
		}
	}
}

// Quote returns s as a JSON string.
func Quote(s string) []byte {
	quoted, _ := json.Marshal(s) // a string always marshals
	return quoted
}
