package translate

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// value is a piece of valid JSON, read in place. Null and absent are both "".
// Reading one as the wrong type gives that type's zero.
type value string

// text is the inside of a JSON string, still escaped. Prose passes through in
// this form: it is never decoded, and pieces of it can be joined, even when an
// upstream has split a surrogate pair between them.
type text string

// view reads data without copying it. Whatever outlives the call that was
// given data must be cloned.
func view(data []byte) value {
	data = bytes.TrimSpace(data)
	return value(unsafe.String(unsafe.SliceData(data), len(data)))
}

func (v value) isObject() bool { return v != "" && v[0] == '{' }
func (v value) isArray() bool  { return v != "" && v[0] == '[' }
func (v value) isString() bool { return len(v) > 1 && v[0] == '"' }

// isSet reports whether v says anything: false, zero and empty do not.
func (v value) isSet() bool {
	if v.isObject() || v.isArray() {
		return strings.TrimSpace(string(v[1:len(v)-1])) != ""
	}
	return v != "" && v != "false" && v != "0" && v != `""`
}

func (v value) each(yield func(string, value) bool) {
	gjson.Result{Type: gjson.JSON, Raw: string(v)}.ForEachRaw(func(key, raw string) bool {
		return raw == "null" || yield(key, value(raw))
	})
}

func (v value) fields() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if v.isObject() {
			v.each(yield)
		}
	}
}

func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		if v.isArray() {
			v.each(func(_ string, item value) bool { return yield(item) })
		}
	}
}

func (v value) get(name string) value {
	for key, field := range v.fields() {
		if key == name {
			return field
		}
	}
	return ""
}

func (v value) first() value {
	for item := range v.items() {
		return item
	}
	return ""
}

func (v value) text() text {
	if !v.isString() {
		return ""
	}
	return text(v[1 : len(v)-1])
}

func (v value) str() string { return v.text().decode() }

// kind is the "type" that tags nearly every object of the three protocols.
func (v value) kind() string { return v.get("type").str() }

// count reads a number of tokens, bounded so that sums cannot overflow.
func (v value) count() int64 { return int64(min(max(v.float(), 0), 1<<40)) }

func (v value) float() float64 {
	if v == "" {
		return 0
	}
	f, _ := strconv.ParseFloat(string(v), 64)
	return f
}

// arguments reads a call's arguments, which should be JSON inside a string but
// from some servers are the object itself.
func (v value) arguments() text {
	if v.isString() {
		return v.text()
	}
	return escape(string(v))
}

// members is an object whose fields are ticked off as they are read, so that
// the rest can be accounted for.
type members map[string]value

func (v value) members() members {
	m := members{}
	for key, field := range v.fields() {
		m[key] = field
	}
	return m
}

func (m members) take(name string) value {
	v := m[name]
	delete(m, name)
	return v
}

func (t text) decode() string {
	if strings.IndexByte(string(t), '\\') < 0 {
		return string(t)
	}
	return gjson.Parse(`"` + string(t) + `"`).Str
}

func (t text) isBlank() bool { return strings.TrimSpace(t.decode()) == "" }

// object parses t as a JSON object, and returns it on one line. Nobody has
// checked JSON that came inside a string, so this must not recurse, and
// encoding/json's scanner does not.
func (t text) object() (value, bool) {
	var out bytes.Buffer
	if json.Compact(&out, []byte(t.decode())) != nil {
		return "", false
	}
	v := value(out.String())
	return v, v.isObject()
}

func escape(s string) text { return text(appendEscaped(nil, s)) }

func appendEscaped(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, '\\', 'n')
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
