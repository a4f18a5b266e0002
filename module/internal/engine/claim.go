package engine

import (
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

// An answer claims its items and its conversation for the client that gets it. The
// table of those claims is in items.go.

// rememberItems notes whose the items of an answer are, and where they are held. A stream's
// later items are noted as they come, so each has its owner before the client sees its id.
func (x *execution) rememberItems(a *attempt) {
	if x.operation.Protocol.Layout().Reference == "" {
		return
	}
	items, progress, pin := x.engine.Items, a.reply.Progress(), a.pin()
	remember := func(id string) {
		switch {
		case !a.stored:
			items.allow(pin.Owner, id)
		case progress.NotStored:
			items.Remember(health.Pin{Owner: pin.Owner}, id)
		default:
			items.Remember(pin, id)
		}
	}
	for _, id := range progress.ItemIDs {
		remember(id)
	}
	progress.OnItem = remember
}

// rememberConversation gives the client the conversation in which an attempt has answered.
// That holds even under "store": false, and for a step of a pipeline. The request may
// name the conversation, and so may the reply.
func (a *attempt) rememberConversation(sent *translate.Prepared) {
	layout := sent.Protocol.Layout()
	if !layout.HasConversations() || !a.exec.measured() {
		return
	}
	asked, progress := layout.ConversationIn(sent.Body), a.reply.Progress()
	a.claimConversation(asked)
	if progress.Conversation == "" {
		progress.OnConversation = a.claimConversation // A stream may name it later.
	} else if progress.Conversation != asked {
		a.claimConversation(progress.Conversation)
	}
}

// claimConversation makes the conversation of that id the client's, unless it is
// another's. The id may be "", for none.
func (a *attempt) claimConversation(id string) {
	if id == "" {
		return
	}
	// Some servers ignore the field. One that has the conversation names it in its reply.
	pin, progress := a.pin(), a.reply.Progress()
	if progress.Conversation == "" || (a.stored && progress.NotStored) {
		pin = health.Pin{Owner: pin.Owner}
	}
	a.exec.engine.Items.claim(pin, id)
}
