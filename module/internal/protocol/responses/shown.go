package responses

import (
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// shownItems is the output that a client has seen, as far as it takes to close it.
type shownItems struct {
	*protocol.Shown
	done  []rawjson.Value
	ids   map[rawjson.Value]bool
	count int64 // of those that have begun
	open  *openItem
}

// An openItem is a message or reasoning that has begun and is not done.
type openItem struct {
	id    rawjson.Value
	kind  string
	said  bool            // it has had a delta
	parts []rawjson.Value // those that are done

	// Of the part that is open, if it has a shape.
	shape               *partKind
	index               int64
	text                []byte
	announced, textDone bool
}

// A partKind is the words for one kind of part and its events.
type partKind struct{ kind, list, textEvents, partEvents string }

var (
	outputText  = &partKind{"output_text", "content", "response.output_text", "response.content_part"}
	thoughtText = &partKind{"reasoning_text", "content", "response.reasoning_text", "response.content_part"}
	summaryText = &partKind{"summary_text", "summary", "response.reasoning_summary_text", "response.reasoning_summary_part"}
)

func keep(v rawjson.Value) rawjson.Value { return rawjson.Value(strings.Clone(string(v))) }

func (s *shownItems) Note(kind string, event rawjson.Members) {
	if number := event.Get(layout.Counter); number != "" {
		s.Sequence = number.Count()
	}
	s.Sequence++
	item, known := event.Get("item"), true
	switch {
	case isPreamble(kind):
		s.AddID(event.Get("response").Get("id").Str())
	case isKeepAlive(kind):
	case kind == "response.output_item.added":
		known = s.open == nil && event.Get("output_index").Count() == s.count &&
			(item.Kind() == "message" || item.Kind() == "reasoning") && !item.Get("content").Any(hasContent)
		s.open = &openItem{id: keep(item.Get("id")), kind: strings.Clone(item.Kind())}
		s.ids[s.open.id] = true
		s.count++
	case kind == "response.output_item.done":
		// Text that came in no delta is not in what would be continued.
		known = s.open != nil && (s.open.said || s.open.kind != "message" || !item.Get("content").Any(hasContent))
		s.done, s.open = append(s.done, keep(item)), nil
	default:
		known = s.open != nil && event.Get("output_index").Count() == s.count-1 && s.notePart(kind, &event)
	}
	s.Final = s.Final || !known
}

func isPreamble(kind string) bool {
	return kind == "response.created" || kind == "response.in_progress" || kind == "response.queued"
}

func isKeepAlive(kind string) bool {
	return kind == "keepalive" || kind == "ping" || kind == "response.heartbeat" || strings.HasPrefix(kind, "codex.")
}

// notePart reports whether the event is one of text or reasoning.
func (s *shownItems) notePart(kind string, event *rawjson.Members) bool {
	it, part := s.open, event.Get("part")
	family, step := kind[:max(0, strings.LastIndexByte(kind, '.'))], kind[strings.LastIndexByte(kind, '.')+1:]
	for _, shape := range [...]*partKind{outputText, thoughtText, summaryText} {
		ofPart := family == shape.partEvents && part.Kind() == shape.kind
		if !ofPart && family != shape.textEvents || (shape == outputText) != (it.kind == "message") {
			continue
		}
		it.shape, it.index = shape, event.Get(shape.list+"_index").Count()
		switch {
		case step == "added":
			it.announced, it.textDone, it.text = true, false, nil
		case step == "delta":
			if it.text, it.said = append(it.text, event.Text("delta")...), true; shape == outputText {
				s.AddText(event.Text("delta"))
			}
		case ofPart:
			it.parts = append(it.parts, keep(part))
			it.shape, it.announced, it.textDone, it.text = nil, false, false, nil
		default:
			it.textDone = true
		}
		return it.said || shape != outputText || !hasContent(part) && !hasContent(event.Value)
	}
	return false
}

// closeItem writes the events that end the open item, and returns the item.
func (s *shownItems) closeItem(w *rawjson.Writer) rawjson.Value {
	it := s.open
	parts := slices.Clone(it.parts)
	if shape := it.shape; shape != nil {
		head := func(name string) *rawjson.Writer {
			return event(w, &s.Sequence, name).Raw("item_id", it.id).Int("output_index", s.count-1).Int(shape.list+"_index", it.index)
		}
		part := new(rawjson.Writer).Typed("", shape.kind).Text("text", rawjson.TextOf(it.text))
		if shape == outputText {
			part.Raw("annotations", "[]")
		}
		parts = append(parts, part.End().Value())
		if !it.textDone {
			head(shape.textEvents+".done").Text("text", rawjson.TextOf(it.text)).Send()
		}
		if it.announced {
			head(shape.partEvents+".done").Raw("part", parts[len(parts)-1]).Send()
		}
	}

	isSummary := func(part rawjson.Value) bool { return part.Kind() == summaryText.kind }
	item := new(rawjson.Writer).Typed("", it.kind).Raw("id", it.id).Raw("content", list(slices.DeleteFunc(slices.Clone(parts), isSummary)))
	if it.kind == "message" {
		item.Text("status", "completed").Text("role", "assistant")
	} else {
		item.Raw("summary", list(slices.DeleteFunc(parts, func(part rawjson.Value) bool { return !isSummary(part) })))
		item.Text("encrypted_content", protocol.Abandoned)
	}
	done := item.End().Value()
	event(w, &s.Sequence, "response.output_item.done").Int("output_index", s.count-1).Raw("item", done).Send()
	return done
}
