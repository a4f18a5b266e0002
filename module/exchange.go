package module

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// An exchange is one request to an endpoint.
type exchange struct {
	*Handler
	w        http.ResponseWriter
	origin   upstream.Origin
	protocol protocol.Protocol
	client   *client
	arrived  time.Time
	lane     *slot.Slot

	// hideFromLogs is set if Caddy would log the client's key.
	hideFromLogs bool
}

// serveModel serves a POST: as a combo if its model names one, else through the
// rest of the chain.
func (x *exchange) serveModel(op *protocol.Operation) error {
	body, refused := x.readBody(op)
	if refused != nil {
		x.refuseUnread(*refused)
		return nil
	}
	if body.malformed != nil {
		return x.passOn(body.raw, func() refusal {
			return refusal{http.StatusBadRequest, "invalid_json", "The request body cannot be read: " + body.malformed.Error()}
		})
	}

	var combo *engine.Combo
	for _, model := range body.json.Models {
		combo = cmp.Or(combo, x.combos[model])
	}
	switch request, bad := body.json.Request(); {
	case combo == nil:
		return x.passOn(body.raw, x.modelNotFound)
	case !x.client.mayUse(combo.ID):
		x.refuse(x.modelNotFound())
	case bad != nil:
		x.refuse(refusal{http.StatusBadRequest, bad.Code, bad.Message})
	default:
		x.serveCombo(combo, request, body.plain)
	}
	return nil
}

// offered returns the names of the combos that the client may use.
func (x *exchange) offered() (names []string) {
	for _, combo := range x.Combos {
		if x.client.mayUse(combo.Name) {
			names = append(names, combo.Name)
		}
	}
	return names
}

func (x *exchange) modelNotFound() refusal {
	return refusal{http.StatusNotFound, "model_not_found",
		"The request's model is not served here. The combos are: " + strings.Join(x.offered(), ", ")}
}

// passOn gives the request, untouched, to the next handler.
func (x *exchange) passOn(body []byte, unhandled func() refusal) error {
	r := x.origin.Request
	r.Body = io.NopCloser(bytes.NewReader(body))
	w := caddyhttp.NewResponseRecorder(x.w, nil, nil)
	err := x.origin.Next.ServeHTTP(w, r)
	switch {
	case err == nil && upstream.Unhandled(r):
		x.refuse(unhandled())
	case err != nil && x.hideFromLogs:
		status := http.StatusInternalServerError
		if failed, ok := errors.AsType[caddyhttp.HandlerError](err); ok {
			status = cmp.Or(failed.StatusCode, status)
		}
		if status >= http.StatusInternalServerError {
			x.logger.Error("next handler failed", zap.Int("status", status), zap.String("error", x.engine.Redact.Text(err.Error())))
		}
		if w.Status() == 0 {
			x.refuse(refusal{status, "next_handler_failed", fmt.Sprintf("The request failed with status %d", status)})
		}
		return nil
	}
	return err
}
