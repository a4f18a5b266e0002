// Package protocols lists the protocols that are built in, and their endpoints.
package protocols

import (
	"net/http"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/chat"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/messages"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/relayed"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/responses"
)

// All lists the protocols. The first is assumed where nothing names one.
var All = []protocol.Protocol{chat.Protocol, responses.Protocol, messages.Protocol}

// Operations lists the endpoints at which a combo is served.
var Operations = []*protocol.Operation{
	{Name: "chat", Path: "/chat/completions", Protocol: chat.Protocol, Returns: protocol.Streamable, Generates: true, Measured: true, ByToken: true},
	{Name: "chat", Path: "/responses", Protocol: responses.Protocol, Returns: protocol.Streamable, Generates: true, Measured: true, ByToken: true},
	{Name: "chat", Path: "/messages", Protocol: messages.Protocol, Returns: protocol.Streamable, Generates: true, Measured: true, ByToken: true},
	{Name: "count_tokens", Path: "/messages/count_tokens", Protocol: messages.Protocol,
		Accepts: messages.IsCount, Optional: true, Keys: messages.CountedKeys},

	{Name: "text_completion", Path: "/completions", Protocol: relayed.Completions, Returns: protocol.Streamable,
		Choices: relayed.CountCompletions, Relayed: true, Measured: true, ByToken: true, Inputs: []string{"prompt", "suffix"}},
	{Name: "embeddings", Path: "/embeddings", Protocol: relayed.Embeddings, OneModel: true,
		Relayed: true, Measured: true, ByToken: true, Inputs: []string{"input", "messages"}},
	{Name: "rerank", Path: "/rerank", Protocol: relayed.Rerank,
		Relayed: true, Measured: true, ByToken: true, Inputs: []string{"query", "documents", "texts"}},
	{Name: "moderation", Path: "/moderations", Protocol: relayed.Moderations,
		Relayed: true, Measured: true, ByToken: true, Inputs: []string{"input"}},
	{Name: "image_generation", Path: "/images/generations", Protocol: relayed.Images, Returns: protocol.Streamable,
		Relayed: true, Measured: true},
	{Name: "image_edit", Path: "/images/edits", Protocol: relayed.Images, Uploads: true, Returns: protocol.Streamable,
		Relayed: true, Measured: true},
	{Name: "speech", Path: "/audio/speech", Protocol: relayed.Speech, Returns: relayed.SpeechForm,
		Relayed: true, Measured: true},
	{Name: "transcription", Path: "/audio/transcriptions", Protocol: relayed.Transcripts, Uploads: true,
		Returns: relayed.TranscriptForm, Accepts: relayed.IsTranscript, Relayed: true, Measured: true},
	{Name: "translation", Path: "/audio/translations", Protocol: relayed.Transcripts, Uploads: true,
		Returns: relayed.TranscriptForm, Accepts: relayed.IsTranscript, Relayed: true, Measured: true},
}

// Storing is the operation whose responses a provider keeps, to be read or continued.
var Storing = At("/responses")

// Named returns the protocol of that name, or nil.
func Named(name string) protocol.Protocol {
	for _, p := range All {
		if p.Name() == name {
			return p
		}
	}
	return nil
}

// NewRequest returns a request for an answer, whose body is known to be good.
func NewRequest(p protocol.Protocol, body string) *protocol.Request {
	return requestAt(p.Layout().Path, body)
}

func requestAt(path, body string) *protocol.Request { return protocol.MustRequest(At(path), body) }

// At returns the operation at a path that is known to have one.
func At(path string) *protocol.Operation {
	return Operations[slices.IndexFunc(Operations, func(op *protocol.Operation) bool { return op.Path == path })]
}

// Likely guesses which SDK sent a request whose path does not say.
func Likely(header http.Header) protocol.Protocol {
	if header.Get("Anthropic-Version") != "" {
		return messages.Protocol
	}
	return All[0]
}

// Probe returns the smallest request that any provider answers. It is in
// Messages so that translation words it as each provider of the other protocols
// wants. OpenAI refuses a limit below 16.
func Probe() *protocol.Request {
	return NewRequest(messages.Protocol, `{"max_tokens":16,"messages":[{"role":"user","content":"Say OK."}]}`)
}

// OtherProbes returns the smallest requests for models that do not chat. There is
// none for images or audio, where no request is small.
func OtherProbes() []*protocol.Request {
	return []*protocol.Request{
		requestAt("/embeddings", `{"input":"OK"}`),
		requestAt("/rerank", `{"query":"OK","documents":["OK"]}`),
		requestAt("/moderations", `{"input":"OK"}`),
		requestAt("/completions", `{"prompt":"One, two,","max_tokens":1}`),
	}
}
