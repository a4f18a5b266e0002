package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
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

// sendDown sends an attempt through the rest of the chain.
func (p *Provider) sendDown(ctx context.Context, in *Inbound, a Attempt) (*http.Response, error) {
	r := in.Request.Clone(ctx)
	r.URL.Path, r.URL.RawPath, r.URL.RawQuery = in.BasePath, "", withQuery(new(url.URL), in.query(a))
	*r.URL = withPath(*r.URL, a.Path)
	r.RequestURI = r.URL.RequestURI()
	for _, name := range [...]string{"Content-Encoding", "Accept-Encoding", "Expect"} {
		delete(r.Header, name)
	}
	p.finishHeaders(r, in, a)
	defer in.attachBody(r, a)()
	r.Header.Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))
	r.TransferEncoding, r.Trailer = nil, nil

	return in.Fetch(r, func(r *http.Request, repl *caddy.Replacer) error {
		p.describe(repl, in, a.Model)
		return p.sign(r, in)
	})
}

// Fetch runs the rest of the chain on r, a clone of the client's request, as if
// it were a server. Before it does, any setUp may adjust the request as it will go.
func (in *Inbound) Fetch(r *http.Request, setUp func(*http.Request, *caddy.Replacer) error) (*http.Response, error) {
	ctx := r.Context()
	w, repl := newPipeWriter(), caddy.NewReplacer()
	r = in.isolate(r, repl, w)
	if setUp != nil {
		if err := setUp(r, repl); err != nil {
			_ = r.Body.Close() // as a server would have
			return nil, err
		}
	}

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
	in.placeholder("http.request.uuid") // Caddy makes it on first use, and each copy would make its own
	in.mu.Lock()
	defer in.mu.Unlock()
	from := r.Context()
	server, _ := from.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	r = caddyhttp.PrepareRequest(r, repl, w, server)
	to := r.Context()
	copyMap[any](to, from, caddyhttp.VarsCtxKey)
	copyMap[struct{}](to, from, routeGroupsKey)
	if original := from.Value(caddyhttp.OriginalRequestCtxKey); original != nil {
		// In place, because the replacer holds the pointer.
		*r = *r.WithContext(context.WithValue(to, caddyhttp.OriginalRequestCtxKey, original))
	}
	return r
}

func copyMap[V any](to, from context.Context, key caddy.CtxKey) {
	source, _ := from.Value(key).(map[string]V)
	maps.Copy(to.Value(key).(map[string]V), source)
}

// serve returns each way in which the chain can fail as an error.
func serve(next caddyhttp.Handler, w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // as reverse_proxy reports a cut body
			err = fmt.Errorf("the handler aborted: %v", cause)
		}
	}()
	if err = next.ServeHTTP(w, r); err == nil && Unhandled(r) {
		return errUnhandled
	}
	return err
}

// A pipeWriter turns what a handler writes into a response to read.
type pipeWriter struct {
	header http.Header
	in     *io.PipeReader
	out    *io.PipeWriter

	started  chan struct{} // closed once response or err is set
	response *http.Response
	err      error
}

func newPipeWriter() *pipeWriter {
	w := &pipeWriter{header: make(http.Header), started: make(chan struct{})}
	w.in, w.out = io.Pipe()
	return w
}

func (w *pipeWriter) Header() http.Header { return w.header }

func (w *pipeWriter) WriteHeader(status int) {
	if w.response == nil && status >= http.StatusOK {
		w.response = &http.Response{StatusCode: status, Header: w.header.Clone(), Body: w.in, ContentLength: -1}
		close(w.started)
	}
}

func (w *pipeWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.out.Write(p)
}

// Flush implements http.Flusher. Nothing is buffered.
func (w *pipeWriter) Flush() {}

// finish ends the response with the handler's result. An error before any
// response means that there was none, unless its status blames the request.
func (w *pipeWriter) finish(err error) {
	if refusal, ok := errors.AsType[caddyhttp.HandlerError](err); ok && refusal.StatusCode/100 == 4 && w.response == nil {
		w.WriteHeader(refusal.StatusCode)
		err = nil
	}
	if err != nil && w.response == nil {
		w.err = err
		close(w.started)
		return
	}
	w.WriteHeader(http.StatusOK)
	w.out.CloseWithError(err)
}
