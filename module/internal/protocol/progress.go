package protocol

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// Progress is what a reply has shown so far, and the verdict on it. Preflight
// feeds it the reply, and the protocol's Decoder fills it in.
type Progress struct {
	ir.Answer

	// Usage and Bill are what the reply has said of its cost.
	Usage Usage
	Bill  Bill

	// Ending is what the reply's finish or stop reason means.
	Ending Ending

	// Thinking is whether a reasoning item or a thinking block is open.
	Thinking bool

	// Ended is whether the reply has come to a proper end, so that nothing of the
	// answer is missing. Its usage may still follow.
	Ended bool

	// Closed is whether the event has come after which a client stops reading.
	Closed bool

	// MayEnd is whether a [DONE] would be a proper end. It starts as the layout
	// says, and a decoder may know better.
	MayEnd bool

	// OnlyUsage is whether the latest event reported usage and nothing else.
	OnlyUsage bool

	// NotStored is whether the reply says that its provider has not stored it.
	NotStored bool

	// Failure is why the reply is no answer.
	Failure *failure.Failure

	// ID and Sequence are the reply's id and the number of its next event, as
	// the client knows them, where its protocol has a use for them.
	ID       string
	Sequence int64

	// ItemIDs has the ids of the reply's items, by which a later request may name them.
	// OnItem, if set, is called with each as it is added.
	ItemIDs []string
	OnItem  func(id string)

	// Conversation is the id of the stored conversation that the reply says it is part of.
	// OnConversation, if set, is called with that id when the reply first gives it.
	Conversation   string
	OnConversation func(id string)

	// Choices is how many answers the request asked for.
	Choices int

	upstream Protocol
	decoder  Decoder

	// header is the reply's. An error in the reply takes its retry hints from there.
	header http.Header

	// accepted lists the further finish reasons that mean finished.
	accepted []string

	// request is what was asked, until Release. After that, the next two fields are
	// all that is known of it. Each is a reason why a reply may have no output.
	request       *Request
	afterResult   bool
	wantsNoOutput bool

	// These are clues to the work that the provider did, if it does not report it.
	isWhole      bool
	firstOutput  time.Time
	thoughtEnded time.Time
	rounds       toolRounds

	// openParts counts the items or blocks that have begun and not ended, and
	// outputsAtPartEnd is what Outputs was when the last one ended.
	openParts        int
	outputsAtPartEnd int

	// wentOn is whether output has come after what seemed to be the proper end.
	wentOn bool

	// delta is nil until an event has come, so a whole reply has none.
	delta *delta
}

// A delta is the latest event, if it did nothing but add text to a block. The
// next event is usually the same with other text, and then need not be parsed.
type delta struct {
	block *ir.Block

	// keys are those under which the text may be, and name is the event's name.
	keys []string
	name []byte

	pattern rawjson.Pattern
}

// NewProgress returns the Progress of an upstream's reply to r, which has these
// headers. Accepted lists the further reasons that mean finished.
func NewProgress(upstream Protocol, r *Request, header http.Header, accepted []string) *Progress {
	p := &Progress{
		MayEnd:        upstream.Layout().EndsInDone,
		Choices:       int(min(r.Protocol.Layout().AnswersIn(r.Body), 1<<30)),
		upstream:      upstream,
		header:        header,
		accepted:      accepted,
		request:       r,
		wantsNoOutput: r.wantsNoOutput(),
	}
	p.decoder = upstream.NewDecoder(p)
	return p
}

// wantsNoOutput reports whether the request only fills the provider's cache.
func (r *Request) wantsNoOutput() bool {
	return IsPrewarm(r.Protocol, r.Body) || r.Body.Get("max_tokens") == "0"
}

// Request returns what was asked, or nil if that has been released.
func (p *Progress) Request() *Request { return p.request }

// Release lets go of the request, so that a long stream does not keep it in memory.
func (p *Progress) Release() {
	if p.request == nil {
		return
	}
	// This takes a pass over the conversation, and matters only to an empty reply.
	p.afterResult = p.IsEmpty() && p.request.FollowsToolResult()
	p.request = nil
}

// ObserveWhole reads a whole reply.
func (p *Progress) ObserveWhole(body []byte) {
	body = rawjson.TrimBOM(body)
	if !rawjson.Valid(body) {
		p.Garbled()
		return
	}
	p.isWhole = true
	p.Expect(len(body))
	p.decoder.Whole(p.request, rawjson.ValueOf(body).Members())
	if !p.Ended {
		p.Reject(failure.MissingTerminalEvent.Failure())
	}
	p.Close()
}

// usualNoise are the keys whose values change from event to event and mean nothing to
// us, unless a protocol names others.
var usualNoise = []string{"created", "obfuscation", "p", "nonce"}

// Observe reads an event of a stream.
func (p *Progress) Observe(event sse.Event) {
	if p.delta == nil {
		p.delta = new(delta)
	}
	p.OnlyUsage = false
	text, number, repeats := p.delta.pattern.Fits(event.Data)
	if repeats && bytes.Equal(event.Name, p.delta.name) {
		p.Write(p.delta.block, text.Text())
		if number != "" && p.upstream.Layout().Tally != "" {
			p.Usage.Output = p.Usage.Reasoning + number.Count()
			number = "" // It is no number of the event.
		}
		p.count(number)
		p.judge()
		return
	}

	p.delta.block = nil
	hadEnded, outputs := p.Ended, p.Outputs
	number, isData := p.inspect(event)
	p.wentOn = p.wentOn || hadEnded && p.Outputs > outputs
	p.judge()
	if isData && p.Failure == nil {
		p.count(number)
	}
	if p.delta.block == nil || p.Ended {
		p.delta.pattern.Forget()
		return
	}
	layout := p.upstream.Layout()
	noise := usualNoise
	if layout.Noise != nil {
		noise = layout.Noise
	}
	p.delta.pattern.Learn(event.Data, p.delta.keys, cmp.Or(layout.Counter, layout.Tally), noise...)
	p.delta.name = append(p.delta.name[:0], event.Name...)
}

// SurelyEnded reports whether the reply is whole even if its stream now breaks or falls
// silent. Some servers put a finish reason on every chunk. Once a stream has gone on
// past one, only its last event or its closing shows that nothing is missing.
func (p *Progress) SurelyEnded() bool {
	return p.Ended && (!p.wentOn || p.Closed || p.StoppedAt != "")
}

// Repeatable notes that the event did nothing but add a string, found under some
// of the keys, to a block, and that another like it would do the same.
func (p *Progress) Repeatable(b *ir.Block, keys ...string) {
	if p.delta != nil {
		p.delta.block = b
		p.delta.keys = append(p.delta.keys[:0], keys...)
	}
}

// count notes an event's own number, or gives it the next if it has none.
func (p *Progress) count(number rawjson.Value) {
	if p.Keeps() {
		return // The encoder of a translated answer numbers its own events.
	}
	p.Sequence = cmp.Or(number.Count(), p.Sequence) + 1
}

// inspect parses an event. It returns the event's number, and whether it was JSON.
func (p *Progress) inspect(event sse.Event) (number rawjson.Value, isData bool) {
	name := string(event.Name)
	data := bytes.TrimSpace(event.Data)
	if len(data) == 0 && name != "error" {
		return "", false
	}
	switch {
	case string(data) == "[DONE]":
		// OpenAI's SDKs stop here whatever the protocol, so it must not precede an error.
		if p.MayEnd {
			p.Ended, p.Closed = true, true
		} else if !p.Ended {
			p.Reject(failure.MissingTerminalEvent.Failure())
		}
	case rawjson.Valid(data):
		root := rawjson.ValueOf(data).Members()
		kind := cmp.Or(root.Str("type"), name)
		if name == "error" || IsError(&root) {
			kind = "error"
		}
		p.Expect(len(data))
		p.decoder.Event(kind, root)
		return root.Get(p.upstream.Layout().Counter), true
	case name == "error":
		p.Report(rawjson.ValueOf(data))
	case data[0] == '{' || name != "ping" && name != "keepalive":
		p.Garbled()
	}
	return "", false
}

// metadataWords are found in the types of events that tell about a reply or its
// connection, and are no part of the answer.
var metadataWords = []string{
	"metadata", "metrics", "timing", "usage", "rate_limit", "moderation", "ping", "keepalive", "keep_alive", "heartbeat",
}

// IsMetadata reports whether an event of that type is never output.
func IsMetadata(kind string) bool {
	for _, word := range metadataWords {
		before, _, found := strings.Cut(kind, word)
		if found && (before == "" || strings.HasSuffix(before, ".") || strings.HasSuffix(before, "_")) {
			return true
		}
	}
	return false
}

// Settles reports whether an event that may still be arriving is plainly whole,
// and says how the stream ended.
func (p *Progress) Settles(event sse.Event) bool {
	data := bytes.TrimSpace(event.Data)
	if string(data) != "[DONE]" && !rawjson.Valid(data) {
		return false
	}
	// The event is tried on a Progress of its own, since it will be read again.
	trial := &Progress{upstream: p.upstream, accepted: p.accepted, Choices: p.Choices, MayEnd: p.MayEnd}
	trial.decoder = p.upstream.NewDecoder(trial)
	trial.inspect(event)
	endsInError := trial.Failure != nil && trial.Failure.Reason != failure.InvalidResponse
	return p.Ended || trial.Ended || endsInError
}

// BeginPart notes that an item or a block of a stream has begun.
func (p *Progress) BeginPart() { p.openParts++ }

// EndPart notes that an item or a block has ended, once its output has been read.
func (p *Progress) EndPart() {
	p.openParts = max(p.openParts-1, 0)
	p.outputsAtPartEnd = p.Outputs
}

// SetThinking notes whether the model is reasoning from now on.
func (p *Progress) SetThinking(thinking bool) {
	if p.Thinking && !thinking {
		p.thoughtEnded = time.Now()
	}
	p.Thinking = thinking
}

// SeemsFinished reports whether the model has probably written its whole answer,
// so that little but the usage is still to come. That is so when the reply has
// shown output, and has a finish reason or no item or block open. Chat has no
// items or blocks, so there it takes a finish reason.
func (p *Progress) SeemsFinished() bool {
	if p.Outputs == 0 {
		return false
	}
	if p.Ended || p.Ending != NoReason {
		return true
	}
	// Output since the last end belongs to a part that was never announced.
	return p.openParts == 0 && p.outputsAtPartEnd == p.Outputs
}

// ShowsWork reports whether the model has been at work, even if its reply is no
// answer. A reply that reported an error or broke before any output shows none.
func (p *Progress) ShowsWork() bool {
	if p.Outputs > 0 || p.hasThought() {
		return true
	}
	if p.Failure != nil && p.Failure.Reason == failure.EmptyOutput {
		return true
	}
	return p.Ending != NoReason && p.Ending != Failed && p.Ending != Overflowed
}

func (p *Progress) hasThought() bool { return p.Thinking || !p.thoughtEnded.IsZero() }

// Close notes that nothing more will be read of a reply that has ended.
func (p *Progress) Close() {
	p.Closed = true
	p.judge()
}

// judge brings the verdict up to date with what has been read.
func (p *Progress) judge() {
	if p.Outputs > 0 && p.firstOutput.IsZero() {
		p.firstOutput = time.Now()
	}
	// An answer is finished at a stop sequence that we applied, whatever the
	// upstream goes on to say. Its later events are still read for their usage.
	if p.StoppedAt != "" {
		p.Ending, p.Ended = Finished, true
	}
	if p.Ended && p.Failure == nil && p.Err == nil {
		p.judgeEnd()
	}
	if p.Err != nil && p.Failure == nil {
		p.Failure = failure.New(failure.InvalidResponse, p.Err.Error())
		p.Failure.Excused = true // A client can lead a sound model to any of these errors.
	}
}

// judgeEnd judges a reply that has come to a proper end.
func (p *Progress) judgeEnd() {
	if p.IsEmpty() && p.Ending == Overflowed {
		p.Failure = failure.New(failure.ContextOverflow, "the prompt filled the model's context window")
		return
	}
	if p.IsEmpty() && !p.mayBeEmpty() {
		p.Failure = failure.New(failure.EmptyOutput, "the upstream ended its reply without any output")
		return
	}
	p.End(p.Ending.IsCut())
	if p.Closed {
		p.Finish()
	}
}

// mayBeEmpty reports whether the reply is an answer even with no output.
func (p *Progress) mayBeEmpty() bool {
	if p.wantsNoOutput || p.Ending == Limit || p.Ending == Filtered {
		return true
	}
	if p.Ending != Finished && p.Ending != Unknown {
		return false
	}
	// An agent may end its turn by saying nothing to a tool's result.
	p.Release()
	return p.afterResult
}

// Stop notes a finish or stop reason, and returns what it means and its word.
// Of several, one that cut the answer stands.
func (p *Progress) Stop(reason rawjson.Value) (Ending, string) {
	ending, word := EndingOf(reason)
	isThisWord := func(accepted string) bool { return endingWord(accepted) == word }
	if ending == Unknown && slices.ContainsFunc(p.accepted, isThisWord) {
		ending = Finished
	}
	if ending == Failed {
		p.RejectEnding(failure.UpstreamError, word, "the upstream gave up on its answer: "+word)
	}
	if ending != NoReason && !p.Ending.IsCut() {
		p.Ending = ending
	}
	return ending, word
}

// Reject gives the reply its verdict, unless it has one. Nothing that follows a
// stop sequence that we applied can fail the answer.
func (p *Progress) Reject(f *failure.Failure) {
	if p.StoppedAt == "" {
		p.Failure = cmp.Or(p.Failure, f)
	}
}

// RejectEnding is Reject for a finish or stop reason.
func (p *Progress) RejectEnding(reason failure.Reason, word, note string) {
	f := failure.New(reason, note)
	f.Excused = slices.Contains(provoked, word)
	p.Reject(f)
}

// Opens notes an event that opens a reply. If it comes after output, a gateway in
// front of the provider has begun again, and the two halves are no answer.
func (p *Progress) Opens() {
	if p.Outputs > 0 {
		p.Reject(failure.New(failure.InvalidResponse, "the upstream began its answer again"))
	}
}

// Garbled notes something that is no part of the protocol. Passing over it
// could lose part of the answer.
func (p *Progress) Garbled() {
	note := "the upstream sent something that is not JSON of the " + p.upstream.Name() + " protocol"
	p.Reject(failure.New(failure.InvalidResponse, note))
}

// Report notes an error body that came under HTTP 200.
func (p *Progress) Report(body rawjson.Value) {
	start := body[:min(len(body), failure.MaxBody)]
	p.Reject(failure.Classify(http.StatusOK, p.header, []byte(start)))
}

// ReportField is Report for the value of an "error" that is part of a reply.
func (p *Progress) ReportField(e rawjson.Value) {
	start := e[:min(len(e), failure.MaxBody)]
	p.Report(`{"error":` + cmp.Or(start, "null") + `}`)
}

// IsError reports whether a reply or an event is an error.
func IsError(root *rawjson.Members) bool {
	m := *root
	if m.Value.IsArray() { // Gemini puts its error in a list.
		m = m.Value.First().Members()
	}
	kind := m.Str("type")
	if m.Get("error").IsSet() || kind == "error" || m.Str("object") == "error" {
		return true
	}
	// With its fields at the root, only its shape tells an error from an event.
	if m.Text("message") == "" || m.Get("choices") != "" || m.Get("output") != "" {
		return false
	}
	return kind == "" || strings.HasSuffix(kind, "_error")
}

// ReadAnswer returns the blocks of a whole reply that is known to be an answer.
func ReadAnswer(p Protocol, reply []byte, accepted []string) *ir.Answer {
	progress := NewProgress(p, &Request{Protocol: p}, nil, accepted)
	progress.Keep(ir.Terms{}, nil)
	progress.ObserveWhole(reply)
	return &progress.Answer
}

// ReadStream is ReadAnswer for all the events of a stream.
func ReadStream(p Protocol, events []byte, accepted []string) *ir.Answer {
	progress := NewProgress(p, &Request{Protocol: p}, nil, accepted)
	progress.Keep(ir.Terms{}, nil)
	var splitter sse.Splitter
	defer splitter.Close()
	for event := range splitter.Feed(events) {
		progress.Observe(event)
	}
	progress.End(false) // The last event may lack its blank line.
	return &progress.Answer
}
