package check

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// FuzzSchema checks that text which is not JSON fails, and that an answer which
// the plain validator accepts is never refused.
func FuzzSchema(f *testing.F) {
	f.Add(`{"type":"object","properties":{"a":{"enum":[1,"x"]},"b":{"pattern":"^a+$"}},"required":["a"],"additionalProperties":false}`, `{"a":1,"b":"aa"}`)
	f.Add(`{"$defs":{"n":{"oneOf":[{"type":"integer"},{"items":{"$ref":"#/$defs/n"},"type":"array","uniqueItems":true}]}},"$ref":"#/$defs/n"}`, `[1,[2]]`)
	f.Add(`{"not":{"const":{"a":[1]}},"if":{"minimum":3},"then":{"multipleOf":2}}`, `4`)
	f.Fuzz(func(t *testing.T, schema, text string) {
		if !json.Valid([]byte(schema)) {
			return
		}
		err := JSON{}.Check(t.Context(), Request{JSON: true, Schema: json.RawMessage(schema)}, Answer{Text: text})
		if !json.Valid([]byte(text)) {
			if err == nil {
				t.Fatal("it passed for JSON")
			}
			return
		}
		if err != nil && !inexact.MatchString(schema+" "+text) && plainlyFits(schema, text) {
			t.Fatal(err)
		}
	})
}

// inexact finds a number that a check reads as a double.
var inexact = regexp.MustCompile(`\d[.eE]|\d{40}`)

func plainlyFits(schema, text string) bool {
	document, _ := jsonschema.UnmarshalJSON(strings.NewReader(schema)) // both are valid
	value, _ := jsonschema.UnmarshalJSON(strings.NewReader(text))
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // which loads nothing
	if compiler.AddResource("mem:///schema", document) != nil {
		return false
	}
	compiled, err := compiler.Compile("mem:///schema")
	return err == nil && compiled.Validate(value) == nil
}
