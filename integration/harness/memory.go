package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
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

// Main is the TestMain of a package that has tests in memory.
func Main(m *testing.M) {
	// Caddy logs its first change of the default log, which no test should see.
	if _, err := emptyConfig(); err != nil {
		log.Fatal(err)
	}
	Run(m)
}

// emptyConfig returns a new Caddy config that has no apps, and logs to memory.
func emptyConfig() (caddy.Context, error) {
	captured := &caddy.CustomLog{BaseLog: caddy.BaseLog{WriterRaw: json.RawMessage(`{"output":"harness"}`)}}
	logging := &caddy.Logging{Logs: map[string]*caddy.CustomLog{"default": captured}}
	return caddy.ProvisionContext(&caddy.Config{Logging: logging})
}

// Run runs the tests with a data directory of their own, where the ledger goes
// by default, and fails them if they leak a goroutine.
func Run(m *testing.M, ignored ...goleak.Option) {
	// A test that reaches for a real transport by mistake must not ask a name server.
	net.DefaultResolver = &net.Resolver{
		PreferGo: true,
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("tests look up no names")
		},
	}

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
	// Scripted providers repeat their ids, so no test may find the responses of another.
	for _, name := range []string{"responses.db", "owners-1"} {
		m.Must(os.RemoveAll(filepath.Join(caddy.AppDataDir(), "combos", name)))
	}
	t.Cleanup(func() { m.unload() })
	m.Load(combos)
	return m
}

// Provision loads a handler with those lines in its [Directive], until cancelled.
// It does not start the app, so this is what `caddy validate` does.
func Provision(combos string) (*module.Handler, context.CancelFunc, error) {
	config, err := adaptHandler(combos)
	if err != nil {
		return nil, nil, err
	}
	return ProvisionJSON(config)
}

// ProvisionJSON is like Provision, for a handler's JSON.
func ProvisionJSON(config string) (*module.Handler, context.CancelFunc, error) {
	loaded, err := provision(config)
	return loaded.handler, loaded.unload, err
}

// adaptHandler returns the JSON of a handler with those lines in its [Directive].
// Unless the lines name a ledger, the handler keeps no file.
func adaptHandler(combos string) (string, error) {
	if !strings.Contains(combos, "ledger ") {
		combos += "; ledger off"
	}
	caddyfile := Expand(":80 {;"+Directive(combos)+"}", "upstream.test")
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), nil)
	if err != nil {
		return "", err
	}
	return sjson.Delete(gjson.GetBytes(adapted, "apps.http.servers.srv0.routes.0.handle.0").Raw, "handler")
}

// A loadedConfig is a Caddy config that has one handler, and the app that it joined.
type loadedConfig struct {
	handler *module.Handler
	app     caddy.App
	unload  context.CancelFunc
}

func provision(handlerJSON string) (loadedConfig, error) {
	config, err := emptyConfig()
	if err != nil {
		return loadedConfig{}, err
	}
	ctx, unload := caddy.NewContext(config)
	handler, err := ctx.LoadModuleByID("http.handlers.combos", json.RawMessage(handlerJSON))
	if err != nil {
		unload()
		return loadedConfig{}, err
	}
	app, err := ctx.App("combos")
	if err != nil {
		unload()
		return loadedConfig{}, err
	}
	return loadedConfig{handler: handler.(*module.Handler), app: app.(caddy.App), unload: unload}, nil
}

// Load implements Gateway. As a reload does, it starts the new config before it
// cleans up the old.
func (m *Memory) Load(combos string) {
	m.Helper()
	config, err := adaptHandler(combos)
	m.Must(err)
	loaded, err := provision(config)
	m.Must(err)
	any(loaded.handler).(interface{ UseTransport(http.RoundTripper) }).UseTransport(m.Upstream)
	m.Must(loaded.app.Start())
	m.unload()
	m.Handler = loaded.handler
	m.unload = loaded.unload
}

// Restart ends the handler before it loads another, so only what is on disk is carried over.
func (m *Memory) Restart(combos string) {
	m.Helper()
	m.unload()
	m.unload = func() {}
	m.Load(combos)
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
