package upstream

import (
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/form"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// An Inbound is the client's request, on whose behalf attempts are sent. Several
// attempts may use it at once.
type Inbound struct {
	Request *http.Request

	// Query is the client's, which is not the request's if try_files has rewritten that.
	Query string

	// Next is the rest of the chain, and BasePath is where it has the endpoints.
	Next     caddyhttp.Handler
	BasePath string

	// ClientBase is the base path under which the request came. A protocol may have a second
	// one, and a request that is not translated goes down the chain under its own.
	ClientBase string

	// Form is set if the body is a multipart form. An attempt's Body is then its fields.
	Form *form.Form

	// Redact knows the config's secrets. Once attempts run, read it through Redactor.
	Redact failure.Redactor

	// mu guards Redact and the request's vars. Reading a placeholder may write a var.
	mu sync.Mutex

	// pooled has the buffers that Buffer has taken from the pool. It is under mu.
	pooled [][]byte

	handlers sync.WaitGroup // the attempts that are down the chain
	readers  atomic.Int32   // the attempts that are reading the client's body
}

// Wait returns once every attempt sent down the chain has come back out of it.
func (in *Inbound) Wait() { in.handlers.Wait() }

// Alone runs use while no attempt touches the request's vars.
func (in *Inbound) Alone(use func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	use()
}

// Redactor returns what hides the config's secrets, and the credentials that the
// attempts so far were given.
func (in *Inbound) Redactor() failure.Redactor {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.Redact
}

// Quotable returns all of a request that a provider could quote in an error, given
// the body that it was sent. The result is partial if the client uploaded files.
func (in *Inbound) Quotable(body rawjson.Object) (request failure.Request, partial bool) {
	request = failure.Request{Body: body, Header: in.Request.Header, Query: in.Query}
	return request, in.Form != nil
}

// placeholder returns the value of one of the client's request's placeholders.
func (in *Inbound) placeholder(key string) (any, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if repl, ok := in.Request.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer); ok {
		return repl.Get(key)
	}
	return nil, false
}

// Size returns the announced length of the request's body in bytes, or -1.
func (in *Inbound) Size() int64 { return in.Request.ContentLength }
