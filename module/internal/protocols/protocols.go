// Package protocols lists the protocols that are built in, and their endpoints.
package protocols

import (
	"net/http"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// All lists the protocols. The first is assumed where nothing names one.
var All = []protocol.Protocol{protocol.Chat, protocol.Responses, protocol.Messages}

// Operations lists the endpoints at which a combo is served.
var Operations = []*protocol.Operation{
	{Name: "chat", Path: "/chat/completions", Protocol: protocol.Chat, Generates: true, Measured: true},
	{Name: "chat", Path: "/responses", Protocol: protocol.Responses, Generates: true, Measured: true},
	{Name: "chat", Path: "/messages", Protocol: protocol.Messages, Generates: true, Measured: true},
	{Name: "count_tokens", Path: "/messages/count_tokens", Protocol: protocol.Messages, Optional: true, Keys: protocol.CountedKeys},
}

// Named returns the protocol of that name, or nil.
func Named(name string) protocol.Protocol { return protocol.Named(name) }

// Likely guesses which SDK sent a request whose path does not say.
func Likely(header http.Header) protocol.Protocol {
	if header.Get("Anthropic-Version") != "" {
		return protocol.Messages
	}
	return All[0]
}

// Probe returns the smallest request that any provider answers. It is in
// Messages so that translation words it as each provider of the other protocols
// wants. OpenAI refuses a limit below 16.
func Probe() *protocol.Request {
	return protocol.MustRequest(Operations[2], `{"max_tokens":16,"messages":[{"role":"user","content":"Say OK."}]}`)
}
