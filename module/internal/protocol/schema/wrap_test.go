package schema

import (
	"testing"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

func TestOnlyAPlainObjectNeedsNoWrapping(t *testing.T) {
	for root, want := range map[rawjson.Value]bool{
		``:                               false,
		`{}`:                             false,
		`{"type":"object"}`:              false,
		`{"type":"array"}`:               true,
		`{"type":["object","null"]}`:     true,
		`{"enum":["a"]}`:                 true,
		`{"$ref":"#/$defs/a"}`:           true,
		`{"type":"object","anyOf":[{}]}`: true,
	} {
		if NeedsWrapping(root) != want {
			t.Errorf("%s needs wrapping: want %t", root, want)
		}
	}
}

func TestWrappedSchemaKeepsItsReferences(t *testing.T) {
	wrapper := func(inner, beside rawjson.Value) rawjson.Value {
		return `{"type":"object","properties":{"value":` + inner + `},"required":["value"],"additionalProperties":false` + beside + `}`
	}
	for root, want := range map[rawjson.Value]rawjson.Value{
		`{"type":"string"}`: wrapper(`{"type":"string"}`, ``),
		`{"items":{"$ref":"#/$defs/a"},"$defs":{"a":{}}}`: wrapper(`{"items":{"$ref":"#/$defs/a"}}`, `,"$defs":{"a":{}}`),
		`{"items":{"$ref":"#"},"$defs":{"root0":{"$ref":"#/items"}}}`: wrapper(`{"$ref":"#/$defs/root1"}`,
			`,"$defs":{"root0":{"$ref":"#/$defs/root1/items"},"root1":{"items":{"$ref":"#/$defs/root1"}}}`),
	} {
		if got := Wrap(root); got != want {
			t.Errorf("%s is wrapped as\n%s, want\n%s", root, got, want)
		}
	}
}
