package protocol

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// Usage counts tokens the same way for every protocol: Input includes Cached,
// and Output includes Reasoning.
type Usage struct {
	Input     int64 `json:"input_tokens"`
	Output    int64 `json:"output_tokens"`
	Cached    int64 `json:"cached_tokens"`
	Reasoning int64 `json:"reasoning_tokens"`
}

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.Cached + v.Cached, u.Reasoning + v.Reasoning}
}

// count reads a number of tokens, keeping an absurd one from upsetting sums.
func count(n gjson.Result) int64 { return int64(min(max(n.Num, 0), 1<<40)) }

// semanticStops explain why an answer has no output. Gateways mix the words of
// Chat and Messages, so each takes the other's.
var semanticStops = []string{"length", "model_length", "max_tokens", "content_filter", "refusal"}

// Progress is what a reply has shown so far.
type Progress struct {
	Output   bool // something that the client can use
	Thinking bool // a reasoning item or thinking block is open
	Stopped  bool // a semantic stop, which is an answer even without output
	Ended    bool // a proper end: nothing of the answer is missing
	Closed   bool // the event after which a client stops reading
	Garbled  bool // the latest event's data was not a JSON event

	// Failure is the upstream's own report that the reply failed.
	Failure *failure.Failure

	Usage Usage

	// ID is the id of a Responses reply.
	ID string

	protocol Protocol
	header   http.Header // the reply's, for retry hints

	choices       int    // Chat: how many the request asked for
	finished      uint64 // Chat: a bit for each choice
	sequence      int64  // Responses: the number of the next event
	uncachedInput int64  // Messages reports its input in parts
	cacheWrites   int64
}

// Watch returns the Progress of a reply to r that has these headers.
func Watch(p Protocol, r *Request, header http.Header) Progress {
	return Progress{protocol: p, header: header, choices: int(min(max(r.Body.Get("n").Int(), 1), 64))}
}

// ObserveWhole notes what a whole reply to r shows.
func (p *Progress) ObserveWhole(r *Request, body []byte) {
	body = rawjson.TrimBOM(body)
	if !rawjson.Valid(body) {
		p.Garbled = true
		return
	}
	p.protocol.observeWhole(p, r, rawjson.View(body))
}

// Observe notes what an event shows. Once there is output, most events are
// only more of it, and those are not parsed.
func (p *Progress) Observe(event sse.Event) {
	if p.Output && p.protocol.skim(p, event) {
		p.Garbled = false
		return
	}
	p.Inspect(event)
}

// ObserveStrictly is Observe for a caller that needs to know Garbled.
func (p *Progress) ObserveStrictly(event sse.Event) {
	if rawjson.Valid(event.Data) {
		p.Observe(event)
	} else {
		p.Inspect(event)
	}
}

// Inspect is Observe without the shortcut.
func (p *Progress) Inspect(event sse.Event) {
	p.Garbled = false
	name, data := string(event.Name), bytes.TrimSpace(event.Data)
	switch {
	case len(data) == 0 && name != "error":
	case string(data) == "[DONE]":
		p.observeDone()
	case rawjson.Valid(data):
		root := rawjson.View(data)
		kind := cmp.Or(root.Get("type").Str, name)
		if name == "error" || failure.Present(root) {
			kind = "error"
		}
		p.protocol.observeEvent(p, kind, root)
	case name == "error":
		p.Garbled = true
		p.fail(string(data))
	default:
		p.Garbled = data[0] == '{' || name != "ping" && name != "keepalive"
	}
}

// observeDone handles [DONE], which properly ends only Chat. OpenAI's SDKs
// stop reading at it whatever the protocol, so it must not precede an error.
func (p *Progress) observeDone() {
	if p.protocol == Chat {
		p.Ended, p.Closed = true, true
	} else if !p.Ended {
		p.Failure = failure.MissingTerminalEvent.Failure()
	}
}

// BreakOff returns the events that end the stream with an error.
func (p *Progress) BreakOff(code, message string) []byte {
	return p.protocol.breakOff(p, code, message)
}

// fail notes an error that came under HTTP 200.
func (p *Progress) fail(body string) {
	p.Failure = failure.Classify(http.StatusOK, p.header, []byte(body[:min(len(body), failure.MaxBody)]))
}

// anyFilled reports whether v holds anything at one of the paths.
func anyFilled(v gjson.Result, paths ...string) bool {
	for _, path := range paths {
		if rawjson.Filled(v.Get(path)) {
			return true
		}
	}
	return false
}

// anySays reports whether v holds some text, at any depth, at one of the paths.
// Servers send skeletons that name only a type.
func anySays(v gjson.Result, paths ...string) bool {
	for _, path := range paths {
		for key, text := range rawjson.Strings([]byte(v.Get(path).Raw)) {
			if text != "" && key != "type" && key != "format" {
				return true
			}
		}
	}
	return false
}

// anyItem reports whether some element of an array passes the test.
func anyItem(array gjson.Result, test func(gjson.Result) bool) bool {
	for item := range rawjson.Items(array) {
		if test(item) {
			return true
		}
	}
	return false
}

// writeText writes the text of those parts that are of one type.
func writeText(text *strings.Builder, parts gjson.Result, kind string) {
	for part := range rawjson.Items(parts) {
		if part.Get("type").Str == kind {
			text.WriteString(part.Get("text").Str)
		}
	}
}
