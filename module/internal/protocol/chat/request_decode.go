package chat

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/openai"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

func (chat) DecodeRequest(r *ir.Request) {
	openai.ReadOptions(r)
	r.Limit = cmp.Or(r.Take("max_completion_tokens"), r.Take("max_tokens")).Count()
	reasoning := r.Take("reasoning").Members() // OpenRouter's spelling
	r.Effort = cmp.Or(r.Take("reasoning_effort"), reasoning.Get("effort")).Str()
	r.LeaveOutSet(reasoning, "enabled", "exclude", "max_tokens")
	r.Verbosity = r.Take("verbosity").Text()
	r.AddStops(r.Take("stop"))
	format := r.Take("response_format")
	r.SetFormat(format.Kind(), format.Get("json_schema"))

	if r.Take("n").Float() > 1 {
		r.Refuse("n above 1")
	}
	if r.Take("web_search_options") != "" {
		r.Refuse("web_search_options")
	}
	for modality := range r.Items(r.Take("modalities")) {
		if modality.Str() != "text" {
			r.Refuse("the modality " + r.Name(modality.Str()))
		}
	}

	for t := range r.Items(r.Take("tools")) {
		readTool(r, t.Members())
	}
	readToolChoice(r, r.Take("tool_choice").Members())
	for message := range r.History(r.Take("messages")) {
		m := message.Members()
		readMessage(r, m)
		r.Mark(m.Get("cache_control"))
	}
}

// toolOf returns the name in a tool, a call or a choice, and what stands beside it.
func toolOf(m rawjson.Members) (ir.ToolName, rawjson.Members) {
	kind, key := ir.Function, "function"
	if m.Str("type") == "custom" {
		kind, key = ir.Freeform, "custom"
	}
	spec := m.Get(key).Members()
	return ir.ToolName{Kind: kind, Name: spec.Str("name")}, spec
}

func toolName(m rawjson.Members) ir.ToolName {
	name, _ := toolOf(m)
	return name
}

func readTool(r *ir.Request, t rawjson.Members) {
	switch name, spec := toolOf(t); t.Str("type") {
	case "function", "":
		r.Offer(name, spec.Text("description"), spec.Get("parameters"), spec.Get("strict") == "true").Mark = r.NewMark(t.Get("cache_control"))
	case "custom":
		r.OfferFreeform(name, spec.Text("description"), spec.Get("format").Get("grammar"))
	default:
		r.LeaveOutHosted(t.Str("type"))
	}
}

func readToolChoice(r *ir.Request, choice rawjson.Members) {
	switch kind := choice.Str("type"); kind {
	case "function", "custom":
		r.Force(toolName(choice))
	case "allowed_tools":
		r.AllowOnly(choice.Get(kind), toolName)
	default:
		r.Choose(cmp.Or(kind, choice.Value.Str()))
	}
}

func readMessage(r *ir.Request, m rawjson.Members) {
	if m.Str("role") == "tool" {
		r.Answer(m.Str("tool_call_id"), false)
		r.AddContent(m.Get("content"), readPart)
		return
	}
	for _, field := range [...]string{"audio", "function_call"} {
		if m.Get(field).IsSet() {
			r.Refuse(field)
		}
	}
	r.LeaveOutSet(m, "name")
	details := m.Get("reasoning_details")
	for detail := range r.Items(details) {
		r.AddThought(detail.Get("data"))
	}
	for _, field := range reasoningFields {
		if m.Get(field).IsSet() && !details.IsSet() {
			r.LeaveOut("earlier_reasoning")
		}
	}
	r.Speak(m.Str("role"))
	r.AddContent(m.Get("content"), readPart)
	r.AddText(m.Text("refusal"))
	for item := range r.Items(m.Get("tool_calls")) {
		c := item.Members()
		name, spec := toolOf(c)
		r.AddCall(c.Str("id"), name, cmp.Or(spec.Get("arguments"), spec.Get("input")))
	}
}

func readPart(r *ir.Request, p rawjson.Members) {
	r.LeaveOutSet(p, "prompt_cache_breakpoint")
	switch kind := p.Str("type"); kind {
	case "text", "refusal":
		r.AddText(p.Text(kind))
	case "thinking": // Mistral's
		r.LeaveOut("earlier_reasoning")
	case "image_url":
		image := p.Get(kind).Members()
		r.AddFileAt(ir.File{Image: true, Detail: image.Text("detail")}, cmp.Or(image.Get("url"), image.Value).Text())
	case "file":
		openai.ReadDocument(r, p.Get(kind).Members())
	default:
		r.Refuse("content of type " + r.Name(kind))
	}
	r.Mark(p.Get("cache_control"))
}
