package strict

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// digest returns 64 hex digits that stand for the texts.
func digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:])
}

// id returns n digits for one of the things in the answer to this request.
func (p *Prompt) id(of string, n int) string { return digest(p.Body, of)[:n] }

// sign returns an opaque value from which only that vendor gets the facts back.
func sign(vendor string, facts ...string) string {
	payload := strings.Join(facts, " ")
	return base64.StdEncoding.EncodeToString([]byte(digest(vendor, payload)[:12] + " " + payload))
}

// verify returns the facts that the vendor signed, or nil.
func verify(vendor, proof string) []string {
	decoded, _ := base64.StdEncoding.DecodeString(proof) // what fails to decode fails below
	facts := strings.Split(string(decoded), " ")[1:]
	if sign(vendor, facts...) != proof {
		return nil
	}
	return facts
}
