package integration

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const hedgeAfter = 200 * time.Millisecond

// The gateway reuses the buffers of requests and of events. When one is free
// depends on the transport, which may still be sending a body after the answer
// has begun, or after its attempt was cancelled.
func TestNoRequestGetsAnothersBytesOverTLS(t *testing.T) {
	const requests, clients = 84, 6
	for name, major := range map[string]int{"HTTP1": 1, "HTTP2": 2} {
		t.Run(name, func(t *testing.T) {
			w := live.New(t)
			providers := &hastyProviders{w: w, major: major, seen: make(map[conduct]bool)}
			server := httptest.NewUnstartedServer(providers)
			server.EnableHTTP2 = major == 2
			// The smallest window and frames that a client may assume keep most of an unread body in the gateway.
			server.Config.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10, MaxReadFrameSize: 16 << 10}
			server.Config.ErrorLog = log.New(io.Discard, "", 0) // cancelled handshakes
			server.StartTLS()
			defer server.Close()
			trusted := filepath.Join(t.TempDir(), "providers.pem")
			w.Must(os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

			config := "max_fails 9999; hedge_after " + hedgeAfter.String() + "; combo combo first/m second/m steady/m; combo steady steady/m;"
			for provider, speaks := range map[string]string{"first": "", "second": "protocol chat", "steady": ""} {
				config += fmt.Sprintf("provider %s %s/%[1]s/v1 {; %[3]s; header_up X-Number {header.X-Number}; transport http {; tls_trust_pool file %q; }; };",
					provider, server.URL, speaks, trusted)
			}
			w.Load(config)

			var next atomic.Int64
			var running sync.WaitGroup
			for range clients {
				running.Go(func() {
					for n := next.Add(1); n <= requests && !t.Failed(); n = next.Add(1) {
						numbered(n).ask(w, "combo")
					}
				})
			}
			running.Wait()
			providers.crowding.Lock()
			server.CloseClientConnections()
			server.Close() // which waits for the providers' checks
			w.Equal("ways of answering that were tried", len(providers.seen), len(conducts))
		})
	}
}

// A numbered request has its number in every word, as has its answer.
type numbered int

func (n numbered) word() string              { return fmt.Sprintf("#%04d ", n) }
func (n numbered) protocol() script.Protocol { return script.Protocols[n%3] }
func (n numbered) stream() bool              { return n%4 > 0 }

// prompt has one of a few sizes, so that buffers fit later requests.
func (n numbered) prompt() string {
	return strings.Repeat(n.word(), []int{2_000, 60_000, 60_000, 60_000, 120_000}[n%5])
}

// answer has small events, and one that outgrows a stream's buffer.
func (n numbered) answer(provider string) string {
	return strings.Repeat(n.word(), 50) + strings.Repeat(provider+strings.TrimSpace(n.word()), 3000) + strings.Repeat(n.word(), 50)
}

func (n numbered) ask(w *world, combo string) {
	a := w.Ask(question{Model: combo, Protocol: n.protocol(), Stream: n.stream(), Prompt: n.prompt(), Header: []string{"X-Number", fmt.Sprint(n)}})
	want := n.answer(a.Provider())
	read, translated := a.Read(), a.Provider() == "second" && n.protocol() != chat
	if a.Status != http.StatusOK || read.Text != want || !read.Ended || read.Errors != nil ||
		!translated && a.Body != n.protocol().Answer(n.stream(), want).Body() {
		w.Errorf("request %d did not get its answer: %d %.600s\n%s", n, a.Status, a.Body, a.Receipt())
	}
}

// isSentAs reports whether a provider's body is the request's, or its start.
func (n numbered) isSentAs(p script.Protocol, body string, whole bool) bool {
	if p == n.protocol() {
		want := p.Request("m", n.stream(), n.prompt())
		return body == want || !whole && strings.HasPrefix(want, body)
	}
	if whole {
		return gjson.Valid(body) && strings.Contains(body, `"`+n.prompt()+`"`)
	}
	_, prompt, _ := strings.Cut(body, `"#`)
	prompt, _, _ = strings.Cut(prompt, `"`)
	return strings.HasPrefix(n.prompt(), "#"+prompt)
}

// A conduct is the order in which a provider reads and answers.
type conduct string

const (
	readsFirst    conduct = "reads, then answers"
	beginsFirst   conduct = "begins its answer, then reads"
	answersFirst  conduct = "answers, then reads"
	failsFirst    conduct = "fails, then reads"
	outlastsHedge conduct = "reads after the hedge has begun"
	resetsReading conduct = "resets while reading"
	resetsAnswer  conduct = "resets before output, with the body unread"
)

var conducts = []conduct{readsFirst, beginsFirst, answersFirst, failsFirst, outlastsHedge, resetsReading, resetsAnswer}

// hastyProviders answer without waiting for a request's body, which those of
// package script never do. The one named steady always reads first.
type hastyProviders struct {
	w     *world
	major int // of the HTTP version that they expect

	// crowding is locked for good when the test is over.
	crowding sync.RWMutex

	mu   sync.Mutex
	seen map[conduct]bool
}

// crowd sends requests of the same size as n, which would take its buffer if the
// gateway had let go of it.
func (h *hastyProviders) crowd(n numbered) {
	if !h.crowding.TryRLock() {
		return
	}
	defer h.crowding.RUnlock()
	for i := range numbered(3) {
		(n + 1000*(i+1)).ask(h.w, "steady")
	}
}

func (h *hastyProviders) choose(n numbered, provider string) conduct {
	if provider == "steady" {
		return readsFirst
	}
	c := conducts[rand.New(rand.NewPCG(uint64(n), uint64(len(provider)))).IntN(len(conducts))]
	h.mu.Lock()
	defer h.mu.Unlock()
	h.seen[c] = true
	return c
}

func (h *hastyProviders) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	number, err := strconv.Atoi(r.Header.Get("X-Number"))
	control := http.NewResponseController(w)
	if err != nil || r.ProtoMajor != h.major || control.EnableFullDuplex() != nil {
		h.w.Errorf("a provider got a request in %s with the headers %v", r.Proto, r.Header)
		return
	}
	n, provider, p := numbered(number), strings.Split(r.URL.Path, "/")[1], (&script.Hit{URI: r.URL.Path}).Protocol()
	c := h.choose(n, provider)

	read := func(limit int64) {
		body, err := io.ReadAll(io.LimitReader(r.Body, limit))
		if !n.isSentAs(p, string(body), err == nil && limit == r.ContentLength) {
			h.w.Errorf("%s, which %s, got other bytes than those of request %d (%d of %d, %v)", provider, c, n, len(body), r.ContentLength, err)
		}
	}
	reply := p.Answer(n.stream(), n.answer(provider))
	if c == failsFirst {
		reply = script.Down
	}
	text := reply.Body()
	maps.Copy(w.Header(), reply.Header)
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.WriteHeader(reply.Status) // sent with the first of the text
	say := func(text string) {
		_, _ = io.WriteString(w, text) // the gateway may have hung up
		_ = control.Flush()
	}

	switch c {
	case readsFirst:
		read(r.ContentLength)
		say(text)
	case beginsFirst:
		say(text[:len(text)/2])
		h.crowd(n)
		read(r.ContentLength)
		say(text[len(text)/2:])
	case answersFirst, failsFirst:
		say(text)
		h.crowd(n)
		read(r.ContentLength)
	case outlastsHedge:
		time.Sleep(2 * hedgeAfter)
		h.crowd(n)
		read(r.ContentLength)
		say(text)
	case resetsReading:
		read(r.ContentLength / 2)
		panic(http.ErrAbortHandler)
	case resetsAnswer:
		say(text[:20])
		panic(http.ErrAbortHandler)
	}
}
