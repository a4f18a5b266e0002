// Package upstream sends an attempt to its provider: over HTTP, or down the
// rest of Caddy's handler chain.
package upstream

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"

	"github.com/caddycombo/caddy-combo/module/auth"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/form"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A Provider is where attempts go, and the keys that they carry.
type Provider struct {
	Name string

	// URL and Transport are nil for the rest of the chain.
	URL       *url.URL
	Transport http.RoundTripper

	Keys     []string
	HeaderUp *headers.HeaderOps
	Auth     auth.Authenticator // in place of keys

	// BearerOnly keeps the key out of x-api-key, which reverse_proxy would log
	// in clear whenever a stream is cut or cancelled.
	BearerOnly bool
}

// BasePath returns the path of the provider's URL, if it has one.
func (p *Provider) BasePath() string {
	if p.URL == nil {
		return ""
	}
	return p.URL.Path
}

// An Attempt is a request that is ready to go to a provider.
type Attempt struct {
	Model    string
	Key      int // an index into the provider's keys
	Protocol protocol.Protocol
	Path     string // escaped

	// Method is empty for a POST of Body. With one there is no body.
	Method string
	Body   rawjson.Object

	Stream, Translated bool

	// Sent, if given, is set once the provider has been reached.
	Sent *atomic.Bool
}

// An Inbound is the client's request, on whose behalf attempts are sent.
type Inbound struct {
	Request  *http.Request
	Next     caddyhttp.Handler
	BasePath string

	// Form is set if the body is one. An attempt's Body is then its fields.
	Form *form.Form

	// Redact knows the config's secrets. Read it through Redactor.
	Redact failure.Redactor

	mu       sync.Mutex // guards Redact, and the request's vars, which reading a placeholder may write
	handlers sync.WaitGroup
	readers  atomic.Int32 // of its body, by attempts
}

// Wait returns once every attempt sent down the chain has come back out of it.
func (in *Inbound) Wait() { in.handlers.Wait() }

func (in *Inbound) query(a Attempt) string {
	if a.Translated || a.isRawPredict() {
		return ""
	}
	return in.Request.URL.RawQuery
}

// Alone runs use while no attempt touches the request's vars.
func (in *Inbound) Alone(use func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	use()
}

func (in *Inbound) placeholder(key string) (any, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if repl, ok := in.Request.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer); ok {
		return repl.Get(key)
	}
	return nil, false
}

// Send makes one attempt. Redirects are not followed.
func (p *Provider) Send(ctx context.Context, in *Inbound, a Attempt) (*http.Response, error) {
	if p.URL == nil {
		return p.sendDown(ctx, in, a)
	}
	target := withPath(*p.URL, a.Path)
	target.RawQuery = withQuery(p.URL, in.query(a))

	ctx = &attemptContext{Context: ctx, provider: p, in: in, model: a.Model}
	if sent := a.Sent; sent != nil { // a signer may read the body before there is a connection
		ctx, a.Sent = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}), nil
	}
	r := (&http.Request{Method: cmp.Or(a.Method, http.MethodPost), URL: &target, Header: allowedHeaders(in.Request.Header)}).WithContext(ctx)
	p.finishHeaders(r, in, a)
	defer in.attachBody(r, a)()
	if err := p.sign(r, in); err != nil {
		_ = r.Body.Close() // as the transport would have
		return nil, err
	}
	return p.Transport.RoundTrip(r)
}

// withPath returns u with an escaped path added to its own.
func withPath(u url.URL, path string) url.URL {
	u.RawPath = u.EscapedPath() + path
	u.Path, _ = url.PathUnescape(u.RawPath) // both parts are escaped
	return u
}

// sign applies the operator's headers and then the credentials, which cover them.
func (p *Provider) sign(r *http.Request, in *Inbound) error {
	if p.HeaderUp != nil {
		applyHeaderUp(p.HeaderUp, r)
	}
	if p.Auth == nil {
		return nil
	}
	if err := p.Auth.Authenticate(r); err != nil {
		if r.Context().Err() != nil { // it was called off while it waited
			return err
		}
		return failure.New(failure.AuthFailed, err.Error())
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	in.mu.Lock()
	defer in.mu.Unlock()
	in.Redact = in.Redact.With(token, r.Header.Get("X-Amz-Security-Token"))
	return nil
}

// Redactor also knows the credentials that the attempts so far were given.
func (in *Inbound) Redactor() failure.Redactor {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.Redact
}
