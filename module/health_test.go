package module_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestToldToWait(t *testing.T) {
	inWorld(t, pair, func(w *world) {
		w.Set(script.InTurn(script.Always(limited("30")), script.Healthy), "a")
		w.ask(question{}).servedBy("b")
		w.load(pair + "; combo new c/m")
		time.Sleep(29 * time.Second)
		w.reply(limited("50"), "b")
		w.ask(question{}).failed(429, "all_targets_cooling_down").excluded("a/m:cooling_down")
		a := w.ask(question{}).failed(429, "all_targets_cooling_down").went("")
		w.equal("Retry-After", a.Header().Get("Retry-After"), "1")
		time.Sleep(time.Second)
		w.ask(question{}).servedBy("a")
	})
}

func TestSuspectGoesLastAndIsProbedByOne(t *testing.T) {
	for _, config := range []string{pair, "combo inner a/m; combo combo combo:inner b/m"} {
		inWorld(t, config, func(w *world) {
			w.reply(down, "a")
			w.winners(5, question{})
			w.equal("order", w.Order(), "abababbb")

			w.reply(down, "b")
			w.ask(question{})
			w.equal("a guess never refuses a request", w.Order(), "ba")

			w.Set(script.Healthy, "b")
			w.slow(time.Second, "a")
			time.Sleep(10 * time.Second)
			probe := w.start(question{})
			w.equal("beside the probe", w.winners(3, question{}), "bbb")
			probe.wait().servedBy("a")
			w.ask(question{}).servedBy("a")
		})
	}
}

func TestWhatHurtsHealth(t *testing.T) {
	cut := script.Stream(script.Say(chat.Text("hi")), script.Reset)
	for name, c := range map[string]struct {
		reply script.Reply
		state string
	}{
		"a cut after output": {cut, "suspect"}, "no credit": {noCredit, "suspect"}, "a hint": {limited("5"), "cooling_down"},
		"a rejection": {rejection, "available"}, "an overflow": {overflow, "available"}, "a refusal": {refused, "available"},
		"a lost hedge":             {hung, "available"},
		"too large for the minute": {script.Error(413, "rate_limit_exceeded", "").With("Retry-After", "5"), "available"},
	} {
		inWorld(t, "hedge_after 1s;"+pair, func(w *world) {
			w.reply(c.reply, "a")
			w.winners(3, question{stream: true})
			w.equal(name, w.handler.Snapshot()[0].Targets[0].State, c.state)
		})
	}
}

const pool = "provider a {; key second-key; key third-key; };"

// keys returns which of provider a's keys each hit used, and other providers by name.
func (w *world) keys() (used string) {
	for _, hit := range w.Hits() {
		key := map[string]string{"key-of-a": "1", "second-key": "2", "third-key": "3"}[strings.TrimPrefix(hit.Header.Get("Authorization"), "Bearer ")]
		if key == "" {
			key = hit.Provider
		}
		used += key
	}
	w.Order()
	return used
}

func TestKeyPools(t *testing.T) {
	inWorld(t, pool+"combo combo a/m a/other b/m", func(w *world) {
		w.winners(6, question{})
		w.equal("spread", w.keys(), "123123")

		w.Set(script.InTurn(script.Always(noCredit), script.Always(limited("60")), script.Healthy), "a")
		w.winners(3, question{})
		w.equal("the next key comes before the next target", w.keys(), "12333")

		w.reply(script.Error(401, "", "bad key third-key"), "a")
		w.reply(down, "b")
		a := w.ask(question{}).failed(502, "all_models_failed")
		w.equal("the suspect key comes last", w.keys(), "32b1")
		w.equal("positions", a.get("diagnostics.attemptOrder.#.key"), "[3,2,1]")
	})
}

func TestSlots(t *testing.T) {
	stream := question{stream: true}
	const limits = "provider a {; max_concurrent 1; queue 2 5s; }; provider b {; max_concurrent 1; queue 0 0; };"
	for _, config := range []string{pair, "combo inner a/m; combo combo combo:inner b/m"} {
		inWorld(t, limits+config, func(w *world) {
			w.Set(endless, "a", "b")
			onA, onB := w.start(stream), w.start(stream)
			w.equal("a full target is passed over", w.Order(), "ab")
			w.load(limits + config)

			first, second := w.start(stream), w.start(question{})
			w.equal("queue depth", w.handler.Snapshot()[0].Targets[0].Queued, 2)
			w.equal("a full queue refuses at once", w.ask(question{}).failed(503, "all_targets_skipped").took, time.Duration(0))

			onB.leave()
			onB.wait()
			w.equal("the first in line takes whichever frees", w.Order(), "b")
			second.wait().failed(503, "all_targets_skipped").excluded("a/m:saturated,b/m:saturated")
			w.equal("wait", second.took, 5*time.Second)

			for _, a := range []*answer{onA, first} {
				a.leave()
				a.wait()
			}
			w.equal("slots held", w.handler.SlotsHeld(), 0)
		})
	}
	inWorld(t, "combo combo a/m {; max_concurrent 1; }", func(w *world) {
		w.reply(limited("30").After(time.Second), "a")
		holder, waiter := w.start(question{}), w.start(question{})
		holder.wait()
		waiter.wait().failed(429, "all_targets_cooling_down").excluded("a/m:cooling_down")
	})
}

func TestAPanicFreesItsSlot(t *testing.T) {
	for _, config := range []string{"hedge_after 1s;" + pair, pair + " {; strategy fusion; }"} {
		inWorld(t, config, func(w *world) {
			w.reply(hung, "a")
			w.Set(func(*script.Hit) script.Reply { panic("in a transport") }, "b")
			a := w.ask(question{})
			w.equal("status and slots", []any{a.Code, a.receipt().Status, w.handler.SlotsHeld()}, "[500 500 0]")
		})
	}
}

func TestClientKeys(t *testing.T) {
	config := "client_key client-secret {; name team; max_concurrent 1; combos combo; }; client_key other; combo dear b/m;" + pair
	inWorld(t, config, func(w *world) {
		w.Set(endless, "a")
		held := w.start(question{stream: true})
		w.equal("client", w.ask(question{}).failed(429, "admission_lane_full").receipt().Client, "team")
		other := []string{"Authorization", "", "X-Api-Key", "other"}
		w.equal("client", w.ask(question{header: other}).servedBy("a").receipt().Client, "key-2")
		held.leave()
		held.wait()
		w.ask(question{}).servedBy("a")

		dear := chat.Request("dear", false, "q")
		w.equal("a combo that is not allowed", w.ask(question{body: dear}).get("error.message"), "The request's model is not served here. The combos are: combo")
		w.ask(question{body: dear, header: other}).servedBy("b")
	})
	inWorld(t, config, func(w *world) { // a client may ask again the moment it has the last event
		w.Set(func(h *script.Hit) script.Reply { return script.Healthy(h).Then(script.Hang) }, "a")
		first, second := w.start(question{stream: true}), w.start(question{stream: true})
		first.leave()
		w.equal("status", first.wait().servedBy("a").receipt().Status, 200)
		second.wait().servedBy("a")
	})
}

const rotating = "combo combo a/m b/m {; strategy round_robin;"

func session(name string) question { return question{header: []string{"X-Session-Id", name}} }

func TestPins(t *testing.T) {
	inWorld(t, "client_key client-secret; client_key other;"+rotating+"pin_sessions 1m; }", func(w *world) {
		otherClient := question{header: []string{"X-Session-Id", "one", "Authorization", "Bearer other"}}
		for i, q := range []question{session("one"), otherClient, {fields: []string{`"prompt_cache_key":"k"`}}, {}} {
			w.equal("a session stays, and new ones still spread", w.winners(2, q), []string{"aa", "bb"}[i%2])
		}
		longer := `"messages":[{"role":"user","content":"the question"},{"role":"assistant","content":"x"}]`
		w.ask(question{fields: []string{longer}}).servedBy("b")

		w.load("client_key client-secret; client_key other;" + rotating + "pin_sessions 1m; }")
		w.ask(otherClient).servedBy("b")
		time.Sleep(61 * time.Second)
		w.ask(otherClient).servedBy("a")
	})
	inWorld(t, "max_fails 99; combo inner a/m b/m {; pin_sessions; }; combo combo combo:inner", func(w *world) {
		w.Set(script.InTurn(script.Always(down), script.Healthy), "a")
		w.equal("it moves to whoever serves", w.winners(2, session("one")), "bb")
		w.reply(down, "a", "b")
		w.Order()
		w.winners(4, session("one"))
		w.equal("the third failure clears it", w.Order(), "bababaab")
	})
	inWorld(t, pool+"combo combo a/m {; pin_sessions; }", func(w *world) {
		w.winners(2, session("one"))
		w.winners(2, session("two"))
		w.equal("keys", w.keys(), "1122")
	})
}

func TestAResponseGoesHome(t *testing.T) {
	continued := question{protocol: responses, fields: []string{`"previous_response_id":"resp_1"`, someTools}}
	for _, config := range []string{pair, pair + " {; strategy fusion; }"} {
		inWorld(t, "max_fails 1;"+config, func(w *world) {
			w.Set(script.InTurn(script.Always(rejection), script.Healthy), "a")
			w.Set(script.InTurn(script.Healthy, script.Always(down), script.Healthy), "b")
			w.ask(question{protocol: responses, stream: true, fields: []string{someTools}}).servedBy("b")
			w.reply(rejection, "a")
			w.ask(continued).went("b/m:upstream_error a/m:request_rejected")
			w.ask(continued).went("b/m") // although it is suspect
		})
	}
}

func TestEncryptedReasoningStaysWithItsAccountOrIsDropped(t *testing.T) {
	inWorld(t, rotating+"}", func(w *world) {
		first := session("one")
		first.protocol = responses
		later := first
		later.body = `{"model":"combo","input":[{"role":"user"},{"type":"reasoning","encrypted_content":"x"},{"role":"user"}]}`
		w.equal("without it", w.winners(2, first), "ab")
		w.equal("with it", w.winners(3, later), "bbb")

		w.reply(limited("60"), "b")
		w.Set(script.InTurn(script.Always(script.Error(400, "invalid_encrypted_content", "")), script.Healthy), "a")
		w.ask(later).servedBy("a").went("b/m:rate_limited a/m:request_rejected a/m")
		w.equal("the second try", w.lastHit().Body, `{"model":"m","input":[{"role":"user"},{"role":"user"}]}`)
	})
}
