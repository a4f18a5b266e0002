// Package schema knows the vendors' dialects of JSON Schema.
package schema

import (
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// maxDepth is how far down a schema is followed. Vendors allow ten levels.
const maxDepth = 24

// These keywords hold a schema or a list of them, and a table of them.
var (
	nesting = strings.Fields("items prefixItems additionalProperties anyOf oneOf allOf")
	tables  = strings.Fields("properties $defs definitions")
)

// every reports whether a schema and all within it pass a test.
func every(s rawjson.Value, depth int, test func(rawjson.Members) bool) bool {
	if depth > maxDepth || s.IsObject() && !test(s.Members()) {
		return false
	}
	fails := func(inner rawjson.Value) bool { return !every(inner, depth+1, test) }
	for key, v := range s.Fields() {
		if slices.Contains(nesting, key) && fails(v) {
			return false
		}
		if !slices.Contains(tables, key) {
			continue
		}
		for _, inner := range v.Fields() {
			if fails(inner) {
				return false
			}
		}
	}
	return !s.Any(fails)
}

// An edit says how one schema is to change.
type edit struct {
	drop func(key string, v rawjson.Value) bool
	add  func(dst []byte, s rawjson.Members, depth int) []byte
}

func (e edit) apply(dst []byte, s rawjson.Value, depth int) []byte {
	inner := func(dst []byte, _ string, v rawjson.Value) []byte { return e.apply(dst, v, depth+1) }
	switch {
	case depth > maxDepth:
		return append(dst, s...)
	case !s.IsObject():
		return s.Rewrite(dst, inner)
	}
	return e.add(s.Rewrite(dst, func(dst []byte, key string, v rawjson.Value) []byte {
		switch {
		case e.drop(key, v):
			return dst
		case slices.Contains(nesting, key):
			return inner(dst, key, v)
		case slices.Contains(tables, key):
			return v.Rewrite(dst, inner)
		}
		return append(dst, v...)
	}), s.Members(), depth)
}

func isObject(s rawjson.Members) bool {
	kind := s.Get("type")
	return kind == `"object"` || kind.Any(func(v rawjson.Value) bool { return v == `"object"` })
}

// LacksProperties reports whether a schema is of an object, and does not list them.
func LacksProperties(s rawjson.Members) bool { return isObject(s) && s.Get("properties") == "" }
