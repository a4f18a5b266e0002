// Package upstream sends an attempt to its provider: over HTTP, or down the
// rest of Caddy's handler chain.
package upstream

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"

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

	// BearerOnly keeps the key out of x-api-key, which reverse_proxy would log
	// in clear whenever a stream is cut or cancelled.
	BearerOnly bool
}

// An Attempt is a request that is ready to go to a provider.
type Attempt struct {
	Model    string
	Key      int // an index into the provider's keys
	Protocol protocol.Protocol
	Path     string
	Body     rawjson.Object

	Stream, Translated bool
}

// An Inbound is the client's request, on whose behalf attempts are sent.
type Inbound struct {
	Request  *http.Request
	Next     caddyhttp.Handler
	BasePath string

	mu       sync.Mutex // guards the request's vars, which reading a placeholder may write
	handlers sync.WaitGroup
	readers  atomic.Int32 // of its body, by attempts
}

// Wait returns once every attempt sent down the chain has come back out of it.
func (in *Inbound) Wait() { in.handlers.Wait() }

func (in *Inbound) query(a Attempt) string {
	if a.Translated {
		return ""
	}
	return in.Request.URL.RawQuery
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
	target := *p.URL
	target.Path += a.Path
	if target.RawPath != "" {
		target.RawPath += a.Path
	}
	target.RawQuery = withQuery(p.URL, in.query(a))

	repl := caddy.NewEmptyReplacer()
	p.describe(repl, in, a)
	ctx = context.WithValue(context.WithValue(ctx, caddyhttp.VarsCtxKey, map[string]any{}), caddy.ReplacerCtxKey, repl)
	r := (&http.Request{Method: http.MethodPost, URL: &target, Header: allowedHeaders(in.Request.Header)}).WithContext(ctx)
	p.finishHeaders(r, a)
	if p.HeaderUp != nil {
		applyHeaderUp(p.HeaderUp, r, repl)
	}
	defer in.attachBody(r, a.Body)()
	return p.Transport.RoundTrip(r)
}

// PlaceholderPrefix starts this module's placeholders.
const PlaceholderPrefix = "http.combos."

// describe makes an attempt's own replacer name it, and fall back to the
// request's for what it does not know.
func (p *Provider) describe(repl *caddy.Replacer, in *Inbound, a Attempt) {
	model := a.Model // the replacer outlives the body
	repl.Map(func(key string) (any, bool) {
		switch name, ours := strings.CutPrefix(key, PlaceholderPrefix); {
		case !ours || name == "trace" || name == "combo" || name == "client" || name == "protocol":
			return in.placeholder(key)
		case name == "provider":
			return p.Name, true
		case name == "model":
			return model, true
		}
		return nil, false // the rest of the receipt is still being written
	})
}
