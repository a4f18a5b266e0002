package protocol

import (
	"errors"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// An Operation is an endpoint at which a combo is served.
type Operation struct {
	// Name is what spans call it.
	Name string

	// Path is where it is, below a base URL.
	Path string

	Protocol Protocol

	// Generates is whether a model writes the reply. Only then may a request be
	// streamed, translated, too long for a model, or run through a pipeline or
	// a fusion, and only then must the reply show output.
	Generates bool

	// Measured is whether its attempts count for health, strategies and metrics.
	Measured bool

	// Optional is whether providers often lack it. If all do, so does the combo.
	Optional bool

	// Keys, if set, are the only top-level keys that it takes.
	Keys []string
}

// A Body is a client's request before it is known to be for a combo.
type Body struct {
	// Models has the model by every reading: a key may repeat, or differ in case.
	Models []string

	operation *Operation
	object    rawjson.Object
}

// Read checks a request's body, to which the result refers.
func (op *Operation) Read(body []byte) (Body, error) {
	object, err := rawjson.Parse(rawjson.TrimBOM(body))
	b := Body{operation: op, object: object}
	models := object.Lookalikes("model")
	if len(models) == 1 && object.Raw("model") == nil { // in another case only, so it names none
		return b, err
	}
	for _, model := range models {
		b.Models = append(b.Models, model.Str)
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
	case !stream.IsBool() && stream.Type != gjson.Null:
		return nil, &Error{Code: "invalid_type", Message: `The request's "stream" must be true or false`}
	}
	r := NewRequest(b.operation.Protocol, b.object)
	r.Operation, r.Stream = b.operation, r.Stream && b.operation.Generates
	return r, nil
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

// Continues returns the id of the stored response that the request continues.
func (r *Request) Continues() string { return r.Body.Get("previous_response_id").Str }

// Stored reports whether the provider may keep the response, to be continued.
func (r *Request) Stored() bool { return r.Body.Get("store").Type != gjson.False }

// CacheKey returns the client's name for the conversation, if it gave one.
func (r *Request) CacheKey() string { return r.Body.Get("prompt_cache_key").Str }

// MayEncryptReasoning reports whether a later request of the session may carry
// encrypted reasoning.
func (r *Request) MayEncryptReasoning() bool { return r.Protocol == Responses }

// anthropicVersion is the version of Messages that translation writes.
const anthropicVersion = "2023-06-01"

func (openAI) Declare(http.Header)          {}
func (messages) Declare(header http.Header) { header.Set("Anthropic-Version", anthropicVersion) }
