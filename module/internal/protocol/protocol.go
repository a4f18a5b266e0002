package protocol

import (
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A Protocol is a way to talk to a model. Nothing outside this package and the
// tables in package protocols tells one from another, except through these methods.
type Protocol interface {
	HTTP

	// Name is the protocol's name in configs and receipts.
	Name() string

	// Layout says where the protocol keeps things in a body.
	Layout() *Layout

	// BreakOff writes the events that end a stream in an error, in a form that makes
	// the protocol's SDKs raise it.
	BreakOff(w *rawjson.Writer, b Break)

	// NewSplicer returns what joins the replies of several attempts into one stream.
	// It keeps shown up to date with what the client has been sent.
	NewSplicer(shown *Shown) Splicer

	// IsToolResult reports whether an item of a conversation is a tool's result.
	IsToolResult(item rawjson.Value) bool

	// Conform makes a request follow its target's rules.
	Conform(f *Fit)

	// DecodeRequest reads a client's request into the intermediate form.
	DecodeRequest(r *ir.Request)

	// EncodeRequest writes a provider's request from the intermediate form.
	EncodeRequest(w *rawjson.Writer, r *ir.Request)

	// NewDecoder returns the reader of a provider's reply.
	NewDecoder(p *Progress) Decoder

	// NewEncoder returns the writer of a translated reply, for the client.
	NewEncoder(w *rawjson.Writer, p *Progress) ir.Encoder
}

// A Decoder tells a Progress what valid JSON shows. It is the one reader of a
// reply, translated or not, so that both get the same verdict.
type Decoder interface {
	// Event reads one event of a stream. The kind is "error" for an error. Otherwise
	// it is the event's type, or its name if it has no type.
	Event(kind string, event rawjson.Members)

	// Whole reads a reply that is not streamed.
	Whole(request *Request, reply rawjson.Members)
}

// A Layout has a protocol's words for things, so that code which edits a body need
// not know the protocol. A field is empty if the protocol lacks the thing.
type Layout struct {
	// Path is the endpoint to which requests are translated.
	Path string

	// SentAs is set for a protocol that few providers speak, or none. A provider that
	// lists no protocol gets this one in its place.
	SentAs Protocol

	// TakesSealsOf is another protocol whose sealed reasoning a provider takes back in this one.
	TakesSealsOf Protocol

	// BaseSuffix is added to the base path to make a second one, under which the
	// protocol's endpoints are served too.
	BaseSuffix string

	// Shape is nil if the protocol's requests have the usual shape.
	Shape Shape

	// Relays is whether a provider that speaks the protocol may also have the
	// operations that hold no conversation, such as embeddings.
	Relays bool

	// These are top-level keys of a request. Those in Limits and FinalOnly may be paths, as in CountAt.
	History      string   // the conversation
	Instructions []string // instructions outside the conversation; the first key takes plain text
	State        []string // references to a conversation that the provider keeps
	Tools        []string // the tools that are offered
	Limits       []string // the output limit; the first key is preferred
	FinalOnly    []string // options that do not suit a reply which another model is to read
	Binding      []string // options that shape the answer and cannot be translated

	// Formats are the paths at which a request says what form its answer takes.
	Formats [][]string

	// Thread is the top-level key by which a request asks the provider to hold its conversation.
	Thread string

	// AskUsage is the path that is set to have a stream report its usage.
	AskUsage []string

	// These are types of the conversation's items and parts.
	Images    []string // parts that hold an image
	ToolList  string   // an item that offers tools
	Update    string   // an item that changes the request's options from there on
	Reference string   // an item that stands for a stored one
	Reasoning string   // an item that only the account which made it can read

	// NoSystemRole is whether instructions can only lead the conversation.
	NoSystemRole bool

	// Answers is the path at which a request asks for several answers, if that is not "n".
	Answers string

	// TextPart is the type of a part that holds the user's text, which can stand in for an image.
	TextPart string

	// AnswerPart is the type of a part that holds the assistant's text, if that is not TextPart.
	AnswerPart string

	// FlagsHeader is the header, in canonical form, that lists the features in beta that a request uses.
	FlagsHeader string

	// FormatNeedsSchema is whether JSON output can only be asked for with a schema.
	FormatNeedsSchema bool

	// FormatTakesAnyRoot is whether every provider takes an output schema whose root is no object.
	FormatTakesAnyRoot bool

	// ZeroLimitPrewarms is whether an output limit of zero asks only that the prompt be cached.
	ZeroLimitPrewarms bool

	// Generates is the top-level key that makes a request a prewarm by being false.
	Generates string

	// CallOptions is the path of the options that can force a call, if that is not ToolChoice.
	CallOptions string

	// Stops is the path of the stop sequences.
	Stops string

	// Words are the keys, types and roles that a receipt may name. Any other word
	// could be text of the client's, which is never logged.
	Words []string

	// EndsInDone is whether [DONE] is a stream's proper end.
	EndsInDone bool

	// Choices is the key under which a reply lists its answers, if it can have several.
	Choices string

	// Counter is the key by which a stream's events are numbered.
	Counter string

	// Tally is the key under which each event counts the answer's tokens so far, less
	// its reasoning. Noise are further keys whose values change from event to event.
	Tally string
	Noise []string

	// KeepAlive is what keeps a stream alive, if a comment would upset the protocol's clients.
	KeepAlive string
}
