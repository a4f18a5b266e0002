package check

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// broken returns the keyword for which the json check fails a text, if any.
func broken(t *testing.T, schema, text string) string {
	err := JSON{}.Check(t.Context(), Request{JSON: true, Schema: json.RawMessage(schema)}, Answer{Text: text})
	return strings.TrimSuffix(strings.TrimPrefix(textOf(err), "the text does not fit the schema ("), ")")
}

func TestJSON(t *testing.T) {
	const notJSON = "the text is not JSON"
	asked, calls := Request{JSON: true}, []Call{{"read", "{}"}}
	for name, c := range map[string]struct {
		req    Request
		answer Answer
		want   string
	}{
		"not asked for":    {Request{}, Answer{Text: "Sure!"}, ""},
		"an object":        {asked, Answer{Text: " {\"a\":1}\n"}, ""},
		"prose":            {asked, Answer{Text: "Sure!"}, notJSON},
		"fenced":           {asked, Answer{Text: "```json\n{}\n```"}, notJSON},
		"two values":       {asked, Answer{Text: "{} {}"}, notJSON},
		"nothing":          {asked, Answer{}, notJSON},
		"a refusal":        {asked, Answer{Text: "No.", Refusal: true}, ""},
		"only calls":       {asked, Answer{Text: "\n", Calls: calls}, ""},
		"prose and a call": {asked, Answer{Text: "Sure!", Calls: calls}, notJSON},
		"a broken schema":  {Request{JSON: true, Schema: []byte(`{"type":7}`)}, Answer{Text: "Sure!"}, notJSON},
	} {
		if got := textOf(JSON{}.Check(t.Context(), c.req, c.answer)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTools(t *testing.T) {
	const unfit = "a call's arguments do not fit the tool's schema (required)"
	path := json.RawMessage(`{"type":"object","required":["path"]}`)
	tools := []Tool{
		{"read", path}, {"list", []byte(`{"type":"object"}`)}, {"patch", nil},
		{"twice", path}, {"twice", []byte(`{}`)}, {"costly", []byte(doubling("allOf", `{}`))},
	}
	read := Call{"read", `{"path":"a"}`}
	for name, c := range map[string]struct {
		req   Request
		calls []Call
		want  string
	}{
		"no call":                 {Request{}, nil, ""},
		"good calls":              {Request{MustCall: true, ForcedTool: "read"}, []Call{{"list", ""}, read, {"patch", "*** Begin"}}, ""},
		"a shared name":           {Request{}, []Call{{"twice", "{}"}}, ""},
		"not offered":             {Request{}, []Call{read, {"Read", "{}"}}, "a call names a tool that was not offered"},
		"cut arguments":           {Request{}, []Call{{"read", `{"path":`}}, "a call's arguments are not JSON"},
		"a second call unfit":     {Request{}, []Call{read, {"read", "{}"}}, unfit},
		"no arguments":            {Request{}, []Call{{"read", ""}}, unfit},
		"required":                {Request{MustCall: true}, nil, "a tool call was required, and none was made"},
		"another than the forced": {Request{ForcedTool: "list"}, []Call{read}, "the forced tool was not called"},
		"after a costly schema":   {Request{}, []Call{{"costly", "{}"}, {"read", "{"}}, "a call's arguments are not JSON"},
	} {
		c.req.Tools = tools
		if got := textOf(Tools{}.Check(t.Context(), c.req, Answer{Calls: c.calls})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if err := (Tools{}).Check(t.Context(), Request{Tools: tools, MustCall: true, ForcedTool: "read"}, Answer{Refusal: true}); err != nil {
		t.Errorf("a refusal: %v", err)
	}

	// Compiling these would use up the budget before the call was reached.
	var many []Tool
	for i := range 20_000 {
		many = append(many, Tool{fmt.Sprint("tool", i), path})
	}
	if got := textOf(Tools{}.Check(t.Context(), Request{Tools: many}, Answer{Calls: []Call{{"tool19999", "{}"}}})); got != unfit {
		t.Errorf("one call among many tools: got %q", got)
	}
}

// Each schema has texts in turn with the keyword that they break, if any.
func TestSchemas(t *testing.T) {
	const email = `"^(?!\\.)(?!.*\\.\\.)[\\w.]+@[a-z.]+$"`
	for name, c := range map[string][]string{
		"strict": {`{"type":"object","properties":{"unit":{"type":["string","null"],"enum":["F","C",null]}},"required":["unit"],"additionalProperties":false}`,
			`{"unit":null}`, "", `{"unit":"\u0043"}`, "", `{"unit":"K"}`, "enum", `{}`, "required", `{"unit":"C","x":1}`, "additionalProperties", `[]`, "type"},
		"root recursion": {`{"type":"object","properties":{"children":{"type":"array","items":{"$ref":"#"}}}}`,
			nest(`{"children":[`, `{}`, `]}`, 100), "", nest(`{"children":[`, `1`, `]}`, 100), "type"},
		"Pydantic": {`{"$defs":{"Node":{"properties":{"next":{"anyOf":[{"$ref":"#/$defs/Node"},{"type":"null"}],"default":null},"at":{"type":"string","format":"date-time"}},"type":"object"}},"$ref":"#/$defs/Node"}`,
			`{"next":{"next":null},"at":"2026-01-01T10:00:00"}`, "", `{"next":3}`, "anyOf"},
		"a discriminated union": {`{"oneOf":[{"properties":{"k":{"const":"a"}}},{"properties":{"k":{"const":"b"}}}],"discriminator":{"propertyName":"k"}}`,
			`{"k":"b"}`, "", `{"k":"c"}`, "oneOf", `{}`, "oneOf"},
		"Zod": {`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"to":{"type":"string","format":"email","pattern":` + email + `},"n":{"anyOf":[{"not":{}},{"type":"integer"}]},"pair":{"items":[{"type":"string"}]}}}`,
			`{"to":"a@b.c","n":1.0}`, "", `{"to":"a@b.c","n":"1"}`, "anyOf", `{"pair":[1]}`, "type"},
		"draft 4": {`{"$schema":"http://json-schema.org/draft-04/schema#","id":"x.json","definitions":{"n":{"minimum":0,"exclusiveMinimum":true}},"items":{"$ref":"#/definitions/n"}}`,
			`[1]`, "", `[0]`, "exclusiveMinimum"},
		"draft 6": {`{"$schema":"http://json-schema.org/draft-06/schema#","propertyNames":{"maxLength":1},"dependencies":{"a":["b"]}}`,
			`{"b":1}`, "", `{"secret":1}`, "propertyNames", `{"a":1}`, "dependencies"},
		"$defs in draft 7": {`{"$schema":"https://json-schema.org/draft-07/schema","$defs":{"n":{"const":1}},"items":{"$ref":"#/$defs/n"}}`,
			`[1,1.0,1e0]`, "", `[2]`, "const"},
		"2019": {`{"$schema":"https://json-schema.org/draft/2019-09/schema","allOf":[{"properties":{"a":true}}],"unevaluatedProperties":false,"dependentRequired":{"a":["a"]}}`,
			`{"a":1}`, "", `{"b":1}`, "false"},
		"2020": {`{"$schema":"https://json-schema.org/draft/2020-12/schema","prefixItems":[{"not":{"type":"null"}}],"items":false}`,
			`[1]`, "", `[null]`, "not", `[1,2]`, "false"},
		"nullable": {`{"$defs":{"s":{"type":"string"}},"properties":{"a":{"type":"string","enum":["x"],"nullable":true},"b":{"allOf":[{"$ref":"#/$defs/s"}],"nullable":true},"c":{"$ref":"#/$defs/s"},"nullable":{"type":"boolean"}}}`,
			`{"a":null,"b":null}`, "", `{"a":"y"}`, "enum", `{"a":null,"b":1}`, "type", `{"c":null}`, "type"},
		"numbers": {`{"items":{"multipleOf":0.01,"maximum":9223372036854775807},"uniqueItems":true}`,
			`[19.99,0.07,9007199254740992,9007199254740993]`, "", `[0.001]`, "multipleOf", `[9223372036854775808]`, "maximum", `[1,1.0]`, "uniqueItems",
			`[{"a":1,"b":2},{"b":2,"a":1}]`, "uniqueItems"},
		"a pattern":             {`{"pattern":"^\\w+$"}`, `"a_1"`, "", `"José"`, "", `"a b"`, "pattern"},
		"a lookahead, negated":  {`{"not":{"pattern":` + email + `},"maxLength":3}`, `"x"`, "", `"long"`, "maxLength"},
		"lookaheads as choices": {`{"oneOf":[{"type":"string","pattern":"^(?=a)"},{"type":"string","pattern":"^(?=b)"}]}`, `"a"`, "", `1`, "oneOf"},
		"a lookahead for names": {`{"patternProperties":{"^(?!x)":{"type":"string"}},"additionalProperties":{"type":"number"}}`, `{"a":"s","x":1}`, ""},
		"formats as choices":    {`{"oneOf":[{"format":"date"},{"format":"time"}]}`, `"2026-01-01"`, ""},
		"a dynamic reference":   {`{"$dynamicAnchor":"n","type":"array","items":{"$dynamicRef":"#n"}}`, `[[]]`, "", `1`, "type"},
		"an unknown type":       {`{"type":"OBJECT","required":["a"]}`, `{}`, ""},
		"a dangling reference":  {`{"$ref":"#/$defs/none","required":["a"]}`, `{}`, ""},
		"a division by zero":    {`{"$ref":"#/definitions/a","definitions":{"a":{"multipleOf":0}}}`, `1`, ""},
		"itself":                {`{"$ref":"#"}`, `{}`, ""},
		"a loop":                {`{"$defs":{"a":{"allOf":[{"$ref":"#/$defs/b"}]},"b":{"not":{"$ref":"#/$defs/a"}}},"$ref":"#/$defs/a"}`, `{}`, ""},
		"null":                  {`null`, `{}`, ""},
	} {
		for i := 1; i < len(c); i += 2 {
			if got := broken(t, c[0], c[i]); got != c[i+1] {
				t.Errorf("%s, %.60s: got %q, want %q", name, c[i], got, c[i+1])
			}
		}
	}
}

func TestNothingOutsideIsLoaded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a URL was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, outside := range []string{server.URL, "file://" + file, file, "other.json"} {
		for _, keyword := range []string{"$ref", "$schema", "$dynamicRef"} {
			if got := broken(t, fmt.Sprintf(`{%q:%q,"minimum":2}`, keyword, outside), `1`); got != "" {
				t.Errorf("%s %s: it compiled, and broke %s", keyword, outside, got)
			}
		}
	}
}
