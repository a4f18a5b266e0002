package upstream

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// A Sender makes attempts at upstreams. An Inbound is one.
type Sender interface {
	Send(ctx context.Context, u *Upstream, a Attempt) (*http.Response, error)
}

// Bind returns the function by which a sender makes that attempt. The engine hands it
// to preflight, and so never sees the HTTP reply.
func Bind(s Sender, u *Upstream, a Attempt) func(context.Context) (*http.Response, error) {
	return func(ctx context.Context) (*http.Response, error) { return s.Send(ctx, u, a) }
}

// Send makes one attempt at an upstream. Redirects are not followed.
func (in *Inbound) Send(ctx context.Context, u *Upstream, a Attempt) (*http.Response, error) {
	if u.URL == nil {
		return in.sendDown(ctx, u, a)
	}
	out := in.address(u, a, u.URL.EscapedPath(), allowedHeaders(in.Request.Header))
	target := withPath(*u.URL, out.Base+out.Path)
	target.RawQuery = withQuery(u.URL, out.Query)

	trip := &trip{sent: a.Sent}
	ctx = trip.watch(&attemptContext{Context: ctx, provider: u.Provider, in: in, model: a.Model})
	bare := http.Request{Method: cmp.Or(a.Method, http.MethodPost), URL: &target, Header: out.Header, Body: http.NoBody}
	r := bare.WithContext(ctx)
	if a.Method == "" {
		// A signer may read the body before there is a connection. So it is the trip
		// that finds out whether the provider was reached, and not the body.
		detach := in.attachBody(r, out.Body, nil)
		defer detach()
	}
	if err := in.sign(r, u); err != nil {
		_ = r.Body.Close() // The transport would have closed it.
		return nil, err
	}
	return trip.make(r, u.Provider)
}

// address returns an attempt as it is sent, but for the operator's headers and a
// signature. It changes header, which has those of the client's that may cross.
func (in *Inbound) address(u *Upstream, a Attempt, base string, header http.Header) *protocol.Outgoing {
	in.describeAttempt(header, a)
	out := &protocol.Outgoing{Model: a.Model, Stream: a.Stream, Base: base, Path: a.Path, Header: header, Body: a.Body}
	if !a.Translated {
		out.Query = in.Query
	}
	a.Addresser.Address(out)

	if u.Key != "" && u.BearerOnly {
		protocol.AuthorizeBearer(header, u.Key)
	} else if u.Key != "" {
		a.Addresser.Authorize(header, u.Key)
	}
	return out
}

// withPath returns u with an escaped path in place of its own.
func withPath(u url.URL, path string) url.URL {
	u.RawPath = path
	u.Path, _ = url.PathUnescape(u.RawPath) // It is properly escaped.
	return u
}

// sign applies the operator's headers and then the cloud's credentials, in that
// order because a signature covers the headers.
func (in *Inbound) sign(r *http.Request, u *Upstream) error {
	if u.HeaderUp == nil && u.Auth == nil {
		return nil
	}
	// The headers' values are shared with the client's request and with other attempts,
	// and header_up or a signer may change one in place.
	r.Header = r.Header.Clone()
	if u.HeaderUp != nil {
		applyHeaderUp(u.HeaderUp, r)
	}
	if u.Auth == nil {
		return nil
	}
	if err := u.Auth.Authenticate(r); err != nil {
		if r.Context().Err() != nil { // The attempt was called off while it waited for a token.
			return err
		}
		return failure.New(failure.AuthFailed, err.Error())
	}

	// The provider may quote these credentials in an error.
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	in.mu.Lock()
	defer in.mu.Unlock()
	in.Redact = in.Redact.With(token, r.Header.Get("X-Amz-Security-Token"))
	return nil
}
