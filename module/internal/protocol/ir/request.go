package ir

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// Options describe the translation that a request is read for.
type Options struct {
	// Model is the upstream's name for the model.
	Model string

	// Quirks are those of the upstream's vendor.
	Quirks vendors.Quirks

	// DefaultLimit is the output limit for a protocol that needs one, if the client gave none.
	DefaultLimit int64

	// Source names the upstream's protocol and provider. Only reasoning that came
	// from this source is replayed.
	Source string

	// SameSource is the same provider in another protocol, whose reasoning it also takes. It may be empty.
	SameSource string

	// Words are the client's keys and types that an error or a receipt may repeat. See Name.
	Words []string
}

// A Request is what a client asked for, and the record of what could not be
// kept. It refers to the client's bytes.
type Request struct {
	Options
	conversation
	toolset
	caching

	Stream      bool
	UsageChunk  bool  // whether the client wants usage in an event of its own
	Limit       int64 // the output limit, or zero
	Temperature rawjson.Value
	TopP        rawjson.Value
	Stops       []rawjson.Text
	Format      *Format // nil for plain text
	Effort      string  // how hard the model is to reason
	ShowThought bool    // whether the client wants to see the reasoning
	Verbosity   rawjson.Text

	// Echo is what the client's protocol repeats of the request in its reply.
	Echo Echo

	// LeftOut names the hints that the upstream is not given.
	LeftOut []string

	unread       map[string]rawjson.Value // the top-level fields that have not been taken
	refused      string                   // the first thing that cannot be carried
	appliesStops bool                     // whether we apply the stop sequences, and not the upstream
	wrapsFormat  bool                     // whether the output's schema has been put inside an object

	size    int // of the client's request, in bytes
	escapes int // how many bytes longer its calls' arguments became as strings
	entries int // see CountEntry
}

// A Format asks for structured output. With no schema, any JSON object will do.
type Format struct {
	Name        rawjson.Text
	Description rawjson.Text
	Schema      rawjson.Value
	Strict      bool
}

// NewRequest returns a request whose body is yet to be read.
func NewRequest(body rawjson.Object, options Options) *Request {
	r := &Request{Options: options, unread: maps.Collect(body.Fields()), size: body.Len()}
	r.calls = map[string]*Call{}
	r.byAlias = map[string]*Tool{}
	delete(r.unread, "model")
	return r
}

// Take returns a top-level field, and marks it as read.
func (r *Request) Take(key string) rawjson.Value {
	v := r.unread[key]
	delete(r.unread, key)
	return v
}

// Peek returns a top-level field that has not been taken, and leaves it unread.
func (r *Request) Peek(key string) rawjson.Value { return r.unread[key] }

// Finish checks the request once it has been read. A field that was not taken is
// refused if it is among binding, the fields that shape the answer. Any other is left
// out as a hint, since agents add new fields in every release.
func (r *Request) Finish(binding []string) {
	r.checkTools()
	r.planCache()
	for _, key := range slices.Sorted(maps.Keys(r.unread)) {
		if !r.unread[key].IsSet() {
			continue
		}
		if slices.Contains(binding, key) {
			r.Refuse(key)
		} else {
			r.LeaveOut(r.Name(key))
		}
	}
	r.checkConversation()
}

// Refuse records something that cannot be carried, and without which the request
// would mean something else. Only the first refusal is kept.
func (r *Request) Refuse(what string) { r.refused = cmp.Or(r.refused, what) }

// Err returns the first refusal.
func (r *Request) Err() error {
	if r.refused == "" {
		return nil
	}
	return errors.New(r.refused + " cannot be carried")
}

// Items yields the items of a list, and stops early once the request is refused.
func (r *Request) Items(list rawjson.Value) iter.Seq[rawjson.Value] {
	return func(yield func(rawjson.Value) bool) {
		for item := range list.Items() {
			if r.refused != "" || !yield(item) {
				return
			}
		}
	}
}

// MaxLeftOut is the most names that LeftOut has.
const MaxLeftOut = 16

// LeaveOut records a hint that the upstream is not given.
func (r *Request) LeaveOut(what string) {
	if len(r.LeftOut) < MaxLeftOut && !slices.Contains(r.LeftOut, what) {
		r.LeftOut = append(r.LeftOut, what)
	}
}

// LeaveOutSet records as left out those of the named fields that are set in an object.
func (r *Request) LeaveOutSet(object rawjson.Members, names ...string) {
	for _, name := range names {
		if object.Get(name).IsSet() {
			r.LeaveOut(name)
		}
	}
}

// Name returns a key or type that the client wrote, less any date at its end, if it
// is one of the protocol's own words. Otherwise it returns "unknown". Receipts are
// logged, and anything else that a client writes could be a secret.
func (r *Request) Name(written string) string {
	undated := strings.TrimRight(written, "_0123456789")
	if i := slices.Index(r.Words, undated); i >= 0 {
		return r.Words[i] // This one does not refer to the client's bytes.
	}
	return "unknown"
}

// SetFormat asks for output of that kind. spec holds the schema, if the kind has one.
func (r *Request) SetFormat(kind string, spec rawjson.Value) {
	if kind == "" || kind == "text" {
		return
	}
	switch kind {
	case "json_object":
		r.Format = &Format{}
	case "json_schema":
		m := spec.Members()
		r.Format = &Format{
			Name:        m.Text("name"),
			Description: m.Text("description"),
			Schema:      m.Get("schema"),
			Strict:      m.Get("strict") == "true",
		}
	default:
		r.Refuse("the output format " + r.Name(kind))
	}
}
