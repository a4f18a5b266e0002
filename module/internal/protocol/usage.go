package protocol

import (
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Usage counts tokens the same way for every protocol: Input includes Cached
// and CacheWrite, and Output includes Reasoning.
type Usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	Cached     int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens,omitempty"`
	Reasoning  int64 `json:"reasoning_tokens"`
}

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		Input:      u.Input + v.Input,
		Output:     u.Output + v.Output,
		Cached:     u.Cached + v.Cached,
		CacheWrite: u.CacheWrite + v.CacheWrite,
		Reasoning:  u.Reasoning + v.Reasoning,
	}
}

// Premium counts the tokens of a Usage that cost more than others of their kind.
type Premium struct {
	// These are the parts of CacheWrite that are kept for one hour, and for twelve.
	HourWrite    int64
	HalfDayWrite int64

	// These are the parts of Input and Output that are not text.
	AudioIn  int64
	AudioOut int64
	ImageIn  int64
	ImageOut int64
}

// A Bill is what a reply says of its cost, besides its Usage.
type Bill struct {
	// Model is the model that served the reply, and FellBack whether the provider
	// turned to it after the requested model declined.
	Model    string
	FellBack bool

	// Waived is whether the provider does not bill the tokens in Usage.
	Waived bool

	// Provisional is whether the count of output was given before the output.
	Provisional bool

	// Tier is the service tier or speed, such as StandardTier, "flex" or "fast".
	// Region is where the model ran. Each is empty if the reply does not say.
	Tier   string
	Region string

	Premium Premium
	Calls   Calls

	// Extras are calls of models that the provider made on the way, which Usage
	// leaves out. Drawing is one more: the work of a hosted image tool, or nil if none.
	Extras  []Extra
	Drawing *Extra

	// AudioSeconds is the length of a recording that was transcribed.
	AudioSeconds float64

	// Dollars is the whole cost, if the provider reported it.
	Dollars *float64
}

// Calls counts the calls of hosted tools that are billed.
type Calls struct {
	WebSearches  int64
	FileSearches int64
	Images       int64

	// graded counts the Images whose quality the reply names, and gradedTokens is the
	// estimate of those.
	graded, gradedTokens int64
}

// AddImage counts an image, of the quality that the reply names for it, if any.
func (c *Calls) AddImage(quality rawjson.Text) {
	c.Images++
	if quality != "" && quality != "auto" {
		c.graded++
		c.gradedTokens += drawnTokens(string(quality))
	}
}

// imageTokens estimates the output of all the images. One whose quality the reply does
// not name is taken to have the quality that was asked for.
func (c Calls) imageTokens(asked string) int64 {
	return c.gradedTokens + (c.Images-c.graded)*drawnTokens(asked)
}

// An Extra is a call such as a compaction, an advisor, or a model that declined.
type Extra struct {
	// Model and Tier are empty if the reply does not name them.
	Model string
	Tier  string

	Usage   Usage
	Premium Premium
}

const (
	// StandardTier stands for all the vendors' words for their ordinary service.
	StandardTier = "standard"

	// USRegion is Anthropic's word for inference that stays in the United States.
	USRegion = "us"

	// maxName is the longest name of a model, a tier or a region that is kept.
	maxName = 256

	// ticksPerDollar is xAI's unit of cost.
	ticksPerDollar = 1e10
)

// keptName returns a copy of a short string, or "" for any other value.
func keptName(v rawjson.Value) string {
	if len(v) > maxName {
		return ""
	}
	return strings.Clone(v.Str())
}

// tierOf returns the tier that a value names. It is "" for auto, which leaves
// the choice to the provider.
func tierOf(v rawjson.Value) string {
	switch v.Text() {
	case "", "auto":
		return ""
	case "default", "standard", "standard_only", "on_demand", "scale":
		return StandardTier
	default:
		return strings.ToLower(keptName(v))
	}
}

// NoteModel takes the model's name, if the value is one.
func (b *Bill) NoteModel(v rawjson.Value) {
	if v.Text() != "" && string(v.Text()) != b.Model {
		b.Model = keptName(v)
	}
}

// NoteTier takes the tier or speed, if the value names one.
func (b *Bill) NoteTier(v rawjson.Value) {
	if tier := tierOf(v); tier != "" {
		b.Tier = tier
	}
}

// NoteRegion takes the region, if the value names one.
func (b *Bill) NoteRegion(v rawjson.Value) {
	if v.Text() != "" {
		b.Region = keptName(v)
	}
}

// NewExtra returns an Extra of the model and tier that the values name.
func NewExtra(model, tier rawjson.Value) Extra {
	return Extra{Model: keptName(model), Tier: tierOf(tier)}
}

// ReadFees takes the searches and the cost from a report of usage, if it has them.
func (b *Bill) ReadFees(report *rawjson.Members) {
	if searches := report.Get("server_tool_use").Get("web_search_requests"); isAmount(searches) {
		b.Calls.WebSearches = searches.Count()
	}
	if cost := report.Get("cost"); isAmount(cost) {
		b.Dollars = new(cost.Float())

		// Under the user's own provider key, what OpenRouter charged is only its fee.
		if report.Get("is_byok") == "true" {
			*b.Dollars += report.Get("cost_details").Get("upstream_inference_cost").Float()
		}
	} else if ticks := report.Get("cost_in_usd_ticks"); isAmount(ticks) {
		b.Dollars = new(ticks.Float() / ticksPerDollar)
	}
}

// isAmount reports whether a value is a number that is not negative.
func isAmount(v rawjson.Value) bool { return v != "" && v[0] >= '0' && v[0] <= '9' }
