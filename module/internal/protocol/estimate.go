package protocol

import (
	"slices"
	"strings"
)

const (
	// bytesPerToken suits prose, source code and the JSON around them alike.
	bytesPerToken = 4

	// opaqueBytesPerToken suits an image or a signature in base64.
	opaqueBytesPerToken = 200
)

// EstimatedTokens is a fair guess at the prompt's size, to charge by. It looks at
// a few samples only, to tell text from base64.
func (r *Request) EstimatedTokens() int64 {
	const samples, width = 64, 96
	l, total := r.Protocol.Layout(), 0
	for _, field := range slices.Concat(l.Instructions, []string{l.History}, l.Tools, r.Operation.Inputs) {
		raw, opaque := r.Body.Get(field), 0
		for i := 0; i < samples && len(raw) >= samples*width; i++ {
			sample := string(raw[i*(len(raw)/samples):][:width])
			if !strings.ContainsFunc(sample, isNotBase64) && sample != strings.ToLower(sample) {
				opaque += len(raw) / samples
			}
		}
		total += (len(raw)-opaque)/bytesPerToken + opaque/opaqueBytesPerToken
	}
	return int64(max(total, 1))
}

func isNotBase64(c rune) bool {
	return !strings.ContainsRune("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_", c)
}

// EstimatedTokens is the same for the output so far.
func (p *Progress) EstimatedTokens() int64 { return int64(p.Written+bytesPerToken-1) / bytesPerToken }
