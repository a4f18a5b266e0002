package vendors

import "regexp"

// Quirks are ways in which a target departs from what most servers accept.
type Quirks uint64

// The quirks.
const (
	SystemAnywhere   Quirks = 1 << iota // takes instructions in the middle of a conversation
	FixedSampling                       // refuses temperature and top_p while it reasons
	CompletionTokens                    // Chat: the limit is max_completion_tokens
	Verbosity                           // Chat: knows verbosity
	NoStreamOptions                     // Chat: refuses stream_options, and reports usage unasked
	CallIDsOf9                          // Chat: a call id is nine letters and digits
	CallIDsUpTo40                       // Chat: a call id is at most 40 characters
	NeedsReasoning                      // Chat: wants reasoning_content on every message with calls
	NeedsSignature                      // Chat: wants a thought signature on every message with calls
	LimitFrom16                         // Responses: refuses a lower max_output_tokens
	CacheOnRequest                      // Messages: caches a prompt only when told to
	OneSampler                          // Messages: takes temperature or top_p, but not both
	AdaptiveThinking                    // Messages: takes an effort in place of a budget, and no sampling

	likeOpenAI = SystemAnywhere | FixedSampling | CompletionTokens | Verbosity | CallIDsUpTo40 | LimitFrom16
)

// Has reports whether the quirk is among q.
func (q Quirks) Has(quirk Quirks) bool { return q&quirk != 0 }

// families have their quirks on any host. The first row that fits a model's id
// counts, so that a closed list of old models can precede all later ones.
var families = []struct {
	models *regexp.Regexp
	quirks Quirks
}{
	{regexp.MustCompile(`(?i)claude-(3|[a-z]+-4([-.][015]\b|[-@]20|$))`), OneSampler},
	{regexp.MustCompile(`(?i)claude`), OneSampler | AdaptiveThinking},
	{regexp.MustCompile(`(?i)(mis|mix|minis|devs|codes|magis|pix)tral`), CallIDsOf9},
	{regexp.MustCompile(`(?i)gemini`), NeedsSignature},
}

// QuirksOf returns the quirks of a model at a vendor, which may be nil.
func QuirksOf(v *Vendor, model string) (q Quirks) {
	if v != nil {
		q = v.Quirks
	}
	for _, family := range families {
		if family.models.MatchString(model) {
			return q | family.quirks
		}
	}
	return q
}
