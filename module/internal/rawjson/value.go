package rawjson

import (
	"bytes"
	"iter"
	"math"
	"strconv"
	"strings"
	"unsafe"
)

// A Value is a piece of JSON, read in place. Reading one never fails:
//
//   - A null and an absent value are both "".
//   - Reading a value as the wrong type gives that type's zero.
//   - Of a repeated key, the last counts.
//   - Of JSON that was cut short, the members that are whole can be read.
type Value string

// ValueOf reads b without copying it. Clone whatever must outlive b.
func ValueOf(b []byte) Value { return valueOf(view(bytes.TrimSpace(b))) }

// valueOf returns trimmed JSON as a Value.
func valueOf(raw string) Value {
	if raw == "null" {
		return ""
	}
	return Value(raw)
}

// view returns b as a string without copying it. The string changes if b does.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// readOnly returns the bytes of s without copying them. Nothing may write to them.
func readOnly[S ~string](s S) []byte { return unsafe.Slice(unsafe.StringData(string(s)), len(s)) }

// IsValid reports whether v is one JSON value. It is for a Value made from unchecked text.
func (v Value) IsValid() bool { return Valid(readOnly(v)) }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v != "" && v[0] == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v != "" && v[0] == '[' }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return len(v) > 1 && v[0] == '"' }

// IsSet reports whether v is anything but absent, null, false, 0, "", [] or {}.
func (v Value) IsSet() bool {
	if v.IsObject() || v.IsArray() {
		// An empty one has only its closing bracket left.
		return len(strings.TrimSpace(string(v[1:]))) > 1
	}
	return v != "" && v != "false" && v != "0" && v != `""`
}

// Fields yields the members of an object in order, repeats and nulls too.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.IsObject() {
			v.each(yield)
		}
	}
}

// Items yields the elements of an array that are not null.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.IsArray() {
			v.each(func(_ string, item Value) bool { return item == "" || yield(item) })
		}
	}
}

// First returns the first element of an array that is not null.
func (v Value) First() Value {
	for item := range v.Items() {
		return item
	}
	return ""
}

// Last returns the last element of an array that is not null.
func (v Value) Last() (last Value) {
	for item := range v.Items() {
		last = item
	}
	return last
}

// Any reports whether an element of an array passes the test. Nulls are not tested.
func (v Value) Any(test func(Value) bool) bool {
	for item := range v.Items() {
		if test(item) {
			return true
		}
	}
	return false
}

// Get returns the value that the keys lead to, through nested objects.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		var found Value
		for key, member := range v.Fields() {
			if key == name {
				found = member
			}
		}
		v = found
	}
	return v
}

// Kind returns the "type" that tags nearly every object of the protocols.
func (v Value) Kind() string { return v.Get("type").Str() }

// Text returns the inside of a string, still escaped.
func (v Value) Text() Text {
	if !v.IsString() {
		return ""
	}
	return Text(v[1 : len(v)-1])
}

// Str returns a string's content.
func (v Value) Str() string { return v.Text().Decode() }

// Float returns a number.
func (v Value) Float() float64 {
	// An error from ParseFloat holds a copy of its input, so what is plainly no number is not passed to it.
	const longestNumber = 64
	if v == "" || len(v) > longestNumber {
		return 0
	}
	if v[0] != '-' && !isDigit(v[0]) {
		return 0
	}
	f, _ := strconv.ParseFloat(string(v), 64)
	return f
}

// Count returns a number of things, bounded so that sums cannot overflow. The number
// may be in quotes, since Gemini and servers written in Python take either.
func (v Value) Count() int64 {
	const maxCount = 1 << 40
	if v == "" {
		return 0
	}
	// Nearly every count is a short integer, which is quicker to read as one.
	if len(v) < 10 && isDigit(v[0]) {
		if n, err := strconv.Atoi(string(v)); err == nil {
			return int64(n)
		}
	}
	number := v.Float()
	if v.IsString() {
		number, _ = strconv.ParseFloat(strings.TrimSpace(v.Str()), 64) // Other text counts as zero.
	}
	if math.IsNaN(number) {
		return 0
	}
	return int64(min(max(number, 0), maxCount))
}
