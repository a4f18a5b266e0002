package protocols

import (
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/chat"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/gemini"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/messages"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/relayed"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/responses"
)

// Operations lists the endpoints at which a combo is served.
var Operations = []*protocol.Operation{
	alsoReading(conversation(chat.Protocol), responses.Protocol),
	conversation(responses.Protocol),
	conversation(messages.Protocol),
	conversation(gemini.Protocol),
	conversationAt(gemini.StreamPath, gemini.Protocol),
	{
		Name: "count_tokens", Path: messages.CountPath, Protocol: messages.Protocol,
		Accepts: messages.IsCount, Optional: true, Keys: messages.CountedKeys,
	},
	{
		Name: "count_tokens", Path: gemini.CountPath, Protocol: gemini.Protocol,
		Accepts: gemini.IsCount, Optional: true, Keys: gemini.CountedKeys,
	},
	{
		Name: "count_tokens", Path: responses.CountPath, Protocol: responses.Protocol,
		Accepts: messages.IsCount, Optional: true, Keys: responses.CountedKeys,
	},
	{
		Name: "compact", Path: responses.CompactPath, Protocol: responses.Protocol, Keys: responses.CompactedKeys,
		Accepts: responses.IsCompaction, ReadUsage: responses.ReadCompactionUsage, Measured: true, ByToken: true,
	},
	{
		Name: "text_completion", Path: "/completions", Protocol: relayed.Completions,
		Returns: protocol.Streamable, Choices: relayed.CountCompletions,
		Relayed: true, Measured: true, ByToken: true, Inputs: []string{"prompt", "suffix"},
	},
	{
		Name: "embeddings", Path: "/embeddings", Protocol: relayed.Embeddings, OneModel: true,
		Relayed: true, Measured: true, ByToken: true, Inputs: []string{"input", "messages"},
	},
	{
		Name: "rerank", Path: "/rerank", Protocol: relayed.Rerank, Documents: relayed.CountDocuments,
		Relayed: true, Measured: true, ByToken: true, Inputs: []string{"query", "documents", "texts"},
	},
	{
		Name: "moderation", Path: "/moderations", Protocol: relayed.Moderations,
		Relayed: true, Measured: true, ByToken: true, Inputs: []string{"input"},
	},
	{
		Name: "image_generation", Path: "/images/generations", Protocol: relayed.Images,
		Returns: protocol.Streamable, Relayed: true, Measured: true,
	},
	{
		Name: "image_edit", Path: "/images/edits", Protocol: relayed.Images, Uploads: true,
		Returns: protocol.Streamable, Relayed: true, Measured: true,
	},
	{
		Name: "speech", Path: "/audio/speech", Protocol: relayed.Speech,
		Returns: relayed.SpeechForm, Relayed: true, Measured: true,
	},
	{
		Name: "transcription", Path: "/audio/transcriptions", Protocol: relayed.Transcripts, Uploads: true,
		Returns: relayed.TranscriptForm, Accepts: relayed.IsTranscript, Relayed: true, Measured: true,
	},
	{
		Name: "translation", Path: "/audio/translations", Protocol: relayed.Transcripts, Uploads: true,
		Returns: relayed.TranscriptForm, Accepts: relayed.IsTranscript, Relayed: true, Measured: true,
	},
}

// conversation returns the operation in which a protocol's models answer a conversation.
func conversation(p protocol.Protocol) *protocol.Operation {
	return &protocol.Operation{
		Name: "chat", Path: p.Layout().Path, Protocol: p,
		Returns: protocol.Streamable, Generates: true, Measured: true, ByToken: true,
	}
}

// conversationAt is conversation for a further path at which a protocol has it.
func conversationAt(path string, p protocol.Protocol) *protocol.Operation {
	op := conversation(p)
	op.Path = path
	return op
}

// Storing is the operation whose responses a provider keeps, to be read or continued.
var Storing = At(responses.Protocol.Layout().Path)

// Compacting is the operation that compacts a conversation of Storing's.
var Compacting = At(responses.CompactPath)

// At returns the operation at a path that is known to have one.
func At(path string) *protocol.Operation {
	i := slices.IndexFunc(Operations, func(op *protocol.Operation) bool { return op.Path == path })
	return Operations[i]
}

// NewRequest returns a request for an answer, whose body is known to be good.
func NewRequest(p protocol.Protocol, body string) *protocol.Request {
	return protocol.MustRequest(At(p.Layout().Path), body)
}
