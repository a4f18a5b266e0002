package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"go.uber.org/goleak"

	_ "github.com/caddycombo/caddy-combo/caddyfile" // the directive
	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/module"
)

// caddyContext is the config that all handlers in memory belong to.
var caddyContext caddy.Context

// Main is the TestMain of a package that has tests in memory.
func Main(m *testing.M) {
	captured := &caddy.CustomLog{BaseLog: caddy.BaseLog{WriterRaw: json.RawMessage(`{"output":"harness"}`)}}
	var err error
	caddyContext, err = caddy.ProvisionContext(&caddy.Config{Logging: &caddy.Logging{Logs: map[string]*caddy.CustomLog{"default": captured}}})
	if err != nil {
		log.Fatal(err)
	}
	caddyContext.Context = context.WithoutCancel(caddyContext.Context) // so that it belongs to no bubble
	Run(m)
}

// Run runs the tests with a data directory of their own, where the ledger goes
// by default, and fails them if they leak a goroutine.
func Run(m *testing.M, ignored ...goleak.Option) {
	dir, err := os.MkdirTemp("", "caddy-data")
	if err := cmp.Or(err, os.Setenv("XDG_DATA_HOME", dir)); err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m, append(ignored, goleak.IgnoreCurrent(), goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(dir) // it is only temporary
		os.Exit(code)
	}))...)
}

// Memory is a world whose gateway is the handler alone. It has no socket, so
// testing/synctest controls time. Only one can exist at a time, and only in the
// tests of package module, which let it replace the handler's transport.
type Memory struct {
	World
	Handler *module.Handler

	// Next is the rest of the chain. If it is nil, nothing handles a request.
	Next caddyhttp.Handler

	unload context.CancelFunc
}

// InMemory runs test under synctest, with those lines in the [Directive].
func InMemory(t *testing.T, combos string, test func(w *Memory)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(NewMemory(t, combos)) })
}

// NewMemory is InMemory for a caller that has its own bubble, or asks nothing.
func NewMemory(t TB, combos string) *Memory {
	t.Helper()
	m := &Memory{unload: func() {}}
	m.World = World{TB: t, Gateway: m, Upstream: new(script.Upstream), URL: "http://gateway.test"}
	memoryLog.reset()
	t.Cleanup(func() { m.unload() })
	m.Load(combos)
	return m
}

// Provision loads a handler with those lines in its [Directive], until cancelled.
// Unless they name a ledger, it keeps no file.
func Provision(combos string) (*module.Handler, context.CancelFunc, error) {
	if !strings.Contains(combos, "ledger ") {
		combos += "; ledger off"
	}
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(Expand(":80 {;"+Directive(combos)+"}", "upstream.test")), nil)
	if err != nil {
		return nil, nil, err
	}
	config, err := sjson.Delete(gjson.GetBytes(adapted, "apps.http.servers.srv0.routes.0.handle.0").Raw, "handler")
	if err != nil {
		return nil, nil, err
	}
	return ProvisionJSON(config)
}

// ProvisionJSON loads a handler from its JSON, until cancelled.
func ProvisionJSON(config string) (*module.Handler, context.CancelFunc, error) {
	ctx, cancel := caddy.NewContext(caddyContext)
	loaded, err := ctx.LoadModuleByID("http.handlers.combos", json.RawMessage(config))
	if err != nil {
		cancel()
		return nil, nil, err
	}
	return loaded.(*module.Handler), cancel, nil
}

// Load implements Gateway. As a reload does, it provisions the new handler
// before it cleans up the old.
func (m *Memory) Load(combos string) {
	m.Helper()
	handler, unload, err := Provision(combos)
	m.Must(err)
	any(handler).(interface{ UseTransport(http.RoundTripper) }).UseTransport(m.Upstream)
	m.unload()
	m.Handler, m.unload = handler, unload
}

// App returns a handler for Next that plays the provider of that name.
func (m *Memory) App(provider string) caddyhttp.Handler {
	return caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = "/"+provider+r.URL.Path, ""
		m.ServeHTTP(w, r)
		return nil
	})
}

// unhandled is how Caddy ends a chain.
func unhandled(_ http.ResponseWriter, r *http.Request) error {
	caddyhttp.SetVar(r.Context(), "unhandled", true)
	return nil
}

// Serve implements Gateway, doing for the handler what Caddy's server would.
func (m *Memory) Serve(w http.ResponseWriter, r *http.Request) (err error) {
	r.RequestURI, r.RemoteAddr, r.URL.Scheme, r.URL.Host = r.URL.RequestURI(), "127.0.0.1:1234", "", ""
	if r.GetBody == nil {
		r.ContentLength = -1
	}
	r.GetBody = nil
	defer func() {
		if p := recover(); p == http.ErrAbortHandler {
			err = http.ErrAbortHandler
		} else if p != nil {
			panic(p)
		}
	}()

	r = caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, nil)
	if m.Next == nil {
		return m.Handler.ServeHTTP(w, r, caddyhttp.HandlerFunc(unhandled))
	}
	if err := m.Handler.ServeHTTP(w, r, m.Next); err != nil {
		failed, _ := errors.AsType[caddyhttp.HandlerError](err)
		w.WriteHeader(cmp.Or(failed.StatusCode, http.StatusInternalServerError))
	}
	return nil
}

// Settle implements Gateway.
func (*Memory) Settle() { synctest.Wait() }

// Logged implements Gateway. There is no access log, which is the server's.
func (*Memory) Logged() string { return memoryLog.text() }
