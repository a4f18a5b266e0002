// Package protocols lists the protocols that are built in, and their endpoints.
package protocols

import (
	"net/http"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/chat"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/messages"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/responses"
)

// All lists the protocols. The first is assumed where nothing names one.
var All = []protocol.Protocol{chat.Protocol, responses.Protocol, messages.Protocol}

// Operations lists the endpoints at which a combo is served.
var Operations = []*protocol.Operation{
	{Name: "chat", Path: "/chat/completions", Protocol: chat.Protocol, Form: protocol.JSON, Generates: true, Measured: true, ByToken: true},
	{Name: "chat", Path: "/responses", Protocol: responses.Protocol, Form: protocol.JSON, Generates: true, Measured: true, ByToken: true},
	{Name: "chat", Path: "/messages", Protocol: messages.Protocol, Form: protocol.JSON, Generates: true, Measured: true, ByToken: true},
	{Name: "count_tokens", Path: "/messages/count_tokens", Protocol: messages.Protocol, Form: protocol.JSON,
		Accepts: messages.IsCount, Optional: true, Keys: messages.CountedKeys},
}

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
	i := slices.IndexFunc(Operations, func(op *protocol.Operation) bool { return op.Path == p.Layout().Path })
	return protocol.MustRequest(Operations[i], body)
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
