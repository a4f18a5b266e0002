package upstream

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	"golang.org/x/net/http2"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/chat"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/messages"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/vertex"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

func inbound(header http.Header) *Inbound {
	r := httptest.NewRequest(http.MethodPost, "/v1/anything?beta=true&key=mine", nil)
	r.Header = header
	return &Inbound{Request: r, Query: r.URL.RawQuery, BasePath: "/v1"}
}

func attempt(t *testing.T, addresser protocol.Addresser, path string) Attempt {
	t.Helper()
	body, err := rawjson.Parse([]byte(`{"model":"m"}`))
	if err != nil {
		t.Fatal(err)
	}
	return Attempt{Model: "m", Path: path, Addresser: addresser, Body: body}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestTheAddresserSaysWhereAnAttemptGoes(t *testing.T) {
	type sent struct {
		url, body string
		header    http.Header
	}
	client := http.Header{"Authorization": {"Bearer mine"}, "Cookie": {"c=1"}, "Anthropic-Beta": {"flag"}}
	asJSON := []string{"application/json"}
	for name, c := range map[string]struct {
		addresser  protocol.Addresser
		translated bool
		want       sent
	}{
		"its own protocol": {addresser: messages.Protocol, want: sent{
			url: "http://host/v1/messages?beta=true", body: `{"model":"m"}`,
			header: http.Header{"Content-Type": asJSON, "X-Api-Key": {"k"}, "Anthropic-Beta": {"flag"}, "Anthropic-Version": {messages.Version}},
		}},
		"translated": {addresser: chat.Protocol, translated: true, want: sent{
			url: "http://host/v1/messages", body: `{"model":"m"}`,
			header: http.Header{"Content-Type": asJSON, "Authorization": {"Bearer k"}},
		}},
		"a cloud": {addresser: vertex.Claude{}, want: sent{
			url: "http://host/v1/publishers/anthropic/models/m:rawPredict", body: `{"anthropic_version":"vertex-2023-10-16"}`,
			header: http.Header{"Content-Type": asJSON, "Authorization": {"Bearer k"}, "Anthropic-Beta": {"flag"}},
		}},
	} {
		var got sent
		u := &Upstream{URL: &url.URL{Scheme: "http", Host: "host", Path: "/v1"}, Key: "k", Provider: &Provider{
			Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
				body, err := io.ReadAll(r.Body)
				got = sent{url: r.URL.String(), body: string(body), header: r.Header}
				return &http.Response{Body: http.NoBody}, err
			}),
		}}
		a := attempt(t, c.addresser, "/messages")
		a.Translated = c.translated
		if _, err := inbound(client).Send(t.Context(), u, a); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestHeaderUpChangesOnlyItsOwnAttempt(t *testing.T) {
	var sent string
	u := &Upstream{URL: &url.URL{Scheme: "http", Host: "host"}, Provider: &Provider{
		HeaderUp: &headers.HeaderOps{Replace: map[string][]headers.Replacement{"User-Agent": {{Search: "client", Replace: "gateway"}}}},
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			sent = r.UserAgent()
			return &http.Response{Body: http.NoBody}, nil
		}),
	}}
	in := inbound(http.Header{"User-Agent": {"client/1"}})
	if _, err := in.Send(t.Context(), u, attempt(t, chat.Protocol, "/chat/completions")); err != nil {
		t.Fatal(err)
	}
	if kept := in.Request.UserAgent(); sent != "gateway/1" || kept != "client/1" {
		t.Errorf("sent %q and kept %q; want gateway/1 and client/1", sent, kept)
	}
}

// forgetful starts a server that answers the first request on each connection. To a
// later one it writes those bytes and hangs up. It also returns a count of its requests.
func forgetful(t *testing.T, lastWords string) (*Upstream, *atomic.Int32) {
	t.Helper()
	var used sync.Map
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		if _, again := used.LoadOrStore(r.RemoteAddr, true); !again {
			_, _ = w.Write(body)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, lastWords)
		_ = conn.Close()
	}))
	t.Cleanup(server.Close)
	base, _ := url.Parse(server.URL)
	fresh := &http.Transport{DisableKeepAlives: true}
	return &Upstream{URL: base, Provider: &Provider{Transport: server.Client().Transport, Fresh: fresh}}, requests
}

// echo makes an attempt, and returns the body of its reply.
func echo(t *testing.T, u *Upstream) (string, error) {
	t.Helper()
	response, err := inbound(http.Header{}).Send(t.Context(), u, attempt(t, chat.Protocol, "/chat"))
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestARequestOnAStaleConnectionIsSentOnceMore(t *testing.T) {
	u, requests := forgetful(t, "")
	for range 4 {
		if got, err := echo(t, u); err != nil || got != `{"model":"m"}` {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	if got := requests.Load(); got != 6 {
		t.Errorf("the server got %d requests, want 6: every second one twice", got)
	}
}

func TestARequestIsNotSentAgainOnceAReplyHasBegun(t *testing.T) {
	u, requests := forgetful(t, "HTTP/1.1 2")
	if _, err := echo(t, u); err != nil {
		t.Fatal(err)
	}
	if _, err := echo(t, u); err == nil || requests.Load() != 2 {
		t.Errorf("got %v after %d requests, want an error after 2", err, requests.Load())
	}
}

func TestOnlyAQuickCloseOfAReusedConnectionIsStale(t *testing.T) {
	for name, c := range map[string]struct {
		reused bool
		after  time.Duration
		err    error
		want   bool
	}{
		"closed at once":    {reused: true, err: io.EOF, want: true},
		"closed later":      {reused: true, after: 1100 * time.Millisecond, err: io.EOF},
		"a new connection":  {err: io.EOF},
		"a stream is reset": {reused: true, err: http2.StreamError{Code: http2.ErrCodeInternal}},
		"a timeout":         {reused: true, err: os.ErrDeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			var trip trip
			httptrace.ContextClientTrace(trip.watch(t.Context())).GotConn(httptrace.GotConnInfo{Reused: c.reused})
			time.Sleep(c.after)
			if got := trip.wasStale(c.err); got != c.want {
				t.Errorf("%s: got %v", name, got)
			}
		})
	}
}
