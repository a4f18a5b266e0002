package live

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// App is a Site that sends the rest of the chain to the provider named app.
const App = "handle {; rewrite * /app{uri}; reverse_proxy UPSTREAM; }"

// Main is the TestMain of a package that runs Caddy.
func Main(m *testing.M) {
	rig.Main()
	harness.Run(m,
		// Caddy keeps one certificate cache for the life of the process.
		goleak.IgnoreAnyFunction("github.com/caddyserver/certmagic.(*Cache).maintainAssets"),
		// A lock in the file storage has a goroutine that sleeps for up to 5 s after the unlock.
		goleak.IgnoreAnyFunction("github.com/caddyserver/certmagic.keepLockfileFresh"))
}

// Caddy is a world whose gateway is a standard Caddy with the module.
type Caddy struct {
	harness.World

	// Site has the site's other lines, in the same short form as the directive's.
	Site string

	// Config is what the next load or spawn will run.
	Config rig.Config

	// Providers serves the world's scripted providers.
	Providers *httptest.Server

	// Client sends the world's questions.
	Client *http.Client

	t *testing.T

	// http2 is the transport of the HTTP/2 client, once UseTLS has made one.
	http2 *http.Transport

	// spawned is whether Caddy has a process of its own.
	spawned bool

	// loads counts the configs that have been loaded in this process.
	loads atomic.Int32
}

// New returns a world whose Caddy is yet to be loaded or spawned.
func New(t *testing.T) *Caddy {
	c := &Caddy{Config: rig.NewConfig(t.TempDir(), ""), t: t}
	c.World = harness.World{TB: t, Gateway: c, Upstream: new(script.Upstream), URL: "http://" + c.Config.Address}
	c.Providers = httptest.NewServer(c.Upstream)
	c.Client = &http.Client{
		Timeout:   2 * time.Minute,
		Transport: &http.Transport{MaxIdleConnsPerHost: 100, DisableCompression: true},
	}
	// A test may replace the field, but this server must still be closed.
	providers := c.Providers
	t.Cleanup(func() {
		c.closeIdleConnections()
		providers.CloseClientConnections()
		providers.Close()
	})
	return c
}

// Run returns a world that has loaded those lines of the directive and the site.
func Run(t *testing.T, combos, site string) *Caddy {
	t.Helper()
	c := New(t)
	c.Site = site
	c.Load(combos)
	return c
}

// closeIdleConnections ends the clients' goroutines, which would otherwise count
// as leaks.
func (c *Caddy) closeIdleConnections() {
	c.Client.CloseIdleConnections()
	http.DefaultClient.CloseIdleConnections()
	if c.http2 != nil {
		c.http2.CloseIdleConnections()
	}
}

// Configure puts those lines of the directive, and the Site, in the Config.
func (c *Caddy) Configure(combos string) {
	c.Config.Site = harness.Expand(harness.Directive(combos)+c.Site, c.Providers.Listener.Addr().String())
}

// Spawn runs Caddy as a process of its own, with more environment.
func (c *Caddy) Spawn(combos string, env ...string) *rig.Process {
	c.Helper()
	c.Configure(combos)
	process, err := rig.Start(c.Config, env...)
	c.Must(err)
	c.spawned = true
	c.Cleanup(func() {
		if stderr := process.Stop(); strings.Contains(stderr, "DATA RACE") {
			c.Error(stderr)
		}
	})
	return process
}

// Serve implements harness.Gateway.
func (c *Caddy) Serve(w http.ResponseWriter, r *http.Request) error {
	response, err := c.send(r)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, err = io.Copy(w, response.Body)
	return err
}

// send sends a request. A connection that was busy during a reload is closed when its
// answer ends, and the client may reuse it just then. So once there has been a reload
// in this process, a request that gets no response is sent again, up to three times.
func (c *Caddy) send(r *http.Request) (*http.Response, error) {
	response, err := c.Client.Do(r)
	for range 3 {
		reloaded := c.loads.Load() > 1
		if err == nil || !reloaded || r.GetBody == nil {
			break
		}
		r.Body, _ = r.GetBody() // The body is in memory, so this cannot fail.
		response, err = c.Client.Do(r)
	}
	return response, err
}

// Settle implements harness.Gateway. A real server does not say when it is
// idle, so a test waits for what it needs with Eventually.
func (*Caddy) Settle() {}

// Logged implements harness.Gateway.
func (c *Caddy) Logged() string { return c.Config.Logged() }

// Admin asks the admin endpoint. It sends a POST if there is a body, and otherwise
// a GET.
func (c *Caddy) Admin(path, body string) *harness.Answer {
	c.Helper()
	if body == "" {
		return c.Get("http://" + c.Config.Admin + path)
	}
	return c.Post("http://"+c.Config.Admin+path, body)
}
