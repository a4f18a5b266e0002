package responses

import "github.com/caddycombo/caddy-combo/module/internal/protocol/ir"

// A partKind is the words for one kind of part, and for its events.
type partKind struct {
	kind, field            string // its type, and the key of its text
	index                  string // the key of its place in its item
	textEvents, partEvents string // how the names of its events begin

	added, delta, done, partDone string // those names, in order
}

func newPartKind(kind, field, list, textEvents, partEvents string) *partKind {
	return &partKind{kind, field, list + "_index", textEvents, partEvents,
		partEvents + ".added", textEvents + ".delta", textEvents + ".done", partEvents + ".done"}
}

var (
	outputText  = newPartKind("output_text", "text", "content", "response.output_text", "response.content_part")
	refusalText = newPartKind("refusal", "refusal", "content", "response.refusal", "response.content_part")
	thoughtText = newPartKind("reasoning_text", "text", "content", "response.reasoning_text", "response.content_part")
	summaryText = newPartKind("summary_text", "text", "summary", "response.reasoning_summary_text", "response.reasoning_summary_part")

	// blockParts has the part in which each kind of block is written.
	blockParts = [...]*partKind{ir.TextBlock: outputText, ir.RefusalBlock: refusalText, ir.ReasoningBlock: summaryText}
)
