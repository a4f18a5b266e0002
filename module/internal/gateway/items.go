package gateway

import (
	"net/http"
	"regexp"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/route"
)

var noItem = refusal{http.StatusNotFound, "item_not_found", "The request names an item or a conversation by its id, and there is none with that id"}

// itemID finds what may be the id of an item in a body that we cannot read.
var itemID = regexp.MustCompile(`(?i)"(id|approval_request_id|conversation)"`)

// vetItems refuses a body that would have a provider read another client's stored item.
//
// Clients may share a transcript, so an item that comes whole only loses its id, and
// stored reasoning is left out. The app behind gets the client's own bytes, so there such
// items are refused too.
func (x *exchange) vetItems(op *protocol.Operation, b *body, forCombo bool) *refusal {
	items, owner := x.gateway.Engine.Items, x.owner()
	if b.malformed != nil {
		if op.Protocol == protocols.Storing.Protocol && items.MayHaveForeign(owner) && itemID.Match(b.plain) {
			return new(x.malformed(op, *b))
		}
		return nil
	}
	if !b.json.MayNameItems() || !items.MayHaveForeign(owner) {
		return nil
	}

	foreign := x.foreignItems(b.json)
	if len(foreign) == 0 {
		return nil
	}
	needsForeign := false
	b.json.EachNamedItem(func(id string, canLoseID bool) {
		needsForeign = needsForeign || (foreign[id] && !canLoseID)
	})
	if needsForeign || !forCombo {
		return &noItem
	}
	b.json = b.json.WithoutItemIDs(foreign)
	return nil
}

// foreignItems returns the ids in a body that are known as those of other clients' items.
func (x *exchange) foreignItems(b protocol.Body) map[string]bool {
	foreign := map[string]bool{}
	var batch []string
	lookUp := func() {
		for _, id := range x.gateway.Engine.Items.Foreign(x.inbound.Request.Context(), x.owner(), batch) {
			foreign[id] = true
		}
		batch = batch[:0]
	}
	b.EachNamedItem(func(id string, _ bool) {
		batch = append(batch, id)
		if len(batch) == engine.ItemBatch {
			lookUp()
		}
	})
	lookUp()
	return foreign
}

// findItemHolder tells a job which upstream has its conversation, or the items that we
// could not give it. The holder of a response that it continues comes before that.
func (x *exchange) findItemHolder(job *engine.Job) {
	r := job.Request
	if job.Continued.ID != "" || r.Continues() != "" || !r.NeedsItems() {
		return
	}
	job.ItemHolder = x.gateway.Engine.ItemHolder(x.inbound.Request.Context(), x.owner(), r.NeededItems())
	if job.ItemHolder != nil {
		job.Continued = engine.Response{} // The items that we have kept can go anywhere.
	}
}

// isForeignConversation reports whether a path is about another client's conversation.
func (x *exchange) isForeignConversation(path string) bool {
	id, items := route.Conversation(path), x.gateway.Engine.Items
	if id == "" || !items.MayHaveForeign(x.owner()) {
		return false
	}
	return len(items.Foreign(x.inbound.Request.Context(), x.owner(), []string{id})) > 0
}
