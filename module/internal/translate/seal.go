package translate

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// marker begins every seal. No JSON encoder escapes any of its characters, so
// it can be looked for in a request that has not been parsed, and its first is
// rare enough to make that nearly free.
const marker = "~caddy-combo-seal-1."

// seal is a piece of reasoning as its upstream wants it back. The client keeps
// it for us in its own protocol's opaque field, so nothing is stored here. It
// is neither secret nor trusted: it holds only what a client could send anyway.
type seal struct {
	// Source is the protocol and provider that may be given it back.
	Source string `json:"source"`

	// Text is repeated here because a signature covers it to the byte, and
	// clients trim, join or drop the copy that they can see.
	Text string `json:"text,omitempty"`

	// Field is where the upstream put the text, if its protocol has a choice.
	Field string `json:"field,omitempty"`

	// Signature is a signature, encrypted content or redacted thinking.
	Signature string `json:"signature,omitempty"`

	// ID is the Responses item, or the Chat tool call, that Signature is for.
	ID string `json:"id,omitempty"`

	// Details are the signed entries of a Chat upstream's reasoning_details.
	Details []json.RawMessage `json:"details,omitempty"`
}

func (s seal) encode() (text, error) {
	payload, err := json.Marshal(s)
	return text(marker + base64.RawURLEncoding.EncodeToString(payload)), err
}

func unseal(opaque string) (s seal, ok bool) {
	encoded, ok := strings.CutPrefix(opaque, marker)
	if !ok {
		return s, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	ok = err == nil && json.Unmarshal(payload, &s) == nil
	return s, ok
}

func isSeal(v value) bool { return strings.HasPrefix(string(v.text()), marker) }
