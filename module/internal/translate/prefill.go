package translate

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// ErrNoPrefill reports a target that cannot go on with an answer's text.
var ErrNoPrefill = errors.New("it cannot be prefilled")

// A Prefix is the start of an answer, which a target is to go on with.
type Prefix struct {
	Text rawjson.Text

	// Spent is how many of the request's output tokens the text took.
	Spent int
}

// Continue is Prepare for a target that is to go on from a prefix. basePath is the
// path of the provider's base URL, as some vendors prefill only under one path.
//
// The echo is the end of the prefix that the reply will repeat, and that the client
// must not be shown twice.
func Continue(r *protocol.Request, t Target, basePath string, prefix Prefix) (p *Prepared, echo string, err error) {
	how := vendors.PrefillOf(t.Vendor, t.Model, basePath)
	if how == nil {
		return nil, "", ErrNoPrefill
	}
	needed := protocols.Named(how.Protocol)
	if !t.canPrefillIn(needed, r.Protocol) {
		return nil, "", ErrNoPrefill
	}
	t.Protocols = []protocol.Protocol{needed}
	p, err = Prepare(r.Spending(prefix.Spent), t)
	if err != nil {
		return nil, "", err
	}

	text := prefix.Text.Decode()
	sent := text
	if how.NoTrailingSpace {
		sent = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	echo = text[len(sent):]
	if how.Repeats {
		echo = text
	}
	if sent == "" || !p.awaitsAssistant() || (how.NotWhileThinking && p.thinks()) {
		return nil, "", ErrNoPrefill
	}

	// The prefix becomes a last message from the assistant.
	key := needed.Layout().History
	history := p.Body.Get(key)
	w := rawjson.NewWriter(len(history) + len(prefix.Text) + 64)
	w.Put(strings.TrimSuffix(string(history), "]"))
	w.Put(`,{"role":"assistant"`).Str("content", sent)
	for _, mark := range slices.Sorted(maps.Keys(how.Marks)) {
		w.Raw(mark, rawjson.Value(how.Marks[mark]))
	}
	w.End().EndArray()
	p.Body = p.Body.With(key, w.Bytes())

	for _, path := range slices.Sorted(maps.Keys(how.Options)) {
		if err := p.set(path, how.Options[path]); err != nil {
			return nil, "", err
		}
	}
	return p, echo, nil
}

// canPrefillIn reports whether the target speaks the protocol that its prefill needs.
// A provider that lists no protocol speaks the client's, and its vendor's if it has one.
func (t Target) canPrefillIn(needed, client protocol.Protocol) bool {
	if t.Protocols != nil {
		return slices.Contains(t.Protocols, needed)
	}
	return t.Vendor != nil || client == needed
}

// awaitsAssistant reports whether the conversation ends in a message that is not the assistant's.
func (p *Prepared) awaitsAssistant() bool {
	last := p.Body.Get(p.Protocol.Layout().History).Last()
	return last != "" && last.Get("role").Str() != "assistant"
}

// thinks reports whether the body turns thinking on.
func (p *Prepared) thinks() bool {
	kind := p.Body.Get("thinking").Kind()
	return kind != "" && kind != "disabled"
}
