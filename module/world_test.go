package module_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	_ "github.com/caddycombo/caddy-combo/caddyfile"
	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/module"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// The tests of this package run the whole handler, from a Caddyfile, before
// providers in memory. There is no socket, so testing/synctest controls time.

const chat, responses, messages = script.Chat, script.Responses, script.Messages

var caddyContext caddy.Context

func TestMain(m *testing.M) {
	quiet := &caddy.CustomLog{BaseLog: caddy.BaseLog{WriterRaw: json.RawMessage(`{"output":"discard"}`)}}
	var err error
	caddyContext, err = caddy.ProvisionContext(&caddy.Config{Logging: &caddy.Logging{Logs: map[string]*caddy.CustomLog{"default": quiet}}})
	if err != nil {
		log.Fatal(err)
	}
	caddyContext.Context = context.WithoutCancel(caddyContext.Context) // so that it belongs to no bubble
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

// A world is a handler, its providers and a client.
type world struct {
	rapid.TB
	script.Upstream
	handler *module.Handler
	unload  context.CancelFunc
}

// inWorld runs test under synctest, with config loaded.
func inWorld(t *testing.T, config string, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, config)
		defer w.close()
		test(w)
	})
}

func newWorld(t rapid.TB, config string) *world {
	w := &world{TB: t, unload: func() {}}
	w.load(config)
	return w
}

func (w *world) close() { w.unload() }

// provision loads the lines of a combos block, in which a semicolon ends a line.
// Unless they say otherwise there are providers a to d and one client key;
// "provider a {" opens that provider's block.
func provision(config string) (*module.Handler, context.CancelFunc, error) {
	config = script.Declare(config, "upstream.test")
	if !strings.Contains(config, "client_key") {
		config += "; client_key client-secret"
	}
	text := strings.ReplaceAll(":80 {; combos {;"+config+"; }; }", ";", "\n")
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(text), nil)
	if err != nil {
		return nil, nil, err
	}
	raw, _ := sjson.Delete(gjson.GetBytes(adapted, "apps.http.servers.srv0.routes.0.handle.0").Raw, "handler")
	return provisionJSON(raw)
}

func provisionJSON(config string) (*module.Handler, context.CancelFunc, error) {
	ctx, cancel := caddy.NewContext(caddyContext)
	loaded, err := ctx.LoadModuleByID("http.handlers.combos", json.RawMessage(config))
	if err != nil {
		cancel()
		return nil, nil, err
	}
	return loaded.(*module.Handler), cancel, nil
}

// load does as a reload does: it provisions the new before cleaning up the old.
func (w *world) load(config string) {
	w.Helper()
	handler, cancel, err := provision(config)
	if err != nil {
		w.Fatalf("%v", err)
	}
	handler.UseTransport(&w.Upstream)
	w.unload()
	w.handler, w.unload = handler, cancel
}

// A question is a request for the combo named combo, in Chat unless it says.
type question struct {
	protocol script.Protocol
	stream   bool
	fields   []string
	header   []string // names and values in turn
	path     string
	body     string
	reading  <-chan struct{} // if set, the client reads nothing until it closes
}

// An answer is a response, complete once done is closed.
type answer struct {
	*httptest.ResponseRecorder
	question
	w       *world
	handler *module.Handler
	leave   context.CancelFunc
	done    chan struct{}

	began       time.Time
	first, took time.Duration
}

func (a *answer) Write(p []byte) (int, error) {
	if a.reading != nil {
		<-a.reading
	}
	if a.Body.Len() == 0 {
		a.first = time.Since(a.began)
	}
	return a.ResponseRecorder.Write(p)
}

// start sends a question, and returns once everything is waiting.
func (w *world) start(q question) *answer {
	if q.protocol == "" {
		q.protocol = chat
	}
	if q.body == "" {
		q.body = q.protocol.Request("combo", q.stream, "the question", q.fields...)
	}
	ctx, leave := context.WithCancel(context.Background())
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, q.protocol.Path()+q.path, strings.NewReader(q.body))
	r.Header.Set("Authorization", "Bearer client-secret")
	for i := 0; i < len(q.header); i += 2 {
		r.Header.Set(q.header[i], q.header[i+1])
	}

	a := &answer{ResponseRecorder: httptest.NewRecorder(), question: q, w: w, handler: w.handler,
		leave: leave, done: make(chan struct{}), began: time.Now()}
	go func() {
		defer close(a.done)
		defer leave()
		unhandled := caddyhttp.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) error {
			caddyhttp.SetVar(r.Context(), "unhandled", true)
			return nil
		})
		if err := a.handler.ServeHTTP(a, caddyhttp.PrepareRequest(r, caddy.NewReplacer(), a, nil), unhandled); err != nil {
			w.Errorf("the handler returned %v", err)
		}
		a.took = time.Since(a.began)
	}()
	synctest.Wait()
	return a
}

func (a *answer) wait() *answer {
	<-a.done
	synctest.Wait()
	return a
}

func (w *world) ask(q question) *answer { return w.start(q).wait() }

// winners asks n times and returns who answered, a dash for nobody.
func (w *world) winners(n int, q question) (providers string) {
	for range n {
		providers += cmp.Or(w.ask(q).Header().Get("X-Omniroute-Provider"), "-")
	}
	return providers
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// reply gives providers one reply to everything.
func (w *world) reply(r script.Reply, providers ...string) { w.Set(script.Always(r), providers...) }

// slow makes providers healthy after a delay.
func (w *world) slow(d time.Duration, providers ...string) {
	w.Set(func(h *script.Hit) script.Reply { return script.Healthy(h).After(d) }, providers...)
}

func (w *world) lastHit() *script.Hit { return w.Hits()[len(w.Hits())-1] }

var (
	down      = script.Error(500, "", "went wrong")
	noCredit  = script.Error(429, "insufficient_quota", "no credit")
	rejection = script.Error(400, "bad_thing", "roles must alternate")
	overflow  = script.Error(400, "", "prompt is too long")
	refused   = script.Error(400, "content_filter", "filtered")
	hung      = script.Reply{Steps: []script.Step{script.Hang}}
)

func limited(seconds string) script.Reply {
	return script.Error(429, "", "slow down").With("Retry-After", seconds)
}

// endless holds streams open after their first output.
func endless(h *script.Hit) script.Reply {
	if !h.Get("stream").Bool() {
		return script.Healthy(h)
	}
	return script.Stream(script.Say(h.Protocol().Preamble(), h.Protocol().Text("hi")), script.Hang)
}

func (a *answer) get(path string) gjson.Result { return gjson.GetBytes(a.Body.Bytes(), path) }

func (a *answer) servedBy(provider string) *answer {
	a.w.Helper()
	read := a.protocol.Read(a.stream, a.Body.String())
	if a.Code != http.StatusOK || read.Text != "answer from "+provider || !read.Ended || read.Errors != nil {
		a.w.Fatalf("want %s's answer, got %d %.600s", provider, a.Code, a.Body)
	}
	return a
}

// failed checks a terminal failure, and that its headers agree with its body.
func (a *answer) failed(status int, reason string) *answer {
	a.w.Helper()
	if a.Code != status || a.get("diagnostics.terminalReason").Str != reason || a.get("error.message").Str == "" {
		a.w.Fatalf("want %d %s, got %d %.900s", status, reason, a.Code, a.Body)
	}
	for header, path := range map[string]string{
		"Combo-Pool-Size": "diagnostics.poolSize", "Combo-Attempted": "diagnostics.attempted",
		"Combo-Terminal-Reason": "diagnostics.terminalReason", "Recovery-Action": "recovery_hint.action",
		"Recovery-Next-Step": "diagnostics.recovery.next_step", "Retry-After-Seconds": "recovery_hint.retry_after_seconds",
	} {
		a.w.equal(header, a.Header().Get("X-Omniroute-"+header), a.get(path))
	}
	a.w.equal("the request id", a.Header().Get("X-Request-Id"), a.receipt().Trace)
	return a
}

func (a *answer) receipt() *receipt.Receipt {
	a.w.Helper()
	for _, r := range a.handler.Receipts() {
		if r.Trace == a.Header().Get("X-Omniroute-Combo-Trace") {
			return r
		}
	}
	a.w.Fatalf("there is no receipt for %d %s", a.Code, a.Body)
	return nil
}

// went checks the receipt's attempts: each target, with any reason after a colon.
func (a *answer) went(want string) *answer {
	a.w.Helper()
	var attempts []string
	for _, attempt := range a.receipt().Attempts {
		attempts = append(attempts, strings.TrimSuffix(attempt.Model+":"+string(attempt.Reason), ":"))
	}
	a.w.equal("attempts", strings.Join(attempts, " "), want)
	return a
}

func (a *answer) excluded(want string) {
	a.w.Helper()
	a.w.equal("excluded", a.Header().Get("X-Omniroute-Combo-Excluded"), want)
}
