package gateway

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// An exchange is one request and its response.
type exchange struct {
	gateway  *Gateway
	w        http.ResponseWriter
	out      clientWriter
	inbound  upstream.Inbound
	protocol protocol.Protocol // in which its errors are written
	client   *Client           // nil if it has no good key
	key      clientKey         // the client key that it came with, good or not

	// These are set once they are known, for the receipt of a refusal.
	operation *protocol.Operation
	model     string

	arrived time.Time

	slot     *slot.Slot // under the client's max_concurrent
	buffered slot.Share // under max_buffered
}

// serveOperation serves a POST: as a combo if its model names one, else through
// the rest of the chain.
func (x *exchange) serveOperation(in protocol.Incoming) error {
	op := in.Operation
	x.operation = op
	x.slot = x.takeSlot()
	if x.slot == nil {
		x.respondUnread(func() { x.refuseFullClient(op) })
		return nil
	}
	defer x.release()

	body, refused := x.readBody(in)
	if refused != nil {
		x.release()
		x.refuseUnread(*refused)
		return nil
	}

	// A body may name several models. If any is a combo, the body must not reach the
	// next handler, which might read another of them than we did.
	var combo *engine.Combo
	var matched string
	for _, model := range body.json.Models {
		x.noteModel(model)
		combo, matched = x.gateway.Combos.Find(model)
		if combo != nil {
			break
		}
	}

	if in.Model != "" { // The path names the model, even if the body cannot be read.
		combo, matched = x.gateway.Combos.Find(in.Model)
	}
	x.out.framer = in.NewFramer()

	continued, refused := x.vetBody(op, &body, combo != nil)
	switch {
	case refused != nil:
		x.refuse(*refused)
	case body.malformed != nil && combo != nil:
		x.refuse(x.malformed(op, body))
	case body.malformed != nil:
		return x.passOn(body.raw, func() refusal { return x.malformed(op, body) })
	case op == protocols.Compacting && len(body.json.Models) == 0:
		return x.passOn(body.raw, func() refusal { return noModel })
	case combo == nil:
		return x.passOn(body.raw, x.modelNotFound)
	case !x.client.mayUse(combo.ID):
		x.refuse(x.modelNotFound())
	case headerSize(x.inbound.Request) > maxHeaders:
		x.refuse(headersTooLarge)
	default:
		x.serveBody(combo.For(op, matched), body, continued)
	}
	return nil
}

// serveBody serves a body that names a combo which the client may use.
func (x *exchange) serveBody(combo *engine.Combo, b body, continued engine.Response) {
	request, ambiguous := b.json.Request()
	if ambiguous != nil {
		x.refuse(refusal{http.StatusBadRequest, ambiguous.Code, ambiguous.Message})
		return
	}
	x.inbound.Form = b.form
	x.serveCombo(engine.Job{Combo: combo, Request: request, Continued: continued}, b.plain)
}

// maxHeaders bounds a request's headers and URL. A provider may drop the connection
// of a larger request, and that would count against the provider.
const maxHeaders = 32 << 10

func headerSize(r *http.Request) int {
	size := len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + 32 // HTTP/2 adds 32 for each field.
		}
	}
	return size
}

// release gives back the client's slot and the body's room. It may be called again.
func (x *exchange) release() {
	x.slot.Release()
	x.buffered.Release()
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
