package protocol

import (
	"bytes"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A Splicer keeps one client's stream well formed while it waits for an answer,
// and when another attempt takes it over. An event's kind is its type, else its name.
type Splicer interface {
	// Open writes what begins a stream that has no answer yet, and Beat what
	// keeps one alive.
	Open(w *rawjson.Writer, model string)
	Beat(w *rawjson.Writer)

	// Note is told of every event that the client gets, the Splicer's own too.
	Note(kind string, event rawjson.Members)

	// Cut closes the reasoning that was left open. Text stays open, to go on.
	Cut(w *rawjson.Writer)

	// Splice writes an event of the attempt that followed the last Cut, as a part
	// of the one answer.
	Splice(w *rawjson.Writer, kind string, event rawjson.Members)
}

// Abandoned is the seal on reasoning that was cut. It names no provider, so none
// is given it back.
const Abandoned = rawjson.Text(ir.Marker + "e30")

// Shown is what a client has seen of a stream.
type Shown struct {
	// Text is the answer's text so far, escaped.
	Text []byte

	// Final is whether it has seen something that no other attempt can carry on.
	Final bool

	// IDs are those of the responses that it has seen, the latest last, and
	// Sequence is the number of its next event, where its protocol has them.
	IDs      []string
	Sequence int64

	// Thoughts are the ids of its reasoning items, where a request can refer to those.
	Thoughts []string

	// Mismatch is whether the attempt that took over did not continue the text.
	Mismatch bool

	echo       string // what that attempt has yet to repeat
	continuing bool   // it has yet to add to the text
}

// ID returns the id by which the client knows the response.
func (s *Shown) ID() string {
	if len(s.IDs) == 0 {
		return ""
	}
	return s.IDs[len(s.IDs)-1]
}

// AddID notes a response's id.
func (s *Shown) AddID(id string) {
	if id != "" && !slices.Contains(s.IDs, id) {
		s.IDs = append(s.IDs, strings.Clone(id))
	}
}

// AddText notes answer text.
func (s *Shown) AddText(t rawjson.Text) {
	if !s.Final {
		s.Text = append(s.Text, t...)
	}
}

// Expect begins a takeover by an attempt that first repeats echo.
func (s *Shown) Expect(echo string) { s.echo, s.continuing, s.Mismatch = echo, len(s.Text) > 0, false }

// Echo returns what the attempt has yet to repeat.
func (s *Shown) Echo() string { return s.echo }

// Continue returns the part of the attempt's next text that is new.
func (s *Shown) Continue(t rawjson.Text) rawjson.Text {
	if s.echo != "" {
		text := t.Decode()
		n := min(len(text), len(s.echo))
		s.Mismatch = s.Mismatch || text[:n] != s.echo[:n]
		s.echo, t = s.echo[n:], rawjson.Escape(text[n:])
	}
	s.continuing = s.continuing && t == ""
	return t
}

// Reasons notes that the attempt reasons. One that is to continue a text has then
// begun anew, or its server has taken the text for thought.
func (s *Shown) Reasons() { s.Mismatch = s.Mismatch || s.continuing }

// MovesOn notes that the attempt is past its first text.
func (s *Shown) MovesOn() { s.Mismatch, s.continuing = s.Mismatch || s.echo != "", false }

// Changes are new values for members of an object. An empty one removes its member.
type Changes map[string]rawjson.Value

// Of returns the object with those of the members that it has changed.
func (c Changes) Of(object rawjson.Value) rawjson.Value {
	return rawjson.ValueOf(object.Rewrite(nil, func(dst []byte, key string, v rawjson.Value) []byte {
		if changed, ok := c[key]; ok {
			v = changed
		}
		return append(dst, v...)
	}))
}

// Quoted returns text as a value.
func Quoted(t rawjson.Text) rawjson.Value { return rawjson.Value(`"` + t + `"`) }

// WriteEvent writes an event, which has a name unless that is empty.
func WriteEvent(w *rawjson.Writer, name string, data rawjson.Value) {
	if name != "" && !strings.ContainsAny(name, "\r\n") {
		w.Put("event: ").Put(name).Put("\n")
	}
	// The copy is also because a Writer may keep what it is given.
	w.Put("data: ").Put(string(bytes.ReplaceAll([]byte(data), []byte("\n"), []byte(" ")))).Put("\n\n")
}
