package protocol

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A provider may look up any item of a conversation by its id, and not only a reference.
// Reasoning and the work of a hosted tool are often sent as little more than that id.
// A conversation that the provider stores is named by its id too, and counts as one more item.

// approvalKey is the key by which an approval names the stored request that it answers.
const approvalKey = "approval_request_id"

// conversationKey is the key by which a request names a stored conversation.
const conversationKey = "conversation"

// maxItemIDs bounds the items of one reply whose ids are noted.
const maxItemIDs = 1024

// NoteItem notes the id of one of the reply's items. The client of a translated reply
// is never shown it.
func (p *Progress) NoteItem(id string) {
	if id != "" && !p.Keeps() && len(p.ItemIDs) < maxItemIDs && !slices.Contains(p.ItemIDs, id) {
		p.ItemIDs = append(p.ItemIDs, p.Copy(id))
		if p.OnItem != nil {
			p.OnItem(p.ItemIDs[len(p.ItemIDs)-1])
		}
	}
}

// NoteConversation notes the stored conversation that the reply names, if it names one.
func (p *Progress) NoteConversation(named rawjson.Value) {
	id := conversationID(named)
	if id == "" || p.Conversation != "" {
		return
	}
	p.Conversation = p.Copy(id)
	if p.OnConversation != nil {
		p.OnConversation(p.Conversation)
	}
}

// conversationID returns the id that names a conversation, alone or in an object.
func conversationID(named rawjson.Value) string { return cmp.Or(named.Str(), named.Get("id").Str()) }

// HasConversations reports whether a body in this layout can name a stored conversation.
func (l *Layout) HasConversations() bool { return slices.Contains(l.State, conversationKey) }

// ConversationIn returns the id of the stored conversation that a body in this layout
// names, or "".
func (l *Layout) ConversationIn(body rawjson.Object) string {
	if !l.HasConversations() {
		return ""
	}
	return conversationID(body.Get(conversationKey))
}

// NeededItems returns the ids of what a provider must hold to answer the request. That
// is its conversation if it names one, or else the items that it refers to.
func (r *Request) NeededItems() []string {
	if id := r.Protocol.Layout().ConversationIn(r.Body); id != "" {
		return []string{id}
	}
	return r.References()
}

// NeedsItems reports whether there are any NeededItems.
func (r *Request) NeedsItems() bool { return len(r.NeededItems()) > 0 }

// MayNameItems reports whether the body is of a protocol whose providers store items.
func (b Body) MayNameItems() bool { return b.operation.Protocol.Layout().Reference != "" }

// EachNamedItem calls visit with each id that the body could be taken to name an item by.
// It also says whether the conversation can do without that id.
//
// A key counts in any letter case and however often it is repeated, since providers
// differ in which they read.
func (b Body) EachNamedItem(visit func(id string, canLoseID bool)) {
	for _, conversation := range b.object.Lookalikes(conversationKey) {
		if conversation.Text() != "" {
			visit(conversation.Str(), false)
		}
		for key, v := range conversation.Fields() {
			if strings.EqualFold(key, "id") && v.Text() != "" {
				visit(v.Str(), false)
			}
		}
	}

	layout := b.operation.Protocol.Layout()
	historyKey := layout.History
	histories := b.object.Lookalikes(historyKey)
	// WithoutItemIDs can edit only a conversation that is given once, under its proper key.
	isEditable := len(histories) == 1 && b.object.Get(historyKey) != ""
	for _, history := range histories {
		history.Skim("", nil, func(item *rawjson.Members) {
			canLoseID := isEditable && (isWhole(item) || layout.isStoredReasoning(item))
			item.Each(func(key string, v rawjson.Value) {
				isID := strings.EqualFold(key, "id")
				if (isID || strings.EqualFold(key, approvalKey)) && v.Text() != "" {
					visit(v.Str(), isID && canLoseID)
				}
			})
		})
	}
}

// isWhole reports whether an item carries what it says: a message, a call, a result, a
// search with its action, or reasoning with its content.
func isWhole(item *rawjson.Members) bool {
	has := func(key string) bool { return item.Get(key).IsSet() }
	return has("content") || has("call_id") || has("action") || has("encrypted_content")
}

// isStoredReasoning reports whether an item is reasoning whose content only its provider has.
func (l *Layout) isStoredReasoning(item *rawjson.Members) bool {
	return l.Reasoning != "" && item.Str("type") == l.Reasoning && !isWhole(item)
}

// WithoutItemIDs returns the body with those ids taken off its items. Reasoning that is
// nothing without its id is left out.
func (b Body) WithoutItemIDs(unwanted map[string]bool) Body {
	keepWanted := func(dst []byte, key string, v rawjson.Value) []byte {
		if strings.EqualFold(key, "id") && unwanted[v.Str()] {
			return dst
		}
		return append(dst, v...)
	}
	layout := b.operation.Protocol.Layout()
	history := b.object.Get(layout.History)
	edited := history.Rewrite(make([]byte, 0, len(history)), func(dst []byte, _ string, item rawjson.Value) []byte {
		fields := item.Members()
		if unwanted[fields.Str("id")] && layout.isStoredReasoning(&fields) {
			return dst
		}
		return item.Rewrite(dst, keepWanted)
	})
	b.object = b.object.With(layout.History, edited)
	return b
}
