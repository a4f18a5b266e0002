// Package protocol holds all that is particular to Chat Completions, Responses
// and Messages: where a request keeps things, and what a reply has shown.
package protocol

import (
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// A Protocol is one of the three ways to talk to a model.
type Protocol interface {
	// Name is the protocol's name in configs and receipts.
	Name() string

	// Path is its endpoint, below a base URL.
	Path() string

	// Authorize puts a provider's key on a request.
	Authorize(header http.Header, key string)

	// Declare sets the headers that a request of our own wording needs.
	Declare(header http.Header)

	// Envelope wraps an error, sent under that status, as its SDKs expect.
	Envelope(status int, e Error) Envelope

	// Text returns the text of a whole reply.
	Text(reply gjson.Result) string

	// fields says where a request keeps things.
	fields() *fields

	// isToolResult reports whether a turn of a conversation is a tool's result.
	isToolResult(turn gjson.Result) bool

	// instruct puts an instruction ahead of the request's own.
	instruct(body rawjson.Object, instruction string) rawjson.Object

	// observeWhole and observeEvent note what valid JSON shows.
	observeWhole(p *Progress, r *Request, reply gjson.Result)
	observeEvent(p *Progress, kind string, event gjson.Result)

	// skim deals cheaply with an event that can only be more output, and
	// reports whether it was one.
	skim(p *Progress, event sse.Event) bool

	// breakOff returns the events that end a stream in a way that SDKs raise.
	breakOff(p *Progress, code, message string) []byte
}

// fields are the top-level keys of a protocol's requests, by their purpose.
type fields struct {
	turns  string   // the conversation
	system []string // instructions outside it
	state  []string // references to a conversation that the provider keeps
	tools  []string // tool definitions
	limits []string // the output limit; the first is preferred

	// finalOnly are the other options that suit only the client's own reply.
	finalOnly []string
}

// The protocols.
var (
	Chat      Protocol = chat{}
	Responses Protocol = responses{}
	Messages  Protocol = messages{}

	All = []Protocol{Chat, Responses, Messages}
)

// CountTokensPath is the endpoint at which Messages counts a request's tokens.
const CountTokensPath = "/messages/count_tokens"

// CountedKeys are the keys that the endpoint takes; it refuses any other.
var CountedKeys = []string{"messages", "system", "tools", "tool_choice", "thinking", "output_config", "mcp_servers"}

// TurnsKey returns the top-level key that holds a request's conversation.
func TurnsKey(p Protocol) string { return p.fields().turns }

// Named returns the protocol of that name, or nil.
func Named(name string) Protocol {
	for _, p := range All {
		if p.Name() == name {
			return p
		}
	}
	return nil
}

// Error is the error object of all three protocols.
type Error struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Param   string `json:"param,omitempty"`
	Code    string `json:"code,omitempty"`
}

// Envelope is the body of an error response.
type Envelope struct {
	Type  string `json:"type,omitempty"`
	Error Error  `json:"error"`
}

// openAI is what Chat Completions and Responses have in common.
type openAI struct{}

func (openAI) Authorize(header http.Header, key string) {
	header["Authorization"] = []string{"Bearer " + key}
}

func (openAI) Envelope(status int, e Error) Envelope {
	switch {
	case e.Type != "":
	case status == http.StatusTooManyRequests:
		e.Type = "rate_limit_error"
	case status < http.StatusInternalServerError:
		e.Type = "invalid_request_error"
	default:
		e.Type = "server_error"
	}
	return Envelope{Error: e}
}

// usagePaths are where one of OpenAI's protocols keeps its counts of tokens.
type usagePaths struct{ input, output, cached, reasoning string }

func (at usagePaths) observe(p *Progress, reply gjson.Result) {
	if usage := reply.Get("usage"); usage.IsObject() {
		p.Usage = Usage{
			Input:     count(usage.Get(at.input)),
			Output:    count(usage.Get(at.output)),
			Cached:    count(usage.Get(at.cached)),
			Reasoning: count(usage.Get(at.reasoning)),
		}
	}
}
