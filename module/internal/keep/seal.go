package keep

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"

	"github.com/caddycombo/caddy-combo/module/internal/health"
)

// The kinds of thing that an id may name.
const (
	segmentKind  = "segment"
	responseKind = "response"
	itemKind     = "item"
)

// sealOverhead is what encryption adds: a nonce and a tag.
const sealOverhead = 12 + 16

// A Name is the hash under which something is filed.
type Name = health.ID

// A Secret is what one must know to find and read something that is kept.
type Secret struct {
	// Owner is the client's id.
	Owner health.ID

	// Kind keeps apart the things that have the same ID.
	Kind string
	ID   string
}

func (s Secret) name() Name { return s.Owner.Sub("kept", s.Kind, s.ID) }

// cipher returns AES-256-GCM with the secret's own key. None of these calls can fail
// for a key of this length.
func (s Secret) cipher() cipher.AEAD {
	key, _ := hkdf.Key(sha256.New, []byte(s.ID), s.Owner[:], "caddy-combo kept 1 "+s.Kind, 32)
	block, _ := aes.NewCipher(key)
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return gcm
}

// Seal appends plain to dst, encrypted.
func (s Secret) Seal(dst, plain []byte) []byte { return s.cipher().Seal(dst, nil, plain, nil) }

// Open undoes Seal, and appends the result to dst. It fails if the bytes have changed,
// or are another secret's.
func (s Secret) Open(dst, sealed []byte) ([]byte, error) {
	return s.cipher().Open(dst, nil, sealed, nil)
}
