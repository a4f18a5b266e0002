package ir

import (
	"cmp"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// An Encoder writes an answer in a client's protocol. For a whole reply, only Whole is
// called. For a stream, Start comes first and Finish last, and between them each block
// gets an Open, its Deltas and a Close. A call that was cut short gets no Close.
type Encoder interface {
	Start()
	Open(*Block)
	Delta(*Block, rawjson.Text)
	Close(*Block)
	Finish()

	Whole()
}

// An Answer is what an upstream has said so far. The zero value only counts output
// and checks tool calls, which is enough for a reply that is passed on as it came.
// After Keep, it also keeps its blocks, so that they can be translated.
//
// Upstreams interleave their blocks, and clients want them one after another. So the
// first open block, the head, is passed on as it arrives. Those behind it wait until
// it is known to be complete.
type Answer struct {
	Terms
	searching
	citing

	// Created is when the answer began, in Unix seconds.
	Created int64

	// Outputs counts the pieces of output.
	Outputs int

	// Written is how many bytes of text, reasoning and arguments have come.
	Written int

	// SaidText is whether any of that is the answer's own text.
	SaidText bool

	keeps    bool
	started  bool
	finished bool
	overrun  bool // whether a call that was closed turned out not to be whole

	// StoppedAt is the stop sequence at which we ended the answer.
	StoppedAt string

	// Err is why the answer cannot be passed on faithfully.
	Err error

	out      Encoder // nil unless a stream is being translated
	blocks   []*Block
	last     *Block            // the block that was added last, even if it is not kept
	head     int               // the index of the first block that is not done with
	calls    map[string]*Block // by id
	withheld rawjson.Text      // the end of the last block, which may begin a stop sequence
	size     int               // how many bytes are held
	room     int               // how many more blocks the event being read may have

	wrapper   *unwrapper // nil unless the text comes inside an object that is ours
	spellings *spellings // made when a call first names no tool exactly
}

const (
	// MaxAnswer is the most bytes that a stream may make us hold, as for a whole reply.
	MaxAnswer = 64 << 20

	// blockCost is what a block counts toward MaxAnswer, so that empty ones count too.
	blockCost = 512

	// freeBlocks is how many blocks any event may have. A large event may have one for
	// each blockCost of its size.
	freeBlocks = 1024

	// maxModel is the longest model name that we repeat. A Chat client gets it in every chunk.
	maxModel = 256
)

// The ways in which an answer goes wrong.
var (
	ErrTooLarge  = errors.New("the answer is too large, or in too many pieces")
	ErrBadCall   = errors.New("a tool call is incomplete or its arguments are not a JSON object")
	ErrNoCarrier = errors.New("the answer holds output that the client's protocol cannot")
)

// Keep makes the answer keep its blocks, and show them to out if that is not nil.
func (a *Answer) Keep(terms Terms, out Encoder) {
	a.Terms = terms
	a.Created = time.Now().Unix()
	a.keeps = true
	a.out = out
	a.calls = map[string]*Block{}
	if terms.wrapsFormat {
		a.wrapper = new(unwrapper)
	}
}

// Keeps reports whether the answer keeps its blocks.
func (a *Answer) Keeps() bool { return a.keeps }

// IsEmpty reports whether a client would get no output, or nothing but searches.
func (a *Answer) IsEmpty() bool {
	return a.Outputs == 0 || (a.keeps && len(a.blocks) == a.searchBlocks)
}

// Fail notes the first thing to go wrong. The client gets nothing that follows a stop
// sequence, so a fault there does not count, unless it costs memory.
func (a *Answer) Fail(err error) {
	if a.StoppedAt == "" || err == ErrTooLarge {
		a.Err = cmp.Or(a.Err, err)
	}
}

// Show counts a piece of output, if output is true. A decoder calls it for output that
// is in no block, and that a translated answer can do without.
func (a *Answer) Show(output bool) {
	if output {
		a.Outputs++
	}
}

// ShowForeign counts a piece of output that only the upstream's own protocol can hold.
func (a *Answer) ShowForeign() {
	a.Outputs++
	if a.keeps {
		a.Fail(ErrNoCarrier)
	}
}

// Expect sets how many blocks the next event or whole reply may have, by its size.
func (a *Answer) Expect(size int) { a.room = max(freeBlocks, size/blockCost) }

// Hold counts bytes that are kept toward MaxAnswer, and reports whether they fit.
func (a *Answer) Hold(size int) bool {
	a.size += size
	if a.size > MaxAnswer {
		a.Fail(ErrTooLarge)
	}
	return a.Err != ErrTooLarge
}

// Track counts a block, or anything like one that a decoder keeps, toward the limits.
func (a *Answer) Track() {
	a.room--
	if a.room < 0 {
		a.Fail(ErrTooLarge)
	}
	a.Hold(blockCost)
}

// Items yields the items of a list, and stops early once the answer is too large.
func (a *Answer) Items(list rawjson.Value) iter.Seq[rawjson.Value] {
	return func(yield func(rawjson.Value) bool) {
		for item := range list.Items() {
			if a.Err == ErrTooLarge || !yield(item) {
				return
			}
		}
	}
}

// Copy returns a copy of a piece of the upstream's event, which can outlive the event.
func (a *Answer) Copy(s string) string {
	a.Hold(len(s))
	return strings.Clone(s)
}

// Start begins the answer, if it has not begun. model is the name that the reply gives, if any.
func (a *Answer) Start(model rawjson.Value) {
	if a.started || !a.keeps {
		return
	}
	if model.Text() != "" && len(model) <= maxModel {
		a.Model = a.Copy(model.Str())
	}
	a.started = true
	if a.out != nil {
		a.out.Start()
	}
}

// Add adds a block, and returns it. A call counts as output even before it has a name.
func (a *Answer) Add(b *Block) *Block {
	a.Start("")
	a.Show(b.Kind == CallBlock)
	a.Track()
	a.release()
	a.last = b
	if !a.finished && a.StoppedAt == "" && a.holds(b) {
		a.blocks = append(a.blocks, b)
		a.advance()
	}
	return b
}

// holds reports whether a block's content is kept. A call's always is, so that its
// arguments can be checked.
func (a *Answer) holds(b *Block) bool { return a.keeps || b.Kind == CallBlock }

// Current returns the last block if it is open and of this kind, and otherwise a new one.
// While no content is kept, one block serves for all kinds but calls.
func (a *Answer) Current(kind BlockKind) *Block {
	b := a.last
	if b != nil && !b.Closed && (b.Kind == kind || !a.holds(b)) {
		return b
	}
	return a.Add(&Block{Kind: kind})
}

// Say adds text, a refusal or reasoning. It returns the block, or nil if t is empty.
func (a *Answer) Say(kind BlockKind, t rawjson.Text) *Block {
	if t == "" {
		return nil
	}
	b := a.Current(kind)
	if kind == TextBlock {
		a.SaidText = true
	}
	a.Write(b, t)
	return b
}

// Write adds to a block's text, or to a call's arguments.
func (a *Answer) Write(b *Block, t rawjson.Text) {
	if t == "" {
		return
	}
	a.Outputs++
	a.Written += len(t)
	if a.StoppedAt != "" || (a.keeps && b.repeats(t)) {
		return
	}
	if a.wrapper != nil && b.Kind == TextBlock {
		t = a.wrapper.unwrap(b, t)
	}
	if a.appliesStops && b.Kind == TextBlock && b == a.last {
		t = a.beforeStop(t)
	}
	a.write(b, t)
}

// write stores text in a block, and passes it on if the client has been shown the block.
func (a *Answer) write(b *Block, t rawjson.Text) {
	if t == "" || a.finished || b.cut || !a.holds(b) {
		return
	}
	if b.Closed {
		a.overrun = a.overrun || !t.IsBlank()
		return
	}
	if !a.Hold(len(t)) {
		return
	}
	b.content = append(b.content, t...)
	if b.opened {
		a.passOn(b)
	}
}

// passOn shows the client what it has not yet seen of an open block.
func (a *Answer) passOn(b *Block) {
	if a.out == nil || b.shown == len(b.content) || (b.shown == 0 && b.mayBeNull()) {
		return
	}
	// The encoder gets our copy, since the upstream's text is in a buffer that is used again.
	a.out.Delta(b, b.Text()[b.shown:])
	b.shown = len(b.content)
}

// Sign adds to the signature of reasoning.
func (a *Answer) Sign(b *Block, t rawjson.Text) {
	if a.keeps && a.Hold(len(t)) {
		b.signature = append(b.signature, t...)
	}
}

// Detail adds an entry to the details of reasoning.
func (a *Answer) Detail(b *Block, entry rawjson.Value) {
	if a.Hold(len(entry)) {
		b.details = append(b.details, ',')
		b.details = append(b.details, entry...)
	}
}

// advance opens the head. While the head is complete and another block waits behind
// it, advance closes the head and goes on to the next.
func (a *Answer) advance() {
	for ; a.keeps && a.head < len(a.blocks); a.head++ {
		b := a.blocks[a.head]

		// A call cannot be shown without its name, or while it may prove to be a repeat.
		if (b.Kind == CallBlock && b.Tool.Name == "") || b.twin != nil {
			return
		}
		a.open(b)
		if a.head == len(a.blocks)-1 || b.checked {
			return
		}
		if b.Kind == CallBlock && !a.parse(b, b.ended) {
			// Parsing the call again for every later block would take quadratic time.
			b.checked = true
			return
		}
		a.close(b)
	}
}

// open shows the client a block, with what it has gathered while it waited.
func (a *Answer) open(b *Block) {
	if !b.opened && a.out != nil {
		a.out.Open(b)
		a.passOn(b)
	}
	b.opened = true
}

// close completes a block.
func (a *Answer) close(b *Block) {
	switch {
	case !a.keeps:
		b.content = nil
		b.Input = ""
	case b.Kind == CallBlock && b.Text().IsBlank():
		// The arguments came as an object, or not at all, so no delta has had them.
		a.write(b, rawjson.Escape(string(b.Input)))
	case b.Kind == ReasoningBlock && a.source != "":
		b.seal(a.source)
	case b.Kind == TextBlock:
		a.placeClaims()
	}
	b.Closed = true
	if a.out != nil {
		a.out.Close(b)
	}
}

// End closes the blocks of an answer that the upstream has ended properly. cut is
// whether a limit or a filter stopped the model. A half-written call is then left
// open. In an answer that was not cut, such a call is an error.
func (a *Answer) End(cut bool) {
	a.release()
	a.Start("")
	if a.overrun && !cut {
		a.Fail(ErrBadCall)
	}
	for ; a.head < len(a.blocks) && a.Err == nil; a.head++ {
		b := a.blocks[a.head]
		if a.repeatsTwin(b) {
			continue
		}
		isLast := a.head == len(a.blocks)-1
		nothingLost := !cut || (b.ended && !isLast)
		switch {
		case b.Kind != CallBlock || a.parse(b, nothingLost):
			a.open(b)
			a.close(b)
		case cut:
			b.cut = true
		default:
			a.Fail(ErrBadCall)
		}
	}
	a.placeClaims()
	a.showLateSearches()
}

// Finish ends the client's stream. It follows End, when not even usage can still come.
func (a *Answer) Finish() {
	if !a.finished && a.Err == nil && a.out != nil {
		a.out.Finish()
	}
	a.finished = true
}

// Blocks yields the complete blocks.
func (a *Answer) Blocks() iter.Seq[*Block] {
	return func(yield func(*Block) bool) {
		for _, b := range a.blocks {
			if b.Closed && !yield(b) {
				return
			}
		}
	}
}

// Has reports whether there is a complete block of that kind.
func (a *Answer) Has(kind BlockKind) bool {
	for b := range a.Blocks() {
		if b.Kind == kind {
			return true
		}
	}
	return false
}

// WriteJoined writes the text of all the blocks of a kind as one string.
func (a *Answer) WriteJoined(w *rawjson.Writer, key string, kind BlockKind) *rawjson.Writer {
	w.Key(key).Put(`"`)
	for _, b := range a.blocks {
		if b.Kind == kind {
			w.Put(string(b.Text()))
		}
	}
	return w.Put(`"`)
}
