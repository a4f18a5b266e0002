package translate

import (
	"cmp"
	"slices"
	"strings"
)

// chatBinding lists the fields that shape the answer and have no counterpart.
// The second line is the constrained decoding of vLLM and llama.cpp.
var chatBinding = []string{
	"audio", "function_call", "functions", "logit_bias", "logprobs", "moderation", "top_logprobs",
	"grammar", "guided_choice", "guided_grammar", "guided_json", "guided_regex", "json_schema", "structured_outputs",
}

func readChat(r *request, m members) {
	r.readOpenAIOptions(m)
	r.limit = cmp.Or(m.take("max_completion_tokens"), m.take("max_tokens")).count()
	reasoning := m.take("reasoning") // OpenRouter's spelling
	r.effort = cmp.Or(m.take("reasoning_effort"), reasoning.get("effort")).str()
	r.leaveOutFields(reasoning, "enabled", "exclude", "max_tokens")
	r.verbosity = m.take("verbosity").text()
	r.readStops(m.take("stop"))
	format := m.take("response_format")
	r.readFormat(format.kind(), format.get("json_schema"))

	if m.take("n").float() > 1 {
		r.refuse("n above 1")
	}
	if m.take("web_search_options") != "" {
		r.refuse("web_search_options")
	}
	for modality := range m.take("modalities").items() {
		if modality.str() != "text" {
			r.refuse("the modality " + label(modality.str()))
		}
	}

	for t := range m.take("tools").items() {
		readChatTool(r, t)
	}
	readChatChoice(r, m.take("tool_choice"))
	for message := range m.take("messages").items() {
		readChatMessage(r, message)
	}
	r.account(m, chatBinding...)
}

func (r *request) readStops(stops value) {
	if stop := stops.text(); stop != "" {
		r.stops = append(r.stops, stop)
	}
	for stop := range stops.items() {
		if stop.text() != "" {
			r.stops = append(r.stops, stop.text())
		}
	}
}

// chatToolName reads the name in a tool, a call or a choice.
func chatToolName(v value) toolName {
	if v.kind() == "custom" {
		return toolName{kind: freeformTool, name: v.get("custom").get("name").str()}
	}
	return toolName{name: v.get("function").get("name").str()}
}

func readChatTool(r *request, t value) {
	switch kind := t.kind(); kind {
	case "function", "":
		r.offer(chatToolName(t), readFunction(t.get("function")))
	case "custom":
		spec := t.get("custom")
		r.offerFreeform(chatToolName(t), spec.get("description").text(), spec.get("format").get("grammar"))
	default:
		r.leaveOut(label(kind))
	}
}

func readChatChoice(r *request, choice value) {
	switch kind := choice.kind(); kind {
	case "function", "custom":
		r.chooseTool(chatToolName(choice))
	case "allowed_tools":
		r.allowOnly(choice.get("allowed_tools"), chatToolName)
	default:
		r.chooseMode(cmp.Or(kind, choice.str()))
	}
}

func readChatMessage(r *request, message value) {
	m := message.members()
	who, parts := m["role"].str(), r.readContent(m["content"], readChatPart)
	if who == "tool" {
		r.addResult(m["tool_call_id"].str(), parts, false)
		return
	}
	for _, field := range []string{"audio", "function_call"} {
		if m[field].isSet() {
			r.refuse(field)
		}
	}
	if m["name"].isSet() {
		r.leaveOut("name")
	}
	for detail := range m["reasoning_details"].items() {
		r.recall(detail.get("data").str())
	}
	if !m["reasoning_details"].isSet() && cmp.Or(m["reasoning_content"], m["reasoning"]).isSet() {
		r.leaveOut("earlier_reasoning")
	}
	r.say(who, appendText(parts, m["refusal"].text()))
	for c := range m["tool_calls"].items() {
		name, arguments := chatToolName(c), c.get("function").get("arguments").arguments()
		if name.kind == freeformTool {
			arguments = freeformArguments(c.get("custom").get("input").text())
		}
		r.addCall(c.get("id").str(), name, arguments)
	}
}

func readChatPart(r *request, parts []part, p value) []part {
	r.leaveOutFields(p, "cache_control", "prompt_cache_breakpoint")
	switch kind := p.kind(); kind {
	case "text", "refusal":
		return appendText(parts, p.get(kind).text())
	case "image_url":
		image := p.get("image_url")
		return r.appendFile(parts, file{image: true, detail: image.get("detail").text()}, cmp.Or(image.get("url"), image).str())
	case "file":
		return r.appendDocument(parts, p.get("file"))
	default:
		r.refuse("content of type " + label(kind))
		return parts
	}
}

func writeChat(w *writer, r *request) {
	w.object("").str("model", r.Model).array("messages")
	if len(r.system) > 0 {
		writeChatMessage(w, r, roleSystem, r.system)
	}
	ids := r.callIDs(cmp.Or(r.quirks.callIDLength, maxID))
	var files []part // from tool results, which cannot hold them
	for _, t := range r.turns {
		if t.role == roleUser {
			writeChatMessage(w, r, roleUser, slices.Concat(files, t.parts))
			files = nil
			continue
		}
		writeChatMessage(w, r, roleUser, files)
		files = nil
		if t.role == roleSystem {
			writeChatMessage(w, r, roleSystem, t.parts)
			continue
		}
		writeChatAssistant(w, r, t, ids)
		files = writeChatResults(w, t, ids)
	}
	writeChatMessage(w, r, roleUser, files)
	w.endArray()
	writeChatTools(w, r)
	writeChatOptions(w, r)
	w.end()
}

func writeChatMessage(w *writer, r *request, who role, parts []part) {
	if len(parts) == 0 {
		return
	}
	w.object("").text("role", text(who))
	if !hasFile(parts) {
		w.text("content", prose(parts)).end()
		return
	}
	w.array("content")
	for _, p := range parts {
		switch f := p.file; {
		case f == nil:
			w.typed("", "text").text("text", p.text).end()
		case f.image:
			w.typed("", "image_url").object("image_url").str("url", f.location()).optional("detail", f.detail).end().end()
		case f.url != "":
			r.refuse("a document given by URL")
		default:
			w.typed("", "file").object("file").text("filename", f.filename()).str("file_data", f.location()).end().end()
		}
	}
	w.endArray().end()
}

// unsigned is what Gemini accepts as the signature of another model's call.
const unsigned = "skip_thought_signature_validator"

func writeChatAssistant(w *writer, r *request, t *turn, ids map[*call]string) {
	w.object("").text("role", "assistant")
	if len(t.parts) > 0 {
		w.text("content", prose(t.parts))
	} else {
		w.raw("content", "null")
	}
	writeChatReasoning(w, r, t)
	if len(t.calls) == 0 {
		w.end()
		return
	}
	signatures := map[string]string{}
	if r.quirks.needsSignature {
		signatures[t.calls[0].id] = unsigned
	}
	for _, s := range t.thoughts {
		if s.Signature != "" {
			signatures[s.ID] = s.Signature
		}
	}
	w.array("tool_calls")
	for _, c := range t.calls {
		w.typed("", "function").str("id", ids[c]).object("function").str("name", c.name).text("arguments", c.arguments).end()
		if signature := signatures[c.id]; signature != "" {
			w.object("extra_content").object("google").str("thought_signature", signature).end().end()
		}
		w.end()
	}
	w.endArray().end()
}

// writeChatReasoning gives reasoning back in the spelling that it came in,
// since servers refuse the others.
func writeChatReasoning(w *writer, r *request, t *turn) {
	for _, field := range chatReasoningFields {
		var thought strings.Builder
		for _, s := range t.thoughts {
			if s.Field == field {
				thought.WriteString(s.Text)
			}
		}
		if thought.Len() > 0 || field == "reasoning_content" && r.quirks.needsReasoning && len(t.calls) > 0 {
			w.str(field, thought.String())
		}
	}
	if !slices.ContainsFunc(t.thoughts, func(s seal) bool { return len(s.Details) > 0 }) {
		return
	}
	w.array("reasoning_details")
	for _, s := range t.thoughts {
		for _, detail := range s.Details {
			w.raw("", value(detail))
		}
	}
	w.endArray()
}

// writeChatResults returns the files in the results, for a user message to show.
func writeChatResults(w *writer, t *turn, ids map[*call]string) (files []part) {
	for _, c := range t.calls {
		output := c.output()
		if hasFile(output) {
			files = append(files, part{text: "Attached to the result of " + text(ids[c]) + ":"})
			files = append(files, slices.DeleteFunc(slices.Clone(output), func(p part) bool { return p.file == nil })...)
			output = append(slices.Clip(output), part{text: "See the attachment in the next user message."})
		}
		w.object("").text("role", "tool").str("tool_call_id", ids[c]).text("content", prose(output)).end()
	}
	return files
}

func writeChatTools(w *writer, r *request) {
	if len(r.tools) == 0 {
		return
	}
	w.array("tools")
	for _, t := range r.tools {
		writeFunction(w.typed("", "function").object("function"), t).flag("strict", t.strict).end().end()
	}
	w.endArray()
	if r.choice.alias != "" {
		w.typed("tool_choice", "function").object("function").str("name", r.choice.alias).end().end()
	} else {
		w.optional("tool_choice", text(r.choice.mode))
	}
}

func writeChatOptions(w *writer, r *request) {
	writeOpenAIOptions(w, r)
	if r.stream && !r.quirks.noStreamOptions {
		w.object("stream_options").bool("include_usage", true).end()
	}
	if r.limit > 0 && r.quirks.completionTokens {
		w.int("max_completion_tokens", r.limit)
	} else if r.limit > 0 {
		w.int("max_tokens", r.limit)
	}
	writeStops(w, "stop", r.stops)
	w.optional("reasoning_effort", escape(r.effort))
	if r.quirks.verbosity {
		w.optional("verbosity", r.verbosity)
	} else if r.verbosity != "" {
		r.leaveOut("verbosity")
	}
	if f := r.format; f != nil && f.schema != "" {
		writeSchema(w.typed("response_format", "json_schema").object("json_schema"), f).end().end()
	} else if f != nil {
		w.typed("response_format", "json_object").end()
	}
}

func writeStops(w *writer, key string, stops []text) {
	if len(stops) == 0 {
		return
	}
	w.array(key)
	for _, stop := range stops {
		w.text("", stop)
	}
	w.endArray()
}
