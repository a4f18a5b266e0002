package schema

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// WrapperKey is the one property of the object that Wrap puts around a schema.
const WrapperKey = "value"

var (
	// notAtRoot are the keywords that OpenAI refuses at the root, even of an object.
	notAtRoot = []string{"anyOf", "oneOf", "allOf", "enum", "not"}

	// shaping are the other keywords that say what kind of value a schema is of.
	shaping = []string{"type", "$ref", "const", "items", "prefixItems", "properties"}

	// onlyAtRoot are the keywords that stay at the root when a schema is wrapped.
	onlyAtRoot = []string{"$schema", "$id", "$defs", "definitions"}
)

// NeedsWrapping reports whether a schema's root is anything but a plain object, such as an
// array, a string or a choice. Many providers take no other for their output.
func NeedsWrapping(root rawjson.Value) bool {
	s := root.Members()
	has := func(key string) bool { return s.Get(key) != "" }
	if slices.ContainsFunc(notAtRoot, has) {
		return true
	}
	return s.Str("type") != "object" && slices.ContainsFunc(shaping, has)
}

// Wrap returns the schema of an object whose one property has the given schema.
func Wrap(root rawjson.Value) rawjson.Value {
	// OpenAI follows only references to the root and to its definitions. So a schema that
	// refers to itself becomes a definition.
	var name string
	if refersToItself(root) {
		name = unusedName(root.Get("$defs"))
		root = withRootAt(root, "#/$defs/"+name)
	}
	inner := rawjson.ValueOf(root.Rewrite(nil, func(dst []byte, key string, v rawjson.Value) []byte {
		if slices.Contains(onlyAtRoot, key) {
			return dst
		}
		return append(dst, v...)
	}))
	definitions := root.Get("$defs")
	if name != "" {
		definitions = rawjson.ValueOf(definitions.With(nil, name, inner))
		inner = rawjson.Value(`{"$ref":"#/$defs/` + name + `"}`)
	}

	w := rawjson.NewWriter(len(root)+128).Typed("", "object")
	w.Object("properties").Raw(WrapperKey, inner).End()
	w.Array("required").Text("", WrapperKey).EndArray()
	w.Bool("additionalProperties", false)
	w.Raw("$schema", root.Get("$schema")).Raw("$id", root.Get("$id"))
	w.Raw("$defs", definitions).Raw("definitions", root.Get("definitions"))
	return w.End().Value()
}

// isSelfReference reports whether a keyword refers to the root, or to a part of the root
// that is not among its definitions.
func isSelfReference(key string, v rawjson.Value) bool {
	if key != "$ref" {
		return false
	}
	pointer := v.Str()
	isDefinition := strings.HasPrefix(pointer, "#/$defs/") || strings.HasPrefix(pointer, "#/definitions/")
	return pointer == "#" || (strings.HasPrefix(pointer, "#/") && !isDefinition)
}

func refersToItself(root rawjson.Value) bool {
	return !every(root, 0, func(s rawjson.Members) bool { return !isSelfReference("$ref", s.Get("$ref")) })
}

// unusedName returns a name that none of the definitions has.
func unusedName(definitions rawjson.Value) string {
	taken := maps.Collect(definitions.Fields())
	for n := 0; ; n++ {
		name := "root" + strconv.Itoa(n)
		if _, isTaken := taken[name]; !isTaken {
			return name
		}
	}
}

// withRootAt returns a schema whose references to itself lead to that pointer instead.
func withRootAt(root rawjson.Value, pointer string) rawjson.Value {
	redirect := edit{
		drop: isSelfReference,
		add: func(dst []byte, s rawjson.Members, _ int) []byte {
			if !isSelfReference("$ref", s.Get("$ref")) {
				return dst
			}
			return rawjson.Extend(dst, `"$ref":`+string(rawjson.Quote(pointer+s.Str("$ref")[1:])))
		},
	}
	return rawjson.ValueOf(redirect.apply(nil, root, 0))
}
