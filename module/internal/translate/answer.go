package translate

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
)

// decoder builds an answer from an upstream's reply.
type decoder interface {
	event(name string, data value)
	end() // the stream is over, properly or not
	whole(reply value)
}

// encoder writes an answer for a client. It is shown one block at a time, in
// order. A call that was cut short is never closed.
type encoder interface {
	start()
	open(*block)
	delta(*block, text)
	close(*block)
	finish()
	whole()
}

// silence is the encoder while a whole reply is being read.
type silence struct{}

func (silence) start()             {}
func (silence) open(*block)        {}
func (silence) delta(*block, text) {}
func (silence) close(*block)       {}
func (silence) finish()            {}
func (silence) whole()             {}

// terms is the little of a request that its answer depends on.
type terms struct {
	model       string
	source      string
	tools       map[string]toolName
	usageChunk  bool
	afterResult bool
}

// answer is what an upstream has said so far, in no protocol's terms.
//
// Upstreams interleave their blocks, and clients want them one after another.
// So the block at the head is passed on as it arrives, and those behind it wait
// until it is known to be complete.
type answer struct {
	terms
	created int64
	blocks  []*block
	head    int // blocks before it are done with
	callIDs map[string]bool
	size    int
	usage   usage
	stop    stop

	w        writer
	out      encoder
	started  bool
	finished bool
	err      error
}

type blockKind int

const (
	textBlock blockKind = iota
	refusalBlock
	reasoningBlock
	callBlock
)

type block struct {
	kind    blockKind
	content strings.Builder // escaped: the text, or a call's arguments
	opened  bool
	closed  bool

	// Of reasoning.
	seal      seal
	signature strings.Builder
	sealed    text

	// Of a call.
	id      string
	tool    toolName
	input   value // its parsed arguments, once it is closed
	ended   bool  // the upstream will add nothing
	cut     bool  // the upstream says that it is incomplete
	checked bool  // it was not whole when last looked at
}

func (b *block) text() text { return text(b.content.String()) }

// usage counts tokens. Cached and written are parts of input, and reasoning is
// part of output.
type usage struct{ input, cached, written, output, reasoning int64 }

type stop int

const (
	stopNatural stop = iota // the model was done, or waits for its calls' results
	stopLength
	stopFiltered
)

const (
	maxAnswer = 64 << 20 // what a stream may make us hold; a whole reply has the same bound
	blockSize = 512      // charged for a block's bookkeeping, so that empty ones count
	maxModel  = 256      // a Chat client is sent the name in every chunk
)

var (
	errTooLarge  = errors.New("the answer is too large to translate")
	errBadCall   = errors.New("a tool call is incomplete or its arguments are not a JSON object")
	errNoAnswer  = errors.New("the reply is not an answer in the provider's protocol")
	errAborted   = errors.New("the provider abandoned its answer")
	errNoCarrier = errors.New("the answer holds output that the client's protocol cannot")
)

func newAnswer(t terms) *answer {
	return &answer{terms: t, created: time.Now().Unix(), callIDs: map[string]bool{}}
}

func (a *answer) fail(err error) { a.err = cmp.Or(a.err, err) }

func (a *answer) hold(size int) {
	if a.size += size; a.size > maxAnswer {
		a.fail(errTooLarge)
	}
}

// keep copies a string out of the upstream's event.
func (a *answer) keep(v value) string {
	a.hold(len(v))
	return strings.Clone(v.str())
}

// start begins the answer, if it has not begun, under the model named.
func (a *answer) start(model value) {
	if a.started {
		return
	}
	if model.text() != "" && len(model) <= maxModel {
		a.model = a.keep(model)
	}
	a.started = true
	a.out.start()
}

func (a *answer) add(b *block) *block {
	a.start("")
	a.hold(blockSize)
	a.blocks = append(a.blocks, b)
	a.advance()
	return b
}

// current returns the last block if it is of this kind, else a new one.
func (a *answer) current(kind blockKind) *block {
	if n := len(a.blocks); n > 0 && a.blocks[n-1].kind == kind {
		return a.blocks[n-1]
	}
	return a.add(&block{kind: kind})
}

// say adds text, a refusal or reasoning.
func (a *answer) say(kind blockKind, t text) {
	if t != "" {
		a.write(a.current(kind), t)
	}
}

func (a *answer) write(b *block, t text) {
	switch {
	case t == "":
	case b.closed && !t.isBlank():
		a.fail(errBadCall)
	case !b.closed:
		a.hold(len(t))
		b.content.WriteString(string(t))
		if b.opened {
			a.out.delta(b, t)
		}
	}
}

// identify gives a call what it lacks of its id and name, which may each come
// late or many times. The client hears of the call once it has a name.
func (a *answer) identify(b *block, id, name value) {
	if b.tool.name != "" {
		return
	}
	if b.id == "" {
		b.id = a.keep(id)
	}
	if name.text() == "" {
		return
	}
	alias := a.keep(name)
	b.tool = cmp.Or(a.tools[alias], toolName{name: alias})
	// The client may take this id to a stricter provider on a later turn.
	if b.id == "" || a.callIDs[portable(b.id, maxID)] {
		b.id = mint("call_")
	}
	b.id = portable(b.id, maxID)
	a.callIDs[b.id] = true
	a.advance()
}

// endCall notes that the upstream will add nothing to a call.
func (a *answer) endCall(b *block) {
	if !b.ended {
		b.ended, b.checked = true, false
		a.advance()
	}
}

// advance opens the head, and closes it if it is complete and another waits.
func (a *answer) advance() {
	for ; a.head < len(a.blocks); a.head++ {
		b := a.blocks[a.head]
		if b.kind == callBlock && b.tool.name == "" {
			return
		}
		a.open(b)
		if a.head == len(a.blocks)-1 || b.checked {
			return
		}
		if b.kind == callBlock && !b.parse(b.ended) {
			b.checked = true // parsing again at every turn would be quadratic
			return
		}
		a.close(b)
	}
}

// parse reports whether a call is whole. One with no arguments is whole only
// when it is known that none were still to come.
func (b *block) parse(over bool) bool {
	if b.cut || b.tool.name == "" {
		return false
	}
	input, ok := b.text().object()
	if b.text().isBlank() {
		input, ok = "{}", over
	}
	b.input = input
	return ok && (b.tool.kind != freeformTool || input.get("input").isString())
}

func (a *answer) open(b *block) {
	if b.opened {
		return
	}
	b.opened = true
	a.out.open(b)
	if b.text() != "" {
		a.out.delta(b, b.text())
	}
}

func (a *answer) close(b *block) {
	if b.kind == callBlock && b.text().isBlank() {
		a.write(b, "{}")
	}
	if b.kind == reasoningBlock && !a.isEmpty() {
		b.seal.Source, b.seal.Text, b.seal.Signature = a.source, b.text().decode(), b.signature.String()
		sealed, err := b.seal.encode()
		b.sealed = sealed
		a.fail(err)
	}
	b.closed = true
	a.out.close(b)
}

// isEmpty reports whether the answer has ended with nothing but a wordless
// thought, and for no reason. Preflight would take a seal on that for output.
func (a *answer) isEmpty() bool {
	return a.finished && a.stop == stopNatural && !a.afterResult && len(a.blocks) == 1 && a.blocks[0].text() == ""
}

// finish ends an answer that the upstream ended properly. A half-written call
// is left unclosed if the stop reason explains it, and is an error otherwise.
func (a *answer) finish() {
	a.start("")
	a.finished = true
	for ; a.head < len(a.blocks) && a.err == nil; a.head++ {
		b := a.blocks[a.head]
		over := a.stop == stopNatural || b.ended && a.head < len(a.blocks)-1
		if b.kind != callBlock || b.parse(over) {
			a.open(b)
			a.close(b)
		} else if a.stop == stopNatural {
			a.fail(errBadCall)
		}
	}
	if a.err == nil {
		a.out.finish()
	}
}

// closed returns the complete blocks of the given kinds, or of every kind.
func (a *answer) closed(kinds ...blockKind) (blocks []*block) {
	for _, b := range a.blocks {
		if b.closed && (kinds == nil || slices.Contains(kinds, b.kind)) {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// freeform is the text that a whole call to a freeform tool was given.
func (b *block) freeform() text { return b.input.get("input").text() }
