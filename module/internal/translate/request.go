package translate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// request is what a client asked for, in no protocol's terms, and the account
// of what could not be kept.
type request struct {
	Options
	quirks quirks
	source string // whose reasoning may be replayed

	system []part
	turns  []*turn
	calls  map[string]*call // the latest call with each of the client's ids

	tools      []*tool
	names      toolNames
	choice     toolChoice
	sequential bool // at most one call a turn

	stream      bool
	usageChunk  bool // a Chat client wants usage in a chunk of its own
	limit       int64
	temperature value
	topP        value
	stops       []text
	format      *format
	effort      string
	showThought bool // the client wants to see the reasoning
	verbosity   text
	cache       bool // the client counts on prompt caching

	leftOut []string
	refused string
}

type role string

const (
	roleSystem    role = "system"
	roleUser      role = "user"
	roleAssistant role = "assistant"
)

// turn is all that one role said before another spoke.
type turn struct {
	role     role
	parts    []part
	thoughts []seal
	calls    []*call
	answered bool // a result has followed, so the assistant's next words are a new turn
}

// part is a piece of content: text, unless it is a file.
type part struct {
	text text
	file *file
}

// call is an earlier tool call. It holds its own result, so that wherever the
// client put that, it is written directly after the call.
type call struct {
	id        string
	name      string // as the upstream knows the tool
	arguments text
	result    []part
	answered  bool
	failed    bool
}

// format asks for structured output: any JSON object if there is no schema.
type format struct {
	name        text
	description text
	schema      value
	strict      bool
}

func newRequest(to string, opts Options) *request {
	return &request{
		Options: opts,
		quirks:  quirksOf(opts.Host),
		source:  to + ":" + opts.Origin,
		calls:   map[string]*call{},
		names:   newToolNames(),
	}
}

// refuse records that the request would mean something else without what.
func (r *request) refuse(what string) { r.refused = cmp.Or(r.refused, what) }

const maxLeftOut = 16

// leaveOut records a hint that the upstream is not given.
func (r *request) leaveOut(what string) {
	if len(r.leftOut) < maxLeftOut && !slices.Contains(r.leftOut, what) {
		r.leftOut = append(r.leftOut, strings.Clone(what))
	}
}

// leaveOutFields records those of an object's named fields that are set.
func (r *request) leaveOutFields(object value, names ...string) {
	for key, v := range object.fields() {
		if slices.Contains(names, key) && v.isSet() {
			r.leaveOut(key)
		}
	}
}

// account refuses or leaves out each field that no reader took. One that is
// unknown counts as a hint, since agents add new ones with every release.
func (r *request) account(rest members, binding ...string) {
	delete(rest, "model")
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		switch {
		case !rest[key].isSet():
		case slices.Contains(binding, key):
			r.refuse(key)
		default:
			r.leaveOut(label(key))
		}
	}
}

var identifier = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,48}$`)

// label makes a name that the client chose fit for a log.
func label(name string) string {
	if !identifier.MatchString(name) {
		return "unknown"
	}
	return name
}

// turnOf returns the turn that who is speaking in, starting one if need be.
func (r *request) turnOf(who role) *turn {
	if t := r.lastTurn(); t.role == who && !t.answered {
		return t
	}
	r.turns = append(r.turns, &turn{role: who})
	return r.lastTurn()
}

func (r *request) lastTurn() *turn {
	if len(r.turns) == 0 {
		return &turn{}
	}
	return r.turns[len(r.turns)-1]
}

func (r *request) endsWithResult() bool { return len(r.lastTurn().calls) > 0 }

// say adds a message's content under the role that the client named.
func (r *request) say(name string, parts []part) {
	who := role(name)
	if name == "developer" {
		who = roleSystem
	}
	switch {
	case who != roleSystem && who != roleUser && who != roleAssistant:
		r.refuse("the role " + label(name))
	case who != roleUser && hasFile(parts):
		r.refuse("a file in a message from the " + name)
	case len(parts) == 0:
	case who == roleSystem && (len(r.turns) == 0 || !r.quirks.systemAnywhere):
		r.system = append(r.system, parts...)
	default:
		t := r.turnOf(who)
		t.parts = append(t.parts, parts...)
	}
}

// recall adds earlier reasoning, if it is this upstream's own.
func (r *request) recall(opaque string) {
	s, ok := unseal(opaque)
	if !ok || s.Source != r.source {
		r.leaveOut("earlier_reasoning")
		return
	}
	t := r.turnOf(roleAssistant)
	t.thoughts = append(t.thoughts, s)
}

func (r *request) addCall(id string, name toolName, arguments text) {
	if name.name == "" {
		r.refuse("a tool call without a name")
	}
	if arguments.isBlank() {
		arguments = "{}"
	}
	c := &call{id: id, name: r.names.alias(name), arguments: arguments}
	r.calls[id] = c
	t := r.turnOf(roleAssistant)
	t.calls = append(t.calls, c)
}

func (r *request) addResult(id string, parts []part, failed bool) {
	c := r.calls[id]
	if c == nil {
		// Trimming a history can remove a call and keep its result, which no
		// upstream takes as a result, but any takes as something it was told.
		r.say("user", append([]part{{text: "Result of an earlier tool call:"}}, parts...))
		return
	}
	c.result = append(c.result, parts...)
	c.answered, c.failed = true, failed
	if t := r.lastTurn(); t.role == roleAssistant {
		t.answered = true
	}
}

// check settles what can be judged only once the whole request is read.
func (r *request) check() {
	// Upstreams refuse reasoning that led to nothing.
	r.turns = slices.DeleteFunc(r.turns, func(t *turn) bool { return len(t.parts)+len(t.calls) == 0 })
	for _, t := range r.turns {
		if slices.ContainsFunc(t.calls, func(c *call) bool { return !c.answered }) {
			r.refuse("a tool call without its result")
		}
	}
	if len(r.turns)+len(r.system) == 0 {
		r.refuse("a request without messages")
	}
	r.checkChoice()
}

// output is the call's result for the protocols that cannot flag a failure.
func (c *call) output() []part {
	if c.failed {
		return append([]part{{text: "The tool call failed."}}, c.result...)
	}
	return c.result
}

func appendText(parts []part, t text) []part {
	if t == "" {
		return parts
	}
	return append(parts, part{text: t})
}

// readContent reads content that is a string, or a list for readPart.
func (r *request) readContent(content value, readPart func(*request, []part, value) []part) []part {
	if content != "" && !content.isString() && !content.isArray() {
		r.refuse("content that is neither a string nor a list")
	}
	parts := appendText(nil, content.text())
	for item := range content.items() {
		parts = readPart(r, parts, item)
	}
	return parts
}

func hasFile(parts []part) bool {
	return slices.ContainsFunc(parts, func(p part) bool { return p.file != nil })
}

// prose joins the text of parts as paragraphs.
func prose(parts []part) text {
	texts := make([]string, 0, len(parts))
	for _, p := range parts {
		if p.file == nil {
			texts = append(texts, string(p.text))
		}
	}
	return text(strings.Join(texts, `\n\n`))
}
