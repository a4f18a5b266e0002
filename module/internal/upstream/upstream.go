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

	"github.com/caddycombo/caddy-combo/module/internal/engine"
)

// A Provider is where attempts go, and the keys that they carry.
type Provider struct {
	// URL and Transport are nil for the rest of the chain.
	URL       *url.URL
	Transport http.RoundTripper

	Keys     []string
	HeaderUp *headers.HeaderOps

	// BearerOnly keeps the key out of x-api-key, which reverse_proxy would log
	// in clear whenever a stream is cut or cancelled.
	BearerOnly bool
}

// An Origin is the client request on whose behalf attempts are sent.
type Origin struct {
	Request  *http.Request
	Next     caddyhttp.Handler
	BasePath string
	Counting bool

	handlers sync.WaitGroup
	readers  atomic.Int32 // of its body, by attempts
}

// Wait returns once every attempt sent down the chain has come back out of it.
func (o *Origin) Wait() { o.handlers.Wait() }

// Send makes one attempt. Redirects are not followed.
func (p *Provider) Send(ctx context.Context, o *Origin, d engine.Dispatch) (*http.Response, error) {
	endpoint, query := d.Path, o.Request.URL.RawQuery
	if d.Translated {
		query = ""
	}
	if p.URL == nil {
		return p.sendDown(ctx, o, d, endpoint, query)
	}

	target := *p.URL
	target.Path += endpoint
	if target.RawPath != "" {
		target.RawPath += endpoint
	}
	target.RawQuery = strings.Trim(target.RawQuery+"&"+query, "&")

	// Caddy's transport writes to the vars, which attempts must not share.
	ctx = context.WithValue(ctx, caddyhttp.VarsCtxKey, map[string]any{})
	r := (&http.Request{Method: http.MethodPost, URL: &target, Header: allowedHeaders(o.Request.Header)}).WithContext(ctx)
	p.finishHeaders(r, d)
	if p.HeaderUp != nil {
		applyHeaderUp(p.HeaderUp, r, attemptReplacer(caddy.NewEmptyReplacer(), o, d))
	}
	defer o.attachBody(r, d.Body)()
	return p.Transport.RoundTrip(r)
}

// PlaceholderPrefix starts this module's placeholders.
const PlaceholderPrefix = "http.combos."

// attemptReplacer makes repl name the attempt, and fall back to the request's
// own replacer for what it does not know.
func attemptReplacer(repl *caddy.Replacer, o *Origin, d engine.Dispatch) *caddy.Replacer {
	repl.Set(PlaceholderPrefix+"provider", d.Model.Provider.Name)
	repl.Set(PlaceholderPrefix+"model", d.Model.ID)
	if parent, ok := o.Request.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer); ok {
		repl.Map(func(key string) (any, bool) {
			switch name, ours := strings.CutPrefix(key, PlaceholderPrefix); name {
			case "trace", "combo", "client", "protocol":
			default:
				if ours { // the rest of the receipt is still being written
					return nil, false
				}
			}
			return parent.Get(key)
		})
	}
	return repl
}
