package protocol

import (
	"errors"
	"net/http"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// An Operation is an endpoint at which a combo is served.
type Operation struct {
	// Name is what spans call it.
	Name string

	// Path is where it is, below a base URL. It may hold ModelInPath once.
	Path string

	Protocol Protocol

	// Misposted, if set, is the operation that serves a body of another protocol which
	// has been posted here. Such a body is known by the key of its conversation.
	Misposted *Operation

	// Uploads is whether a request may be a multipart form, as well as JSON.
	Uploads bool

	// Returns says what form the reply to a request takes. If nil, it is JSON.
	Returns func(*Request) ReplyForm

	// Accepts reports whether a reply is good, where the protocol cannot read it.
	Accepts func(r *Request, header http.Header, reply []byte) bool

	// ReadUsage, if set, reads the usage in a reply that Accepts has passed.
	ReadUsage func(p *Progress, reply []byte)

	// Choices says how many answers a request asks for, if that is not its n.
	Choices func(*Request) int

	// Documents, if set, says how many documents a request's query is compared with.
	Documents func(*Request) int

	// Relayed is whether it holds no conversation, so that nothing but the model
	// is changed in a request. Many providers and most models lack it.
	Relayed bool

	// OneModel is whether only the replies of one model compare with each other.
	OneModel bool

	// Generates is whether a model answers a conversation. Only then may a request
	// be translated, too long for a model, handed over, or run through a pipeline
	// or a fusion.
	Generates bool

	// Measured is whether its attempts count for health, strategies and metrics.
	Measured bool

	// ByToken is whether it is priced by the token, and Inputs are the keys that
	// hold those, beyond the protocol's own.
	ByToken bool
	Inputs  []string

	// Optional is whether providers often lack it. If all of a combo's targets lack
	// it, the client gets 404 and not an outage.
	Optional bool

	// Keys, if set, are the only top-level keys that it takes.
	Keys []string
}

// ModelInPath stands for the model's name in the path of an operation whose
// requests name their model there. The name may have slashes.
const ModelInPath = "{model}"

// A ReplyForm is the way in which a reply comes.
type ReplyForm int

// The forms. Those from Events on are streamed.
const (
	JSON ReplyForm = iota
	Text
	Events
	Binary
)

// Streamable is the Returns of an operation whose requests can say "stream".
func Streamable(r *Request) ReplyForm {
	if r.Body.Get("stream") == "true" {
		return Events
	}
	return JSON
}

// Returns says what form the request's reply takes.
func (r *Request) Returns() ReplyForm { return r.form }

// A Body is a client's request before it is known to be for a combo.
type Body struct {
	// Models has each model that the body could be taken to name. There are several
	// if the key is repeated, perhaps in another letter case.
	Models []string

	// Continues has each id of a stored response that it could be taken to continue.
	Continues []string

	operation *Operation
	object    rawjson.Object
}

// Read checks the JSON of a request that is already as the gateway holds it. The
// result refers to the bytes.
func (op *Operation) Read(body []byte) (Body, error) {
	object, err := rawjson.Parse(rawjson.TrimBOM(body))
	return op.ReadFields(object), err
}

// Read checks the JSON of a request as a client has sent it. The result refers to
// the bytes.
func (in Incoming) Read(body []byte) (Body, error) {
	object, err := rawjson.Parse(rawjson.TrimBOM(body))
	if err == nil {
		object, err = in.Operation.Protocol.Receive(in, object)
	}
	return in.Operation.serving(object).ReadFields(object), err
}

// serving returns the operation that serves a body which was posted to this one.
func (op *Operation) serving(body rawjson.Object) *Operation {
	other := op.Misposted
	if other == nil || body.Get(op.Protocol.Layout().History).IsSet() || body.Get(other.Protocol.Layout().History) == "" {
		return op
	}
	return other
}

// ReadFields is Read for a body that has been parsed.
func (op *Operation) ReadFields(object rawjson.Object) Body {
	b := Body{operation: op, object: object}
	for _, id := range object.Lookalikes(continuesKey) {
		if id.Text() != "" {
			b.Continues = append(b.Continues, id.Str())
		}
	}
	models := object.Lookalikes("model")
	if len(models) == 1 && object.Raw("model") == nil {
		// The key is only there in another letter case, so the body names no model.
		return b
	}
	for _, model := range models {
		b.Models = append(b.Models, model.Str())
	}
	return b
}

// extraKey is the key of an object that proxies such as LiteLLM merge into the request
// that they send on.
const extraKey = "extra_body"

// Extras returns the objects in the body that a proxy may take as more of the request.
func (b Body) Extras() []rawjson.Value {
	return slices.DeleteFunc(b.object.Lookalikes(extraKey), func(v rawjson.Value) bool { return !v.IsObject() })
}

// ReadExtra reads one of the body's Extras as a body of its own.
func (b Body) ReadExtra(extra []byte) (Body, error) { return b.operation.Read(extra) }

// Request returns the request for a combo. It refuses a body that providers could
// read in different ways, since we might then judge another request than they serve.
func (b Body) Request() (*Request, *Error) {
	switch stream := b.object.Get("stream"); {
	case len(b.Models) > 1:
		return nil, &Error{Code: "duplicate_model", Message: `The request has more than one top-level "model" key`}
	case len(b.object.Lookalikes("stream")) > 1:
		return nil, &Error{Code: "duplicate_stream", Message: `The request has more than one top-level "stream" key`}
	case len(b.object.Lookalikes(continuesKey)) > 1:
		return nil, &Error{Code: "duplicate_key", Message: `The request has more than one top-level "` + continuesKey + `" key`}
	case stream != "" && stream != "true" && stream != "false":
		return nil, &Error{Code: "invalid_type", Message: `The request's "stream" must be true or false`}
	}
	r := newRequest(b.operation, b.object)
	r.Stream = r.Returns() >= Events
	return r, nil
}

// NewRequest returns the request with a body that the gateway has made, or has yet to check.
func (op *Operation) NewRequest(body rawjson.Object) *Request { return newRequest(op, body) }

// MustRequest returns the request with a body that is known to be good.
func MustRequest(op *Operation, body string) *Request {
	b, err := op.Read([]byte(body))
	r, refused := b.Request()
	if err != nil || refused != nil {
		panic(errors.Join(err, errors.New("bad request")))
	}
	return r
}
