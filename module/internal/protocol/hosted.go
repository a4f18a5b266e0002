package protocol

import "github.com/caddycombo/caddy-combo/module/internal/rawjson"

// A provider may run tools of its own in the middle of a reply. Each time that they
// return, the model reads its whole context again, and that is billed as input. We
// call that a round. The provider counts the rounds only at the end of its reply, so
// this file estimates them for a stream that is cut before then.

// searchTokens is about how much a model reads of one search's results.
const searchTokens = 8000

// toolRounds is what a reply has shown of its rounds.
type toolRounds struct {
	// count is how many there have been.
	count int64

	// due is whether a tool has been called, so that the next result begins a round.
	due bool

	// results is the tokens of all the results so far.
	results int64

	// read is the tokens that all the rounds have read, besides the prompt.
	read int64
}

// NoteHostedCall notes that the model has called a tool that the provider runs.
func (p *Progress) NoteHostedCall() { p.rounds.due = true }

// NoteHostedResult takes what such a tool gave the model to read, such as a page.
// Any base64 in it is taken to be a file.
func (p *Progress) NoteHostedResult(result rawjson.Value) {
	encoded := base64Bytes(result)
	p.addResult((len(result)-encoded)/bytesPerToken + encoded/fileBytesPerToken)
}

// NoteEncryptedResult is NoteHostedResult for a result whose base64 is encrypted text.
func (p *Progress) NoteEncryptedResult(result rawjson.Value) {
	p.addResult(len(result) / bytesPerToken)
}

// NoteReread notes that the provider has had a model read the context so far.
func (p *Progress) NoteReread() {
	p.rounds.count++
	p.rounds.read += p.rounds.results + p.EstimatedTokens()
}

func (p *Progress) addResult(tokens int) {
	// The results of calls that were made together are read in one round.
	if p.rounds.due {
		p.rounds.due = false
		p.NoteReread()
	}
	p.rounds.results += int64(tokens)
	p.rounds.read += int64(tokens)
}

// addToolRounds adds the input that hosted tools have caused to a usage whose input
// is still only the prompt's.
func (p *Progress) addToolRounds(usage *Usage) {
	if p.isCounted() {
		return
	}
	searches := p.Bill.Calls.WebSearches + p.Bill.Calls.FileSearches
	results := max(p.rounds.results, searches*searchTokens)
	added := p.rounds.count*usage.Input + max(p.rounds.read, results)

	// If the prompt uses the cache, so do the rounds. Each token is written to the
	// cache once, and is read from there after that.
	if cached := usage.Cached + usage.CacheWrite; cached > 0 && p.rounds.count > 0 {
		written := max(usage.Input-cached, 0) + results
		usage.CacheWrite += written
		usage.Cached += added - written
	}
	usage.Input += added
}
