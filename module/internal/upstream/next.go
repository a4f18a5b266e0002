package upstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

const (
	// routeGroupsKey finds the `handle` groups that a request has matched.
	routeGroupsKey = caddy.CtxKey("route_group")

	// unhandledVar is set by the end of the chain.
	unhandledVar = "unhandled"
)

var errUnhandled = errors.New("no handler after combos took the request")

// Unhandled reports whether a request has fallen off the end of the chain.
func Unhandled(r *http.Request) bool { return caddyhttp.GetVar(r.Context(), unhandledVar) == true }

// MarkHandled says that a request which fell off the end of the chain has been answered
// after all. Otherwise an earlier handler would answer it again, and Caddy's access log
// would say that nothing did.
func MarkHandled(r *http.Request) {
	if Unhandled(r) {
		caddyhttp.SetVar(r.Context(), unhandledVar, false)
	}
}

// sendDown sends an attempt through the rest of the chain.
func (in *Inbound) sendDown(ctx context.Context, u *Upstream, a Attempt) (*http.Response, error) {
	r := in.Request.Clone(ctx)
	// The body has been read and decompressed, and a compressed reply would hold events back.
	for _, name := range [...]string{"Content-Encoding", "Accept-Encoding", "Expect"} {
		delete(r.Header, name)
	}
	base := url.URL{Path: in.BasePath}
	if !a.Translated && in.ClientBase != "" {
		base.Path = in.ClientBase
	}
	out := in.address(u, a, base.EscapedPath(), r.Header)
	*r.URL = withPath(*r.URL, out.Base+out.Path)
	r.URL.RawQuery = withQuery(new(url.URL), out.Query)
	r.RequestURI = r.URL.RequestURI()

	r.Body, r.ContentLength = http.NoBody, 0
	r.TransferEncoding, r.Trailer = nil, nil
	if a.Method == "" {
		detach := in.attachBody(r, out.Body, a.Sent)
		defer detach()
	}
	r.Header.Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))

	return in.Fetch(r, func(r *http.Request, repl *caddy.Replacer) error {
		u.describe(repl, in, a.Model)
		return in.sign(r, u)
	})
}

// Fetch runs the rest of the chain on r, a clone of the client's request, and
// returns what it writes as if that came from a server. If there is a setUp, it may
// first adjust the request, which by then has a replacer of its own.
func (in *Inbound) Fetch(r *http.Request, setUp func(*http.Request, *caddy.Replacer) error) (*http.Response, error) {
	ctx := r.Context()
	w, repl := newPipeWriter(), caddy.NewReplacer()
	r = in.isolate(r, repl, w)
	if setUp != nil {
		if err := setUp(r, repl); err != nil {
			_ = r.Body.Close() // A server would have closed it.
			return nil, err
		}
	}

	// Closing the pipe frees a handler that is writing, and a reader that is waiting.
	stop := context.AfterFunc(ctx, func() { w.out.CloseWithError(ctx.Err()) })
	in.handlers.Go(func() {
		defer stop()
		defer func() { _ = r.Body.Close() }()
		w.finish(serve(in.Next, w, r))
	})
	select {
	case <-w.started:
		return w.response, w.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// isolate gives r its own copy of all that handlers change as they go, none of
// which is safe to share between attempts. PrepareRequest makes those afresh,
// with placeholders that follow r; then they are filled from the original.
func (in *Inbound) isolate(r *http.Request, repl *caddy.Replacer, w http.ResponseWriter) *http.Request {
	// Caddy makes the uuid on its first use. Use it now, or each copy would make its own.
	in.placeholder("http.request.uuid")

	in.mu.Lock()
	defer in.mu.Unlock()
	from := r.Context()
	server, _ := from.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	r = caddyhttp.PrepareRequest(r, repl, w, server)
	to := r.Context()
	copyMap[any](to, from, caddyhttp.VarsCtxKey)
	copyMap[struct{}](to, from, routeGroupsKey)
	if original := from.Value(caddyhttp.OriginalRequestCtxKey); original != nil {
		// The request is changed in place, because the replacer holds a pointer to it.
		*r = *r.WithContext(context.WithValue(to, caddyhttp.OriginalRequestCtxKey, original))
	}
	return r
}

// copyMap copies the map that one context has under a key into the other's.
func copyMap[V any](to, from context.Context, key caddy.CtxKey) {
	source, _ := from.Value(key).(map[string]V)
	maps.Copy(to.Value(key).(map[string]V), source)
}

// serve runs the chain, and returns each way in which it can fail as an error.
func serve(next caddyhttp.Handler, w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // This is how reverse_proxy reports a cut body.
			err = fmt.Errorf("the handler aborted: %v", cause)
		}
	}()
	if err = next.ServeHTTP(w, r); err == nil && Unhandled(r) {
		return errUnhandled
	}
	return err
}
