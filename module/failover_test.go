package module_test

import (
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/script"
)

const pair = "combo combo a/m b/m"

func TestBytesPassThroughUnchanged(t *testing.T) {
	inWorld(t, "combo combo a/org/m:free", func(w *world) {
		for _, p := range script.Protocols {
			for _, stream := range []bool{true, false} {
				body := " " + strings.ReplaceAll(p.Request("combo", stream, "caf\u00e9", `"x":1.0e0`), ",", " ,\r\n")
				a := w.ask(question{protocol: p, stream: stream, body: "\ufeff" + body, path: "/?beta=true"})
				w.equal("request", w.lastHit().Body, strings.Replace(body, "combo", "org/m:free", 1))
				w.equal("URI", w.lastHit().URI, "/a"+p.Path()+"?beta=true")
				w.equal("answer", a.Body, script.Healthy(w.lastHit()).Body())
			}
		}
	})
}

func TestRetries(t *testing.T) {
	for name, c := range map[string]struct {
		reply script.Reply
		order string
	}{
		"500": {down, "aaab"}, "no response": {script.Dead, "aaab"}, "a cut": {script.JSON(200, "{").Then(script.Reset), "aaab"},
		"a short hint": {limited("1"), "aaab"}, "a long hint": {limited("2"), "ab"}, "529": {script.Error(529, "", ""), "ab"},
		"quota": {noCredit, "ab"}, "a rejection": {rejection, "ab"}, "empty": {script.JSON(200, chat.Whole("")), "ab"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "max_fails 1; retries 2; retry_delay 1s;"+pair, func(w *world) {
				w.reply(c.reply, "a")
				a := w.ask(question{}).servedBy("b")
				w.equal("order", w.Order(), c.order)
				if waited := a.took >= 3*time.Second && a.took <= 3750*time.Millisecond; waited != (len(c.order) > 2) {
					w.Errorf("it took %v", a.took)
				}
			})
		})
	}
}

func TestSpentProvidersAreExcluded(t *testing.T) {
	for _, c := range []struct {
		reply           script.Reply
		order, excluded string
	}{
		{noCredit, "ab", "a:exhausted"},
		{script.Error(401, "", ""), "ab", "a:auth_failed"},
		{script.Error(403, "", ""), "aab", "a/one:auth_failed"},
	} {
		inWorld(t, "combo combo a/one a/two a/one b/m", func(w *world) {
			w.reply(c.reply, "a")
			w.reply(down, "b")
			w.ask(question{}).failed(502, "all_models_failed").excluded(c.excluded)
			w.equal("order", w.Order(), c.order)
		})
	}
}

func TestEditsStayWithTheirTarget(t *testing.T) {
	config := "combo inner {; target a/m {; set x.y `[1]`; set z \"text\"; }; target b/m; };" +
		"combo combo {; target combo:inner {; unset user; set z 1; }; target c/m; }"
	inWorld(t, config, func(w *world) {
		w.reply(down, "a", "b")
		w.ask(question{body: `{"model":"combo","user":"u"}`}).servedBy("c")
		for i, want := range []string{`{"model":"m","z":"text","x":{"y":[1]}}`, `{"model":"m","z":1}`, `{"model":"m","user":"u"}`} {
			w.equal("body", w.Hits()[i].Body, want)
		}
	})
}

func TestStall(t *testing.T) {
	keepAlives := script.Stream(script.Say(responses.Opening()))
	for range 100 {
		keepAlives = keepAlives.Then(script.Pause(7*time.Second), script.Say(script.Event("keepalive")))
	}
	for _, reply := range []script.Reply{hung, script.Stream(script.Hang), keepAlives} {
		inWorld(t, pair, func(w *world) {
			w.reply(reply, "a")
			a := w.ask(question{protocol: responses, stream: true}).servedBy("b").went("a/m:upstream_stall_timeout b/m")
			w.equal("time", a.took, 3*time.Minute)
		})
	}
	inWorld(t, "hedge_after off; stall_timeout 1s;"+pair, func(w *world) {
		w.slow(5*time.Minute, "a")
		w.ask(question{}).servedBy("a")
		w.reply(script.JSON(200, "\n").Then(script.Hang), "a")
		w.ask(question{}).went("a/m:upstream_stall_timeout b/m")
		w.reply(script.JSON(503, "{").Then(script.Hang), "a")
		w.equal("time for an endless error", w.ask(question{}).went("a/m:upstream_error b/m").took, 2*time.Second)
	})
}

func TestThinkingIsNeitherHedgedNorDropped(t *testing.T) {
	for _, client := range script.Protocols {
		for _, upstream := range []script.Protocol{responses, messages} {
			config := "provider a {; protocol " + string(upstream) + "; }; hedge_after 1s; stall_timeout 10s; combo inner a/m; combo combo combo:inner b/m"
			inWorld(t, config, func(w *world) {
				w.reply(script.Stream(script.Say(upstream.Opening(), upstream.Thinking()), script.Hang), "a")
				a := w.ask(question{protocol: client, stream: true}).went("combo:inner a/m:upstream_stall_timeout")
				w.equal("commit and end", []time.Duration{a.first, a.took}, "[10s 20s]")
				w.equal("errors", client.Read(true, a.Body.String()).Errors, "[upstream_stall_timeout]")
			})
		}
	}
}

func TestAStreamEndsSoonAfterItsLastEvent(t *testing.T) {
	for _, p := range script.Protocols {
		whole := p.Answer(true, "answer from a").Body()
		for _, body := range []string{whole, strings.TrimSpace(whole)} {
			inWorld(t, pair, func(w *world) {
				w.reply(script.Stream(script.Say(body), script.Hang), "a")
				a := w.ask(question{protocol: p, stream: true}).servedBy("a")
				w.equal("body", a.Body, body)
				w.equal("time and status", []any{a.took, a.receipt().Status}, "[1s 200]")
			})
		}
	}
}

func TestHedging(t *testing.T) {
	const trio = "hedge_after 1s; combo combo a/m b/m c/m"
	inWorld(t, pair, func(w *world) { // a hung whole request, by default
		w.reply(hung, "a")
		w.equal("time", w.ask(question{}).servedBy("b").went("a/m:hedge_lost b/m").took, 3*time.Minute)
		w.equal("a was cancelled", w.Hits()[0].Cancelled.Load(), true)
	})
	inWorld(t, trio, func(w *world) { // the slow one may still win
		w.slow(5*time.Second, "a")
		w.reply(down, "b")
		w.reply(hung, "c")
		w.ask(question{stream: true}).servedBy("a").went("a/m b/m:upstream_error c/m:hedge_lost")
	})
	inWorld(t, trio, func(w *world) { // a late failure starts nothing beside the hedge
		w.reply(down.After(1500*time.Millisecond), "a")
		w.slow(900*time.Millisecond, "b")
		w.ask(question{}).servedBy("b").went("a/m:upstream_error b/m")
	})
	inWorld(t, "max_attempts 1;"+trio, func(w *world) { // a refused hedge ends nothing
		w.slow(time.Minute, "a")
		w.ask(question{}).servedBy("a").went("a/m")
	})
	inWorld(t, trio, func(w *world) { // half an error is no ground for a verdict
		w.reply(script.JSON(400, `{"error":`).Then(script.Hang), "a")
		w.ask(question{}).servedBy("b").went("a/m:hedge_lost b/m")
	})
	inWorld(t, trio, func(w *world) { // a policy refusal stops them all
		w.reply(hung, "a")
		w.reply(refused, "b")
		w.ask(question{}).failed(400, "request_rejected").went("a/m:cancelled b/m:content_policy")
	})
}

func TestTimeouts(t *testing.T) {
	inWorld(t, "timeout 5s;"+pair, func(w *world) {
		w.reply(hung, "a")
		w.equal("time", w.ask(question{}).failed(504, "combo_timeout").went("a/m:cancelled").took, 5*time.Second)

		w.reply(script.Stream(script.Say(chat.Text("answer from a")), script.Pause(time.Minute), script.Say(script.Done)), "a")
		w.ask(question{stream: true}).servedBy("a")
	})
	inWorld(t, "combo inner a/m {; timeout 2s; }; combo combo combo:inner b/m", func(w *world) {
		w.reply(hung, "a")
		w.ask(question{}).servedBy("b").went("combo:inner a/m:cancelled b/m")
		w.reply(down, "b")
		w.ask(question{}).failed(502, "all_models_failed")
	})
}

func TestLeavingCancelsEverythingAndHurtsNobody(t *testing.T) {
	for _, reply := range []script.Script{script.Always(hung), endless} {
		inWorld(t, "max_fails 1;"+pair, func(w *world) {
			w.Set(script.InTurn(reply, script.Healthy), "a")
			a := w.start(question{stream: true})
			a.leave()
			w.equal("status", a.wait().went("a/m:cancelled").receipt().Status, 499)
			w.equal("a was cancelled", w.lastHit().Cancelled.Load(), true)
			w.ask(question{}).servedBy("a")
		})
	}
}

func TestASlowReaderSlowsItsUpstreamAndIsNoStall(t *testing.T) {
	inWorld(t, "stall_timeout 1s;"+pair, func(w *world) {
		const events = 1000
		reply := script.Stream()
		for range events {
			reply = reply.Then(script.Say(chat.Text(strings.Repeat("x", 10000))))
		}
		w.reply(reply.Then(script.Say(script.Done)), "a")
		reading := make(chan struct{})
		before := liveBytes()
		a := w.start(question{stream: true, reading: reading})
		time.Sleep(time.Hour)
		if held := liveBytes() - before; held > 1<<20 {
			w.Errorf("%d bytes are held for a client that reads nothing", held)
		}
		close(reading)
		w.equal("text", len(chat.Read(true, a.wait().Body.String()).Text), events*10000)
		a.went("a/m")
	})
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestTheRequestIsHeldOnceAndDroppedAtCommit(t *testing.T) {
	const size = 8 << 20
	for _, speaks := range script.Protocols {
		inWorld(t, "hedge_after 1s; provider c {; protocol "+string(speaks)+"; }; combo combo a/m b/m c/m", func(w *world) {
			w.Forgetful = true
			forget := func(s script.Script) script.Script {
				return func(h *script.Hit) script.Reply {
					defer func() { h.Body = "" }()
					return s(h)
				}
			}
			w.Set(forget(script.Always(hung)), "a", "b")
			w.Set(forget(endless), "c")
			body := chat.Request("combo", true, strings.Repeat("x", size))
			before := liveBytes()
			a := w.start(question{stream: true, body: body})
			defer a.wait()
			defer a.leave()

			time.Sleep(1500 * time.Millisecond)
			w.equal("copies during two attempts", (liveBytes()-before+size/2)/size, 1)
			time.Sleep(time.Second)
			w.equal("copies after commit", (liveBytes()-before+size/2)/size, 0)
		})
	}
}

// roundTripper is a transport in a function.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestABodyThatIsStillBeingSentIsNotReused(t *testing.T) {
	inWorld(t, pair, func(w *world) {
		var unread []io.Reader
		w.handler.UseTransport(roundTripper(func(r *http.Request) (*http.Response, error) {
			unread = append(unread, r.Body)
			return &http.Response{StatusCode: 200, Body: io.NopCloser(strings.NewReader(chat.Whole("early")))}, nil
		}))
		for i := range 20 {
			w.ask(question{body: chat.Request("combo", false, strconv.Itoa(i))})
		}
		for i, r := range unread {
			body, _ := io.ReadAll(r)
			w.equal("the body, read late", string(body), chat.Request("m", false, strconv.Itoa(i)))
		}
	})
}

func TestCountTokens(t *testing.T) {
	config := "max_fails 1; provider c {; protocol chat; };" +
		"combo combo {; strategy round_robin; target a/m; target b/m {; set temperature 1; }; target c/m; }"
	inWorld(t, config, func(w *world) {
		count := question{protocol: messages, path: "/count_tokens", stream: true}
		w.reply(script.Error(404, "", ""), "a")
		w.reply(script.JSON(200, `{"input_tokens":12}`), "b")
		w.equal("count", w.ask(count).Body, `{"input_tokens":12}`)
		w.equal("request", []any{w.lastHit().URI, w.lastHit().Get("temperature").Exists()}, "[/b/v1/messages/count_tokens false]")

		w.reply(script.JSON(200, "<html>"), "b")
		w.ask(count).failed(502, "all_models_failed")

		w.reply(script.Error(404, "", ""), "b")
		a := w.ask(count)
		w.equal("when nobody counts", []any{a.Code, a.get("error.type"), a.get("diagnostics").Exists()}, "[404 not_found_error false]")
		w.equal("order", w.Order(), "ababab")

		w.Set(script.Healthy, "a", "b")
		w.equal("health and strategy are as they were", w.winners(2, question{}), "ab")
	})
}

func TestRequestsThatAreRefused(t *testing.T) {
	inWorld(t, "max_body 1KiB;"+pair, func(w *world) {
		for _, c := range []struct {
			q    question
			want string
		}{
			{question{body: `{"model":"combo","Model":"dear"}`}, "400 duplicate_model"},
			{question{body: `{"model":"dear","m\u006fdel":"combo"}`}, "400 duplicate_model"},
			{question{body: `{"model":"combo","stream":"true"}`}, "400 invalid_type"},
			{question{body: `{"model":"com`}, "400 invalid_json"},
			{question{body: `[]`}, "400 invalid_json"},
			{question{body: `{"MODEL":"combo"}`}, "404 model_not_found"},
			{question{body: strings.Repeat(" ", 1025)}, "413 request_too_large"},
			{question{header: []string{"Content-Encoding", "br"}}, "415 unsupported_encoding"},
			{question{header: []string{"Content-Encoding", "gzip"}}, "400 invalid_json"},
			{question{header: []string{"Authorization", "Bearer client-secre"}}, "401 invalid_api_key"},
			{question{path: "/nothing"}, "404 not_found"},
		} {
			a := w.ask(c.q)
			w.equal(a.Body.String(), []any{a.Code, a.get("error.code")}, "["+c.want+"]")
		}
		w.equal("hits", w.Order(), "")
	})
}
