// Package openai holds what Chat Completions and Responses spell alike.
package openai

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// Base has the methods that the two protocols share.
type Base struct{}

// Authorize implements protocol.Protocol.
func (Base) Authorize(header http.Header, key string) {
	header["Authorization"] = []string{"Bearer " + key}
}

// Declare implements protocol.Protocol.
func (Base) Declare(http.Header) {}

// Envelope implements protocol.Protocol.
func (Base) Envelope(status int, e protocol.Error) protocol.Envelope {
	switch {
	case e.Type != "":
	case status == http.StatusTooManyRequests:
		e.Type = "rate_limit_error"
	case status < http.StatusInternalServerError:
		e.Type = "invalid_request_error"
	default:
		e.Type = "server_error"
	}
	return protocol.Envelope{Error: e}
}

// WriteError writes the nested error on which OpenAI's SDKs raise in a stream.
func WriteError(w *rawjson.Writer, b protocol.Break) *rawjson.Writer {
	e := b.Error
	w.Object("error").Str("message", e.Message).Str("type", cmp.Or(e.Type, "server_error"))
	return b.WriteBeside(WriteParam(w, e).Str("code", e.Code).End())
}

// WriteParam writes an error's param, which the SDKs require even as a null.
func WriteParam(w *rawjson.Writer, e protocol.Error) *rawjson.Writer {
	if e.Param == "" {
		return w.Raw("param", "null")
	}
	return w.Str("param", e.Param)
}

// Words returns the words that a receipt may name: those given, and the shared.
func Words(own string) []string {
	return strings.Fields(own + ` metadata user store service_tier safety_identifier prompt_cache_key prompt_cache_retention
		prompt_cache_options seed frequency_penalty presence_penalty repetition_penalty top_k min_p cache_control
		web_search web_search_preview file_search code_interpreter image_generation mcp input_audio tool`)
}

// ReadOptions reads a request's shared options.
func ReadOptions(r *ir.Request) {
	r.Stream = r.Take("stream") == "true"
	r.Temperature, r.TopP = r.Take("temperature"), r.Take("top_p")
	r.Sequential = r.Take("parallel_tool_calls") == "false"
	r.UsageChunk = r.Take("stream_options").Get("include_usage") == "true"
	if r.Cache = r.Peek("prompt_cache_key").IsSet(); r.Quirks.Has(vendors.CacheOnRequest) {
		r.Take("prompt_cache_key")
	}
}

// WriteOptions writes them.
func WriteOptions(w *rawjson.Writer, r *ir.Request) {
	if r.Quirks.Has(vendors.FixedSampling) && r.Effort != "" && r.Effort != "none" {
		r.LeaveOutSampling()
	}
	w.Flag("stream", r.Stream).Raw("temperature", r.Temperature).Raw("top_p", r.TopP)
	if r.Sequential && len(r.Tools) > 0 {
		w.Bool("parallel_tool_calls", false)
	}
}

// ReadDocument reads a file that is not an image.
func ReadDocument(r *ir.Request, spec rawjson.Members) {
	f, data := ir.File{Name: spec.Text("filename")}, spec.Text("file_data")
	if data == "" || strings.HasPrefix(string(data), "data:") {
		r.AddFileAt(f, cmp.Or(data, spec.Text("file_url")))
		return
	}
	f.MediaType, f.Data = ir.PDF, data
	r.AddFile(f)
}

// WriteFunction writes a tool's definition, less whether it is strict.
func WriteFunction(w *rawjson.Writer, t *ir.Tool) *rawjson.Writer {
	return w.Str("name", t.Alias).Optional("description", t.Description).Raw("parameters", t.Schema)
}

// WriteSchema writes a format that has a schema.
func WriteSchema(w *rawjson.Writer, f *ir.Format) *rawjson.Writer {
	w.Text("name", cmp.Or(f.Name, "output")).Optional("description", f.Description)
	return w.Raw("schema", f.Schema).Bool("strict", f.Strict)
}
