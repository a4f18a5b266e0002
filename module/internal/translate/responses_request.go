package translate

import (
	"cmp"
	"slices"
	"strings"
)

// responsesBinding lists the fields that shape the answer and have no
// counterpart. Most name something that only the provider has stored.
var responsesBinding = []string{
	"background", "conversation", "image", "moderation", "previous_response_id", "prompt", "top_logprobs",
}

// responsesBuiltIn lists the tools that the client runs but only OpenAI's
// models know how to call. Without one, an agent could not act at all.
var responsesBuiltIn = []string{"apply_patch", "computer", "computer_use_preview", "local_shell", "shell"}

// responsesHostedItems lists what hosted tools leave in a history. What the
// model made of it is in the message that follows.
var responsesHostedItems = []string{"code_interpreter_call", "file_search_call", "mcp_list_tools", "web_search_call"}

var toolSearch = toolName{kind: searchTool, name: "tool_search"}

func readResponses(r *request, m members) {
	r.readOpenAIOptions(m)
	r.limit = m.take("max_output_tokens").count()
	reasoning, output := m.take("reasoning"), m.take("text")
	r.effort = reasoning.get("effort").str()
	r.leaveOutFields(reasoning, "context", "mode")
	r.verbosity = output.get("verbosity").text()
	r.readFormat(output.get("format").kind(), output.get("format"))
	for include := range m.take("include").items() {
		if strings.HasSuffix(include.str(), "logprobs") {
			r.refuse("logprobs")
		} else if include.str() != "reasoning.encrypted_content" {
			r.leaveOut("include")
		}
	}

	readResponsesTools(r, m.take("tools"))
	r.say("system", r.readContent(m.take("instructions"), readResponsesPart))
	input := m.take("input")
	r.say("user", appendText(nil, input.text()))
	for item := range input.items() {
		readResponsesItem(r, item)
	}
	readResponsesChoice(r, m.take("tool_choice"))

	// A stored conversation explains whatever else seemed wrong with the input.
	if m["previous_response_id"].isSet() {
		r.refused = "previous_response_id"
	}
	r.account(m, responsesBinding...)
}

// responsesToolName reads the name in a tool, a call or a choice.
func responsesToolName(v value) toolName {
	name := toolName{namespace: v.get("namespace").str(), name: v.get("name").str()}
	switch v.kind() {
	case "custom", "custom_tool_call":
		name.kind = freeformTool
	case "tool_search", "tool_search_call":
		return toolSearch
	}
	return name
}

// maxNamespace bounds what is repeated in the name of each tool of a namespace.
const maxNamespace = 256

// readResponsesTools offers a list of tools, and returns their aliases.
func readResponsesTools(r *request, tools value) (aliases []string) {
	for t := range tools.items() {
		if t.kind() != "namespace" {
			aliases = append(aliases, readResponsesTool(r, t, "", ""))
			continue
		}
		// A namespace's description is given once, with its first tool.
		namespace, about := t.get("name").str(), t.get("description").text()
		if len(namespace) > maxNamespace {
			r.refuse("an overlong namespace")
			continue
		}
		for member := range t.get("tools").items() {
			aliases = append(aliases, readResponsesTool(r, member, namespace, about))
			about = ""
		}
	}
	return slices.DeleteFunc(aliases, func(alias string) bool { return alias == "" })
}

func readResponsesTool(r *request, spec value, namespace string, about text) (alias string) {
	name, t := responsesToolName(spec), readFunction(spec)
	name.namespace = namespace
	t.description = prose(appendText(appendText(nil, about), t.description))
	r.leaveOutFields(spec, "allowed_callers", "async", "defer_loading", "output_schema")
	switch kind := spec.kind(); {
	case kind == "function", kind == "tool_search" && spec.get("execution").str() == "client":
		r.offer(name, t)
	case kind == "custom":
		r.offerFreeform(name, t.description, spec.get("format"))
	case kind == "namespace", slices.Contains(responsesBuiltIn, kind):
		r.refuse("the tool type " + kind)
		return ""
	default:
		r.leaveOut(label(kind))
		return ""
	}
	return r.names.alias(name)
}

func readResponsesChoice(r *request, choice value) {
	switch kind := choice.kind(); kind {
	case "function", "custom", "tool_search":
		r.chooseTool(responsesToolName(choice))
	case "allowed_tools":
		r.allowOnly(choice, responsesToolName)
	default:
		r.chooseMode(cmp.Or(kind, choice.str()))
	}
}

func readResponsesItem(r *request, item value) {
	m := item.members()
	id := m["call_id"].str()
	switch kind := m["type"].str(); kind {
	case "message", "":
		r.say(m["role"].str(), r.readContent(m["content"], readResponsesPart))
	case "agent_message": // from one of Codex's agents to another; its text says which
		r.say("user", r.readContent(m["content"], readResponsesPart))
	case "reasoning":
		r.recall(m["encrypted_content"].str())
	case "function_call":
		r.addCall(id, responsesToolName(item), m["arguments"].arguments())
	case "custom_tool_call":
		r.addCall(id, responsesToolName(item), freeformArguments(m["input"].text()))
	case "function_call_output", "custom_tool_call_output":
		r.addResult(id, r.readContent(m["output"], readResponsesPart), false)
	case "tool_search_call", "tool_search_output":
		readToolSearch(r, m)
	case "additional_tools":
		readResponsesTools(r, m["tools"])
	case "configuration_update":
		r.effort = cmp.Or(m["reasoning"].get("effort").str(), r.effort)
		r.verbosity = cmp.Or(m["text"].get("verbosity").text(), r.verbosity)
	default:
		if slices.Contains(responsesHostedItems, kind) {
			r.leaveOut(kind)
		} else {
			r.refuse("an input item of type " + label(kind))
		}
	}
}

// readToolSearch reads a search or its output. The tools that were found join
// the offer, as no other protocol can define a tool in a result.
func readToolSearch(r *request, m members) {
	id, found := m["call_id"].str(), readResponsesTools(r, m["tools"])
	switch {
	case id == "" || m["execution"].str() == "server":
		r.leaveOut("tool_search")
	case m["type"].str() == "tool_search_call":
		r.addCall(id, toolSearch, m["arguments"].arguments())
	default:
		r.addResult(id, []part{{text: toolsFound(found...)}}, false)
	}
}

func toolsFound(aliases ...string) text {
	return escape("Tools now available: " + cmp.Or(strings.Join(aliases, ", "), "none"))
}

func readResponsesPart(r *request, parts []part, p value) []part {
	r.leaveOutFields(p, "prompt_cache_breakpoint")
	switch kind := p.kind(); kind {
	case "input_text", "output_text", "text":
		return appendText(parts, p.get("text").text())
	case "refusal":
		return appendText(parts, p.get("refusal").text())
	case "input_image":
		return r.appendFile(parts, file{image: true, detail: p.get("detail").text()}, p.get("image_url").str())
	case "input_file":
		return r.appendDocument(parts, p)
	default:
		r.refuse("content of type " + label(kind))
		return parts
	}
}

func writeResponses(w *writer, r *request) {
	if len(r.stops) > 0 {
		r.refuse("stop sequences")
	}
	w.object("").str("model", r.Model)
	if len(r.turns) == 0 {
		r.turns = []*turn{{role: roleSystem, parts: r.system}} // input may not be empty
	} else {
		w.optional("instructions", prose(r.system))
	}
	w.array("input")
	ids := r.callIDs(maxID)
	for _, t := range r.turns {
		writeResponsesTurn(w, t, ids)
	}
	w.endArray()
	writeResponsesTools(w, r)
	writeResponsesOptions(w, r)
	w.end()
}

func writeResponsesTurn(w *writer, t *turn, ids map[*call]string) {
	for _, s := range t.thoughts {
		writeResponsesReasoning(w, s)
	}
	if len(t.parts) > 0 {
		w.typed("", "message").text("role", text(t.role))
		if t.role == roleAssistant {
			// Only a string is taken everywhere without an id and a status.
			w.text("content", prose(t.parts))
		} else {
			writeResponsesParts(w, "content", t.parts)
		}
		w.end()
	}
	for _, c := range t.calls {
		w.typed("", "function_call").str("call_id", ids[c]).str("name", c.name).text("arguments", c.arguments).end()
	}
	for _, c := range t.calls {
		w.typed("", "function_call_output").str("call_id", ids[c])
		if hasFile(c.result) {
			writeResponsesParts(w, "output", c.output())
		} else {
			w.text("output", prose(c.output()))
		}
		w.end()
	}
}

func writeResponsesReasoning(w *writer, s seal) {
	// With neither its encrypted nor its plain content, an item would be looked
	// up by its id, and nothing was stored.
	if s.Signature == "" && s.Field != "content" {
		return
	}
	w.typed("", "reasoning").optional("id", escape(s.ID)).optional("encrypted_content", escape(s.Signature)).array("summary")
	if s.Field == "content" {
		w.endArray().array("content").typed("", "reasoning_text").str("text", s.Text).end()
	} else if s.Text != "" {
		w.typed("", "summary_text").str("text", s.Text).end()
	}
	w.endArray().end()
}

func writeResponsesParts(w *writer, key string, parts []part) {
	w.array(key)
	for _, p := range parts {
		switch f := p.file; {
		case f == nil:
			w.typed("", "input_text").text("text", p.text)
		case f.image:
			w.typed("", "input_image").str("image_url", f.location()).text("detail", cmp.Or(f.detail, "auto"))
		case f.url != "":
			w.typed("", "input_file").str("file_url", f.url)
		default:
			w.typed("", "input_file").text("filename", f.filename()).str("file_data", f.location())
		}
		w.end()
	}
	w.endArray()
}

func writeResponsesTools(w *writer, r *request) {
	if len(r.tools) == 0 {
		return
	}
	w.array("tools")
	for _, t := range r.tools {
		// Here alone, a tool is strict unless it says otherwise.
		writeFunction(w.typed("", "function"), t).bool("strict", t.strict).end()
	}
	w.endArray()
	if r.choice.alias != "" {
		w.typed("tool_choice", "function").str("name", r.choice.alias).end()
	} else {
		w.optional("tool_choice", text(r.choice.mode))
	}
}

func writeResponsesOptions(w *writer, r *request) {
	writeOpenAIOptions(w, r)
	w.bool("store", false) // the client's protocol has no way to refer to a stored response
	if r.limit > 0 {
		w.int("max_output_tokens", max(r.limit, r.quirks.leastLimit))
	}
	if r.effort != "" || r.showThought {
		w.object("reasoning").optional("effort", escape(r.effort))
		if r.showThought {
			w.text("summary", "auto")
		}
		w.end().raw("include", `["reasoning.encrypted_content"]`)
	}
	if r.format == nil && r.verbosity == "" {
		return
	}
	w.object("text").optional("verbosity", r.verbosity)
	if f := r.format; f != nil && f.schema != "" {
		writeSchema(w.typed("format", "json_schema"), f).end()
	} else if f != nil {
		w.typed("format", "json_object").end()
	}
	w.end()
}
