package responses

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A client has its conversation compacted in one of two ways. It posts it to CompactPath,
// or it ends an ordinary request's input with a trigger. Either way it gets a compaction
// item, which it sends from then on in place of the conversation.
//
// A provider's own item can be read by that account alone. Ours holds a summary in a
// seal, and each target is sent the summary as a message.

// These are the endpoints that compact a conversation, and that count its tokens.
const (
	CompactPath = "/responses/compact"
	CountPath   = "/responses/input_tokens"
)

// CompactedKeys and CountedKeys are the keys that those endpoints take. They refuse any other.
var (
	CompactedKeys = []string{"input", "instructions", "previous_response_id", "prompt_cache_key", "service_tier"}
	CountedKeys   = []string{
		"conversation", "input", "instructions", "parallel_tool_calls", "previous_response_id",
		"reasoning", "text", "tool_choice", "tools", "truncation",
	}
)

// These are the types of the item that asks for a compaction, and of the one that holds it.
const (
	triggerType    = "compaction_trigger"
	compactionType = "compaction"
)

// summaryPrompt asks a model for the summary.
const summaryPrompt = "Stop here. The conversation above is about to be replaced by a summary, which you are to write now. " +
	"Whoever carries on will see nothing else of it. State what the user wants and every constraint they gave, " +
	"what has been done and found so far, the decisions made, and what remains to do. " +
	"Keep names, paths, identifiers, numbers and commands exact. Call no tool, and reply with the summary alone."

// summaryPreface introduces the summary to the model that carries on.
const summaryPreface = "The conversation up to here has been replaced by the summary below. " +
	"Carry on from it, and do not repeat work that it says is done.\n\n"

// IsCompaction reports whether a reply from CompactPath holds a compaction item.
func IsCompaction(_ *protocol.Request, _ http.Header, reply []byte) bool {
	return rawjson.Valid(reply) && HasCompaction(rawjson.ValueOf(reply).Get("output"))
}

// HasCompaction reports whether a response's output holds a compaction item.
func HasCompaction(output rawjson.Value) bool { return output.Any(isCompactionItem) }

// IsOnlyCompaction reports whether an output has a compaction item and nothing else, as
// the answer to a trigger does.
func IsOnlyCompaction(output rawjson.Value) bool {
	return HasCompaction(output) && !output.Any(func(item rawjson.Value) bool { return !isCompactionItem(item) })
}

// WithoutSideCompaction returns an output less any compaction item that came beside its
// answer, as context_management has a provider write. Only that account can read the
// item, and whoever is sent all that came before it has no need of it.
func WithoutSideCompaction(output rawjson.Value) rawjson.Value {
	if !strings.Contains(string(output), compactionType) || IsOnlyCompaction(output) {
		return output
	}
	return rawjson.ValueOf(output.Without(nil, isCompactionItem))
}

// RetainedList returns Retained as a JSON array.
func RetainedList(input rawjson.Value) rawjson.Value { return list(Retained(input)) }

// ReadCompactionUsage reads what a reply from CompactPath says that it used.
func ReadCompactionUsage(p *protocol.Progress, reply []byte) {
	usageKeys.Read(p, rawjson.ValueOf(reply).Get("usage"))
}

// isCompactionItem also knows the name that the item had in earlier versions of the API.
func isCompactionItem(item rawjson.Value) bool {
	kind := item.Kind()
	return kind == compactionType || kind == "compaction_summary"
}

func isTrigger(item rawjson.Value) bool { return item.Kind() == triggerType }

// triggerReach is how far from the end of the input a trigger is looked for. That spares
// every other request a pass over its conversation.
const triggerReach = 4 << 10

// EndsInTrigger reports whether the last item of an input asks for a compaction.
func EndsInTrigger(input rawjson.Value) bool {
	end := input[max(0, len(input)-triggerReach):]
	return strings.Contains(string(end), triggerType) && isTrigger(input.Last())
}

// SummaryRequest turns a request for a compaction into one for the text of a summary.
// The operation is the one at which a model answers a conversation.
func SummaryRequest(r *protocol.Request, answering *protocol.Operation) *protocol.Request {
	// The client's format and limit are for its own answers, and would spoil the summary.
	body := r.Body.Without("stream", "text", "max_output_tokens", "context_management")
	body = body.With("store", []byte("false"))
	if input := body.Get(layout.History); EndsInTrigger(input) {
		body = body.With(layout.History, input.Without(make([]byte, 0, len(input)), isTrigger))
	}
	return answering.NewRequest(body).ForText().Continued(summaryPrompt)
}

// Compacted returns the reply to a request for a compaction, in the form that it asked for.
// The reply to a trigger says whether it is kept.
func Compacted(r *protocol.Request, summary string, usage protocol.Usage, kept bool) []byte {
	w := new(rawjson.Writer).Typed("", compactionType).Str("id", ir.NewID("cmp_"))
	item := w.Text("encrypted_content", ir.SealSummary(rawjson.Escape(summary))).End().Value()
	if r.Operation.Path != CompactPath {
		return ownReply(r.Body, r.Stream, []rawjson.Value{item}, usage, kept)
	}

	w = new(rawjson.Writer).Object("").Str("id", ir.NewID("resp_")).Text("object", "response.compaction")
	w.Int("created_at", time.Now().Unix()).Array("output")
	for _, retained := range Retained(r.Input()) {
		if retained.Get("role") != "" {
			retained = inFull(retained, ir.NewID("msg_"))
		}
		w.Raw("", retained)
	}
	w.Raw("", item).EndArray()
	return usageKeys.Write(w, usage).End().Bytes()
}

// maxRetained bounds the bytes of the user's messages that outlast a compaction.
const maxRetained = 32 << 10

// Retained returns the items of a conversation that stay ahead of its compaction item.
// Those are its instructions and tools, and the user's latest messages that fit.
func Retained(input rawjson.Value) []rawjson.Value {
	var retained []rawjson.Value
	room := maxRetained
	for _, item := range slices.Backward(slices.Collect(input.Items())) {
		fields := item.Members()
		role := fields.Str("role")
		switch {
		case role == "system" || role == "developer" || fields.Str("type") == layout.ToolList:
			retained = append(retained, item)
		case role == "user":
			room -= len(item)
			if room >= 0 {
				retained = append(retained, item)
			}
		}
	}
	slices.Reverse(retained)
	return retained
}

// isSealedCompaction reports whether an item is a compaction of our own writing.
func isSealedCompaction(item *rawjson.Members) bool {
	return ir.IsSeal(item.Get("encrypted_content")) && isCompactionItem(item.Value)
}

// damagedCompaction is how an error names a compaction of ours that cannot be opened.
// To leave it out would lose the conversation.
const damagedCompaction = "a damaged compaction item"

// toldSummary returns what a model is told in place of a compaction of ours. It returns
// "" if the item is damaged.
func toldSummary(item *rawjson.Members) rawjson.Text {
	summary := ir.OpenSummary(item.Get("encrypted_content"))
	if summary == "" {
		return ""
	}
	return rawjson.Escape(summaryPreface) + summary
}

// readCompaction reads a compaction of ours as the user's message.
func readCompaction(r *ir.Request, item *rawjson.Members) {
	told := toldSummary(item)
	if told == "" {
		r.Refuse(damagedCompaction)
	}
	r.Speak("user")
	r.AddText(told)
}

// appendUserMessage appends a message item of that text.
func appendUserMessage(dst []byte, text rawjson.Text) []byte {
	dst = append(dst, `{"type":"message","role":"user","content":[{"type":"input_text","text":"`...)
	dst = append(dst, text...)
	return append(dst, `"}]}`...)
}
