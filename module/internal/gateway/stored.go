package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// storedMethods are those that a stored response takes, by what follows its id.
var storedMethods = map[string][]string{
	"":             {http.MethodGet, http.MethodDelete},
	"/cancel":      {http.MethodPost},
	"/input_items": {http.MethodGet},
}

// serveStored relays a request about a stored response to the upstream that holds it.
// No model runs and no other upstream could answer, so there is no attempt loop.
func (x *exchange) serveStored(holder engine.Holder, id, action string) {
	r := x.inbound.Request
	if !slices.Contains(storedMethods[action], r.Method) {
		x.refuseUnread(noEndpoint)
		return
	}
	if !holder.Provider.Speaks(protocols.Storing.Protocol) { // It was translated, so no provider has stored it.
		x.refuseUnread(noResponse)
		return
	}

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	silence := time.AfterFunc(x.gateway.Bodies.Timeout, cancel)
	defer silence.Stop()
	response, err := x.askHolder(ctx, holder, id, action)
	if err != nil {
		x.refuse(refusal{http.StatusBadGateway, string(failure.ConnectFailed), "The provider that holds this response did not answer"})
		return
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		x.refuse(x.storedRefusal(response))
		return
	}
	x.relayStored(holder, response, silence)
}

// askHolder sends the client's request about a response to the upstream that holds it.
// The reply's body is decompressed, since we read its items and its events.
func (x *exchange) askHolder(ctx context.Context, holder engine.Holder, id, action string) (*http.Response, error) {
	response, err := x.inbound.Send(ctx, holder.Upstream, upstream.Attempt{
		Method:    x.inbound.Request.Method,
		Path:      protocols.Storing.Path + "/" + url.PathEscape(id) + action,
		Addresser: protocols.Storing.Protocol,
		Stream:    true, // The client may have asked for the response's events.
	})
	if err != nil {
		return nil, err
	}
	coding := content.Coding(response.Header)
	if coding == "" {
		return response, nil
	}
	decoder, err := content.Decode(coding, response.Body)
	if err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	response.Body = decodedBody{ReadCloser: decoder, source: response.Body}
	return response, nil
}

// A decodedBody is read through its decoder. Closing it closes its source too.
type decodedBody struct {
	io.ReadCloser
	source io.Closer
}

func (b decodedBody) Close() error { return errors.Join(b.source.Close(), b.ReadCloser.Close()) }

// relayStored sends the client a holder's reply. The timer ends the reply if it falls silent.
func (x *exchange) relayStored(holder engine.Holder, response *http.Response, silence *time.Timer) {
	upstream.CopyHeaders(x.w.Header(), response.Header, x.inbound.Redactor())
	x.w.WriteHeader(response.StatusCode)
	watcher := x.watchReply(holder, response)
	defer watcher.close()
	client, buf := &x.out, make([]byte, 16<<10)
	var err error
	for err == nil {
		var n int
		silence.Reset(x.gateway.Bodies.Timeout)
		n, err = response.Body.Read(buf)
		watcher.read(buf[:n])
		if n > 0 && client.Send(buf[:n], false) != nil {
			return
		}
	}
	if err != io.EOF || watcher.lacksLastEvent() {
		x.abort()
	}
}

// storedRefusal returns what the client is told of a provider's error about a stored
// response. An error about the provider key is the operator's business.
func (x *exchange) storedRefusal(response *http.Response) refusal {
	body, _ := content.Read(response.Body, -1, failure.MaxBody) // A part of it may say enough.
	f := failure.Classify(response.StatusCode, response.Header, body)
	if f.Status/100 != 4 || f.Reason == failure.AuthFailed {
		return refusal{http.StatusBadGateway, string(f.Reason), "The provider that holds this response failed"}
	}
	said := x.inbound.Redactor().Detail(f.Upstream)
	return refusal{f.Status, said.Code, said.Message}
}
