package translate

import (
	"cmp"
	"strings"
)

// This file holds what Chat Completions and Responses spell alike.

func (r *request) readOpenAIOptions(m members) {
	r.stream = m.take("stream") == "true"
	r.temperature, r.topP = m.take("temperature"), m.take("top_p")
	r.sequential = m.take("parallel_tool_calls") == "false"
	r.usageChunk = m.take("stream_options").get("include_usage") == "true"
	if r.cache = m["prompt_cache_key"].isSet(); r.quirks.cacheOnRequest {
		m.take("prompt_cache_key")
	}
}

func (r *request) readFormat(kind string, spec value) {
	switch kind {
	case "", "text":
	case "json_object":
		r.format = &format{}
	case "json_schema":
		r.format = &format{
			name:        spec.get("name").text(),
			description: spec.get("description").text(),
			schema:      spec.get("schema"),
			strict:      spec.get("strict") == "true",
		}
	default:
		r.refuse("the output format " + label(kind))
	}
}

func readFunction(spec value) tool {
	return tool{
		description: spec.get("description").text(),
		schema:      spec.get("parameters"),
		strict:      spec.get("strict") == "true",
	}
}

func (r *request) appendDocument(parts []part, spec value) []part {
	url := spec.get("file_data").str()
	if url != "" && !strings.HasPrefix(url, "data:") {
		url = "data:" + pdf + ";base64," + url
	}
	return r.appendFile(parts, file{name: spec.get("filename").text()}, cmp.Or(url, spec.get("file_url").str()))
}

func (r *request) reasons() bool { return r.effort != "" && r.effort != "none" }

func (r *request) leaveOutSampling() {
	if r.temperature != "" {
		r.leaveOut("temperature")
	}
	if r.topP != "" {
		r.leaveOut("top_p")
	}
	r.temperature, r.topP = "", ""
}

func writeOpenAIOptions(w *writer, r *request) {
	if r.quirks.fixedSampling && r.reasons() {
		r.leaveOutSampling()
	}
	w.flag("stream", r.stream).raw("temperature", r.temperature).raw("top_p", r.topP)
	if r.sequential && len(r.tools) > 0 {
		w.bool("parallel_tool_calls", false)
	}
}

func writeFunction(w *writer, t *tool) *writer {
	return w.str("name", t.alias).optional("description", t.description).raw("parameters", t.schema)
}

func writeSchema(w *writer, f *format) *writer {
	w.text("name", cmp.Or(f.name, "output")).optional("description", f.description)
	return w.raw("schema", f.schema).bool("strict", f.strict)
}

// readOpenAIUsage reads usage whose fields begin with the given words.
func (u *usage) readOpenAIUsage(v value, input, output string) {
	if !v.isSet() {
		return
	}
	details := v.get(input + "_tokens_details")
	*u = usage{
		input:     v.get(input + "_tokens").count(),
		cached:    cmp.Or(details.get("cached_tokens"), v.get("prompt_cache_hit_tokens")).count(),
		written:   details.get("cache_write_tokens").count(),
		output:    v.get(output + "_tokens").count(),
		reasoning: v.get(output + "_tokens_details").get("reasoning_tokens").count(),
	}
	// xAI counts reasoning beside the output rather than in it.
	if v.get("total_tokens").count() == u.input+u.output+u.reasoning {
		u.output += u.reasoning
	}
}

func (u *usage) writeOpenAIUsage(w *writer, input, output string) {
	w.object("usage").int(input+"_tokens", u.input).int(output+"_tokens", u.output).int("total_tokens", u.input+u.output)
	w.object(input+"_tokens_details").int("cached_tokens", u.cached).int("cache_write_tokens", u.written).end()
	w.object(output+"_tokens_details").int("reasoning_tokens", u.reasoning).end().end()
}
