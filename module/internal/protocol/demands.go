package protocol

import (
	"cmp"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Demands are what a request requires of its answer.
type Demands struct {
	// JSON is whether it must be JSON, and Schema what that must fit, if anything.
	JSON   bool
	Schema rawjson.Value

	// Tools has each offered tool's schema, or "", by the name that a call gives.
	Tools map[string]rawjson.Value

	// MustCall is whether it must call a function, and ForcedTool which, if it says.
	MustCall   bool
	ForcedTool string
}

// format returns the form of output that the request asks for.
func (r *Request) format() (format rawjson.Value) {
	for _, path := range r.Protocol.Layout().Formats {
		format = cmp.Or(format, r.Body.Get(path[0]).Get(path[1:]...))
	}
	return format
}

// WantsPlainText reports whether nothing but the model shapes the answer's text,
// so that another could go on with it.
func (r *Request) WantsPlainText() bool {
	kind := r.format().Kind()
	return (kind == "" || kind == "text") &&
		!slices.ContainsFunc(r.Protocol.Layout().Binding, func(key string) bool { return r.Body.Get(key).IsSet() })
}

// WantsSeveral reports whether the request is for more than one answer.
func (r *Request) WantsSeveral() bool { return r.Body.Get("n").Count() > 1 }

// Demands reads them. The protocols nest a tool, a schema and a choice in
// different ways, but under the same few keys.
func (r *Request) Demands() Demands {
	format := r.format()
	d := Demands{
		JSON:   format.Kind() == "json_object" || format.Kind() == "json_schema",
		Schema: cmp.Or(format.Get("json_schema"), format).Get("schema"),
		Tools:  make(map[string]rawjson.Value),
	}
	onlyFunctions := true
	offer := func(tool rawjson.Value) {
		spec := cmp.Or(tool.Get("function"), tool.Get("custom"), tool)
		name, schema := spec.Get("name").Str(), cmp.Or(spec.Get("parameters"), spec.Get("input_schema"))
		if earlier, twice := d.Tools[name]; twice && earlier != schema { // in two namespaces, or defined anew
			schema = ""
		}
		d.Tools[name] = schema
		onlyFunctions = onlyFunctions && (schema != "" || tool.Kind() == "function" || tool.Kind() == "namespace")
	}
	offerAll := func(tools rawjson.Value) {
		for tool := range tools.Items() {
			offer(tool)
			for member := range tool.Get("tools").Items() {
				offer(member)
			}
		}
	}
	for _, key := range r.Protocol.Layout().Tools {
		offerAll(r.Body.Get(key))
	}
	for item := range r.history().Items() {
		offerAll(item.Get("tools"))
		for block := range item.Get("content").Items() {
			if added := block.Get("tool", "definition"); added != "" {
				offer(added)
			}
		}
	}

	// The use of a tool that the provider runs is no call that the client sees.
	choice := cmp.Or(r.Body.Get("tool_choice"), r.Body.Get("function_call"))
	mode := cmp.Or(choice.Str(), cmp.Or(choice.Get("allowed_tools"), choice).Get("mode").Str(), choice.Kind())
	if name := cmp.Or(choice.Get("function"), choice).Get("name").Str(); name != "" && (onlyFunctions || d.Tools[name] != "") {
		d.MustCall, d.ForcedTool = true, name
	} else {
		d.MustCall = onlyFunctions && (mode == "required" || mode == "any")
	}
	return d
}
