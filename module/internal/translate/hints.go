package translate

import (
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// A hint is a field, in any protocol, without which a request means the same.
type hint struct {
	path string

	// alias is another full name for it. Google names a nested option by its last key.
	alias string

	// words are common words by which an error may mean the hint. They may as well be
	// about something else, so they count only if no hint is named in full.
	words []string

	// choices are the values that some model takes, if they are a few words. If ordered
	// is set they are a scale, and a refused one can be replaced by its neighbour.
	choices []string
	ordered bool

	// lowest and highest bound the values that some model takes, if the hint is a number.
	lowest, highest float64

	// isCount is whether the hint is a whole number, with no bounds that all models share.
	isCount bool

	// isLabel is whether the hint is a name that the client makes up, which may be refused for its form.
	isLabel bool

	// members are keys of the hint that can go alone.
	members []string

	// canLose reports whether an item can go alone, if the hint is a list or has one
	// under the key list.
	canLose func(item string) bool
	list    string

	// needed reports whether the request does depend on the hint, when it has that value.
	needed func(value rawjson.Value) bool
}

// thinkingConfig is an object that says how hard to think, by a level or by a budget.
const thinkingConfig = "generationConfig.thinkingConfig"

var (
	effortWords = []string{"effort", "reasoning_effort"}
	threeLevels = []string{"low", "medium", "high"}
)

// hints are known by their paths. Of two that exclude each other, the later one goes.
var hints = []hint{
	{path: "temperature", highest: 2},
	{path: "top_p", highest: 1},
	{path: "top_k", isCount: true},
	{path: "min_p", highest: 1},
	{path: "seed"},
	{path: "frequency_penalty", lowest: -2, highest: 2},
	{path: "presence_penalty", lowest: -2, highest: 2},
	{path: "repetition_penalty", highest: 2},
	{path: "output_config.effort", choices: vendors.Efforts, words: effortWords},
	{path: "reasoning_effort", choices: vendors.Efforts, words: []string{"effort", "thinking", "reasoning"}},
	{path: "reasoning.effort", choices: vendors.Efforts, words: effortWords},
	{path: "reasoning.summary", choices: []string{"concise", "auto", "detailed"}, ordered: true, words: []string{"summaries"}},
	{path: "reasoningSummary"}, // OpenCode sends this in Chat, to any model that is named like GPT-5.
	{path: "thinking.display", choices: []string{"omitted", "summarized", "updates"}, words: []string{"display"}},
	{path: "output_config.task_budget"},
	{path: "verbosity", choices: threeLevels, ordered: true},
	{path: "text.verbosity", choices: threeLevels, ordered: true, words: []string{"verbosity"}},
	{path: "stream_options"},
	{path: "service_tier", choices: []string{"auto", "default", "flex", "priority", "scale", "standard_only"}},
	{path: "safety_identifier", isLabel: true},
	{path: "prompt_cache_key", isLabel: true},
	{path: "prompt_cache_retention", choices: []string{"in_memory", "in-memory", "24h"}},
	{path: "prompt_cache_options", members: []string{"mode", "ttl"}},
	{path: "cache_control"},
	{path: "client_metadata"},
	{path: "context_management", list: "edits", canLose: isContextEdit},
	{path: "parallel_tool_calls", needed: func(v rawjson.Value) bool { return v == "false" }},
	{path: "tool_choice", needed: narrowsChoice},
	{path: "logit_bias", needed: rawjson.Value.IsSet},

	{path: "generationConfig.temperature", alias: "temperature", highest: 2},
	{path: "generationConfig.topP", alias: "topP", highest: 1},
	{path: "generationConfig.topK", alias: "topK", isCount: true},
	{path: "generationConfig.seed", alias: "seed"},
	{path: "generationConfig.presencePenalty", alias: "presencePenalty", lowest: -2, highest: 2, words: []string{"penalty"}},
	{path: "generationConfig.frequencyPenalty", alias: "frequencyPenalty", lowest: -2, highest: 2, words: []string{"penalty"}},
	{path: "generationConfig.mediaResolution", alias: "mediaResolution"},
	{path: thinkingConfig, alias: "thinkingConfig", words: []string{"thinking", "thinkingLevel", "thinkingBudget", "budget"}},
	{path: "serviceTier"},
}

// vagueHints have common words for paths.
var vagueHints = []hint{
	{path: "thinking", words: []string{"thinking"}},
	{path: "reasoning", words: []string{"reasoning"}, members: []string{"context", "generate_summary"}},
	{path: "include", words: []string{"include"}, canLose: isEncryptedReasoning, needed: includesOutput},
	{path: "metadata", words: []string{"metadata"}, isLabel: true},
	{path: "labels", words: []string{"labels"}},
	{path: "output_config", words: []string{"output_config"}, needed: shapesOutput},
	{path: "truncation", words: []string{"truncation"}, needed: func(v rawjson.Value) bool { return v != `"disabled"` }},
	{path: "prediction", words: []string{"prediction"}},
	{path: "diagnostics", words: []string{"diagnostics"}},
	{path: "speed", words: []string{"speed"}},

	// A later request may continue a response that was to be stored.
	{path: "store", words: []string{"store"}, needed: func(v rawjson.Value) bool { return v != "false" }},

	// A client whose thread was not created is later asked for its whole conversation.
	{path: "thread", words: []string{"thread"}, needed: func(v rawjson.Value) bool { return v.Kind() != "create" }},
	{path: "user", words: []string{"user"}, isLabel: true},
}

func isContextEdit(kind string) bool {
	return strings.HasPrefix(kind, "clear_") || strings.HasPrefix(kind, "compact")
}

// narrowsChoice reports whether a tool_choice asks for more than a model does without one.
func narrowsChoice(choice rawjson.Value) bool {
	isAuto := choice.Str() == "auto" || choice.Kind() == "auto"
	return !isAuto || choice.Get("disable_parallel_tool_use") == "true"
}

// shapesOutput reports whether an output_config has anything but hints in it.
func shapesOutput(config rawjson.Value) bool {
	for key := range config.Fields() {
		if key != "effort" && key != "task_budget" {
			return true
		}
	}
	return false
}

func isEncryptedReasoning(item string) bool { return item == "reasoning.encrypted_content" }

// includesOutput reports whether the list "include" asks for something that the client will read.
func includesOutput(include rawjson.Value) bool {
	return include.Any(func(item rawjson.Value) bool { return !isEncryptedReasoning(item.Str()) })
}

func (h hint) isEffort() bool { return strings.HasSuffix(h.path, "effort") }

// isKnown reports whether some model takes the value, as far as the hint says.
func (h hint) isKnown(value rawjson.Value) bool {
	switch {
	case value == "":
		return true
	case h.choices != nil:
		return slices.Contains(h.choices, value.Str())
	case h.highest != 0:
		return !value.IsString() && value.Float() >= h.lowest && value.Float() <= h.highest
	}
	return true
}
