package chat

import (
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/openai"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// EncodeRequest implements protocol.Protocol.
func (chat) EncodeRequest(w *rawjson.Writer, r *ir.Request) {
	r.AssignIDs(idLimit(r.Quirks))
	r.MarkEnd()
	w.Object("").Str("model", r.Model)
	writeHistory(w, r)
	writeTools(w, r)
	writeSearchOptions(w, r)
	writeOptions(w, r)
	w.End()
}

func writeHistory(w *rawjson.Writer, r *ir.Request) {
	w.Bulk("messages")
	writeMessage(w, r, ir.System, r.Instructions, nil)

	// A tool message cannot hold files, so they go in the user message after it.
	// If the user does not speak next, they get a user message of their own.
	var files ir.Parts
	for role, parts := range r.Turns() {
		if role == ir.User {
			writeMessage(w, r, role, files, parts)
			files = nil
			continue
		}
		writeMessage(w, r, ir.User, files, nil)
		if role == ir.System {
			writeMessage(w, r, role, parts, nil)
		} else {
			writeAssistant(w, r, parts)
		}
		files = writeResults(w, r, parts)
	}
	writeMessage(w, r, ir.User, files, nil)
	w.EndBulk()
}

// writeMessage writes two lists of parts as one message, unless both are empty.
func writeMessage(w *rawjson.Writer, r *ir.Request, role ir.Role, first, second ir.Parts) {
	if len(first) == 0 && len(second) == 0 {
		return
	}
	w.Object("").Text("role", role.Name())
	if first.HasFile() || second.HasFile() || alwaysInParts(r) {
		w.Array("content")
		writeParts(w, r, first)
		writeParts(w, r, second)
		w.EndArray()
	} else {
		ir.WriteProse(w, "content", first, second)
	}
	w.End()
}

// alwaysInParts reports whether even plain text is written as a list of parts. Only a
// part can have a cache mark, and the prompt must not change as marks move between turns.
func alwaysInParts(r *ir.Request) bool { return r.Quirks.Has(vendors.CacheMarks) }

// writeParts writes the text and the files among the parts.
func writeParts(w *rawjson.Writer, r *ir.Request, parts ir.Parts) {
	for _, p := range parts {
		switch file := p.File; {
		case file == nil && p.Text == "":
			continue
		case file == nil:
			w.Typed("", "text").Text("text", p.Text)
		case file.Image:
			w.Typed("", "image_url").Object("image_url")
			file.WriteURL(w, "url")
			w.Optional("detail", file.Detail).End()
		case r.Quirks.Has(vendors.MistralWords):
			w.Typed("", "document_url").Optional("document_name", file.Name)
			file.WriteURL(w, "document_url")
		case file.URL != "":
			r.Refuse("a document given by URL")
		default:
			w.Typed("", "file").Object("file").Text("filename", file.Filename())
			file.WriteURL(w, "file_data")
			w.End()
		}
		r.WriteMark(w, p.Mark)
		w.End()
	}
}

func writeAssistant(w *rawjson.Writer, r *ir.Request, parts ir.Parts) {
	w.Object("").Text("role", "assistant")
	switch {
	case !parts.HasText():
		w.Raw("content", "null")
	case alwaysInParts(r):
		w.Array("content")
		writeParts(w, r, parts)
		w.EndArray()
	default:
		ir.WriteProse(w, "content", parts)
	}
	writeReasoning(w, parts)
	if parts.HasCall() {
		writeEarlierCalls(w, r, parts)
	}
	w.End()
}

// writeEarlierCalls writes a turn's calls. Gemini signs its reasoning on a call, and
// gets the signature back on the same one.
func writeEarlierCalls(w *rawjson.Writer, r *ir.Request, parts ir.Parts) {
	signatures := map[string]rawjson.Text{}
	for seal := range parts.Thoughts() {
		if seal.Signature != "" {
			signatures[seal.ID.Decode()] = seal.Signature
		}
	}
	w.Array("tool_calls")
	for call := range parts.Calls() {
		w.Typed("", "function").Str("id", call.ID)
		w.Object("function").Str("name", call.Name).Text("arguments", call.Arguments).End()
		signature := signatures[call.ClientID]
		if signature == "" && r.Quirks.Has(vendors.NeedsSignature) {
			signature = call.Signature
		}
		if signature != "" {
			w.Object("extra_content").Object("google").Text("thought_signature", signature).End().End()
		}
		w.End()

		// Many calls with one id must not each get a copy of the signature.
		delete(signatures, call.ClientID)
	}
	w.EndArray()
}

// writeReasoning gives reasoning back in the field that it came in, since servers refuse
// the others. Only the first two of reasoningFields are ever taken back.
func writeReasoning(w *rawjson.Writer, parts ir.Parts) {
	for _, field := range reasoningFields[:2] {
		inField := func(p ir.Part) bool { return p.Thought != nil && p.Thought.Field == rawjson.Text(field) }
		if !slices.ContainsFunc(parts, inField) {
			continue
		}
		w.Key(field).Put(`"`)
		for _, p := range parts {
			if inField(p) {
				w.Put(string(p.Thought.Text))
			}
		}
		w.Put(`"`)
	}

	hasDetails := func(p ir.Part) bool { return p.Thought != nil && p.Thought.Details != "" }
	if !slices.ContainsFunc(parts, hasDetails) {
		return
	}
	w.Array("reasoning_details")
	for seal := range parts.Thoughts() {
		for detail := range seal.Details.Items() {
			w.Raw("", detail)
		}
	}
	w.EndArray()
}

// writeResults writes a tool message for each of a turn's calls. It returns the files in
// the results, under headings, for a user message to show.
func writeResults(w *rawjson.Writer, r *ir.Request, parts ir.Parts) ir.Parts {
	var files ir.Parts
	for call := range parts.Calls() {
		var note ir.Parts
		files, note = call.MoveFiles(files, call.ID)
		w.Object("").Text("role", "tool").Str("tool_call_id", call.ID)
		if alwaysInParts(r) && (call.Result.HasText() || note != nil) {
			w.Array("content").Typed("", "text")
			ir.WriteProse(w, "text", call.Result, note)
			r.WriteMark(w, call.Mark)
			w.End().EndArray()
		} else {
			ir.WriteProse(w, "content", call.Result, note)
		}
		w.End()
	}
	return files
}

func writeTools(w *rawjson.Writer, r *ir.Request) {
	if len(r.Tools) == 0 && !hasSearchTool(r) {
		return
	}
	w.Array("tools")
	if hasSearchTool(r) {
		openai.WriteRouterSearch(w, r.WebSearch)
	}
	for _, tool := range r.Tools {
		w.Typed("", "function").Object("function")
		strict := openai.WriteFunction(w, r, tool)
		w.Flag("strict", strict).End()
		r.WriteMark(w, tool.Mark)
		w.End()
	}
	w.EndArray()
	if r.Forced != nil {
		w.Typed("tool_choice", "function").Object("function").Str("name", r.Forced.Alias).End().End()
	} else {
		w.Optional("tool_choice", rawjson.Text(r.Choice))
	}
}

func writeOptions(w *rawjson.Writer, r *ir.Request) {
	openai.WriteOptions(w, r)
	if r.Stream {
		w.Object("stream_options").Bool("include_usage", true).End()
	}
	if r.Limit > 0 {
		w.Int("max_tokens", r.Limit)
	}

	tooManyStops := r.Quirks.Has(vendors.FourStops) && len(r.Stops) > 4
	r.WriteStops(w, layout.Stops, !r.Quirks.Has(vendors.NoStops) && !tooManyStops)

	w.Optional("reasoning_effort", rawjson.Escape(r.Effort))
	if r.Quirks.Has(vendors.Verbosity) {
		w.Optional("verbosity", r.Verbosity)
	} else if r.Verbosity != "" {
		r.LeaveOut("verbosity")
	}
	if r.Format != nil {
		writeFormat(w, r)
	}
}

func writeFormat(w *rawjson.Writer, r *ir.Request) {
	if r.Format.Schema == "" {
		w.Typed("response_format", "json_object").End()
		return
	}
	w.Typed("response_format", "json_schema").Object("json_schema")
	openai.WriteFormat(w, r)
	w.End().End()
}
