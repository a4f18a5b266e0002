package gateway

import (
	"net/http"
	"regexp"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/route"
)

// continuation finds what may be a previous_response_id in a body that we cannot read:
// the key itself, an escaped letter, or a zero byte that shows UTF-16 or UTF-32.
var continuation = regexp.MustCompile(`(?i)"previous_response_id"|\\u00[4-7]|^(?s:.{0,3})\x00`)

// vetBody refuses a body that would have a provider read what another client has stored.
// It returns the stored response that the body continues.
func (x *exchange) vetBody(op *protocol.Operation, b *body, forCombo bool) (engine.Response, *refusal) {
	continued, refused := x.vetIDs(op, b, forCombo)
	if refused != nil {
		return continued, refused
	}

	// A proxy may merge extra_body into the request, so the ids there count too. We never
	// edit it, and so it is judged as a body for the app behind would be.
	for _, extra := range b.json.Extras() {
		more := body{plain: []byte(extra)}
		more.json, more.malformed = b.json.ReadExtra(more.plain)
		_, refused = x.vetIDs(op, &more, false)
		if refused != nil {
			break
		}
	}
	return continued, refused
}

// vetIDs is vetBody without the body's extra_body.
func (x *exchange) vetIDs(op *protocol.Operation, b *body, forCombo bool) (engine.Response, *refusal) {
	continued, refused := x.findContinued(op, *b, forCombo)
	if refused == nil {
		refused = x.vetItems(op, b, forCombo)
	}
	return continued, refused
}

// findContinued returns the stored response that a body continues. It refuses a body
// that may continue another client's.
//
// The app behind might read a body that we cannot, or take another of two ids than we
// do. So those are refused too. A combo has its own, clearer, error for two ids.
func (x *exchange) findContinued(op *protocol.Operation, b body, forCombo bool) (continued engine.Response, _ *refusal) {
	if b.malformed != nil && op.Protocol == protocols.Storing.Protocol && continuation.Match(b.plain) {
		return continued, new(x.malformed(op, b))
	}
	ids := b.json.Continues
	if len(ids) > 0 {
		continued = x.findResponse(ids[0])
	}
	if continued.Foreign || len(ids) > 1 && !forCombo {
		return continued, &noResponse
	}
	return continued, nil
}

// vetContinuation is vetBody for a path that is not one of ours, but that the app behind
// may take for one.
func (x *exchange) vetContinuation() *refusal {
	r, g := x.inbound.Request, x.gateway
	isModelServer := g.Access.GuardAll || g.Routes.Contains(r.URL.Path)
	if r.Method != http.MethodPost || !isModelServer || !route.MayContinue(r.URL.Path) {
		return nil
	}
	b, refused := x.readBody(protocol.Incoming{Operation: protocols.Storing})
	if refused == nil {
		_, refused = x.vetBody(protocols.Storing, &b, false)
	}
	if refused == nil {
		r.Body = &passedBody{rest: b.raw, share: &x.buffered}
	}
	return refused
}

func (x *exchange) findResponse(id string) engine.Response {
	return x.gateway.Engine.FindResponse(x.inbound.Request.Context(), x.owner(), id)
}

// owner returns the client's id. It is zero for a stranger on a public path, who owns nothing.
func (x *exchange) owner() health.ID {
	if x.client == nil {
		return health.ID{}
	}
	return x.client.ID
}
