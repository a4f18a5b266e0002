package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/keep"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
)

// holderPatience is how long the holder of a response may take to answer, if we could
// answer in its place.
const holderPatience = 10 * time.Second

// findKept returns the client's response of that id, if we have kept it.
func (x *exchange) findKept(id string) *keep.Kept {
	if x.gateway.Keeper == nil || x.client == nil {
		return nil
	}
	return x.gateway.Keeper.Response(x.inbound.Request.Context(), x.client.ID, id)
}

// serveKept serves a request about a response that we have kept. A provider that holds
// it too is asked first, since it knows more, such as its reasoning.
func (x *exchange) serveKept(kept *keep.Kept, id, action string) {
	r := x.inbound.Request
	if !slices.Contains(storedMethods[action], r.Method) {
		x.refuseUnread(noEndpoint)
		return
	}
	if r.Method == http.MethodDelete && x.gateway.Keeper.Delete(r.Context(), kept) != nil {
		x.refuseUnread(refusal{http.StatusServiceUnavailable, string(failure.ConnectFailed),
			"The response cannot be deleted now, because the state store cannot be reached"})
		return
	}
	if x.relayToHolder(x.gateway.Engine.Held(kept.Holder), id, action) {
		return
	}

	switch {
	case r.Method == http.MethodDelete:
		x.forgetHolder(kept, id)
		writeJSON(x.w, http.StatusOK, protocols.Deleted(id))
	case action == "/input_items":
		x.listInput(kept)
	case action == "/cancel":
		x.refuseUnread(refusal{http.StatusBadRequest, "invalid_request", "A response that has finished cannot be cancelled"})
	case strings.EqualFold(r.URL.Query().Get("stream"), "true"): // An SDK would take JSON for a stream of no events.
		x.refuseUnread(refusal{http.StatusBadRequest, "invalid_request",
			"Only its provider can stream this response again, and none did. Ask for it without stream"})
	default:
		writeJSON(x.w, http.StatusOK, []byte(kept.JSON))
	}
}

// forgetHolder keeps a deleted response from being continued at a provider that still has it.
func (x *exchange) forgetHolder(kept *keep.Kept, id string) {
	for _, known := range []string{id, kept.Holder.Alias, kept.JSON.Get("id").Str()} {
		if known != "" {
			x.gateway.Engine.ForgetResponse(x.client.ID, known)
		}
	}
}

// relayToHolder relays the request to the provider that holds the response, and reports
// whether that has answered it.
func (x *exchange) relayToHolder(held engine.Response, id, action string) bool {
	if held.Holder.Provider == nil {
		return false
	}
	ctx, cancel := context.WithCancel(x.inbound.Request.Context())
	defer cancel()
	silence := time.AfterFunc(min(holderPatience, x.gateway.Bodies.Timeout), cancel)
	defer silence.Stop()

	status := 0
	response, err := x.askHolder(ctx, held.Holder, cmp.Or(held.Alias, id), action)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		status = response.StatusCode
	}
	if status/100 == 2 {
		x.relayStored(held.Holder, response, silence)
		return true
	}
	if x.inbound.Request.Method == http.MethodDelete && status != http.StatusNotFound {
		x.gateway.Logger.Warn("a provider did not delete its copy of a response",
			zap.String("provider", held.Holder.Provider.Name), zap.Int("status", status))
	}
	return false
}

// listInput answers with a page of the items that led to a response.
func (x *exchange) listInput(kept *keep.Kept) {
	defer x.buffered.Release()
	r := x.inbound.Request
	room := x.newHistoryRoom(0)
	history, err := x.gateway.Keeper.History(r.Context(), kept, room.take)
	if err != nil {
		x.refuse(*room.refusal(err))
		return
	}
	page, err := protocols.ListItems(history.Lists, r.URL.Query())
	if err != nil {
		x.refuse(refusal{http.StatusBadRequest, "invalid_value", "In the query, " + err.Error()})
		return
	}
	writeJSON(x.w, http.StatusOK, page)
}
