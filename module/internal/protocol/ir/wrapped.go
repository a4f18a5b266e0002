package ir

import (
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol/schema"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Many providers give structured output only as an object. If the client wants anything
// else, the provider is asked for an object with that as its one member. The object is
// taken off the answer as it streams.

// WrapFormat puts the output's schema inside an object, unless it is that of one already.
func (r *Request) WrapFormat() {
	if r.Format != nil && schema.NeedsWrapping(r.Format.Schema) {
		r.Format.Schema = schema.Wrap(r.Format.Schema)
		r.wrapsFormat = true
	}
}

// wrapperOpening is what comes before the value in a wrapped answer, less white space.
const wrapperOpening = `{"` + schema.WrapperKey + `":`

// An unwrapStage is how far an unwrapper has read.
type unwrapStage uint8

const (
	inOpening  unwrapStage = iota
	inValue                // the opening has been read
	afterValue             // the rest is the wrapper's
	notWrapped             // the text began otherwise, and is passed on as it is
)

// An unwrapper takes the wrapper off a text that comes in pieces. It holds none of the text.
type unwrapper struct {
	stage unwrapStage

	// block is the one that the last piece was of.
	block *Block

	// matched is how much of wrapperOpening has been read.
	matched int

	// These say where in the value it is.
	depth          int
	inString       bool
	afterBackslash bool
}

// unwrap returns what the client is to get of a block's next piece of text.
func (u *unwrapper) unwrap(b *Block, t rawjson.Text) rawjson.Text {
	// A model may say something before its answer, or answer again after a search.
	if b != u.block && (u.stage == notWrapped || u.stage == afterValue) {
		*u = unwrapper{}
	}
	u.block = b

	if u.stage == inOpening {
		t = u.readOpening(t)
	}
	switch u.stage {
	case inValue:
		return u.readValue(t)
	case notWrapped:
		return t
	}
	return ""
}

// readOpening returns what follows the opening. If the text proves to have none, as from
// a server that ignores schemas, it returns all of the text.
func (u *unwrapper) readOpening(t rawjson.Text) rawjson.Text {
	for t != "" && u.matched < len(wrapperOpening) {
		c, size := nextCharacter(t)
		inKey := u.matched > len(`{`) && u.matched < len(wrapperOpening)-len(`:`)
		if c == wrapperOpening[u.matched] {
			u.matched++
		} else if inKey || !isJSONSpace(c) {
			u.stage = notWrapped
			return rawjson.Escape(wrapperOpening[:u.matched]) + t
		}
		t = t[size:]
	}
	if u.matched == len(wrapperOpening) {
		u.stage = inValue
	}
	return t
}

// readValue returns the part of t that is the value's, without the white space around the value.
func (u *unwrapper) readValue(t rawjson.Text) rawjson.Text {
	start, end := 0, 0
	for i := 0; i < len(t); {
		c, size := nextCharacter(t[i:])
		i += size
		isOutside := u.depth == 0 && !u.inString
		switch {
		case isOutside && (c == '}' || c == ','):
			u.stage = afterValue
			return t[start:end]
		case isOutside && isJSONSpace(c):
			if start == end {
				start, end = i, i
			}
		default:
			u.follow(c)
			end = i
		}
	}
	return t[start:end]
}

// follow notes where in the value a character leads.
func (u *unwrapper) follow(c byte) {
	switch {
	case u.afterBackslash:
		u.afterBackslash = false
	case c == '"':
		u.inString = !u.inString
	case u.inString:
		u.afterBackslash = c == '\\'
	case c == '{' || c == '[':
		u.depth++
	case c == '}' || c == ']':
		u.depth--
	}
}

// nextCharacter returns the first byte that escaped text stands for, and how many of the
// text's bytes spell it.
func nextCharacter(t rawjson.Text) (c byte, size int) {
	if t[0] != '\\' {
		return t[0], 1
	}
	size = len(`\n`)
	if strings.HasPrefix(string(t), `\u`) {
		size = len(`\u0000`)
	}
	var room [4]byte
	return t[:size].AppendDecoded(room[:0])[0], size
}

func isJSONSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
