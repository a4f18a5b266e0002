// Package ir is the intermediate form: a request and an answer in no protocol's
// terms. Each protocol reads and writes it, so none needs to know another.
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

// Options describes the translation that a request is read for.
type Options struct {
	Model  string
	Quirks vendors.Quirks

	// DefaultLimit is for a protocol that needs a limit, if the client gave none.
	DefaultLimit int64

	// Source is whose reasoning may be replayed.
	Source string

	// Words are all that may be said of the request: see Name.
	Words []string
}

// A Request is what a client asked for, and the account of what could not be
// kept. It refers to the client's bytes.
type Request struct {
	Options
	conversation
	toolset
	caching

	Stream      bool
	UsageChunk  bool // the client wants usage in an event of its own
	Limit       int64
	Temperature rawjson.Value
	TopP        rawjson.Value
	Stops       []rawjson.Text
	Format      *Format
	Effort      string
	ShowThought bool // the client wants to see the reasoning
	Verbosity   rawjson.Text

	// LeftOut names the hints that the upstream is not given.
	LeftOut []string

	unread       map[string]rawjson.Value
	refused      string
	appliesStops bool

	size   int // of the client's request
	growth int // how much longer the upstream's may be
	spent  int // bytes of memory, its room included
}

// A Format asks for structured output: any JSON object if there is no schema.
type Format struct {
	Name, Description rawjson.Text
	Schema            rawjson.Value
	Strict            bool
}

// NewRequest returns a request whose body is yet to be read.
func NewRequest(body rawjson.Object, options Options) *Request {
	r := &Request{Options: options, unread: maps.Collect(body.Fields()), size: body.Len(), spent: body.Len()}
	r.calls, r.byAlias = map[string]*Call{}, map[string]*Tool{}
	delete(r.unread, "model")
	return r
}

// Take returns a top-level field, which is then accounted for.
func (r *Request) Take(key string) rawjson.Value {
	v := r.unread[key]
	delete(r.unread, key)
	return v
}

// Peek returns a top-level field that has not been taken.
func (r *Request) Peek(key string) rawjson.Value { return r.unread[key] }

// Finish refuses or leaves out each field that was not taken, and checks the
// whole. An unknown field counts as a hint, as agents add some in every release.
func (r *Request) Finish(binding []string) {
	r.checkTools()
	r.planCache()
	for _, key := range slices.Sorted(maps.Keys(r.unread)) {
		switch {
		case !r.unread[key].IsSet():
		case slices.Contains(binding, key):
			r.Refuse(key)
		default:
			r.LeaveOut(r.Name(key))
		}
	}
	r.checkConversation()
}

// Refuse records that the request would mean something else without what.
func (r *Request) Refuse(what string) { r.refused = cmp.Or(r.refused, what) }

// Err returns the first refusal.
func (r *Request) Err() error {
	if r.refused == "" {
		return nil
	}
	return errors.New(r.refused + " cannot be carried")
}

// Items yields the items of a list, until the request is refused.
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

// LeaveOutSet records those of an object's named fields that are set.
func (r *Request) LeaveOutSet(object rawjson.Members, names ...string) {
	for _, name := range names {
		if object.Get(name).IsSet() {
			r.LeaveOut(name)
		}
	}
}

// Name returns the protocol's own word for a key or type that the client wrote,
// less any date. Anything else could be a secret, and receipts are logged.
func (r *Request) Name(written string) string {
	if i := slices.Index(r.Words, strings.TrimRight(written, "_0123456789")); i >= 0 {
		return r.Words[i]
	}
	return "unknown"
}

// SetFormat asks for output of that kind.
func (r *Request) SetFormat(kind string, spec rawjson.Value) {
	switch m := spec.Members(); kind {
	case "", "text":
	case "json_object":
		r.Format = &Format{}
	case "json_schema":
		r.Format = &Format{m.Text("name"), m.Text("description"), m.Get("schema"), m.Get("strict") == "true"}
	default:
		r.Refuse("the output format " + r.Name(kind))
	}
}
