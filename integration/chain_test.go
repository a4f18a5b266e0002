package integration

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestHeadersThatCross(t *testing.T) {
	w := serve(t, "provider b {; header_up X-Deployment {http.combos.model}; };"+pair,
		"header X-Site kept; header >X-Winner {http.combos.provider}")
	w.reply(down.With("X-Loser", "1"), "a")
	w.Set(func(h *script.Hit) script.Reply {
		return script.Healthy(h).With("X-Request-Id", "req-b").With("Set-Cookie", "c=1").With("X-Site", "theirs").With("X-Debug", "Bearer key-of-b").
			With("Anthropic-Organization-Id", "org").With("Openai-Project", "p").With("Access-Control-Allow-Origin", "*")
	}, "b")
	a := w.ask(messages, true, "Cookie", "c=1", "X-Forwarded-For", "192.0.2.1", "Openai-Organization", "org", "X-Api-Key", clientKey,
		"Anthropic-Beta", "new", "X-Codex-Turn-State", "t", "Session-Id", "s", "Traceparent", "00")

	w.equal("sent up", slices.Sorted(maps.Keys(w.lastHit().Header)),
		"[Anthropic-Beta Content-Length Content-Type Session-Id Traceparent User-Agent X-Api-Key X-Codex-Turn-State X-Deployment]")
	w.equal("values", []string{w.lastHit().Header.Get("X-Api-Key"), w.lastHit().Header.Get("X-Deployment")}, "[key-of-b m]")
	w.equal("sent down", slices.Sorted(maps.Keys(a.Header)), "[Cache-Control Content-Type Date Server X-Omniroute-Combo-Attempted "+
		"X-Omniroute-Combo-Pool-Size X-Omniroute-Combo-Trace X-Omniroute-Model X-Omniroute-Provider X-Request-Id X-Site X-Winner]")
	w.equal("values", []any{a.Header["X-Site"], a.Header["X-Winner"], a.Header["Cache-Control"]}, "[[kept] [b] [no-cache, no-transform]]")
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	w := serve(t, pair, "")
	w.reply(script.JSON(307, "{}").With("Location", w.providers.URL+"/c/v1/chat/completions"), "a")
	w.ask(chat, false)
	w.equal("order", w.Order(), "ab")
}

func TestOtherTrafficIsUntouched(t *testing.T) {
	w := serve(t, "max_body 1KiB;"+pair, app)
	packed := gzipped(`{ "model" : "the-apps-own" }`)
	w.send(chat.Path(), packed, "Content-Encoding", "gzip")
	hit := w.lastHit()
	w.equal("another model", []any{hit.Body == packed, hit.Header.Get("Content-Encoding"), hit.Header.Get("Authorization")}, "[true gzip Bearer client-secret]")

	w.equal("another path", w.send("/api/messages", strings.Repeat("x", 5000), "Authorization", "").StatusCode, 200)
	w.equal("its body", len(w.lastHit().Body), 5000)

	for _, path := range []string{"/v1/chat/completions/", "//v1//chat/completions", "/V1/x/../Chat/Completions"} {
		w.equal(path+" with no key", w.send(path, `{"model":"the-apps-own"}`, "Authorization", "").StatusCode, 401)
	}
}

func TestTheRestOfTheChainIsATarget(t *testing.T) {
	site := "@small vars {http.combos.model} small; handle @small {; rewrite * /small{uri}; reverse_proxy UPSTREAM; };" +
		"@gone vars {http.combos.model} gone; handle @gone {; reverse_proxy " + rig.Address() + "; };" +
		"@large vars {http.combos.model} large; handle @large {; route {; vars tenant {header.X-Tenant}; rewrite * /large{uri};" +
		"reverse_proxy UPSTREAM {; header_up X-Seen {vars.tenant}:{path}:{header.Authorization}; }; }; }"
	w := serve(t, "max_fails 99; provider here next; combo combo here/small here/gone here/unrouted here/large", site)
	for reason, reply := range map[string]script.Reply{
		"adapter_eof":    script.Stream(script.Say(chat.Preamble()), script.Reset),
		"upstream_error": script.Stream(script.Say(chat.Failure("", "no"))),
		"connect_failed": script.Dead,
	} {
		w.reply(reply, "small")
		a := w.ask(chat, true, "X-Tenant", "blue")
		w.equal("answer", chat.Read(true, a.body).Text, "answer from large")
		w.equal("reasons", w.receipt(a).Get("attempts.#.reason"), `["`+reason+`","connect_failed","connect_failed"]`)
		w.equal("what placeholders saw", w.lastHit().Header.Get("X-Seen"), "blue:/large/v1/chat/completions:")
	}
}

// Caddy's vars are not safe for concurrent use, and both the chain and a
// transport with an outbound proxy write to them.
func TestConcurrentAttemptsShareNothing(t *testing.T) {
	proxied := "provider p http://provider.invalid/p/v1 {; transport http {; network_proxy url http://UPSTREAM; }; };"
	w := serve(t, proxied+"provider here next; combo combo here/1 here/2 here/3 p/1 p/2 p/3 {; strategy fusion; }",
		"log; handle {; vars seen {http.combos.model}; log_append model {http.combos.model}; rewrite * /app{uri}; reverse_proxy UPSTREAM; }")
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 10 {
				w.equal("attempts", w.ask(chat, true).Header.Get("X-Omniroute-Combo-Attempted"), 7)
			}
		})
	}
	clients.Wait()
}

func TestNoSecretReachesTheLog(t *testing.T) {
	w := serve(t, "provider here next {; key key-of-here; }; combo combo a/m here/m",
		"log; log_append went {http.combos.attempts};"+app)
	byAPIKey := []string{"Authorization", "", "X-Api-Key", clientKey}
	w.reply(script.Error(400, "", "key-of-a cannot answer the question"), "a")
	w.reply(script.Stream(script.Say(messages.Preamble(), messages.Text("answer from app")), script.Reset), "app")
	w.equal("a cut stream", w.receipt(w.ask(messages, true, byAPIKey...)).Get("status"), 502)
	w.equal("the next provider's key", w.lastHit().Header.Get("Authorization"), "Bearer key-of-here")

	w.reply(script.Dead, "app")
	passed := w.send(messages.Path(), `{"model":"the-apps-own"}`, byAPIKey...)
	w.equal("the next handler's error", []any{passed.StatusCode, passed.get("type")}, "[502 error]")

	w.Set(script.Healthy, "app")
	w.send("/index.html", "", byAPIKey...)
	w.ask(chat, false)
	w.eventually("the access log", func() bool { return len(w.Entries("handled request")) > 0 })
	w.equal("requests in the access log", len(w.Entries("handled request")), 1)
	w.has(w.Logged(), `"went":"a/m 400 request_rejected, here/m 200"`)
	w.lacks(w.Logged(), clientKey, "key-of-", "the question", "answer from")
}

func TestAFilteredLogMayHaveAPIKeyRequests(t *testing.T) {
	w := serve(t, "log_x_api_key; provider here next {; key key-of-here; }; combo combo here/m", "log;"+app)
	w.ask(messages, false, "X-Api-Key", clientKey)
	w.equal("the next provider's key", w.lastHit().Header.Get("X-Api-Key"), "key-of-here")
	w.eventually("the access log", func() bool { return len(w.Entries("handled request")) == 1 })
}

func TestTheReceipt(t *testing.T) {
	w := serve(t, "provider b {; model m {; price 1000000 2000000; }; }; combo inner b/m; combo combo a/m combo:inner", "")
	w.reply(script.Stream(script.Say(messages.Preamble(), messages.Failure("", "Overloaded"))), "a")
	receipt := w.receipt(w.ask(messages, true))
	w.equal("request", receipt.Get("[level,combo,client,protocol,status,cost,usage]"),
		`["info","combo","key-1","messages",200,25,{"input_tokens":22,"output_tokens":8,"cached_tokens":0,"reasoning_tokens":0}]`)
	w.equal("attempts", receipt.Get("attempts.#.[provider,model,status,reason,usage.input_tokens,message]"),
		`[["a","a/m",502,"upstream_error",11,"Overloaded"],["combo-ref","combo:inner"],["b","b/m",200,11]]`)
	if first := receipt.Get("first_output").Num; first <= 0 || first > receipt.Get("duration").Num {
		t.Errorf("its times are wrong: %s", receipt)
	}
}

func TestEventsArriveAsSentAndAReloadCutsNone(t *testing.T) {
	w := serve(t, "combo combo a/m", "encode gzip")
	first, resume := chat.Preamble()+chat.Text(strings.Repeat("one ", 500)), make(chan struct{})
	reply := script.Stream(script.Say(first), script.Until(resume), script.Say(chat.Text("two"), chat.Ending("")))
	w.Set(script.InTurn(script.Always(reply), script.Healthy), "a")
	running := w.open(chat.Path(), chat.Request("combo", true, "q"), "Accept-Encoding", "gzip")
	_, err := io.ReadFull(running.Body, make([]byte, len(first)))
	w.must(err)

	w.configure("combo combo b/m", "")
	w.must(w.reload())
	w.eventually("the new config", func() bool { return w.ask(chat, false).provider() == "b" })
	close(resume)
	w.equal("the running stream", first+w.read(running).body, reply.Body())
}

func TestSitesKeepTheirNextProvidersApart(t *testing.T) {
	w := newWorld(t)
	const config = "provider here next; combo combo here/m b/m"
	w.configure(config, app)
	_, port, _ := strings.Cut(w.Address, ":")
	w.serve(config, app+"; }; http://other.localhost:"+port+" {; bind 127.0.0.1;"+w.Site)
	askOther := func() answer {
		r := w.request(chat.Path(), chat.Request("combo", false, "q"))
		r.Host = "other.localhost"
		response, err := w.client.Do(r)
		w.must(err)
		return w.read(response)
	}

	w.Set(script.InTurn(script.Always(script.Error(429, "", "").With("Retry-After", "600")), script.Healthy), "app")
	w.equal("told to wait", askOther().provider(), "b")
	w.equal("the other site", w.ask(chat, false).provider(), "here")
	w.client.CloseIdleConnections()
	w.must(w.reload())
	w.equal("after a reload", w.admin("/combos", "").get("combos.#.targets.0.state"), `["available","cooling_down"]`)
	w.has(w.admin("/metrics", "").body, `caddy_combos_target_state{model="m",provider="here",state="cooling_down"} 1`)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // to memory
	_ = w.Close()
	return packed.String()
}

func zstdOf(t *testing.T, text string) string {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	return string(w.EncodeAll([]byte(text), nil))
}

func TestCompressedRequests(t *testing.T) {
	w := serve(t, pair, "")
	body := responses.Request("combo", false, "q")
	for coding, packed := range map[string]string{"gzip": gzipped(body), "zstd": zstdOf(t, body)} {
		w.equal(coding, w.send(responses.Path(), packed, "Content-Encoding", coding).StatusCode, http.StatusOK)
		w.equal("what went up", w.lastHit().Body+w.lastHit().Header.Get("Content-Encoding"), responses.Request("m", false, "q"))
	}
}
