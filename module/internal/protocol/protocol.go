// Package protocol says what a protocol is, and holds what is the same for all:
// operations, requests, usage, endings and the verdict on a reply. Each protocol
// is a package below this one, and nothing else knows one from another.
package protocol

import (
	"net/http"

	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A Protocol is a way to talk to a model.
type Protocol interface {
	// Name is the protocol's name in configs and receipts.
	Name() string

	// Layout says where the protocol keeps things.
	Layout() *Layout

	// Authorize puts a provider's key on a request.
	Authorize(header http.Header, key string)

	// Declare sets the headers that a request of our own wording needs.
	Declare(header http.Header)

	// Envelope wraps an error, sent under that status, as its SDKs expect.
	Envelope(status int, e Error) Envelope

	// BreakOff writes the events that end a stream in a way that its SDKs raise.
	BreakOff(w *rawjson.Writer, b Break)

	// NewSplicer returns one that keeps shown up to date.
	NewSplicer(shown *Shown) Splicer

	// IsToolResult reports whether an item of a conversation is a tool's result.
	IsToolResult(item rawjson.Value) bool

	// Conform makes a request follow its target's rules.
	Conform(f *Fit)

	// DecodeRequest reads a client's request, and EncodeRequest writes an upstream's.
	DecodeRequest(r *ir.Request)
	EncodeRequest(w *rawjson.Writer, r *ir.Request)

	// NewDecoder returns the reader of an upstream's reply, and NewEncoder the
	// writer of a client's.
	NewDecoder(p *Progress) Decoder
	NewEncoder(w *rawjson.Writer, p *Progress) ir.Encoder
}

// A Decoder tells a Progress what valid JSON shows. It is the one reader of a
// reply, translated or not, so that both get the same verdict.
type Decoder interface {
	// Event reads an event. Its kind is its type, else its name, or "error".
	Event(kind string, event rawjson.Members)

	Whole(request *Request, reply rawjson.Members)
}

// A Break is the error in which a stream ends.
type Break struct {
	Error Error // with no type, it is the protocol's for a passing fault

	// Beside is an object whose members go beside the error, if it is set.
	Beside rawjson.Value

	// ID and Sequence are as in Progress.
	ID       string
	Sequence int64
}

// WriteBeside writes the members that go beside the error.
func (b Break) WriteBeside(w *rawjson.Writer) *rawjson.Writer {
	for key, v := range b.Beside.Fields() {
		w.Raw(key, v)
	}
	return w
}

// A Layout has a protocol's words for things. Those it lacks are empty.
type Layout struct {
	// Path is the endpoint to which requests are translated.
	Path string

	// Relays is whether a provider that speaks it may have the relayed operations too.
	Relays bool

	// These are top-level keys of a request.
	History      string   // the conversation
	Instructions []string // outside it; the first is plain instructions
	State        []string // references to a conversation that the provider keeps
	Tools        []string
	Limits       []string // the output limit; the first is preferred
	FinalOnly    []string // other options that suit only the client's own reply
	Binding      []string // those that shape the answer and cannot be translated

	// Formats are the paths at which a request says what form its answer takes.
	Formats [][]string

	// AskUsage is the path that is set to have a stream report its usage.
	AskUsage []string

	// These are types of the conversation's items and parts.
	Images    []string
	ToolList  string // an item that offers tools
	Reference string // an item that stands for a stored one
	Reasoning string // an item that only the account which made it can read

	// NoSystemRole is whether instructions can only lead the conversation.
	NoSystemRole bool

	// Stops is the key of the stop sequences.
	Stops string

	// Words are the keys, types and roles that a receipt may name.
	Words []string

	// EndsInDone is whether [DONE] is a stream's proper end.
	EndsInDone bool

	// Choices is the key under which a reply lists its answers, if it can have several.
	Choices string

	// Counter is the key by which events are numbered.
	Counter string
}

// Error is the error object of all the protocols.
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
