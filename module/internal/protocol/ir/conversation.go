package ir

import (
	"iter"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// These surround an instruction that has to be given in a user message. They are escaped.
const (
	InstructionOpens  = `<system-reminder>\n`
	InstructionCloses = `\n</system-reminder>`
)

// Interrupted is the result that we supply for a call that has none.
const Interrupted = "The tool call was interrupted, and has no result."

// GoOn is the user message that we add after a last turn of the assistant's, where the
// upstream would refuse that turn or take it for a prefill.
const GoOn = "Continue."

// GotResults is the assistant's message that we add between a tool's result and a turn of
// the user's, where the upstream would refuse that turn.
const GotResults = "I have the results."

// A conversation is what has been said. It is one flat list of parts, and not a list
// for each message, since a request may have a million messages.
//
// A reader calls Speak or Answer to say whose content follows, and then adds the content.
type conversation struct {
	// Instructions are those that come before the first turn.
	Instructions Parts

	parts    Parts
	history  rawjson.Value    // the list that the parts are read from, until its size is guessed
	calls    map[string]*Call // the latest call with each of the client's ids
	answered bool             // whether a result has just ended the assistant's turn

	// These describe the content that is being read.
	speaker   Role
	into      *Parts // the list that it goes in
	result    *Call  // the call whose result it is, if any
	instructs bool   // whether it is an instruction that goes in a user message
}

// Turns yields each run of parts that one role said before another spoke. It skips a
// turn that has only reasoning, which upstreams refuse.
func (r *Request) Turns() iter.Seq2[Role, Parts] {
	return func(yield func(Role, Parts) bool) {
		start := 0
		saidSomething := false
		for i, p := range r.parts {
			if p.Thought == nil {
				saidSomething = true
			}
			end := i + 1
			if end < len(r.parts) && !r.parts[end].opensTurn {
				continue
			}
			if saidSomething && !yield(p.role, r.parts[start:end]) {
				return
			}
			start = end
			saidSomething = false
		}
	}
}

// LastTurn returns the last of Turns. The role is zero if there is none.
func (r *Request) LastTurn() (Role, Parts) {
	var lastRole Role
	var lastParts Parts
	for role, parts := range r.Turns() {
		lastRole = role
		lastParts = parts
	}
	return lastRole, lastParts
}

// lastRole returns the role of the latest part, or zero.
func (r *Request) lastRole() Role {
	if len(r.parts) == 0 {
		return 0
	}
	return r.parts[len(r.parts)-1].role
}

// History is Items for the list that holds the conversation. It yields each item's
// members, which are valid until the next, and so reads the list only once.
func (r *Request) History(list rawjson.Value) iter.Seq[*rawjson.Members] {
	r.history = list
	return func(yield func(*rawjson.Members) bool) {
		wanted := true
		list.Skim("", nil, func(item *rawjson.Members) {
			wanted = wanted && r.refused == "" && yield(item)
		})
	}
}

// addToTurns adds a part to the conversation itself.
func (r *Request) addToTurns(role Role, p Part) {
	// A long list grows once, to a size that is guessed from the number of objects.
	// Growing step by step would take several times that much memory.
	const long = 512
	const smallestPart = len(`{"type":"text","text":"a"}`)
	if n := len(r.parts); n == cap(r.parts) && n > long {
		expected := min(strings.Count(string(r.history), `{"`), len(r.history)/smallestPart)
		r.parts = slices.Grow(r.parts, max(0, expected-n))
		r.history = ""
	}
	p.role = role
	p.opensTurn = len(r.parts) == 0 || r.lastRole() != role || r.answered
	r.answered = false
	r.parts = append(r.parts, p)
}

// add adds a part to the message or result that was begun.
func (r *Request) add(p Part) {
	if r.into == &r.parts {
		r.addToTurns(r.speaker, p)
		return
	}
	// A result's first part has been counted with its call.
	if len(*r.into) == 0 || r.CountEntry() {
		*r.into = append(*r.into, p)
	}
}

// Speak begins the content of a message, under the role that the client named.
func (r *Request) Speak(role string) {
	r.speaker = roles[role]
	r.into = &r.parts
	r.result = nil
	r.instructs = false
	if r.speaker == 0 {
		r.Refuse("the role " + r.Name(role))
	}
	if r.speaker != System {
		return
	}

	// A later instruction stays in its place, since moving it up would spoil the prompt cache.
	if len(r.parts) == 0 {
		r.into = &r.Instructions
	} else if !r.Quirks.Has(vendors.SystemAnywhere) {
		r.speaker = User
		r.instructs = true
	}
}

// Answer begins the content of the result of the call with that id.
func (r *Request) Answer(id string, failed bool) {
	if call := r.calls[id]; call != nil {
		call.answered = true
		r.speaker = User
		r.into = &call.Result
		r.result = call
		r.instructs = false
		r.answered = r.lastRole() == Assistant
	} else {
		// A client that trims its history can drop a call and keep the result. No
		// upstream takes that as a result, but any takes it as a user's message.
		r.Speak("user")
		r.AddText("Result of an earlier tool call:")
	}
	if failed {
		r.AddText("The tool call failed.")
	}
}

// AddText adds text to the message or result that was begun.
func (r *Request) AddText(t rawjson.Text) {
	if t == "" {
		return
	}
	if r.instructs && r.CountEntry() {
		t = InstructionOpens + t + InstructionCloses
	}
	r.add(Part{Text: t})
}

// RunOn says that the text just added goes on from the text before it. A protocol may
// have cut a sentence in pieces only to attach citations.
func (r *Request) RunOn() {
	if len(r.parts) > 0 {
		r.parts[len(r.parts)-1].runsOn = true
	}
}

// AddContent adds content that is a string, or a list whose items readPart reads.
func (r *Request) AddContent(content rawjson.Value, readPart func(*Request, rawjson.Members)) {
	if content != "" && !content.IsString() && !content.IsArray() {
		r.Refuse("content that is neither a string nor a list")
	}
	r.AddText(content.Text())
	for item := range r.Items(content) {
		readPart(r, item.Members())
	}
}

// AddThought adds earlier reasoning, if opaque is a seal on this upstream's own.
func (r *Request) AddThought(opaque rawjson.Value) {
	seal := unseal(opaque)
	if seal == nil || !r.takesBack(seal) {
		r.LeaveOut("earlier_reasoning")
		return
	}
	if r.CountEntry() {
		r.addToTurns(Assistant, Part{Thought: seal})
	}
}

// takesBack reports whether sealed reasoning is the upstream's own.
func (r *Request) takesBack(seal *Seal) bool {
	source := seal.Source.Decode()
	return source == r.Source || (source == r.SameSource && source != "")
}

// SignCall gives the latest call with that id the signature that the client holds for it.
func (r *Request) SignCall(id string, signature rawjson.Text) {
	if call := r.calls[id]; call != nil && signature != "" {
		call.Signature = signature
	}
}

// AddCall adds an earlier tool call. Its arguments are JSON, in a string or not. For a
// freeform tool they are its input.
func (r *Request) AddCall(id string, name ToolName, arguments rawjson.Value) {
	if name.Name == "" {
		r.Refuse("a tool call without a name")
	}
	call := &Call{ClientID: id, Name: r.calledBefore(name), Arguments: argumentsText(name.Kind, arguments)}
	r.escapes += max(0, len(call.Arguments)-len(arguments))
	r.into = &r.parts
	r.result = nil
	if !r.CountEntry() || r.isRepeat(call) {
		return
	}
	r.addToTurns(Assistant, Part{Call: call})
	r.calls[id] = call
}

// argumentsText returns a call's arguments as the escaped JSON of an object.
func argumentsText(kind ToolKind, arguments rawjson.Value) rawjson.Text {
	text := arguments.Text()
	if kind == Freeform {
		text = rawjson.Escape(`{"input":"` + string(text) + `"}`)
	} else if !arguments.IsString() {
		text = rawjson.Escape(string(arguments))
	}
	if text.IsBlank() || isNull(text) {
		return "{}"
	}
	return text
}

// isRepeat reports whether the turn already has this call. Some servers send a call
// twice, and the client keeps both.
func (r *Request) isRepeat(call *Call) bool {
	earlier := r.calls[call.ClientID]
	if earlier == nil || call.ClientID == "" || earlier.answered || r.lastRole() != Assistant {
		return false
	}
	return earlier.Name == call.Name && earlier.Arguments == call.Arguments
}

// SayLoneInstructions makes the instructions the user's message, if the request has no
// other. It is for a protocol that needs a message.
func (r *Request) SayLoneInstructions() {
	if role, _ := r.LastTurn(); role != 0 {
		return
	}
	for _, p := range r.Instructions {
		r.addToTurns(User, p)
	}
	r.Instructions = nil
}

// checkConversation gives a result to each call that has none, and refuses a request
// in which nothing is said.
func (r *Request) checkConversation() {
	interrupted := Parts{{Text: Interrupted}}
	for call := range r.parts.Calls() {
		if !call.answered {
			call.Result = interrupted
		}
	}
	if role, _ := r.LastTurn(); role == 0 && len(r.Instructions) == 0 {
		r.Refuse("a request without messages")
	}
}
