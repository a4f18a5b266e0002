package vendors

import (
	"regexp"
	"slices"
	"strings"
)

// Quirks are ways in which a target departs from what most servers accept.
type Quirks uint64

// The quirks.
const (
	SystemAnywhere   Quirks = 1 << iota // takes instructions in the middle of a conversation
	NeedsResults                        // refuses a call that has no result
	CacheMarks                          // caches a prompt only as far as it is marked
	FixedSampling                       // Chat, Responses: refuses temperature and top_p while it reasons
	AlwaysReasons                       // Chat, Responses: reasons with no effort given
	NeedsProperties                     // Chat, Responses: refuses a tool's schema that has no properties
	CompletionTokens                    // Chat: the limit is max_completion_tokens
	PlainLimit                          // Chat: the limit is max_tokens
	Verbosity                           // Chat: knows verbosity
	NoStreamOptions                     // Chat: refuses stream_options, and reports usage unasked
	NoStops                             // Chat: refuses stop sequences
	FourStops                           // Chat: refuses more than four
	CallIDsOf9                          // Chat: a call id is nine letters and digits
	CallIDsUpTo40                       // Chat: a call id is at most 40 characters
	NeedsReasoning                      // Chat: wants reasoning_content on every assistant message
	NoEmptyReasoning                    // Chat: with NeedsReasoning, takes an empty one for none
	NeedsSignature                      // Chat: wants a thought signature on every message with calls
	NoDeveloper                         // Chat: has no developer role
	ThinkingSwitch                      // Chat: thinks unless told otherwise, and then refuses a forced tool
	ToolsOrEffort                       // Chat: refuses tools while it reasons
	NoEmptyCalls                        // Chat: refuses an empty list of calls
	StrictOrder                         // Chat: only an answer follows results, none is empty, and instructions lead
	LimitFrom16                         // Responses: refuses a lower max_output_tokens
	OwnItems                            // Responses: refuses other servers' item ids, long call ids, and reasoning in the clear
	PlainTools                          // Responses: lacks Codex's kinds of tool, and is fussy about reasoning items
	CacheOnRequest                      // Messages: takes one cache mark for the whole request
	StrictBlocks                        // Messages: refuses blank text, unsigned thinking, and call ids that repeat or have other characters
	OneSampler                          // Messages: takes temperature or top_p, but not both
	BudgetThinking                      // Messages: thinks only within a budget, and not from midway in a tool loop
	AdaptiveThinking                    // Messages: takes an effort in place of a budget
	OnlyAdaptive                        // Messages: takes no budget, and no sampling
	NoSystemTurn                        // Messages: has no system role in the conversation

	// EditsTranslations are the quirks for which a conversation is edited after translation.
	EditsTranslations = NeedsReasoning | NeedsSignature | StrictOrder

	likeOpenAI = SystemAnywhere | NeedsResults | FixedSampling | NeedsProperties | CompletionTokens | Verbosity |
		FourStops | CallIDsUpTo40 | NoEmptyCalls | LimitFrom16 | OwnItems
	likeMistral = NeedsResults | CallIDsOf9 | NoDeveloper | StrictOrder
	likeGemini  = NeedsResults | NeedsSignature
	likeClaude  = NeedsResults | CacheMarks | StrictBlocks

	oldClaude = likeClaude | OneSampler | BudgetThinking | NoSystemTurn
	newClaude = likeClaude | OneSampler | AdaptiveThinking
)

// Has reports whether any of those quirks is among q.
func (q Quirks) Has(quirks Quirks) bool { return q&quirks != 0 }

// Rules are all that is known of what a model at a vendor accepts.
type Rules struct {
	Quirks

	// PublisherSpeaks is set where each publisher's models have paths of their own, as at
	// Vertex. It is the protocol that this model's speaks.
	PublisherSpeaks string

	// Efforts are those that it takes, lowest first. Nil means any.
	Efforts []string

	// Refuses lists the hints that it does not know.
	Refuses []string

	// AnswerFields, if set, are the only ones that it takes in Chat's assistant messages.
	AnswerFields []string

	// Limit is a limit with room to think, for a request that needs one and has none.
	Limit int

	// Ceiling is the highest limit that it takes, if that is known and lower than agents ask for.
	Ceiling int
}

// A row has the rules of the models whose ids, in lower case, fit. In each list
// the first to fit counts, so that a closed set of old models can precede all later ones.
type row struct {
	models *regexp.Regexp
	Rules
}

var (
	ids   = regexp.MustCompile
	words = strings.Fields

	noEffort, threeEfforts = []string{}, words("low medium high")
)

// families have their rules on any host.
var families = []row{
	{ids(`claude.*distill`), Rules{}}, // another model, trained on its answers
	{ids(`claude-3-(haiku|sonnet|opus)`), Rules{Quirks: oldClaude, Efforts: noEffort, Limit: 4096, Ceiling: 4096}},
	{ids(`claude-3[-.]5`), Rules{Quirks: oldClaude, Efforts: noEffort, Limit: 8192, Ceiling: 8192}},
	{ids(`claude-3`), Rules{Quirks: oldClaude, Efforts: noEffort, Limit: 64000}}, // a beta raises its ceiling
	{ids(`claude-opus-4[-.]5\b`), Rules{Quirks: oldClaude, Efforts: threeEfforts, Limit: 64000, Ceiling: 64000}},
	{ids(`claude-opus-4([-.][01]\b|[-@]20|$)`), Rules{Quirks: oldClaude, Efforts: noEffort, Limit: 32000, Ceiling: 32000}},
	{ids(`claude-[a-z]+-4([-.][015]\b|[-@]20|$)`), Rules{Quirks: oldClaude, Efforts: noEffort, Limit: 64000, Ceiling: 64000}},
	{ids(`claude-[a-z]+-4[-.]6\b`), Rules{Quirks: newClaude | NoSystemTurn, Efforts: words("low medium high max"), Limit: 64000}},
	{ids(`claude-[a-z]+-4[-.]7\b`), Rules{Quirks: newClaude | OnlyAdaptive | NoSystemTurn, Limit: 64000}},
	{ids(`claude`), Rules{Quirks: newClaude | OnlyAdaptive, Limit: 64000}},
	{ids(`(mis|mix|minis|devs|codes|magis|pix)tral`), Rules{Quirks: likeMistral}},
	{ids(`gemini`), Rules{Quirks: likeGemini}},
}

var (
	openAIModels = []row{
		{ids(`^gpt-4o`), Rules{Efforts: noEffort, Refuses: noSummary, Ceiling: 16384}},
		{ids(`^gpt-4\.1`), Rules{Efforts: noEffort, Refuses: noSummary, Ceiling: 32768}},
		{ids(`^gpt-4`), Rules{Efforts: noEffort, Refuses: noSummary}},
		{ids(`^o[134]\b`), Rules{Quirks: AlwaysReasons | NoStops, Efforts: threeEfforts}},
		{ids(`^gpt-5(-mini|-nano)?(-20|$)`), Rules{Quirks: AlwaysReasons | NoStops, Efforts: words("minimal low medium high")}},
		{ids(`^gpt-5\.1(-20|$)`), Rules{Quirks: NoStops, Efforts: words("none low medium high")}},
		{ids(`^gpt-5\.[23](-mini|-nano)?(-20|$)`), Rules{Quirks: NoStops, Efforts: words("none low medium high xhigh")}},
		{ids(`^gpt-5\.[45](-mini|-nano)?(-20|$)`), Rules{Quirks: NoStops | ToolsOrEffort, Efforts: words("none low medium high xhigh")}},
		{ids(`^gpt-5\.6\b`), Rules{Quirks: AlwaysReasons | ToolsOrEffort}},
	}
	noSummary               = words("reasoning.summary")
	geminiRefuses           = words("store seed frequency_penalty metadata prediction prompt_cache_key")
	groqRefuses, groqFields = words("prompt_cache_key cache_control"), words("role content name reasoning function_call tool_calls")
)

// hosted has the rules that hold only at one vendor.
var hosted = map[string][]row{
	"azure":  openAIModels,
	"openai": openAIModels,
	"deepseek": {
		{ids(`^deepseek-chat`), Rules{}},
		{ids(``), Rules{Quirks: ThinkingSwitch}},
	},
	"gemini": {
		{ids(`-pro\b`), Rules{Efforts: words("minimal low medium high"), Refuses: geminiRefuses}},
		{ids(``), Rules{Efforts: words("none minimal low medium high"), Refuses: geminiRefuses}},
	},
	"groq": {
		{ids(`gpt-oss`), Rules{Efforts: threeEfforts, Refuses: groqRefuses, AnswerFields: groqFields}},
		{ids(``), Rules{Refuses: groqRefuses, AnswerFields: groqFields}},
	},
	"mistral": {{ids(``), Rules{
		Efforts: words("none high"), AnswerFields: words("role content name prefix tool_calls"),
		Refuses: words("store seed user safety_identifier prompt_cache_key prompt_cache_retention cache_control verbosity"),
	}}},
	"vertex": {{ids(`claude`), Rules{PublisherSpeaks: "messages"}}, {ids(``), Rules{PublisherSpeaks: "chat"}}},
	"xai":    {{ids(`^grok-(4$|4-|code|4\.20.*reasoning)`), Rules{Quirks: NoStops, Efforts: noEffort}}},
}

func firstFit(rows []row, model string) Rules {
	if i := slices.IndexFunc(rows, func(r row) bool { return r.models.MatchString(model) }); i >= 0 {
		return rows[i].Rules
	}
	return Rules{}
}

// RulesOf returns the rules of a model at a vendor, which may be nil.
func RulesOf(v *Vendor, model string) Rules {
	model = strings.ToLower(model)
	rules := firstFit(families, model)
	if v != nil {
		if rules.Quirks == 0 || v.Quirks != likeOpenAI { // Azure has other makers' models too
			rules.Quirks |= v.Quirks
		}
		own := firstFit(hosted[v.Name], model)
		rules.Quirks, rules.Refuses, rules.AnswerFields = rules.Quirks|own.Quirks, own.Refuses, own.AnswerFields
		rules.Ceiling, rules.PublisherSpeaks = max(rules.Ceiling, own.Ceiling), own.PublisherSpeaks
		if own.Efforts != nil {
			rules.Efforts = own.Efforts
		}
	}
	return rules
}

// QuirksOf returns the quirks among those rules.
func QuirksOf(v *Vendor, model string) Quirks { return RulesOf(v, model).Quirks }

var allEfforts = words("none minimal low medium high xhigh max")

// IsEffort reports whether a word is an effort that some model takes.
func IsEffort(word string) bool { return slices.Contains(allEfforts, word) }

// Effort returns the highest effort that the model takes up to the one asked for,
// else its lowest, or "" if it takes none. Only "none" turns reasoning off. A word
// that is no effort stays, for the model to refuse.
func (r Rules) Effort(asked string) (taken string) {
	rank := slices.Index(allEfforts, asked)
	if r.Efforts == nil || rank < 0 {
		return asked
	}
	for _, effort := range r.Efforts {
		if (effort != "none" || asked == "none") && (taken == "" || slices.Index(allEfforts, effort) <= rank) {
			taken = effort
		}
	}
	return taken
}
