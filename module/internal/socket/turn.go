package socket

import (
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// previousKey is the key by which a request names the response that it continues.
const previousKey = "previous_response_id"

// A request is a response.create, with what the socket knows of its conversation.
type request struct {
	// body is the frame as an HTTP request would have it, and input is its own items.
	body  rawjson.Object
	input rawjson.Value

	// isPrewarm is whether it asks for no output, and stored whether its response may be stored.
	isPrewarm bool
	stored    bool

	// private is whether it says store: false, or takes that over from the turn before it.
	private bool

	// earlier has the remembered turns that it continues. base is the stored response
	// that comes before those, if any.
	earlier []turn
	base    string
}

// serveFrame answers a frame, and remembers what came of it.
func (s *socket) serveFrame(f *frame) {
	r := s.newReply()
	if f.refused != nil {
		r.fail(*f.refused)
		s.makeRoomAfter(r)
		return
	}
	if lane := f.object.Get("stream_id"); lane.IsString() && len(lane) <= maxLane {
		r.lane = rawjson.Value(strings.Clone(string(lane)))
	}

	q, refused := s.readRequest(f.object)
	switch {
	case refused != nil:
		r.fail(*refused)
	case q.isPrewarm:
		s.prewarm(q, r)
	default:
		s.post(q, r)
	}

	if r.answer != nil {
		s.remember(q, *r.answer)
	} else if q.earlier != nil {
		// The specification has a failed continuation forget what it continued.
		s.conversation.forget()
	}
	s.makeRoomAfter(r)
}

// maxLane bounds a stream_id, which is repeated in every frame.
const maxLane = 512

// makeRoomAfter forgets the conversation if a turn has found no room. Otherwise a client
// could be kept out for good by what it sent earlier.
func (s *socket) makeRoomAfter(r *reply) {
	if r.errorCode == buffersFullCode {
		s.conversation.forget()
	}
}

// readRequest reads a response.create, and finds what it continues.
func (s *socket) readRequest(frame rawjson.Object) (request, *refusal) {
	// The events are always streamed, and the turn lasts as long as its response does.
	body := frame.Without("type", "generate", "stream_id", "background").With("stream", []byte("true"))
	own := protocols.Storing.NewRequest(body)
	q := request{
		body:      body,
		input:     own.Input(),
		isPrewarm: frame.Get("generate") == "false",
		base:      own.Continues(),
	}
	q.stored = own.Stored() && !q.isPrewarm
	q.private = !own.Stored()

	// The socket must remember the same request that a provider is sent.
	for _, key := range []string{"input", previousKey} {
		if len(body.Lookalikes(key)) > 1 {
			return q, new(invalid("duplicate_key", key, `The request has more than one top-level "`+key+`" key`))
		}
	}
	if input := body.Get("input"); input != "" && !input.IsArray() && !input.IsString() {
		return q, new(invalid("invalid_type", "input", `The request's "input" must be text or a list of items`))
	}
	if q.base == "" {
		return q, nil
	}

	q.earlier = s.conversation.upTo(q.base)
	if q.earlier == nil {
		// With store false, the id is most likely from a socket that has closed. Some
		// providers ignore an id that they do not know, and would answer without the history.
		if !own.Stored() && !s.host.Knows(q.base) {
			return q, &notFound
		}
		return q, nil
	}
	if q.earlier[len(q.earlier)-1].private && body.Get("store") == "" {
		// To store this response is to store the turns before it, so the client must ask for that.
		q.body = q.body.With("store", []byte("false"))
		q.stored = false
		q.private = true
	}
	q.base = s.conversation.base
	if q.base == "" && hasOrphan(q.input, q.earlier) {
		return q, new(invalid("invalid_value", "input", "No tool call found for a function_call_output in the input"))
	}
	return q, nil
}

// prewarm answers a request that only adds to the conversation.
func (s *socket) prewarm(q request, r *reply) {
	if !s.host.MayAsk(q.body.Get("model").Str()) {
		r.fail(unknownModel)
		return
	}
	defer r.splitter.Close()
	r.continuedToShow = q.body.Get(previousKey).Str()
	r.sendEvents(r.splitter.FeedLast(protocols.Prewarmed(q.body)))
}

// post has the host serve a request.
func (s *socket) post(q request, r *reply) {
	var err error
	defer func() {
		// This is how a handler reports a reply that was cut, which need not end the socket.
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler {
			panic(cause)
		}
		r.finish(err)
	}()

	pieces := q.body.Pieces()
	if q.earlier != nil && !s.hostKeeps(q) {
		pieces = q.withHistory()
		r.continuedToShow = q.body.Get(previousKey).Str()
	}
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	err = s.host.Post(s.ctx, r, new(net.Buffers(pieces)), int64(size))
}

// hostKeeps reports whether the gateway has stored the response that a request continues.
// It is then left to find the history, so that it need not store all of that again.
func (s *socket) hostKeeps(q request) bool {
	return q.earlier[len(q.earlier)-1].stored && s.host.Keeps(q.body.Get(previousKey).Str())
}

// withHistory returns the pieces of the body with the earlier turns in front of its input.
// They are not joined, since the gateway copies them as it reads them.
func (q request) withHistory() [][]byte {
	rest := q.body.Without("input", previousKey)
	if q.base != "" {
		rest = rest.With(previousKey, rawjson.Quote(q.base))
	}

	pieces := [][]byte{[]byte(`{"input":[`)}
	for _, list := range append(lists(q.earlier), q.input) {
		items := list.InsideBytes()
		if len(items) == 0 {
			continue
		}
		if len(pieces) > 1 {
			pieces = append(pieces, []byte(","))
		}
		pieces = append(pieces, items)
	}
	pieces = append(pieces, []byte("],"))

	// The first piece of the rest is its opening brace. It always has a member, stream.
	return append(pieces, rest.Pieces()[1:]...)
}

// remember makes a finished turn the conversation's latest. Any turns that came after
// the one that it continued are forgotten.
func (s *socket) remember(q request, answer protocols.Reply) {
	output, _ := protocols.Portable(answer.Output)
	latest := turn{
		ids:     answer.IDs,
		input:   rawjson.Value(strings.Clone(string(q.input))),
		output:  rawjson.Value(strings.Clone(string(output))),
		stored:  q.stored,
		private: q.private,
	}
	turns := slices.Concat(q.earlier, []turn{latest})
	switch {
	case !protocols.EndsInTrigger(q.input):
		s.conversation.remember(strings.Clone(q.base), turns)
	case protocols.HasCompaction(output):
		s.conversation.remember("", []turn{compacted(turns)})
	default: // It was to be compacted and was not, so neither form of it is right.
		s.conversation.forget()
	}
}
