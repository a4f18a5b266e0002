package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/handover"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// An exchange is one request and its response.
type exchange struct {
	gateway  *Gateway
	w        http.ResponseWriter
	out      clientWriter
	stream   *handover.Stream // if a combo is streamed
	inbound  upstream.Inbound
	protocol protocol.Protocol // of its errors
	client   *Client
	arrived  time.Time

	slot     *slot.Slot // under the client's max_concurrent
	buffered slot.Share // under max_buffered
}

// serveOperation serves a POST: as a combo if its model names one, else through
// the rest of the chain.
func (x *exchange) serveOperation(op *protocol.Operation) error {
	g := x.gateway
	if x.slot = x.takeSlot(); x.slot == nil {
		x.respondUnread(func() { x.refuseFullClient(op) })
		return nil
	}
	defer x.slot.Release()
	defer x.buffered.Release()

	body, refused := x.readBody(op)
	if refused != nil {
		x.release()
		x.refuseUnread(*refused)
		return nil
	}
	switch {
	case body.hidesContinuation(op):
		x.refuse(x.malformed(op, body))
		return nil
	case body.malformed != nil:
		return x.passOn(body.raw, func() refusal { return x.malformed(op, body) })
	}

	var combo *engine.Combo
	for _, model := range body.json.Models {
		combo = cmp.Or(combo, g.Combos.Find(model))
	}
	request, ambiguous := body.json.Request()
	var continued engine.Response
	if ids := body.json.Continues; len(ids) > 0 {
		continued = x.findResponse(ids[0])
	}
	switch {
	case continued.Foreign || combo == nil && len(body.json.Continues) > 1:
		x.refuse(noResponse)
	case combo == nil:
		return x.passOn(body.raw, x.modelNotFound)
	case !x.client.mayUse(combo.ID):
		x.refuse(x.modelNotFound())
	case ambiguous != nil:
		x.refuse(refusal{http.StatusBadRequest, ambiguous.Code, ambiguous.Message})
	case headerSize(x.inbound.Request) > maxHeaders:
		x.refuse(refusal{http.StatusRequestHeaderFieldsTooLarge, "request_too_large", "The request's headers and URL are larger than 32 KiB"})
	default:
		if continued.Alias != "" {
			request = request.Continuing(continued.Alias)
		}
		x.inbound.Form = body.form
		x.serveCombo(engine.Job{Combo: g.trials.At(op, combo), Request: request, Continued: continued}, body.plain)
	}
	return nil
}

// maxHeaders is below the size at which a provider would drop the connection,
// which would count against it.
const maxHeaders = 32 << 10

func headerSize(r *http.Request) int {
	size := len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + 32 // as HTTP/2 counts
		}
	}
	return size
}

func (x *exchange) release() {
	x.slot.Release()
	x.buffered.Release()
}

func (x *exchange) findResponse(id string) engine.Response {
	var owner health.ID // a stranger on a public path owns nothing
	if x.client != nil {
		owner = x.client.ID
	}
	return x.gateway.Engine.FindResponse(x.inbound.Request.Context(), owner, id)
}

// offered returns the combos that the client may use.
func (x *exchange) offered() []*engine.Combo {
	return slices.DeleteFunc(slices.Clone(x.gateway.Combos.All), func(c *engine.Combo) bool { return !x.client.mayUse(c.ID) })
}

func (x *exchange) modelNotFound() refusal {
	var names []string
	for _, combo := range x.offered() {
		names = append(names, combo.ID)
	}
	return refusal{http.StatusNotFound, "model_not_found",
		"The request's model is not served here. The combos are: " + strings.Join(names, ", ")}
}

// passOn gives the request to the next handler, if the client may reach that.
// The body is nil if it has not been read.
func (x *exchange) passOn(body []byte, unhandled func() refusal) error {
	x.slot.Release()
	if r := x.inbound.Request; !x.client.limited() {
		if body != nil {
			r.Body = &passedBody{rest: body, share: &x.buffered}
		}
		if err := x.inbound.Next.ServeHTTP(x.w, r); err != nil || !upstream.Unhandled(r) {
			return err
		}
	}
	x.refuse(unhandled())
	return nil
}
