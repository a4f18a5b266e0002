package ir

import (
	"strings"
)

// Terms are the few facts of a request that the translation of its answer needs.
type Terms struct {
	// Model is the name that the client is told, unless the reply gives another.
	Model string

	// UsageChunk is whether the client wants usage in an event of its own.
	UsageChunk bool

	// ShowThought is whether the client has asked to see the reasoning.
	ShowThought bool

	// EstimatedInput is a guess at the prompt's tokens, for a client that must be told
	// them before the upstream has reported any.
	EstimatedInput int64

	// Echo is what the reply repeats of the request.
	Echo Echo

	source string // as in Options

	// showsSearches is whether the client is given a block for each web search.
	showsSearches bool

	// tools has each tool that the request mentions, by its alias.
	tools map[string]knownTool

	stops        []string // nil if they are too many or too long for us to apply
	appliesStops bool

	// wrapsFormat is whether the answer comes inside an object that the client did not ask for.
	wrapsFormat bool
}

// An Echo is what a protocol's replies repeat of its requests. Each part is some members
// of an object, in JSON on one line, and refers to none of the client's bytes.
type Echo struct {
	Options string // the short ones
	Prompt  string // the instructions and the tools, which may be long

	// Kept is whether the gateway keeps the reply, and Continues is the id of the kept
	// reply that the request continues. These two are not JSON.
	Kept      bool
	Continues string
}

// A knownTool is what the translation of an answer needs to know of a tool.
type knownTool struct {
	name    ToolName // the client's
	defined bool     // whether the request defines it, and does not just mention it
	offered bool     // whether the upstream was offered it
}

// Terms returns the request's terms. They are copies, and so outlive the client's bytes.
func (r *Request) Terms() Terms {
	terms := Terms{
		Model:        strings.Clone(r.Model),
		UsageChunk:   r.UsageChunk,
		ShowThought:  r.ShowThought,
		source:       r.Source,
		Echo:         r.Echo,
		tools:        make(map[string]knownTool, len(r.byAlias)),
		stops:        r.applicableStops(),
		appliesStops: r.appliesStops,
		wrapsFormat:  r.wrapsFormat,
	}
	terms.showsSearches = r.WebSearch != nil && r.WebSearch.Shown
	for alias, t := range r.byAlias {
		alias = strings.Clone(alias)
		name := ToolName{Kind: t.name.Kind, Namespace: strings.Clone(t.name.Namespace), Name: alias}
		if t.name.Name != alias {
			name.Name = strings.Clone(t.name.Name)
		}
		terms.tools[alias] = knownTool{name: name, defined: t.Schema != "", offered: t.offered}
	}
	return terms
}

// ApplyStops has us apply the stop sequences to the answer, and reports whether we can.
func (t *Terms) ApplyStops() bool {
	t.appliesStops = t.stops != nil
	return t.appliesStops
}
