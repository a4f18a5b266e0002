package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const (
	chat, responses, messages = script.Chat, script.Responses, script.Messages

	clientKey = "client-secret"
	pair      = "combo combo a/m b/m"

	// app sends the rest of the chain to the provider named app.
	app = "handle {; rewrite * /app{uri}; reverse_proxy UPSTREAM; }"
)

var down = script.Error(500, "", "went wrong")

func TestMain(m *testing.M) {
	rig.Main()
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent(),
		// Caddy keeps one certificate cache for the life of the process.
		goleak.IgnoreAnyFunction("github.com/caddyserver/certmagic.(*Cache).maintainAssets"))
}

// need returns the first of the programs that is installed, or skips the test.
func need(t *testing.T, programs ...string) string {
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	notice := fmt.Sprintf("%s is skipped: %s is not installed", t.Name(), programs[0])
	if os.Getenv("COMBO_NO_SKIP") != "" {
		t.Fatal(notice)
	}
	// go test hides all that a passing package prints.
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		_, _ = fmt.Fprintln(terminal, notice)
		_ = terminal.Close()
	}
	t.Skip(notice)
	return ""
}

// A world is scripted providers, and a Caddy in front of them.
type world struct {
	*testing.T
	*script.Upstream
	rig.Config
	providers *httptest.Server
	client    *http.Client
	loads     atomic.Int32
	file      string // its Caddyfile, if it runs as a process
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, Upstream: new(script.Upstream), Config: rig.NewConfig(t.TempDir(), "")}
	w.providers = httptest.NewServer(w.Upstream)
	w.client = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 100, DisableCompression: true}}
	t.Cleanup(func() {
		w.client.CloseIdleConnections()
		http.DefaultClient.CloseIdleConnections()
		w.providers.CloseClientConnections()
		w.providers.Close()
	})
	return w
}

// configure sets the lines of the combos block and of the rest of the site. A
// semicolon ends a line. Unless they say otherwise there are providers a to d
// and an admin client key; "provider a {" opens that provider's block.
func (w *world) configure(combos, site string) {
	combos = script.Declare(combos, "UPSTREAM")
	if !strings.Contains(combos, "client_key") && !strings.Contains(combos, "allow_anonymous") {
		combos += "; client_key " + clientKey + " {; admin; }"
	}
	w.Site = strings.NewReplacer(";", "\n", "UPSTREAM", w.providers.Listener.Addr().String()).Replace("combos {;" + combos + "; };" + site)
}

// serve runs Caddy in this process, where the race detector and goleak see it.
// Only one such world can exist at a time.
func serve(t *testing.T, combos, site string) *world {
	w := newWorld(t)
	w.serve(combos, site)
	return w
}

func (w *world) serve(combos, site string) {
	w.configure(combos, site)
	w.Cleanup(func() {
		w.client.CloseIdleConnections()
		http.DefaultClient.CloseIdleConnections()
		// Unlike caddy.Stop, this ends the admin endpoint too.
		w.must(caddy.Load([]byte(`{"admin":{"disabled":true,"config":{"persist":false}},`+
			`"logging":{"logs":{"default":{"writer":{"output":"discard"}}}}}`), true))
		w.must(caddy.Stop())
	})
	w.must(w.reload())
}

func (w *world) reload() error {
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt(w.Caddyfile(), nil)
	if err != nil {
		return err
	}
	w.loads.Add(1)
	return caddy.Load(config, true)
}

// spawn runs Caddy as a process of its own, with more environment.
func (w *world) spawn(combos, site string, env ...string) {
	w.configure(combos, site)
	process, err := rig.Start(w.Config, env...)
	w.must(err)
	w.file = process.File
	w.Cleanup(func() {
		if stderr := process.Stop(); strings.Contains(stderr, "DATA RACE") {
			w.Error(stderr)
		}
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// has checks that text contains each of the parts.
func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
}

func (w *world) lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			w.Errorf("%q is in: %.600s", part, text[max(0, i-400):])
		}
	}
}

// eventually waits for something that other goroutines or processes bring about.
func (w *world) eventually(what string, happened func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (w *world) reply(r script.Reply, providers ...string) { w.Set(script.Always(r), providers...) }

func (w *world) lastHit() *script.Hit { return w.Hits()[len(w.Hits())-1] }

// An answer is a response that has been read.
type answer struct {
	*http.Response
	body string
}

func (a answer) get(path string) gjson.Result { return gjson.Get(a.body, path) }
func (a answer) provider() string             { return a.Header.Get("X-Omniroute-Provider") }
func (a answer) trace() string                { return a.Header.Get("X-Omniroute-Combo-Trace") }

// request returns a POST, or with no body a GET, that has the client key.
// Header has names and values in turn; an empty value removes the header.
func (w *world) request(path, body string, header ...string) *http.Request {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	if strings.HasPrefix(path, "/") {
		path = "http://" + w.Address + path
	}
	r, err := http.NewRequest(method, path, strings.NewReader(body))
	w.must(err)
	r.Header.Set("Authorization", "Bearer "+clientKey)
	for i := 0; i < len(header); i += 2 {
		if r.Header.Set(header[i], header[i+1]); header[i+1] == "" {
			r.Header.Del(header[i])
		}
	}
	return r
}

func (w *world) open(path, body string, header ...string) *http.Response {
	w.Helper()
	response, err := w.client.Do(w.request(path, body, header...))
	// A reload closes the old listener, and with it any connection not yet served.
	for try := 0; err != nil && w.loads.Load() > 1 && try < 3; try++ {
		response, err = w.client.Do(w.request(path, body, header...))
	}
	w.must(err)
	return response
}

func (w *world) read(response *http.Response) answer {
	w.Helper()
	body, err := io.ReadAll(response.Body)
	w.must(err)
	w.must(response.Body.Close())
	return answer{response, string(body)}
}

func (w *world) send(path, body string, header ...string) answer {
	w.Helper()
	return w.read(w.open(path, body, header...))
}

func (w *world) ask(p script.Protocol, stream bool, header ...string) answer {
	w.Helper()
	return w.send(p.Path(), p.Request("combo", stream, "the question"), header...)
}

func (w *world) admin(path, body string) answer {
	w.Helper()
	return w.send("http://"+w.Admin+path, body)
}

// receipt returns an answer's entry in the log.
func (w *world) receipt(a answer) (receipt gjson.Result) {
	w.Helper()
	w.eventually("the receipt of "+a.trace(), func() bool {
		for _, receipt = range w.Entries("receipt") {
			if receipt.Get("trace").Str == a.trace() {
				return true
			}
		}
		return false
	})
	return receipt
}
