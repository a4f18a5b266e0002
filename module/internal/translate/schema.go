package translate

import (
	"maps"
	"slices"
)

// flattenSchema makes a tool's schema one that Anthropic accepts: an object,
// with no combinator at its root. The branches' properties are gathered, and
// the rule that relates them moves to the description, for the model to read.
func (r *request) flattenSchema(t *tool) {
	root := t.schema.members()
	properties, combined := root["properties"].members(), false
	for _, combinator := range []string{"allOf", "anyOf", "oneOf"} {
		branches := root.take(combinator)
		if branches == "" {
			continue
		}
		if t.strict {
			r.refuse("a strict tool with " + combinator + " at its root")
		}
		r.leaveOut(combinator)
		gatherProperties(properties, branches)
		t.description += escape("\n\nThe input must satisfy " + combinator + ": " + string(branches))
		combined = true
	}
	if !combined && root["type"] == `"object"` {
		return
	}
	root["type"], root["properties"] = `"object"`, properties.object()
	t.schema = root.object()
}

// gatherProperties adds the branches' properties. One on which they disagree
// may be anything, since no one branch may rule out another.
func gatherProperties(properties members, branches value) {
	for branch := range branches.items() {
		for name, schema := range branch.get("properties").fields() {
			if earlier, ok := properties[name]; ok && earlier != schema {
				schema = "{}"
			}
			properties[name] = schema
		}
	}
}

func (m members) object() value {
	var w writer
	w.object("")
	for _, key := range slices.Sorted(maps.Keys(m)) {
		w.str("", key).put(":").put(string(m[key]))
	}
	return value(w.end().buf)
}
