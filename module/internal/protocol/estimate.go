package protocol

import (
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

const (
	// bytesPerToken suits prose, source code and the JSON around them alike.
	bytesPerToken = 4

	// opaqueBytesPerToken suits a signature or a recording in base64.
	opaqueBytesPerToken = 200

	// imageTokens is what an image of a megapixel takes. Providers shrink larger
	// ones, so the size of its file says little.
	imageTokens = 1500

	// A file that is sent along is taken to have a page at least, and to be as dense
	// as a PDF of text. One that is only named is taken to have five pages.
	pageTokens        = 2000
	fileBytesPerToken = 20
	namedFileTokens   = 5 * pageTokens

	// shortHistory is the size up to which a pass over a conversation costs too
	// little to matter.
	shortHistory = 64 << 10
)

// EstimatedTokens is a fair guess at the prompt's size, which takes no pass over a
// long request. So in a long conversation that is all text, it misses the images
// and files that are only named.
func (r *Request) EstimatedTokens() int64 { return r.estimate(false) }

// CarefullyEstimatedTokens is EstimatedTokens, but always looks for images and files.
func (r *Request) CarefullyEstimatedTokens() int64 { return r.estimate(true) }

func (r *Request) estimate(careful bool) int64 {
	layout := r.Protocol.Layout()
	var text, opaque int
	for _, key := range slices.Concat(layout.Instructions, []string{layout.History}, layout.Tools) {
		field := r.Body.Get(key)
		encoded := base64Bytes(field)
		text += len(field) - encoded
		opaque += encoded
	}
	if opaque > 0 { // A sealed summary looks like any base64, but a model is sent its text.
		text += ir.SummaryBytes(r.history())
	}
	tokens := text/bytesPerToken + opaque/opaqueBytesPerToken
	if careful || opaque > 0 || len(r.history()) <= shortHistory {
		tokens += r.attachmentTokens()
	}
	return max(int64(tokens)+r.inputTokens(), 1)
}

// inputTokens estimates the inputs of a request that holds no conversation.
func (r *Request) inputTokens() int64 {
	var tokens int64
	for _, key := range r.Operation.Inputs {
		field := r.Body.Get(key)
		if field.IsArray() && !isTokenIDs(field) {
			for input := range field.Items() {
				tokens += tokensOfInput(input)
			}
		} else {
			tokens += tokensOfInput(field)
		}
	}

	// A reranker reads its query again with each document, and bills it each time.
	if documents := r.Operation.Documents; documents != nil {
		rereads := max(documents(r)-1, 0)
		tokens += int64(rereads) * tokensOfInput(r.Body.Get("query"))
	}
	return tokens
}

// tokensOfInput estimates one input: a text, an image's data URL, a list of token ids, or an object.
func tokensOfInput(input rawjson.Value) int64 {
	if isTokenIDs(input) {
		return int64(strings.Count(string(input), ",") + 1)
	}
	if isImageData(input) {
		return imageTokens
	}
	// Any other string is read as text, even if it looks like base64.
	encoded := 0
	if !input.IsString() {
		encoded = base64Bytes(input)
	}
	text := len(input) - encoded
	return int64((text+bytesPerToken-1)/bytesPerToken + encoded/opaqueBytesPerToken)
}

// isImageData reports whether a value is the data URL of an image, with no words after it.
func isImageData(v rawjson.Value) bool {
	return strings.HasPrefix(string(v), `"data:image`) && !strings.Contains(string(v), " ")
}

// isTokenIDs reports whether a value is a list of numbers, and so has no text.
func isTokenIDs(v rawjson.Value) bool {
	return v.IsArray() && isAmount(v.First()) && !strings.Contains(string(v), `"`)
}

// base64Bytes estimates how much of a value is base64, from a few samples.
func base64Bytes(v rawjson.Value) int {
	const samples, width = 64, 96
	if len(v) < samples*width {
		return 0
	}
	stretch := len(v) / samples
	found := 0
	for i := range samples {
		sample := string(v[i*stretch:][:width])
		// Hex digits and long words are no base64, which always has capitals.
		if !strings.ContainsFunc(sample, isNotBase64) && sample != strings.ToLower(sample) {
			found += stretch
		}
	}
	return found
}

func isNotBase64(c rune) bool {
	return !strings.ContainsRune("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_", c)
}

// attachmentTokens returns what the conversation's images and files take, beyond
// what their bytes have been counted as.
func (r *Request) attachmentTokens() int {
	tokens := 0
	for attachment := range r.Protocol.Layout().shape().Attachments(r) {
		counted := attachment.Size / opaqueBytesPerToken
		switch {
		case attachment.Image:
			tokens += max(imageTokens-counted, 0)
		case attachment.Size > 0:
			tokens += max(pageTokens, attachment.Size/fileBytesPerToken) - counted
		default:
			tokens += namedFileTokens
		}
	}
	return tokens
}

// EstimatedTokens is a fair guess at the size of the output so far.
func (p *Progress) EstimatedTokens() int64 {
	return int64(p.Written+bytesPerToken-1) / bytesPerToken
}
