package protocol

import (
	"errors"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// An Operation is an endpoint at which a combo is served.
type Operation struct {
	// Name is what spans call it.
	Name string

	// Path is where it is, below a base URL.
	Path string

	Protocol Protocol

	// Form reads a request's body as its top-level fields.
	Form func(body []byte) (rawjson.Object, error)

	// Accepts reports whether a reply is good, where no model writes it.
	Accepts func(r *Request, reply []byte) bool

	// Generates is whether a model writes the reply. Only then may a request be
	// streamed, translated, too long for a model, or run through a pipeline or
	// a fusion, and only then must the reply show output.
	Generates bool

	// Measured is whether its attempts count for health, strategies and metrics.
	Measured bool

	// ByToken is whether it is priced by the token, and Inputs are the keys that
	// hold those, beyond the protocol's own.
	ByToken bool
	Inputs  []string

	// Optional is whether providers often lack it. If all do, so does the combo.
	Optional bool

	// Keys, if set, are the only top-level keys that it takes.
	Keys []string
}

// JSON is the Form of a body that is a JSON object.
func JSON(body []byte) (rawjson.Object, error) { return rawjson.Parse(rawjson.TrimBOM(body)) }

// A Body is a client's request before it is known to be for a combo.
type Body struct {
	// Models has the model by every reading: a key may repeat, or differ in case.
	Models []string

	// Continues has the id of the stored response that it continues, likewise.
	Continues []string

	operation *Operation
	object    rawjson.Object
}

// Read checks a request's body, to which the result refers.
func (op *Operation) Read(body []byte) (Body, error) {
	object, err := op.Form(body)
	b := Body{operation: op, object: object}
	for _, id := range object.Lookalikes(continuesKey) {
		if id.Text() != "" {
			b.Continues = append(b.Continues, id.Str())
		}
	}
	models := object.Lookalikes("model")
	if len(models) == 1 && object.Raw("model") == nil { // in another case only, so it names none
		return b, err
	}
	for _, model := range models {
		b.Models = append(b.Models, model.Str())
	}
	return b, err
}

// Request returns the request for a combo, or why upstreams could differ on
// what it means.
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
	return newRequest(b.operation, b.object), nil
}

// MustRequest returns the request with a body that is known to be good.
func MustRequest(op *Operation, body string) *Request {
	b, err := op.Read([]byte(body))
	r, refused := b.Request()
	if err != nil || refused != nil {
		panic(errors.Join(err, errors.New("bad request")))
	}
	return r
}
