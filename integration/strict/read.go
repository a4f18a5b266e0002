package strict

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/script"
)

func read(hit *script.Hit) *Prompt {
	p := &Prompt{Protocol: hit.Protocol(), Body: hit.Body, header: hit.Header, fields: gjson.Parse(hit.Body).Map()}
	switch p.Protocol {
	case script.Chat:
		p.readChat()
	case script.Responses:
		p.readResponses()
	case script.Messages:
		p.readMessages()
	}
	return p
}

// readContent adds a string or a list of blocks, as parts that are otherwise like in.
func (p *Prompt) readContent(in Part, content gjson.Result) {
	for i, value := range content.Array() {
		part, block := in, value.Map()
		part.block, part.Marked = i, block["cache_control"].IsObject()
		switch kind := block["type"].Str; kind {
		case "":
			part.Kind, part.Text = Text, value.String()
		case "text", "input_text", "output_text":
			part.Kind, part.Text = Text, block["text"].Str
		case "image":
			part.Kind, part.Text = Image, block["source"].Get("data").Str
		case "image_url", "input_image":
			part.Kind, part.Text = Image, cmp.Or(block["image_url"].Get("url").Str, block["image_url"].Str)
		case "thinking", "redacted_thinking":
			part.Kind, part.Text, part.Proof = Reasoning, block["thinking"].Str, cmp.Or(block["signature"].Str, block["data"].Str)
		case "tool_use":
			part.Kind, part.ID, part.Name, part.Text = ToolCall, block["id"].Str, block["name"].Str, block["input"].Get("@ugly").Raw
		case "tool_reference":
			part.Kind, part.Name = Reference, block["tool_name"].Str
		case "tool_addition":
			part.Kind, part.Name = Reference, block["tool"].Get("name").Str
			if definition := block["tool"].Get("definition"); definition.Exists() {
				part.Kind, part.Text = Other, definition.Raw
				p.readTool(definition, "", true)
			}
		case "tool_result":
			part.Role, part.Kind, part.ID = "tool", Result, block["tool_use_id"].Str
			p.Parts = append(p.Parts, part)
			p.readContent(part, block["content"])
			continue
		default:
			part.Kind, part.Text = Other, value.Raw
		}
		p.Parts = append(p.Parts, part)
	}
}

func (p *Prompt) readTool(value gjson.Result, namespace string, inPlace bool) {
	tool := value.Map()
	kind := cmp.Or(tool["type"].Str, "function")
	switch {
	case kind == "namespace":
		for _, member := range tool["tools"].Array() {
			p.readTool(member, tool["name"].Str, inPlace)
		}
		return
	case p.Protocol == script.Chat:
		tool = tool[kind].Map()
	}
	schema := tool["parameters"]
	if p.Protocol == script.Messages {
		schema = tool["input_schema"]
	}
	p.Tools = append(p.Tools, Tool{
		Type: kind, Namespace: namespace, Name: tool["name"].Str, Description: tool["description"].Str,
		InPlace: inPlace, schema: schema.Get("@ugly"), strict: tool["strict"].Bool(),
	})
}

func (p *Prompt) readMessages() {
	p.messages = p.fields["messages"].Array()
	p.readContent(Part{Role: "system", message: -1}, p.fields["system"])
	for i, message := range p.messages {
		p.readContent(Part{Role: message.Get("role").Str, message: i}, message.Get("content"))
	}
	for _, tool := range p.fields["tools"].Array() {
		name, deferred := tool.Get("name").Str, tool.Get("defer_loading").Bool()
		if !deferred || slices.ContainsFunc(p.Parts, func(part Part) bool { return part.Kind == Reference && part.Name == name }) {
			p.readTool(tool, "", deferred)
		}
	}
}

func (p *Prompt) readChat() {
	for _, tool := range p.fields["tools"].Array() {
		p.readTool(tool, "", false)
	}
	p.messages = p.fields["messages"].Array()
	for i, value := range p.messages {
		message := value.Map()
		role, calls := message["role"].Str, message["tool_calls"].Array()
		if reasoning := message["reasoning_content"].Str; reasoning != "" {
			p.Parts = append(p.Parts, Part{Role: role, Kind: Reasoning, Proof: reasoning, message: i})
		}
		in := Part{Role: role, ID: message["tool_call_id"].Str, message: i}
		if role == "tool" {
			in.Kind = Result
			p.Parts = append(p.Parts, in)
		}
		if len(calls) == 0 || message["content"].String() != "" {
			p.readContent(in, message["content"])
		}
		for j, call := range calls {
			if signature := call.Get(thoughtSignature).Str; signature != "" && !slices.Contains(placeholders, signature) {
				p.Parts = append(p.Parts, Part{Role: role, Kind: Reasoning, Proof: signature, message: i})
			}
			p.Parts = append(p.Parts, Part{Role: role, Kind: ToolCall, ID: call.Get("id").Str,
				Name: call.Get("function.name").Str, Text: call.Get("function.arguments").Str, message: i, block: j})
		}
	}
}

func (p *Prompt) readResponses() {
	for _, tool := range p.fields["tools"].Array() {
		p.readTool(tool, "", false)
	}
	p.readContent(Part{Role: "system", message: -1}, p.fields["instructions"])
	if !p.fields["input"].IsArray() {
		p.readContent(Part{Role: "user"}, p.fields["input"])
		return
	}
	p.messages = p.fields["input"].Array()
	for i, value := range p.messages {
		item := value.Map()
		part := Part{Role: "assistant", ID: item["call_id"].Str, message: i}
		switch item["type"].Str {
		case "", "message":
			part.Role, part.Phase = item["role"].Str, item["phase"].Str
			p.readContent(part, item["content"])
			continue
		case "reasoning":
			part.Kind, part.Proof = Reasoning, item["encrypted_content"].Str
		case "function_call", "custom_tool_call", "tool_search_call":
			part.Kind, part.Name, part.Text = ToolCall, item["name"].Str, cmp.Or(item["arguments"].String(), item["input"].Str)
		case "function_call_output", "custom_tool_call_output", "tool_search_output":
			part.Role, part.Kind, part.Text = "tool", Result, item["tools"].Raw
		default:
			part.Role, part.Kind, part.Text = item["role"].Str, Other, value.Raw
		}
		p.Parts = append(p.Parts, part)
		p.readContent(part, item["output"])
		for _, tool := range item["tools"].Array() {
			p.readTool(tool, "", true)
		}
	}
}
