package rig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard" // as xcaddy would
	"github.com/tidwall/gjson"

	_ "github.com/caddycombo/caddy-combo" // the module under test
)

// asCaddy is the environment variable that tells Main to become Caddy.
const asCaddy = "COMBO_RUN_AS_CADDY"

// Main runs Caddy's command line and exits, if Command started this process.
// A program that uses the rig calls it first.
func Main() {
	if os.Getenv(asCaddy) != "" {
		caddycmd.Main()
		os.Exit(0)
	}
}

// Command returns `caddy args...`, which keeps its files in dir.
func Command(dir string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.Command(self, args...)
	cmd.Err = errors.Join(cmd.Err, err)
	cmd.Env = append(os.Environ(), asCaddy+"=1", "XDG_DATA_HOME="+dir, "XDG_CONFIG_HOME="+dir)
	return cmd
}

// addresses counts the ports that Address has tried, so that it tries a new one
// each time.
var addresses atomic.Int32

// Address returns a free loopback address. Its port is below those that the
// kernel gives to outgoing connections, so it stays free until it is used.
func Address() string {
	const firstPort, ports = 10000, 10000
	// Test processes that run together start far apart in the range.
	start := os.Getpid() * 211
	var err error
	for range ports {
		port := firstPort + (start+int(addresses.Add(1)))%ports
		address := fmt.Sprintf("127.0.0.1:%d", port)
		var listener net.Listener
		listener, err = net.Listen("tcp", address)
		if err == nil && listener.Close() == nil {
			return address
		}
	}
	panic(err)
}

// A Config is a Caddyfile of one site on loopback, which logs to a file.
type Config struct {
	// Address is the site's host and port, and Admin is the admin endpoint's.
	Address, Admin string

	// Log is the path of the log. Caddy's other files go in the same directory.
	Log string

	// Global has more lines for the global options, and Site has the site's lines.
	Global, Site string

	// CertificateFile and KeyFile, if set, make the site HTTPS.
	CertificateFile, KeyFile string

	// Text, if set, is the whole Caddyfile, which must agree with the addresses.
	Text []byte

	// Binary, if set, is a Caddy for Start to run in place of this program.
	Binary string
}

// NewConfig returns a config with free addresses, whose files go in dir.
func NewConfig(dir, site string) Config {
	return Config{Address: Address(), Admin: Address(), Log: filepath.Join(dir, "log"), Site: site}
}

// Caddyfile returns the config's text.
func (c Config) Caddyfile() []byte {
	if c.Text != nil {
		return c.Text
	}
	scheme := "http"
	if c.CertificateFile != "" {
		scheme = "https"
		// Caddy must neither ask for a certificate, nor listen on port 80 to redirect.
		c.Global += "\nauto_https off"
		c.Site += fmt.Sprintf("\ntls %q %q", c.CertificateFile, c.KeyFile)
	}
	return fmt.Appendf(nil, `{
	admin %s
	persist_config off
	storage file_system %q
	storage_clean_interval off
	log {
		output file %q {
			roll_disabled
		}
		format json
	}
	%s
}

%s://%s {
	bind 127.0.0.1
	%s
}
`, c.Admin, filepath.Dir(c.Log), c.Log, c.Global, scheme, c.Address, c.Site)
}

// Logged returns what Caddy has logged.
func (c Config) Logged() string {
	text, _ := os.ReadFile(c.Log) // There is no file until there is an entry.
	return string(text)
}

// Entries returns the log's entries that have that message.
func (c Config) Entries(message string) []gjson.Result {
	var entries []gjson.Result
	for line := range strings.Lines(c.Logged()) {
		if !strings.HasSuffix(line, "\n") {
			break // Caddy is still writing this entry.
		}
		if entry := gjson.Parse(line); entry.Get("msg").Str == message {
			entries = append(entries, entry)
		}
	}
	return entries
}

// A Process is a running Caddy.
type Process struct {
	Config

	// File is the path of its Caddyfile.
	File string

	cmd    *exec.Cmd
	stderr bytes.Buffer

	// exited is closed when the process has ended. Only then may stderr be read.
	exited chan struct{}
}

// Start runs `caddy run` with more environment, and waits until it serves.
func Start(c Config, env ...string) (*Process, error) {
	dir := filepath.Dir(c.Log)
	p := &Process{Config: c, File: filepath.Join(dir, "Caddyfile"), exited: make(chan struct{})}
	if err := os.WriteFile(p.File, c.Caddyfile(), 0o600); err != nil {
		return nil, err
	}
	p.cmd = Command(dir, "run", "--config", p.File)
	p.cmd.Path = cmp.Or(c.Binary, p.cmd.Path)
	p.cmd.Env = append(p.cmd.Env, env...)
	p.cmd.Stderr = &p.stderr
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // It ends only by Stop or by failing, so there is always an error.
	}()

	if !p.waitUntilServing() {
		return nil, fmt.Errorf("caddy did not start: %s", p.Stop())
	}
	return p, nil
}

// waitUntilServing reports false if the process exits, or takes more than a minute.
func (p *Process) waitUntilServing() bool {
	deadline := time.Now().Add(time.Minute)
	for time.Now().Before(deadline) {
		// The admin API shows no config until all of it is running.
		response, err := http.Get("http://" + p.Admin + "/config/")
		if err == nil && response.Body.Close() == nil && Listens(p.Address) {
			return true
		}
		select {
		case <-p.exited:
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return false
}

// Listens reports whether something accepts connections at the address.
func Listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Terminate asks the process to shut down, as a supervisor would. It does not wait.
func (p *Process) Terminate() error { return p.cmd.Process.Signal(syscall.SIGTERM) }

// Stop ends the process and returns its standard error.
func (p *Process) Stop() string {
	_ = p.cmd.Process.Kill() // It may have exited already.
	<-p.exited
	return p.stderr.String()
}
