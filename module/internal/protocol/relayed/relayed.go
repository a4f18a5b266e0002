package relayed

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/chat"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/openai"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// The protocols, one for each kind of reply.
var (
	Completions = speak(completionsLayout, wholeCompletion, choicesEvent)
	Embeddings  = speak(protocol.Layout{}, wholeEmbeddings, nil)
	Rerank      = speak(protocol.Layout{}, wholeRanking, nil)
	Moderations = speak(protocol.Layout{}, wholeModerations, nil)
	Images      = speak(protocol.Layout{}, wholeImages, imageEvent)
	Speech      = speak(protocol.Layout{}, nil, speechEvent)
	Transcripts = speak(protocol.Layout{}, wholeTranscript, transcriptEvent)
)

type (
	// A wholeReader returns what a reply lacks, or "" if it is good.
	wholeReader func(d *decoder, r *protocol.Request, reply *rawjson.Members) (fault string)
	eventReader func(d *decoder, kind string, event *rawjson.Members)
)

// A dialect is the protocol of one kind of reply. It travels as Chat does, and has
// Chat's errors and keep-alives. Only its layout and its readers are its own.
type dialect struct {
	protocol.Protocol
	layout protocol.Layout
	whole  wholeReader
	event  eventReader
}

func speak(layout protocol.Layout, whole wholeReader, event eventReader) protocol.Protocol {
	return &dialect{Protocol: chat.Protocol, layout: layout, whole: whole, event: event}
}

func (*dialect) Name() string               { return "openai" }
func (d *dialect) Layout() *protocol.Layout { return &d.layout }

func (d *dialect) NewDecoder(p *protocol.Progress) protocol.Decoder {
	fresh := &decoder{Progress: p, dialect: d}
	if r := p.Request(); r != nil {
		fresh.prompts, fresh.mayAddNothing = countInputs(r.Body.Get("prompt")), mayAddNothing(r)
	}
	return fresh
}

// A decoder reads one reply, with its dialect's readers.
type decoder struct {
	*protocol.Progress
	dialect *dialect

	prompts       int // each needs a choice; n is not counted, as many servers ignore it
	mayAddNothing bool

	finished map[int64]bool // by index, for each choice that has begun
	done     int            // choices or images
}

func (d *decoder) Event(kind string, event rawjson.Members) {
	d.readUsage(&event)
	switch {
	case kind == "error":
		d.Report(event.Value)
	case !event.Value.IsObject():
		d.Garbled()
	default:
		d.dialect.event(d, kind, &event)
	}
}

func (d *decoder) Whole(r *protocol.Request, reply rawjson.Members) {
	d.readUsage(&reply)
	d.Ended = true
	if protocol.IsError(&reply) {
		d.Report(reply.Value)
	} else if fault := d.dialect.whole(d, r, &reply); fault != "" {
		d.Reject(failure.New(failure.InvalidResponse, fault))
	}
}

// good notes that the reply has output, and returns the empty fault. It is for
// output such as vectors, of which no text needs to be kept.
func (d *decoder) good() string {
	d.Show(true)
	return ""
}

// readUsage reads the usage in any vendor's spelling. Cohere's is under meta, and
// Voyage and Jina give only a total.
func (d *decoder) readUsage(root *rawjson.Members) {
	report := cmp.Or(root.Get("usage"), root.Get("meta").Get("tokens"), root.Get("meta").Get("billed_units"))
	openai.ChatUsage.Read(d.Progress, report)
	d.Usage.Input = cmp.Or(d.Usage.Input, max(0, report.Get("total_tokens").Count()-d.Usage.Output))
}

func length(list rawjson.Value) (n int) {
	for range list.Items() {
		n++
	}
	return n
}

func isNumber(v rawjson.Value) bool { return v != "" && (v[0] == '-' || v[0] >= '0' && v[0] <= '9') }

// countInputs counts a request's texts. A list of numbers is one text, given as tokens.
func countInputs(input rawjson.Value) int {
	if !input.IsArray() || input.Any(isNumber) {
		return 1
	}
	return length(input)
}
