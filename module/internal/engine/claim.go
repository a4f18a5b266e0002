package engine

import "github.com/caddycombo/caddy-combo/module/internal/health"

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

// rememberConversation notes whose the conversation is in which an attempt has answered.
// That holds even under "store": false, and for a step of a pipeline. The reply may name
// the conversation, and so may the request: asked is its id there, or "".
func (a *attempt) rememberConversation(asked string) {
	progress := a.reply.Progress()
	named := progress.Conversation
	if named == "" && a.reply.Body == nil { // A stream may name it later.
		progress.OnConversation = func() { a.rememberConversation("") }
	}
	if (asked == "" && named == "") || !a.exec.measured() {
		return
	}

	// Some servers ignore the field. One that has the conversation names it in its reply.
	pin := a.pin()
	if named == "" || (a.stored && progress.NotStored) {
		pin = health.Pin{Owner: pin.Owner}
	}
	if named != "" {
		a.exec.engine.Items.claim(pin, named)
	}
	if asked != "" && asked != named {
		a.exec.engine.Items.claim(pin, asked)
	}
}
