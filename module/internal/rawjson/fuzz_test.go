package rawjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// plainly decodes valid JSON with the standard library.
func plainly(t *testing.T, text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || !json.Valid([]byte(text)) {
		t.Fatalf("%q is not JSON: %v", text, err)
	}
	return value
}

// FuzzValue checks that members are read and removed as encoding/json would.
func FuzzValue(f *testing.F) {
	f.Add(`{"a":1, "b" : [2,{"a":"}"}],"\u0061":"x\"","c":null}`, "a")
	f.Add(`[ 1 , "a" ,[],null]`, `"a"`)
	f.Add(`[[`+strings.Repeat("-0.25,", 400)+`1],[2,{"a":"["}],[3,"]"],[4,[5]]]`, "")
	f.Fuzz(func(t *testing.T, text, key string) {
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) {
			return
		}
		v := ValueOf([]byte(text))
		same := func(what string, got Value, want any) {
			if got == "" && want != nil || got != "" && !reflect.DeepEqual(plainly(t, string(got)), want) {
				t.Fatalf("%s: got %s, want %v", what, got, want)
			}
		}
		if kept := v.Without(nil, func(Value) bool { return false }); string(kept) != string(v) {
			t.Fatalf("with nothing removed, got %s", kept)
		}
		switch want := plainly(t, text).(type) {
		case map[string]any:
			members := v.Members()
			for name, member := range want {
				same("Get "+name, v.Get(name), member)
				same("Members "+name, members.Get(name), member)
			}
			delete(want, key)
			same("Rewrite", ValueOf(v.Rewrite(nil, func(dst []byte, name string, member Value) []byte {
				if name == key {
					return dst
				}
				return append(dst, member...)
			})), want)
			if o, err := Parse([]byte(text)); err == nil {
				want[strings.ToValidUTF8(key, "")] = true
				same("With", ValueOf(o.Without(key).With(strings.ToValidUTF8(key, ""), []byte("true")).Bytes()), want)
			}
		case []any:
			items, set := slices.Collect(v.Items()), slices.DeleteFunc(slices.Clone(want), func(item any) bool { return item == nil })
			if len(items) != len(set) {
				t.Fatalf("got %d items, want %d", len(items), len(set))
			}
			for i, item := range items {
				same("Items", item, set[i])
			}
			same("Without", ValueOf(v.Without(nil, Value.IsString)), slices.DeleteFunc(want, func(item any) bool {
				_, isString := item.(string)
				return isString
			}))
		}
	})
}

// FuzzText checks escaping and decoding against encoding/json.
func FuzzText(f *testing.F) {
	f.Add(`a\n\"\u00e9\ud83d\ude00\ud83d\u0041\/`)
	f.Add("\x00\"é\\")
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) {
			return
		}
		if got := plainly(t, `"`+string(Escape(s))+`"`); got != s || Escape(s).Decode() != s {
			t.Fatalf("escaped, it reads as %q", got)
		}
		var want string
		if json.Unmarshal([]byte(`"`+s+`"`), &want) != nil {
			return
		}
		if got, runes := Text(s).Decode(), string(slices.Collect(Text(s).Runes())); got != want || runes != want {
			t.Fatalf("got %q and %q, want %q", got, runes, want)
		}
	})
}

// FuzzPattern checks that what fits a pattern is JSON that has the text it gives.
func FuzzPattern(f *testing.F) {
	f.Add([]byte(`{"n":1,"id":"x","d":{"text":"a"}}`), []byte(`{"n":22,"id":3,"d":{"text":"b\n"}}`))
	f.Fuzz(func(t *testing.T, learnt, next []byte) {
		if !json.Valid(learnt) {
			return
		}
		var p Pattern
		p.Learn(learnt, []string{"text"}, "n", "id")
		text, _, fits := p.Fits(next)
		if fits && (!json.Valid(next) || !text.IsString() || !bytes.Contains(next, []byte(text))) {
			t.Fatalf("it fits, with the text %s", text)
		}
	})
}

// FuzzCut checks that any text can be read, and that what is whole of JSON that
// was cut short reads as it did before.
func FuzzCut(f *testing.F) {
	f.Add(`{"a":[1,2,[3],"]"],"b":{"c":"\\"},"d":"\"","e":true}`, uint(30))
	f.Add(`[[`+strings.Repeat("-0.25,", 400)+`1],[2,{"a":"["}],"x"]`, uint(2410))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		members := func(v Value) (all []Value) {
			for _, member := range v.Fields() {
				all = append(all, member)
			}
			return slices.AppendSeq(all, v.Items())
		}
		whole, part := members(Value(text)), members(Value(text[:cut%uint(len(text)+1)]))
		if n := len(part) - 1; n > 0 && json.Valid([]byte(text)) && (n > len(whole) || !slices.Equal(part[:n], whole[:n])) {
			t.Fatalf("before the cut %q, after it %q", whole, part)
		}
	})
}
