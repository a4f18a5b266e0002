package translate

import (
	"cmp"
	"slices"
	"strings"
)

// messagesBinding lists the fields that shape the answer, or where it may be
// computed, and have no counterpart.
var messagesBinding = []string{"compaction", "container", "inference_geo", "mcp_servers", "resumption", "thread"}

// messagesBuiltIn lists, less their dates, the tools that the client runs but
// only Claude knows how to call.
var messagesBuiltIn = []string{"bash_", "browser_", "computer_", "memory_", "text_editor_"}

func readMessages(r *request, m members) {
	r.stream = m.take("stream") == "true"
	r.limit = m.take("max_tokens").count()
	r.temperature, r.topP = m.take("temperature"), m.take("top_p")
	r.readStops(m.take("stop_sequences"))
	output := m.take("output_config")
	readThinking(r, m.take("thinking"), output.get("effort").str())
	r.leaveOutFields(output, "task_budget")
	if f := cmp.Or(output.get("format"), m.take("output_format")); f != "" {
		r.readFormat(f.kind(), f)
	}
	if r.format != nil {
		r.format.strict = true // Messages has no other kind
	}

	for t := range m.take("tools").items() {
		readMessagesTool(r, t)
	}
	readMessagesChoice(r, m.take("tool_choice"))
	r.say("system", r.readContent(m.take("system"), readMessagesPart))
	for message := range m.take("messages").items() {
		readMessagesMessage(r, message)
	}
	// Messages continues such a turn, where the others would begin a new one.
	if t := r.lastTurn(); t.role == roleAssistant && len(t.parts) > 0 && len(t.calls) == 0 {
		r.refuse("a prefilled assistant turn")
	}
	r.account(m, messagesBinding...)
}

func readMessagesTool(r *request, t value) {
	switch kind := t.kind(); {
	case kind == "" || kind == "custom":
		r.leaveOutFields(t, "allowed_callers", "cache_control", "defer_loading", "input_examples")
		r.offer(toolName{name: t.get("name").str()}, tool{
			description: t.get("description").text(),
			schema:      t.get("input_schema"),
			strict:      t.get("strict") == "true",
		})
	case slices.ContainsFunc(messagesBuiltIn, func(prefix string) bool { return strings.HasPrefix(kind, prefix) }):
		r.refuse("the tool type " + label(kind))
	default:
		r.leaveOut(label(kind))
	}
}

func readMessagesChoice(r *request, choice value) {
	r.sequential = choice.get("disable_parallel_tool_use") == "true"
	switch kind := choice.kind(); kind {
	case "tool":
		r.chooseTool(toolName{name: choice.get("name").str()})
	case "any":
		r.choice.mode = chooseRequired
	default:
		r.chooseMode(kind)
	}
}

func readMessagesMessage(r *request, message value) {
	who, content := message.get("role").str(), message.get("content")
	if !content.isArray() {
		r.say(who, r.readContent(content, readMessagesPart))
	}
	for b := range content.items() {
		switch kind := b.kind(); {
		case kind == "thinking" || kind == "redacted_thinking":
			r.recall(b.get("signature").str())
		case kind == "tool_use":
			r.addCall(b.get("id").str(), toolName{name: b.get("name").str()}, b.get("input").arguments())
		case kind == "tool_result":
			r.leaveOutFields(b, "cache_control")
			r.addResult(b.get("tool_use_id").str(), r.readContent(b.get("content"), readMessagesPart), b.get("is_error") == "true")
		case kind == "server_tool_use" || strings.HasSuffix(kind, "_tool_result"):
			r.leaveOut(label(kind)) // what the model made of a hosted tool is in its text
		default:
			r.say(who, readMessagesPart(r, nil, b))
		}
	}
}

func readMessagesPart(r *request, parts []part, b value) []part {
	r.leaveOutFields(b, "cache_control", "citations")
	switch kind := b.kind(); kind {
	case "text":
		return appendText(parts, b.get("text").text())
	case "image":
		return appendSource(r, parts, file{image: true}, b.get("source"))
	case "document":
		return appendMessagesDocument(r, parts, b)
	case "search_result":
		parts = appendText(appendText(parts, b.get("title").text()), b.get("source").text())
		return append(parts, r.readContent(b.get("content"), readInnerPart)...)
	case "tool_reference":
		return appendText(parts, toolsFound(r.names.alias(toolName{name: b.get("tool_name").str()})))
	default:
		r.refuse("content of type " + label(kind))
		return parts
	}
}

// readInnerPart reads what a document or search result is made of. It admits
// nothing that nests, so the depth of a request cannot multiply the work.
func readInnerPart(r *request, parts []part, b value) []part {
	if kind := b.kind(); kind != "text" && kind != "image" {
		r.refuse("nested content of type " + label(kind))
		return parts
	}
	return readMessagesPart(r, parts, b)
}

func appendMessagesDocument(r *request, parts []part, b value) []part {
	title, source := b.get("title").text(), b.get("source")
	parts = appendText(parts, b.get("context").text())
	if kind := source.kind(); kind == "text" || kind == "content" {
		content := cmp.Or(source.get("data"), source.get("content"))
		return append(appendText(parts, title), r.readContent(content, readInnerPart)...)
	}
	return appendSource(r, parts, file{name: title}, source)
}

func appendSource(r *request, parts []part, f file, source value) []part {
	if source.kind() != "base64" {
		return r.appendFile(parts, f, source.get("url").str())
	}
	f.mediaType, f.data = source.get("media_type").str(), source.get("data").str()
	return append(parts, part{file: &f})
}

func writeMessages(w *writer, r *request) {
	r.limit = cmp.Or(r.limit, int64(r.MaxTokens))
	w.object("").str("model", r.Model).int("max_tokens", r.limit).flag("stream", r.stream)
	if system := prose(r.system); !system.isBlank() {
		w.text("system", system)
	}
	writeMessagesTurns(w, r)
	writeMessagesTools(w, r)
	writeStops(w, "stop_sequences", r.stops)
	thinks, effort := writeThinking(w, r)
	writeMessagesSampling(w, r, thinks)
	writeOutputConfig(w, r, effort)
	if r.cache && r.quirks.cacheOnRequest {
		w.typed("cache_control", "ephemeral").end()
	}
	if r.verbosity != "" {
		r.leaveOut("verbosity")
	}
	w.end()
}

// writeMessagesTurns writes alternating messages, the last of them the user's.
func writeMessagesTurns(w *writer, r *request) {
	var speaker role
	speak := func(who role) {
		if speaker != "" && speaker != who {
			w.endArray().end()
		}
		if speaker != who {
			w.object("").text("role", text(who)).array("content")
		}
		speaker = who
	}
	ids := r.callIDs(maxID)
	w.array("messages")
	for _, t := range r.turns {
		parts := withoutBlanks(t.parts)
		if len(parts)+len(t.calls) == 0 {
			continue
		}
		speak(t.role)
		for _, s := range t.thoughts {
			writeMessagesThought(w, s)
		}
		writeMessagesParts(w, r, parts)
		for _, c := range t.calls {
			w.typed("", "tool_use").str("id", ids[c]).str("name", c.name).raw("input", c.input()).end()
		}
		for _, c := range t.calls {
			speak(roleUser)
			writeMessagesResult(w, r, c, ids[c])
		}
	}
	switch speaker {
	case "":
		r.refuse("a request without messages")
	case roleAssistant:
		// The client asked for a new turn, and this would be taken for a prefill.
		speak(roleUser)
		w.typed("", "text").text("text", "Continue.").end()
	}
	w.endArray().end().endArray()
}

// withoutBlanks drops the text that Anthropic refuses as a block.
func withoutBlanks(parts []part) []part {
	return slices.DeleteFunc(parts, func(p part) bool { return p.file == nil && p.text.isBlank() })
}

// input is the call's arguments as an object. If some model once wrote
// something else, that is shown as it was rather than end the conversation.
func (c *call) input() value {
	if object, ok := c.arguments.object(); ok {
		return object
	}
	return value(`{"invalid_arguments":"` + c.arguments + `"}`)
}

func writeMessagesThought(w *writer, s seal) {
	if s.Field == "data" {
		w.typed("", "redacted_thinking").str("data", s.Signature).end()
	} else {
		w.typed("", "thinking").str("thinking", s.Text).str("signature", s.Signature).end()
	}
}

func writeMessagesResult(w *writer, r *request, c *call, id string) {
	w.typed("", "tool_result").str("tool_use_id", id).flag("is_error", c.failed)
	if hasFile(c.result) {
		writeMessagesParts(w.array("content"), r, withoutBlanks(c.result))
		w.endArray()
	} else {
		w.text("content", prose(c.result))
	}
	w.end()
}

func writeMessagesParts(w *writer, r *request, parts []part) {
	for _, p := range parts {
		switch f := p.file; {
		case f == nil:
			w.typed("", "text").text("text", p.text)
		case f.image:
			if f.detail != "" && f.detail != "auto" {
				r.leaveOut("detail")
			}
			writeSource(w.typed("", "image"), f)
		case f.url == "" && f.mediaType != pdf:
			r.refuse("a document that is neither PDF nor text")
		default:
			writeSource(w.typed("", "document").optional("title", f.name), f)
		}
		w.end()
	}
}

func writeSource(w *writer, f *file) {
	if f.url != "" {
		w.typed("source", "url").str("url", f.url).end()
	} else {
		w.typed("source", "base64").str("media_type", f.mediaType).str("data", f.data).end()
	}
}

func writeMessagesTools(w *writer, r *request) {
	if len(r.tools) == 0 {
		return
	}
	w.array("tools")
	for _, t := range r.tools {
		r.flattenSchema(t)
		w.object("").str("name", t.alias).optional("description", t.description)
		w.raw("input_schema", t.schema).flag("strict", t.strict).end()
	}
	w.endArray()
	switch {
	case r.choice.alias != "":
		w.typed("tool_choice", "tool").str("name", r.choice.alias)
	case r.choice.mode == chooseRequired:
		w.typed("tool_choice", "any")
	case r.choice.mode != "" || r.sequential:
		w.typed("tool_choice", string(cmp.Or(r.choice.mode, chooseAuto)))
	default:
		return
	}
	w.flag("disable_parallel_tool_use", r.sequential && r.choice.mode != chooseNone).end()
}

func writeMessagesSampling(w *writer, r *request, thinks bool) {
	if thinks || thinksAdaptively(r.Model) {
		r.leaveOutSampling()
	}
	if r.temperature.float() > 1 {
		r.temperature = "1"
		r.leaveOut("temperature_above_1")
	}
	if r.temperature != "" && r.topP != "" && isClaude(r.Model) {
		r.topP = "" // Claude takes one or the other
		r.leaveOut("top_p")
	}
	w.raw("temperature", r.temperature).raw("top_p", r.topP)
}

func writeOutputConfig(w *writer, r *request, effort text) {
	if r.format == nil && effort == "" {
		return
	}
	w.object("output_config").optional("effort", effort)
	if f := r.format; f != nil {
		if f.schema == "" {
			r.refuse("JSON output without a schema")
		}
		if f.description != "" {
			r.leaveOut("format.description")
		}
		w.typed("format", "json_schema").raw("schema", f.schema).end()
	}
	w.end()
}
