package ir

import (
	"encoding/base64"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Marker begins every seal. No JSON encoder escapes any of its characters, so
// it can be looked for in a request that has not been parsed, and its first is
// rare enough to make that nearly free.
const Marker = "~caddy-combo-seal-1."

// A Seal is a piece of reasoning as its upstream wants it back. The client keeps
// it for us in its own protocol's opaque field, so nothing is stored here. It
// is neither secret nor trusted: it holds only what a client could send anyway.
type Seal struct {
	// Source is the protocol and provider that may be given it back.
	Source rawjson.Text

	// Text is repeated here because a signature covers it to the byte, and
	// clients trim, join or drop the copy that they can see.
	Text rawjson.Text

	// Field is where the upstream put the text, if its protocol has a choice.
	Field rawjson.Text

	// Signature is a signature, encrypted content or redacted thinking.
	Signature rawjson.Text

	// ID is the item or the tool call that Signature is for.
	ID rawjson.Text

	// Details is a list of further entries, as the upstream wrote them.
	Details rawjson.Value

	// Phase is that of the message which follows, in Responses.
	Phase rawjson.Text
}

func (s *Seal) encode() rawjson.Text {
	w := rawjson.NewWriter(len(s.Text) + len(s.Signature) + len(s.Details) + 256)
	w.Object("").Text("source", s.Source).Optional("text", s.Text).Optional("field", s.Field)
	payload := w.Optional("signature", s.Signature).Optional("id", s.ID).Raw("details", s.Details).Optional("phase", s.Phase).End().Bytes()
	return rawjson.TextOf(base64.RawURLEncoding.AppendEncode([]byte(Marker), payload))
}

// IsSeal reports whether an opaque value is one of ours. Some clients add the seal
// on a block that was cut to the signature that it already had.
func IsSeal(opaque rawjson.Value) bool { return strings.Contains(string(opaque.Text()), Marker) }

// Payload returns the JSON that a seal holds, or "".
func Payload(opaque rawjson.Value) rawjson.Value {
	if !strings.HasPrefix(string(opaque.Text()), Marker) {
		return ""
	}
	payload, err := base64.RawURLEncoding.DecodeString(opaque.Str()[len(Marker):])
	if err != nil || !rawjson.Valid(payload) {
		return ""
	}
	return rawjson.ValueOf(payload)
}

func unseal(opaque rawjson.Value) *Seal {
	m := Payload(opaque).Members()
	if m.Value == "" {
		return nil
	}
	return &Seal{m.Text("source"), m.Text("text"), m.Text("field"), m.Text("signature"), m.Text("id"), m.Get("details"), m.Text("phase")}
}
