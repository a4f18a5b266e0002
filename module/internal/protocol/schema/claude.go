package schema

import (
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// These are as in the schema transform of Anthropic's SDKs.
var (
	notInClaude = strings.Fields(`minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems
		uniqueItems contains minProperties maxProperties propertyNames patternProperties dependentRequired dependentSchemas not if then else`)
	claudeFormats = strings.Fields("date-time time date duration email hostname uri ipv4 ipv6 uuid")
)

// beyondClaude reports whether Claude refuses to enforce a constraint.
func beyondClaude(key string, v rawjson.Value) bool {
	return slices.Contains(notInClaude, key) || key == "minItems" && v.Float() > 1 || key == "format" && !slices.Contains(claudeFormats, v.Str())
}

// StrictForClaude reports whether Claude can enforce a schema as it is.
func StrictForClaude(root rawjson.Value) bool {
	return every(root, 0, func(s rawjson.Members) bool {
		for key, v := range s.Value.Fields() {
			if beyondClaude(key, v) || key == "oneOf" {
				return false
			}
		}
		return !isObject(s) || s.Get("additionalProperties") == "false"
	})
}

// ClosesMap reports whether a schema has an object made only of keys that it does
// not list. Claude's dialect would leave that nothing but {}.
func ClosesMap(root rawjson.Value) bool {
	return !every(root, 0, func(s rawjson.Members) bool {
		more := s.Get("additionalProperties")
		return s.Get("properties").IsSet() || more == "" || more == "false"
	})
}

// ForClaude returns a schema in Claude's dialect. Objects are closed, oneOf becomes
// anyOf, and what it cannot enforce moves to the description.
func ForClaude(root rawjson.Value) rawjson.Value {
	var e edit
	e.drop = func(key string, v rawjson.Value) bool {
		return beyondClaude(key, v) || key == "oneOf" || key == "description" || key == "additionalProperties"
	}
	e.add = func(dst []byte, s rawjson.Members, depth int) []byte {
		if isObject(s) {
			dst = rawjson.Extend(dst, `"additionalProperties":false`)
		}
		renames := s.Get("oneOf") != "" && s.Get("anyOf") == ""
		if renames {
			dst = rawjson.Extend(dst, `"anyOf":`)
			dst = append(e.apply(dst[:len(dst)-1], s.Get("oneOf"), depth+1), '}')
		}
		description := []byte(s.Text("description"))
		for key, v := range s.Value.Fields() {
			if beyondClaude(key, v) || key == "oneOf" && !renames {
				description = append(description, rawjson.Escape("\n"+key+": "+string(v))...)
			}
		}
		if len(description) == 0 {
			return dst
		}
		return rawjson.Extend(dst, `"description":"`+strings.TrimPrefix(string(description), `\n`)+`"`)
	}
	return rawjson.ValueOf(e.apply(make([]byte, 0, 2*len(root)), root, 0))
}
