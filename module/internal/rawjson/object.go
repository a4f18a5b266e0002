package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// MaxMembers is the most top-level members that an Object may have.
const MaxMembers = 4096

var (
	errNotObject = errors.New("the JSON is not an object")
	errTooWide   = fmt.Errorf("the JSON has more than %d top-level keys", MaxMembers)
)

// Object is a JSON object cut into its top-level members, which are slices of
// the bytes it was parsed from. It is immutable: an edit returns a new Object
// that shares every member it did not touch.
type Object struct {
	// open and close are the braces, with the white space around them.
	open  []byte
	close []byte

	members []*member
}

// A member is one key and its value. Its JSON is before, value and after, end to end.
type member struct {
	// key is the key with its escapes undone.
	key string

	// before is the key as it was written, with its colon and white space.
	before string
	value  string

	// after is the white space that follows the value.
	after string

	// notes is nil unless Parse checked the value, as an array that might be long.
	notes *notes
}

// Parse checks b and finds its members in one pass.
func Parse(b []byte) (Object, error) { return parse(b, span{}) }

// A span is where a value is among some bytes.
type span struct{ start, end int }

// parse is Parse, but does not check a member's value that is at the trusted span.
func parse(b []byte, trusted span) (Object, error) {
	i := skipSpace(b, 0)
	if at(b, i) != '{' {
		// If it is not even JSON, that is the more useful thing to say.
		if _, err := valueEnd(b, i, MaxDepth, nil); err != nil {
			return Object{}, err
		}
		return Object{}, errNotObject
	}
	i++
	o := Object{open: b[:i], members: make([]*member, 0, 8)}
	more := at(b, skipSpace(b, i)) != '}'
	for more {
		if len(o.members) == MaxMembers {
			return Object{}, errTooWide
		}
		key := skipSpace(b, i)
		afterKey, value, ok := keyEnd(b, key)
		if !ok {
			return Object{}, syntaxError(b, value)
		}
		end := trusted.end
		var noted *notes
		if value != trusted.start {
			if at(b, value) == '[' && len(b)-value >= longValue {
				noted = &notes{origin: value}
			}
			var err error
			end, err = valueEnd(b, value, MaxDepth-1, noted)
			if err != nil {
				return Object{}, err
			}
		}
		next := skipSpace(b, end)
		o.members = append(o.members, &member{
			key:    ValueOf(b[key:afterKey]).Str(),
			before: view(b[i:value]),
			value:  view(b[value:end]),
			after:  view(b[end:next]),
			notes:  noted,
		})
		i = next
		more = at(b, i) == ','
		if more {
			i++
		}
	}
	o.close = b[i:]
	i = skipSpace(b, i)
	if at(b, i) != '}' {
		return Object{}, syntaxError(b, i)
	}
	i = skipSpace(b, i+1)
	if i != len(b) {
		return Object{}, syntaxError(b, i)
	}
	return o, nil
}

// find returns a member, or nil. Of a repeated key the last counts, as it does for
// most parsers.
func (o Object) find(key string) *member {
	for i := len(o.members) - 1; i >= 0; i-- {
		if o.members[i].key == key {
			return o.members[i]
		}
	}
	return nil
}

// Raw returns the JSON of a member, or nil.
func (o Object) Raw(key string) []byte {
	if m := o.find(key); m != nil {
		return readOnly(m.value)
	}
	return nil
}

// Get returns a member.
func (o Object) Get(key string) Value {
	if m := o.find(key); m != nil {
		return valueOf(m.value)
	}
	return ""
}

// Fields yields the members in order, repeats and nulls too.
func (o Object) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, m := range o.members {
			if !yield(m.key, valueOf(m.value)) {
				return
			}
		}
	}
}

// Lookalikes returns every value that some parser could take for key's: its
// repeats, and its spellings in another letter case.
func (o Object) Lookalikes(key string) []Value {
	var values []Value
	for _, m := range o.members {
		if strings.EqualFold(m.key, key) {
			values = append(values, valueOf(m.value))
		}
	}
	return values
}

// With returns o with key set to the JSON value. The key's repeats and its
// spellings in another letter case are removed, so that every parser reads the
// new value.
func (o Object) With(key string, value []byte) Object {
	set := &member{key: key, value: view(bytes.TrimSpace(value))}
	members := make([]*member, 0, len(o.members)+1)
	placed := false
	for _, m := range o.members {
		switch {
		case m.key == key && !placed:
			set.before = m.before
			set.after = m.after
			members = append(members, set)
			placed = true
		case !strings.EqualFold(m.key, key):
			members = append(members, m)
		}
	}
	if !placed {
		set.before = string(Quote(key)) + ":"
		members = append(members, set)
	}
	o.members = members
	return o
}

// Without returns o less the keys, in any letter case.
func (o Object) Without(keys ...string) Object {
	o.members = slices.DeleteFunc(slices.Clone(o.members), func(m *member) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(m.key, key) })
	})
	return o
}

var comma = []byte{','}

// Pieces returns slices that, end to end, are the object's JSON.
func (o Object) Pieces() [][]byte {
	pieces := append(make([][]byte, 0, 3*len(o.members)+2), o.open)
	for i, m := range o.members {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		pieces = append(pieces, readOnly(m.before), readOnly(m.value))
		if m.after != "" {
			pieces = append(pieces, readOnly(m.after))
		}
	}
	return append(pieces, o.close)
}

// Len returns the length of the object's JSON.
func (o Object) Len() int {
	n := len(o.open) + len(o.close) + max(0, len(o.members)-1)
	for _, m := range o.members {
		n += len(m.before) + len(m.value) + len(m.after)
	}
	return n
}

// Bytes returns a copy of the object's JSON.
func (o Object) Bytes() []byte {
	b := append(make([]byte, 0, o.Len()), o.open...)
	for i, m := range o.members {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, m.before...)
		b = append(b, m.value...)
		b = append(b, m.after...)
	}
	return append(b, o.close...)
}
