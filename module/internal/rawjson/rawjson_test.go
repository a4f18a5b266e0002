package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycombo/caddy-combo/internal/property"
)

// agreesWithStandardLibrary checks the scan against encoding/json.
func agreesWithStandardLibrary(t rapid.TB, b []byte) {
	if got, want := Valid(b), json.Valid(b); got != want {
		t.Fatalf("Valid(%q) = %v", b, got)
	}
	var want map[string]json.RawMessage
	isObject := json.Unmarshal(b, &want) == nil && want != nil
	o, err := Parse(b)
	if errors.Is(err, errTooWide) {
		return
	}
	if (err == nil) != isObject {
		t.Fatalf("Parse(%q): %v", b, err)
	}
	if err != nil {
		return
	}
	if !bytes.Equal(o.Bytes(), b) || o.Len() != len(b) {
		t.Fatalf("%q came back as %q, of length %d", b, o.Bytes(), o.Len())
	}
	for key, value := range want {
		// The two differ in how they mend text that is not Unicode.
		if !strings.ContainsRune(key, '\ufffd') && !bytes.Equal(o.Raw(key), value) && !bytes.Contains(bytes.ToLower(b), []byte(`\ud`)) {
			t.Fatalf("in %q, %q is %q", b, key, o.Raw(key))
		}
	}
	v := ValueOf(b)
	members := v.Members()
	for key := range want {
		if v.Get(key) != o.Get(key) || members.Get(key) != o.Get(key) {
			t.Fatalf("in %q, %q is %q, %q and %q", b, key, v.Get(key), members.Get(key), o.Get(key))
		}
	}
	if kept := v.Without(nil, func(Value) bool { return false }); string(kept) != string(v) {
		t.Fatalf("%q was rewritten to %q", v, kept)
	}
	if left := v.Without(nil, func(member Value) bool { return len(member)%2 == 0 }); !json.Valid(left) {
		t.Fatalf("%q was cut to %q", v, left)
	}
	if edited := o.With("model", []byte("1")).Without("a").Bytes(); !json.Valid(edited) {
		t.Fatalf("%q was edited to %q", b, edited)
	}
}

func TestScanAgreesWithStandardLibrary(t *testing.T) {
	scalars := rapid.SampledFrom([]string{`0`, `-1.5e+3`, `true`, `false`, `null`, `""`, `"a"`, `"\u00e9\\"`, `"a long run of plain é text\n and \"more\" of it"`})
	space := rapid.SampledFrom([]string{"", "", " ", "\r\n\t"})
	var value func(t *rapid.T, kind, depth int) string
	value = func(t *rapid.T, kind, depth int) string {
		if kind > 1 || depth == 0 {
			return scalars.Draw(t, "scalar")
		}
		items := make([]string, rapid.IntRange(0, 3).Draw(t, "items"))
		for i := range items {
			if kind == 0 {
				items[i] = rapid.SampledFrom([]string{`"a":`, ` "b" : `, `"m\u006fdel":`}).Draw(t, "key")
			}
			items[i] += value(t, rapid.IntRange(0, 3).Draw(t, "kind"), depth-1) + space.Draw(t, "space")
		}
		return "{["[kind:kind+1] + strings.Join(items, ",") + "}]"[kind:kind+1]
	}
	property.Check(t, 5000, func(t *rapid.T) {
		b := []byte(space.Draw(t, "before") + value(t, 0, 3) + space.Draw(t, "after"))
		for range rapid.IntRange(0, 2).Draw(t, "damage") {
			b[rapid.IntRange(0, len(b)-1).Draw(t, "at")] = rapid.SampledFrom([]byte("\"\\{}[],:0eu.-\x00\x1f\x7f\xa2 !#")).Draw(t, "byte")
		}
		agreesWithStandardLibrary(t, b)
	})
}

func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	for place := range 40 {
		for c := range 256 {
			for _, lead := range []string{"", `\`} {
				text := strings.Repeat("x", place) + lead + string([]byte{byte(c)}) + strings.Repeat("y", 40)
				agreesWithStandardLibrary(t, []byte(`{"a":"`+text+`"}`))
			}
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, seed := range []string{`{"model":"a","messages":[{"content":"x\n\u00e9"}],"n":-1.5e3}`, ` { } `, `[[[`, `{"a":tru`, `{"a":1,}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		agreesWithStandardLibrary(t, b)
		if Valid(b) {
			for key, value := range ValueOf(b).Texts() {
				if len(key)+len(value) > 3*len(b) {
					t.Fatalf("%q has no string %q", b, value)
				}
			}
		}
	})
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	wide := func(n int) string { return "{" + strings.Repeat(`"a":1,`, n-1) + `"a":1}` }
	for body, want := range map[string]error{
		nested(MaxDepth): nil, nested(MaxDepth + 1): errTooDeep, strings.Repeat("[", 30<<20): errTooDeep,
		wide(MaxMembers): nil, wide(MaxMembers + 1): errTooWide,
		`{"model": "com`: errCut, ``: errCut, `[1]`: errNotObject, `{"a":1}x`: errSyntax,
	} {
		if _, err := Parse([]byte(body)); !errors.Is(err, want) {
			t.Errorf("%.20s (%d bytes): got %v, want %v", body, len(body), err, want)
		}
	}
}

func TestEdits(t *testing.T) {
	const body = "{ \"a\" : 1 ,\n \"b\": {\"c\": 2}, \"a\":3 }"
	for _, c := range []struct{ path, value, want string }{
		{"a", "9", "{ \"a\" : 9 ,\n \"b\": {\"c\": 2}}"},
		{"a", "", "{\n \"b\": {\"c\": 2}}"},
		{"b.c", `"x"`, "{ \"a\" : 1 ,\n \"b\": {\"c\": \"x\"}, \"a\":3 }"},
		{"b.c", "", "{ \"a\" : 1 ,\n \"b\": {}, \"a\":3 }"},
		{"new.deep", "true", body[:len(body)-1] + `,"new":{"deep":true}}`},
		{`x\.y`, "1", body[:len(body)-1] + `,"x.y":1}`},
		{"absent.deep", "", body},
	} {
		o, _ := Parse([]byte(body))
		var value []byte
		if c.value != "" {
			value = []byte(c.value)
		}
		edit, err := NewEdit(c.path, value)
		if err != nil {
			t.Fatal(err)
		}
		edited, err := edit.Apply(o)
		if got := string(edited.Bytes()); err != nil || got != c.want || string(o.Bytes()) != body {
			t.Errorf("%s = %s: got %q, %v; the original is now %q", c.path, c.value, got, err, o.Bytes())
		}
	}
	for _, path := range []string{"", "a..b", "a.*", "messages.#.role", ".a"} {
		if _, err := NewEdit(path, nil); err == nil {
			t.Errorf("the path %q was accepted", path)
		}
	}
}

func TestLookalikes(t *testing.T) {
	o, _ := Parse([]byte(`{"model":"a","MODEL":"b","m\u006fdel":"c","models":"d","x":{"model":"e"}}`))
	if got := fmt.Sprint(o.Lookalikes("model")); got != `["a" "b" "c"]` {
		t.Errorf("got %s", got)
	}
}

func TestTexts(t *testing.T) {
	got := maps.Collect(Value(`[{"a" : "x\n", "n": 1, "b": [{"c": "y:"}]}]`).Texts())
	if want := map[string]Text{"a": `x\n`, "c": "y:"}; !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTextAgreesWithStandardLibrary(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", " ", "é", `\n`, `\"`, `\\`, `\/`, `\b`, `\f`, `\t`, `\u0001`, `\u00E9`, `\ud83d`, `\ude00`})
	property.Check(t, 1000, func(t *rapid.T) {
		text := Text(strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces"), ""))
		var want, again string
		_ = json.Unmarshal([]byte(`"`+text+`"`), &want)
		err := json.Unmarshal(new(Writer).Str("", want).Bytes(), &again)
		inPlace := []byte(text)
		inPlace = TextOf(inPlace).AppendDecoded(inPlace[:0])
		if text.Decode() != want || string(slices.Collect(text.Runes())) != want || string(inPlace) != want || err != nil || again != want {
			t.Fatalf("%s: got %q, %q and %q; want %q", text, text.Decode(), inPlace, again, want)
		}
	})
}

func TestWriterKeepsLongOutputInOrder(t *testing.T) {
	w, want := new(Writer).Array(""), []string{}
	for _, size := range []int{1, pieceSize - 9, 20, pieceSize, pieceSize / 3, pieceSize / 3, pieceSize / 3, 5 * pieceSize, 0} {
		want = append(want, strings.Repeat(string(rune('a'+len(want))), size))
		w.Str("", want[len(want)-1])
	}
	var got []string
	if err := json.Unmarshal(w.EndArray().Bytes(), &got); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d strings, %v", len(got), err)
	}
}

func BenchmarkScan(b *testing.B) {
	for name, item := range map[string]string{
		"code":   `{"role":"user","content":"` + strings.Repeat(`\tif err := s.check(\"name\"); err != nil {\n\t\treturn err\n\t}\n`, 30) + `"}`,
		"base64": `"` + strings.Repeat("QUJD", 5000) + `"`,
		"vector": `[` + strings.Repeat("-0.0123456,", 1535) + `1]`,
		"keys":   `{"id":"call_1","type":"function","index":1,"function":{"name":"weather"}}`,
	} {
		body := []byte("[" + strings.Repeat(item+",", 400<<10/len(item)) + "1]")
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if !Valid(body) {
					b.Fatal("invalid")
				}
			}
		})
	}
}
