package live

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
)

// Load implements harness.Gateway. Unless Caddy has been spawned, it runs in this
// process, where the race detector and goleak see it. Only one world can do that at a time.
func (c *Caddy) Load(combos string) {
	c.Helper()
	c.Configure(combos)
	c.Must(c.Reload())
}

// Reload makes Caddy load the Config, changed or not. If that succeeds, every later
// request goes to the new config.
//
// Caddy itself returns a little sooner, while its old servers may still take requests.
// A server that stops closes its listeners and then its idle connections, so the end
// of an idle connection is the sign to wait for.
func (c *Caddy) Reload() error {
	c.Helper()
	idle := c.idleConnections()
	for _, conn := range idle {
		defer func() { _ = conn.Close() }()
	}

	load := c.loadInProcess
	if c.spawned {
		load = c.loadByAdminAPI
	}
	if err := load(); err != nil {
		return err
	}

	for _, conn := range idle {
		c.Must(conn.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := io.Copy(io.Discard, conn); err != nil {
			c.Fatalf("waiting for the old server at %s to stop: %v", conn.RemoteAddr(), err)
		}
	}
	c.closeIdleConnections()
	return nil
}

// idleConnections returns an idle connection to the admin endpoint and one to the
// site, or to whichever of them is listening.
func (c *Caddy) idleConnections() []net.Conn {
	c.Helper()
	var idle []net.Conn
	for _, address := range []string{c.Config.Admin, c.Config.Address} {
		// A failed load replaces the admin endpoint too, and the old one may drop us.
		c.Eventually("an idle connection to "+address, func() bool {
			conn, err := c.dialIdle(address)
			if err == nil {
				idle = append(idle, conn)
			}
			return err == nil || errors.Is(err, syscall.ECONNREFUSED)
		})
	}
	return idle
}

// dialIdle returns a connection that has served one request, since a server counts no
// other as idle. Go's server answers that request itself, so no handler or log sees it.
func (c *Caddy) dialIdle(address string) (net.Conn, error) {
	conn, err := c.Connect(address)
	if err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintf(conn, "OPTIONS * HTTP/1.1\r\nHost: %s\r\n\r\n", address) // If this fails, so does the read.
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, response.Body.Close()
}

func (c *Caddy) loadByAdminAPI() error {
	a := c.Post("http://"+c.Config.Admin+"/load", string(c.Config.Caddyfile()),
		"Content-Type", "text/caddyfile", "Cache-Control", "must-revalidate", "Connection", "close")
	if a.Status != http.StatusOK {
		return fmt.Errorf("loading the config: %d %s", a.Status, a.Body)
	}
	return nil
}

func (c *Caddy) loadInProcess() error {
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt(c.Config.Caddyfile(), nil)
	if err != nil {
		return err
	}
	if c.loads.Add(1) == 1 {
		// The ledger goes in the data directory, and each test needs its own.
		c.t.Setenv("XDG_DATA_HOME", filepath.Dir(c.Config.Log))
		// Even a config that fails to load leaves its admin endpoint running.
		c.Cleanup(c.stopInProcess)
	}
	return caddy.Load(config, true)
}

func (c *Caddy) stopInProcess() {
	c.closeIdleConnections()
	// caddy.Stop leaves the admin endpoint running, so a config without one is loaded first.
	c.Must(caddy.Load([]byte(`{"admin":{"disabled":true,"config":{"persist":false}},`+
		`"logging":{"logs":{"default":{"writer":{"output":"discard"}}}}}`), true))
	c.Must(caddy.Stop())

	// A request keeps the module's tables alive, and the next test must not inherit them.
	// Caddy has no way to wait for the requests of a config that it has stopped.
	c.Eventually("the last requests to end", func() bool {
		var stacks strings.Builder
		c.Must(pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return !strings.Contains(stacks.String(), "caddyhttp.(*Server).ServeHTTP")
	})
}
