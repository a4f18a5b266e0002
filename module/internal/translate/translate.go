// Package translate translates between Chat Completions, Responses and Messages.
//
// Nothing converts one protocol to another directly. Each protocol can read
// and write the two intermediate forms, [request] and [answer], in the files
// that bear its name. The package does no I/O, and expects valid JSON.
package translate

import (
	"errors"
	"fmt"
	"strings"
)

// dialect is all that is particular to one wire format.
type dialect struct {
	readRequest  func(*request, members)
	writeRequest func(*writer, *request)
	newDecoder   func(*answer) decoder
	newEncoder   func(*answer) encoder

	// history names the request's list of turns, and scrub returns one of
	// them without its seals, or nothing if that leaves nothing.
	history string
	scrub   func(value) value
}

var protocols = map[string]*dialect{
	"chat":      {readChat, writeChat, newChatDecoder, newChatEncoder, "messages", scrubChat},
	"responses": {readResponses, writeResponses, newResponsesDecoder, newResponsesEncoder, "input", scrubResponses},
	"messages":  {readMessages, writeMessages, newMessagesDecoder, newMessagesEncoder, "messages", scrubMessages},
}

// Options describes the target that a request is translated for.
type Options struct {
	// Model is the upstream's model id.
	Model string

	// MaxTokens is the limit sent to Messages when the client gave none.
	MaxTokens int

	// Origin is a short, stable id of the provider. Reasoning is replayed
	// only to the origin that produced it.
	Origin string

	// Host is the provider's host name, if known. It selects its quirks.
	Host string
}

// Exchange is a translated request, and the means to translate its reply.
type Exchange struct {
	// Body is the upstream request. Nothing else here refers to it or to
	// the client's request, so setting it to nil frees the conversation.
	Body []byte

	// LeftOut names the hints that the upstream was not given.
	LeftOut []string

	client, upstream *dialect
	terms            terms
}

// Translate rewrites a request for another protocol; from and to are "chat",
// "responses" or "messages". An error means that the request cannot be carried
// without changing its meaning. It names the feature and quotes no prompt.
func Translate(from, to string, body []byte, opts Options) (*Exchange, error) {
	client, upstream := protocols[from], protocols[to]
	if client == nil || upstream == nil || client == upstream {
		return nil, fmt.Errorf("no translation from %q to %q", from, to)
	}
	root := view(body)
	if !root.isObject() {
		return nil, errors.New("the request is not a JSON object")
	}

	r := newRequest(to, opts)
	client.readRequest(r, root.members())
	r.check()
	w := writer{buf: make([]byte, 0, len(body)+512)}
	if r.refused == "" {
		upstream.writeRequest(&w, r)
	}
	if r.refused != "" {
		return nil, fmt.Errorf("%s cannot be carried to %s", r.refused, to)
	}
	return &Exchange{Body: w.buf, LeftOut: r.leftOut, client: client, upstream: upstream, terms: terms{
		model:       strings.Clone(opts.Model),
		source:      r.source,
		tools:       r.names.byAlias,
		usageChunk:  r.usageChunk,
		afterResult: r.endsWithResult(),
	}}, nil
}

// Whole translates the upstream's whole reply. An error means that the reply
// is not a valid answer.
func (x *Exchange) Whole(reply []byte) ([]byte, error) {
	a := newAnswer(x.terms)
	a.out = silence{}
	x.upstream.newDecoder(a).whole(view(reply))
	a.finish()
	if a.err != nil {
		return nil, a.err
	}
	a.w.buf = make([]byte, 0, len(reply)+512)
	x.client.newEncoder(a).whole()
	return a.w.buf, nil
}

// Stream translates one streamed reply. It is not safe for concurrent use.
type Stream struct {
	answer  *answer
	decoder decoder
}

// Stream starts the translation of a streamed reply. Each is independent.
func (x *Exchange) Stream() *Stream {
	a := newAnswer(x.terms)
	a.out = x.client.newEncoder(a)
	return &Stream{answer: a, decoder: x.upstream.newDecoder(a)}
}

// Event translates one upstream event, and appends the whole events that the
// client is due to dst. It does not keep data. After an error the stream cannot
// be carried on truthfully, and nothing more is appended.
func (s *Stream) Event(dst []byte, name string, data []byte) ([]byte, error) {
	return s.step(dst, func() { s.decoder.event(name, view(data)) })
}

// End reports that the upstream is over. It appends the client's terminal if
// the upstream had ended properly without one; a cut stream is left cut.
func (s *Stream) End(dst []byte) ([]byte, error) {
	return s.step(dst, s.decoder.end)
}

func (s *Stream) step(dst []byte, decode func()) ([]byte, error) {
	a := s.answer
	if a.finished || a.err != nil {
		return dst, a.err
	}
	a.w.buf = dst
	decode()
	if a.err == nil {
		dst = a.w.buf
	}
	a.w.buf = nil
	return dst, a.err
}
