package protocol

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// This file has the edits by which a request gives up something that its target
// refuses. Each takes the protocol that the Fit's body is in.

// request returns the body as a request in that protocol.
func (f *Fit) request(p Protocol) *Request {
	return newRequest(&Operation{Protocol: p}, f.Body)
}

// Instruct adds an instruction ahead of the request's own.
func (f *Fit) Instruct(p Protocol, instruction string) {
	f.Body = f.request(p).Instructed(instruction).Body
}

// InstructWithin is Instruct for a target that looks only at the conversation, and not at
// the instructions beside it. It reports whether there is a conversation to add to.
func (f *Fit) InstructWithin(p Protocol, instruction string) bool {
	layout := p.Layout()
	history := f.Get(layout.History)
	if !history.IsArray() || layout.NoSystemRole {
		return false
	}
	if len(layout.Instructions) == 0 {
		f.Instruct(p, instruction)
		return true
	}
	w := new(rawjson.Writer).Array("").Object("").Text("role", "system").Str("content", instruction).End()
	for item := range history.Items() {
		w.Raw("", item)
	}
	f.Body = f.Body.With(layout.History, w.EndArray().Bytes())
	return true
}

// OutputLimit returns the request's output limit, or zero if it has none.
func (f *Fit) OutputLimit(p Protocol) int { return f.request(p).Limit() }

// LowerLimit lowers an output limit that is above the ceiling, and reports whether it was.
func (f *Fit) LowerLimit(p Protocol, ceiling int) bool {
	r := f.request(p)
	if r.Limit() <= ceiling {
		return false
	}
	f.Body = r.WithLimit(func(limit int) int { return min(limit, ceiling) })
	return true
}

// ToolChoice is the key by which a request forces a call.
const ToolChoice = "tool_choice"

// ForcesCall reports whether the request makes the model call a tool.
func (f *Fit) ForcesCall() bool {
	choice := f.Get(ToolChoice)
	mode := cmp.Or(choice.Str(), cmp.Or(choice.Get("allowed_tools"), choice).Get("mode").Str(), choice.Kind())
	return mode != "" && mode != "auto" && mode != "none"
}

// AskForCall replaces a forced call by an instruction to make it. It reports whether
// the call is one that the client will see, which is not so for a tool that the
// provider runs.
func (f *Fit) AskForCall(p Protocol) (visible bool) {
	visible = f.request(p).Demands().MustCall
	choice := f.Get(ToolChoice)
	name := cmp.Or(choice.Get("function"), choice.Get("custom"), choice).Get("name").Str()

	// Whatever else the choice says, such as which tools are allowed, is kept.
	switch {
	case choice.Get("allowed_tools") != "":
		f.Set(ToolChoice+".allowed_tools", rawjson.ValueOf(choice.Get("allowed_tools").With(nil, "mode", `"auto"`)))
	case choice.Get("mode") != "":
		f.Set(ToolChoice+".mode", `"auto"`)
	case choice.Get("disable_parallel_tool_use") == "true":
		f.Set(ToolChoice, `{"type":"auto","disable_parallel_tool_use":true}`)
	default:
		f.Set(ToolChoice, "")
	}

	f.instructToCall(p, name)
	return visible
}

// AskForCallByOptions is AskForCall for a protocol that has CallOptions. It reports whether
// it did so. It does not if the call must be one of several that are named, since no check
// would hold the answer to those.
func (f *Fit) AskForCallByOptions(p Protocol) bool {
	path := p.Layout().CallOptions
	demands := f.request(p).Demands()
	namesSeveral := demands.ForcedTool == "" && f.Get(path).Lookalike("allowedFunctionNames").IsSet()
	if !demands.MustCall || namesSeveral {
		return false
	}
	f.Set(path, "")
	f.instructToCall(p, demands.ForcedTool)
	return true
}

// instructToCall tells the model to call the tool of that name, or any if the name is empty.
func (f *Fit) instructToCall(p Protocol, name string) {
	tool := "one of the tools"
	if name != "" {
		tool = "the tool " + string(rawjson.Quote(name))
	}
	f.Instruct(p, "In this turn you must call "+tool+". Do not answer in text.")
}

// Recast gives the messages of one role the nearest other: a developer's become the
// system's, and the system's become the user's, marked as instructions. If sparesLeading
// is set, the instructions that open the conversation stay. It reports whether any changed.
func (f *Fit) Recast(p Protocol, role string, sparesLeading bool) bool {
	key := p.Layout().History
	if !f.Get(key).IsArray() {
		return false
	}
	list := rawjson.NewList(f.Get(key))

	// Instructions that stand beside the conversation come ahead of its first message.
	beside := p.Layout().Instructions
	isFirst := beside == nil || !f.Get(beside[0]).IsSet()
	list.Skim("", nil, func(m *rawjson.Members) {
		isSpared := sparesLeading && isFirst
		isFirst = false
		if m.Str("role") != role || isSpared {
			return
		}
		list.Replace(func(dst []byte) []byte {
			if role == "developer" {
				return m.Value.With(dst, "role", `"system"`)
			}
			dst = append(dst, `{"role":"user","content":`...)
			dst = AppendMarked(dst, cmp.Or(m.Get("content"), `""`))
			return append(dst, '}')
		})
	})
	f.Store(key, list)
	return list.Changed()
}

// schemaKeys are the keys under which the protocols keep a tool's schema.
var schemaKeys = []string{"parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema"}

// IsSchemaKey reports whether a member of a tool is its schema.
func IsSchemaKey(key string) bool { return slices.Contains(schemaKeys, key) }

// toolWrappers are the keys under which a tool holds its definition, or other tools.
var toolWrappers = []string{"function", "custom", "tools", "functionDeclarations", "function_declarations"}

// maxToolDepth is how many lists and wrappers a tool's definition may be under.
const maxToolDepth = 5

// RewriteTools puts each member of each tool through rewrite, and reports whether that
// changed any. It includes the tools that the conversation offers.
func (f *Fit) RewriteTools(p Protocol, rewrite rawjson.Rewriter) (changed bool) {
	layout := p.Layout()
	for _, key := range layout.Tools {
		tools := f.Get(key)
		edited := appendTools(make([]byte, 0, len(tools)), tools, maxToolDepth, rewrite)
		if rawjson.ValueOf(edited) != tools {
			f.Body = f.Body.With(key, edited)
			changed = true
		}
	}

	if len(ToolLists(p, f.Body)) == 0 {
		return changed
	}
	history := rawjson.NewList(f.Get(layout.History))
	history.Skim("", nil, func(item *rawjson.Members) {
		tools := item.Get("tools")
		edited := rawjson.ValueOf(appendTools(nil, tools, maxToolDepth, rewrite))
		if edited != tools {
			history.Replace(func(dst []byte) []byte { return item.Value.With(dst, "tools", edited) })
		}
	})
	f.Store(layout.History, history)
	return changed || history.Changed()
}

func appendTools(dst []byte, tools rawjson.Value, depth int, rewrite rawjson.Rewriter) []byte {
	if depth == 0 {
		return append(dst, tools...)
	}
	return tools.Rewrite(dst, func(dst []byte, key string, v rawjson.Value) []byte {
		if tools.IsArray() || slices.Contains(toolWrappers, key) {
			return appendTools(dst, v, depth-1, rewrite)
		}
		return rewrite(dst, key, v)
	})
}

// ToolLists returns the lists of tools that items of a conversation offer.
func ToolLists(p Protocol, body rawjson.Object) []rawjson.Value {
	layout := p.Layout()
	history := body.Get(layout.History)
	if layout.ToolList == "" || !strings.Contains(string(history), `"tools"`) {
		return nil
	}
	var lists []rawjson.Value
	for item := range history.Items() {
		if tools := item.Get("tools"); tools.IsArray() {
			lists = append(lists, tools)
		}
	}
	return lists
}

// IsPrewarm reports whether a body asks only that its prompt be cached, and for no output.
func IsPrewarm(p Protocol, body rawjson.Object) bool {
	layout := p.Layout()
	if layout.ZeroLimitPrewarms {
		return body.Get(layout.Limits[0]) == "0"
	}
	if layout.Generates != "" && body.Get(layout.Generates) == "false" {
		return true
	}
	return body.Get("prompt_cache_options").Get("prewarm") == "true"
}
