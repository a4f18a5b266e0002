package integration

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestHeadersThatCross(t *testing.T) {
	w := live.Run(t, "provider b {; header_up X-Deployment {http.combos.model}; };"+pair,
		"header X-Site kept; header >X-Winner {http.combos.provider}")
	w.Reply(script.Down.With("X-Loser", "1"), "a")
	w.Set(func(h *script.Hit) script.Reply {
		return script.Healthy(h).With("X-Request-Id", "req-b").With("Set-Cookie", "c=1").With("X-Site", "theirs").With("X-Debug", "Bearer key-of-b").
			With("Anthropic-Organization-Id", "org").With("Openai-Project", "p").With("Access-Control-Allow-Origin", "*")
	}, "b")
	a := w.Ask(question{Protocol: messages, Stream: true, Header: []string{"Cookie", "c=1", "X-Forwarded-For", "192.0.2.1", "Openai-Organization", "org", "X-Api-Key", harness.ClientKey,
		"Anthropic-Beta", "new", "X-Codex-Turn-State", "t", "Session-Id", "s", "Traceparent", "00"}})

	w.Equal("sent up", slices.Sorted(maps.Keys(w.LastHit().Header)),
		[]string{"Anthropic-Beta", "Anthropic-Version", "Content-Length", "Content-Type", "Session-Id", "Traceparent", "User-Agent", "X-Api-Key", "X-Codex-Turn-State", "X-Deployment"})
	w.Equal("values", []string{w.LastHit().Header.Get("X-Api-Key"), w.LastHit().Header.Get("X-Deployment")}, []string{"key-of-b", "m"})
	w.Equal("sent down", slices.Sorted(maps.Keys(a.Header)), []string{"Cache-Control", "Content-Type", "Date", "Server", "X-Omniroute-Combo-Attempted",
		"X-Omniroute-Combo-Pool-Size", "X-Omniroute-Combo-Trace", "X-Omniroute-Model", "X-Omniroute-Provider", "X-Request-Id", "X-Site", "X-Winner"})
	w.Equal("values", [][]string{a.Header["X-Site"], a.Header["X-Winner"], a.Header["Cache-Control"]}, [][]string{{"kept"}, {"b"}, {"no-cache, no-transform"}})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	w := live.Run(t, pair, "")
	w.Reply(script.JSON(307, "{}").With("Location", w.Providers.URL+"/c/v1/chat/completions"), "a")
	w.Ask(question{})
	w.Equal("order", w.Order(), "ab")
}

func TestOtherTrafficIsUntouched(t *testing.T) {
	w := live.Run(t, "max_body 1KiB;"+pair, live.App)
	packed := script.Gzipped(`{ "model" : "the-apps-own" }`)
	w.Post(chat.Path(), packed, "Content-Encoding", "gzip")
	hit := w.LastHit()
	w.Equal("another model", []any{hit.Body == packed, hit.Header.Get("Content-Encoding"), hit.Header.Get("Authorization")}, []any{true, "gzip", "Bearer client-secret"})

	w.Equal("another path", w.Post("/api/messages", strings.Repeat("x", 5000), "Authorization", "").Status, 200)
	w.Equal("its body", len(w.LastHit().Body), 5000)

	for _, path := range []string{"/v1/chat/completions/", "//v1//chat/completions", "/V1/x/../Chat/Completions"} {
		w.Equal(path+" with no key", w.Post(path, `{"model":"the-apps-own"}`, "Authorization", "").Status, 401)
	}
}

func TestTheRestOfTheChainIsATarget(t *testing.T) {
	site := "@small vars {http.combos.model} small; handle @small {; rewrite * /small{uri}; reverse_proxy UPSTREAM; };" +
		"@gone vars {http.combos.model} gone; handle @gone {; reverse_proxy " + rig.Address() + "; };" +
		"@large vars {http.combos.model} large; handle @large {; route {; vars tenant {header.X-Tenant}; rewrite * /large{uri};" +
		"reverse_proxy UPSTREAM {; header_up X-Seen {vars.tenant}:{path}:{header.Authorization}; }; }; }"
	w := live.Run(t, "max_fails 99; provider here next; combo combo here/small here/gone here/unrouted here/large", site)
	for reason, reply := range map[string]script.Reply{
		"adapter_eof":    script.Stream(script.Say(chat.Preamble()), script.Reset),
		"upstream_error": script.Stream(script.Say(chat.Failure("", "no"))),
		"connect_failed": script.Dead,
	} {
		w.Reply(reply, "small")
		a := w.Ask(question{Stream: true, Header: []string{"X-Tenant", "blue"}})
		w.Equal("answer", a.Read().Text, "answer from large")
		w.Equal("reasons", a.Receipt().Get("attempts.#.reason").Raw, `["`+reason+`","connect_failed","connect_failed"]`)
		w.Equal("what placeholders saw", w.LastHit().Header.Get("X-Seen"), "blue:/large/v1/chat/completions:")
	}
}

// Caddy's vars are not safe for concurrent use, and both the chain and a
// transport with an outbound proxy write to them.
func TestConcurrentAttemptsShareNothing(t *testing.T) {
	proxied := "provider p http://provider.invalid/p/v1 {; transport http {; network_proxy url http://UPSTREAM; }; };"
	w := live.Run(t, proxied+"provider here next; combo combo here/1 here/2 here/3 p/1 p/2 p/3 {; strategy fusion; }",
		"log; handle {; vars seen {http.combos.model}; log_append model {http.combos.model}; rewrite * /app{uri}; reverse_proxy UPSTREAM; }")
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 10 {
				w.Equal("attempts", w.Ask(question{Stream: true}).Header.Get("X-Omniroute-Combo-Attempted"), "7")
			}
		})
	}
	clients.Wait()
}

func TestTheReceipt(t *testing.T) {
	w := live.Run(t, "provider b {; model m {; price 1000000 2000000; }; }; combo inner b/m; combo combo a/m combo:inner", "")
	w.Reply(script.Stream(script.Say(messages.Preamble(), messages.Failure("", "Overloaded"))), "a")
	receipt := w.Ask(question{Protocol: messages, Stream: true}).Receipt()
	w.Equal("request", receipt.Get("[level,combo,client,protocol,status,cost,usage]").Raw,
		`["info","combo","key-1","messages",200,25,{"input_tokens":22,"output_tokens":8,"cached_tokens":0,"reasoning_tokens":0}]`)
	w.Equal("attempts", receipt.Get("attempts.#.[provider,model,status,reason,usage.input_tokens,message]").Raw,
		`[["a","a/m",502,"upstream_error",11,"Overloaded"],["combo-ref","combo:inner"],["b","b/m",200,11]]`)
	if first := receipt.Get("first_output").Num; first <= 0 || first > receipt.Get("duration").Num {
		t.Errorf("its times are wrong: %s", receipt)
	}
}

func TestEventsArriveAsSentAndAReloadCutsNone(t *testing.T) {
	w := live.Run(t, "combo combo a/m", "encode gzip")
	first, resume := chat.Preamble()+chat.Text(strings.Repeat("one ", 500)), make(chan struct{})
	reply := script.Stream(script.Say(first), script.Until(resume), script.Say(chat.Text("two"), chat.Ending("")))
	w.Set(script.InTurn(script.Always(reply), script.Healthy), "a")
	running := w.Start(question{Stream: true, Header: []string{"Accept-Encoding", "gzip"}})
	w.Eventually("the first events", func() bool { return running.SoFar() == first })

	w.Site = ""
	w.Load("combo combo b/m")
	w.Eventually("the new config", func() bool { return w.Ask(question{}).Provider() == "b" })
	close(resume)
	w.Equal("the running stream", running.Wait().Body, reply.Body())
}

func TestSitesKeepTheirNextProvidersApart(t *testing.T) {
	w := live.New(t)
	const config = "provider here next; combo combo here/m b/m"
	_, port, _ := strings.Cut(w.Config.Address, ":")
	w.Site = live.App + "; }; http://other.localhost:" + port + " {; bind 127.0.0.1;" + harness.Directive(config) + live.App
	w.Load(config)

	w.Set(script.InTurn(script.Always(toldToWait), script.Healthy), "app")
	w.Equal("told to wait", w.Ask(question{Header: []string{"Host", "other.localhost"}}).Provider(), "b")
	w.Equal("the other site", w.Ask(question{}).Provider(), "here")
	w.Must(w.Reload())
	w.Equal("after a reload", w.Admin("/combos", "").Get("combos.#.targets.0.state").Raw, `["available","cooling_down"]`)
	w.Has(w.Admin("/metrics", "").Body, `caddy_combos_target_state{model="m",provider="here",state="cooling_down"} 1`)
}

func zstdOf(t *testing.T, text string) string {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	return string(w.EncodeAll([]byte(text), nil))
}

func TestCompressedRequests(t *testing.T) {
	w := live.Run(t, pair, "")
	body := responses.Request("combo", false, "q")
	for coding, packed := range map[string]string{"gzip": script.Gzipped(body), "zstd": zstdOf(t, body)} {
		w.Equal(coding, w.Post(responses.Path(), packed, "Content-Encoding", coding).Status, http.StatusOK)
		w.Equal("what went up", w.LastHit().Body+w.LastHit().Header.Get("Content-Encoding"), responses.Request("m", false, "q"))
	}
}

func TestEndpointsAreServedBehindTryFiles(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "index.html"), []byte("the page"), 0o600); err != nil {
		t.Fatal(err)
	}
	w := live.Run(t, "combo combo a/m", "root * "+root+"; try_files {path} /index.html?page={path}; file_server")
	w.Ask(question{Path: "/v1/chat/completions?api-version=1"}).ServedBy("a")
	w.Equal("the provider's URI", w.LastHit().URI, "/a/v1/chat/completions?api-version=1")
	w.Equal("the models", w.Get("/v1/models").Get("data.0.id").Str, "combo")
	w.Equal("a page of the app", w.Get("/settings").Body, "the page")
}
