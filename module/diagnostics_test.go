package module_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestTerminalReasons(t *testing.T) {
	spent := script.JSON(200, `{"choices":[{"message":{},"finish_reason":"length"}],`+
		`"usage":{"completion_tokens":900,"completion_tokens_details":{"reasoning_tokens":890}}}`)
	for _, c := range []struct {
		a, b                 script.Reply
		status               int
		reason, action, code string
		header, value        string
	}{
		{down, spent, 503, "reasoning_budget_exhausted", "switch-combo", "reasoning_budget_exhausted", "", ""},
		{overflow, overflow, 400, "context_length_exceeded", "switch-combo", "context_length_exceeded", "", ""},
		{rejection, overflow, 400, "request_rejected", "", "bad_thing", "", ""},
		{script.Error(422, "", "no"), rejection, 422, "request_rejected", "", "", "", ""},
		{down, script.Error(200, "cyber_policy", "no"), 400, "request_rejected", "", "cyber_policy", "", ""},
		{noCredit, noCredit, 429, "quota_exhausted", "switch-combo", "insufficient_quota", "X-Should-Retry", "false"},
		{limited("90"), limited("7"), 429, "all_targets_cooling_down", "wait", "rate_limit_exceeded", "Retry-After", "7"},
		{noCredit, limited("9000"), 429, "all_targets_cooling_down", "wait", "rate_limit_exceeded", "Retry-After", "60"},
		{noCredit, limited("9000"), 429, "all_targets_cooling_down", "wait", "rate_limit_exceeded", "X-Omniroute-Retry-After-Seconds", "3600"},
		{limited("7"), rejection, 502, "all_models_failed", "retry", "all_models_failed", "Retry-After", ""},
	} {
		inWorld(t, pair, func(w *world) {
			w.reply(c.a, "a")
			w.reply(c.b, "b")
			a := w.ask(question{}).failed(c.status, c.reason)
			w.equal(c.reason, []any{a.get("recovery_hint.action"), a.get("error.code"), a.Header().Get(c.header)}, []string{c.action, c.code, c.value})
		})
	}
}

func TestTheBodyOfATerminalFailure(t *testing.T) {
	config := "combo inner a/two b/m c/m; combo combo a/one combo:inner {; max_attempts 3; }"
	const hint = `{"action":"retry","next_step":"The combo used all its attempts. Wait, then send the request again.","retry_after_seconds":30}`
	const rest = `"diagnostics":{"poolSize":2,"attempted":4,"excluded":[{"provider":"a","reason":"exhausted"}],"attemptOrder":[` +
		`{"provider":"a","model":"a/one","status":429,"reason":"quota_exhausted","durationMs":41},{"provider":"combo-ref","model":"combo:inner"},` +
		`{"provider":"b","model":"b/m","status":502,"reason":"connect_failed","durationMs":0}],` +
		`"terminalReason":"max_attempts_exceeded","recovery":` + hint + `},"recovery_hint":` + hint + "}\n"
	for p, head := range map[script.Protocol]string{
		chat:     `{"error":{"message":"Maximum combo retry limit reached","type":"server_error","code":"service_unavailable"},`,
		messages: `{"type":"error","error":{"message":"Maximum combo retry limit reached","type":"overloaded_error","code":"service_unavailable"},`,
	} {
		inWorld(t, config, func(w *world) {
			w.reply(noCredit.After(41*time.Millisecond), "a")
			w.reply(script.Dead, "b")
			w.equal("body", w.ask(question{protocol: p}).failed(503, "max_attempts_exceeded").Body, head+rest)
		})
	}
}

func TestOnlyRejectionsKeepUpstreamWords(t *testing.T) {
	inWorld(t, "combo auto c/m;"+pair, func(w *world) {
		w.reply(script.Error(400, "", "bad role, key key-of-a"), "a", "b")
		w.equal("a rejection", w.ask(question{}).get("error.message"), "bad role, key [redacted]")

		w.reply(script.Error(500, "", "key-of-b cannot read the question"), "b")
		a := w.ask(question{}).failed(502, "all_models_failed")
		w.equal("message", a.get("error.message"), "Every target failed: a/m (400 request_rejected), b/m (500 upstream_error)")
		w.equal("action", a.get("recovery_hint.action"), "try-auto")
		w.equal("the receipt's words", a.receipt().Attempts[1].Message, "[redacted] cannot read [redacted]")
	})
}

func TestDiagnosticsAreClamped(t *testing.T) {
	var failing, lacking strings.Builder
	for i := range 70 {
		fmt.Fprintf(&failing, " a/模型%s%d", strings.Repeat("x", 200), i)
		fmt.Fprintf(&lacking, " b/é%d", i)
	}
	inWorld(t, "max_attempts 100; combo combo b/m"+lacking.String()+failing.String(), func(w *world) {
		w.reply(down, "a")
		w.reply(script.Error(429, "insufficient_quota", "").With("Retry-After", "7200"), "b")
		w.ask(question{})
		a := w.ask(question{}).failed(502, "all_models_failed")
		model, header := a.get("diagnostics.attemptOrder.0.model").Str, a.Header().Get("X-Omniroute-Combo-Excluded")
		w.equal("lists", []any{a.get("diagnostics.attempted"), a.get("diagnostics.attemptOrder.#"), a.get("diagnostics.excluded.#")}, "[70 64 64]")
		w.equal("the receipt's list", len(a.receipt().Attempts), 70)
		w.equal("model", []any{utf8.RuneCountInString(model), model[:8]}, "[96 a/模型]")
		if len(header) > 900 || !strings.HasPrefix(header, "b/m:cooling_down,b/?0:cooling_down,") || !strings.HasSuffix(header, ":cooling_down") {
			w.Errorf("the excluded header is %q", header)
		}
	})
}

func TestModelFacts(t *testing.T) {
	config := "provider a {; model m {; lacks vision tools; reasoning_buffer; }; };" +
		"provider b {; model m {; context_window 1000; reasoning_buffer; max_output_tokens 4500; }; };"
	image := `"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + strings.Repeat("A", 99999) + `"}}]}]`
	long := `"messages":[{"role":"user","content":"` + strings.Repeat("word ", 2000) + `"}]`
	tools := `"tools":[{"type":"function"}]`
	inWorld(t, config+pair, func(w *world) {
		w.ask(question{fields: []string{image}}).servedBy("b")
		w.ask(question{fields: []string{long, tools}}).failed(400, "capability_mismatch").excluded("a/m:tools,b/m:context_window")

		w.reply(limited("9"), "b")
		for range 2 {
			w.ask(question{fields: []string{tools}}).failed(429, "all_targets_cooling_down")
		}
	})
	inWorld(t, config+"max_fails 9; combo combo a/m b/m c/m", func(w *world) {
		w.reply(down, "a", "b")
		for limit, want := range map[string]string{"4000": "[6000 4500 4000]", "256": "[1256 1256 256]", "255": "[255 255 255]"} {
			w.Order()
			w.ask(question{fields: []string{`"max_tokens":` + limit}})
			hits := w.Hits()
			w.equal("limits", []any{hits[0].Get("max_tokens"), hits[1].Get("max_tokens"), hits[2].Get("max_tokens")}, want)
		}
	})
}

func TestTranslatedAttempts(t *testing.T) {
	config := "provider a {; protocol messages; model m {; max_output_tokens 777; }; }; combo combo {; target a/m {; set top_k 3; }; }"
	inWorld(t, config, func(w *world) {
		a := w.ask(question{path: "?x=1", fields: []string{`"seed":1`}, header: []string{"OpenAI-Beta", "x"}}).servedBy("a")
		hit := w.lastHit()
		w.equal("request", []any{hit.URI, hit.Get("max_tokens"), hit.Get("top_k")}, "[/a/v1/messages 777 3]")
		w.equal("headers", hit.Header, "map[Anthropic-Version:[2023-06-01] Content-Type:[application/json] X-Api-Key:[key-of-a]]")
		w.equal("left out", a.receipt().Attempts[0].LeftOut, "[seed]")

		w.ask(question{fields: []string{`"n":2`}}).failed(400, "capability_mismatch").excluded("a/m:untranslatable")

		w.reply(script.Stream(script.Say(messages.Preamble(), messages.Text("half"), messages.Failure("vendor", "no"))), "a")
		w.equal("an upstream's error", chat.Read(true, w.ask(question{stream: true}).Body.String()), "{half false [vendor]}")
	})
}

func TestPresets(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", " key-from-env\r\n")
	config := "provider anthropic; provider groq {; key own-key; protocol responses; }; provider openai http://upstream.test/own/;" +
		"combo combo anthropic/m groq/m openai/m"
	inWorld(t, config, func(w *world) { // whose transport dials nothing
		w.reply(down, "v1", "openai")
		w.ask(question{}).servedBy("own")
		var got []string
		for _, hit := range w.Hits() {
			got = append(got, hit.URI+" "+hit.Header.Get("X-Api-Key")+hit.Header.Get("Authorization"))
		}
		w.equal("attempts", got, "[/v1/messages key-from-env /openai/v1/responses Bearer own-key /own/chat/completions ]")
	})
}

func TestMistakesThatShowAtProvisioning(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for config, want := range map[string]string{
		"provider a {; key {env.COMBO_UNSET}; }":                  `provider "a": key 2: {env.COMBO_UNSET} is not set`,
		"provider a {; header_up X-Key {file./no/such/file}; }":   "{file./no/such/file} is not set",
		"provider a {; key key-of-a; }":                           "key 2: it is a duplicate",
		"provider a {; transport http {; tls; }; }":               "its URL is not https",
		"provider e {env.SECRET}":                                 "its URL must be http:// or https://",
		"client_key {env.SECRET}; client_key hunter2":             "client_key 2: it is a duplicate",
		"client_key {env.SECRET":                                  "only {env.*} and {file.*} placeholders",
		"client_key {SECRET}":                                     "only {env.*} and {file.*} placeholders",
		"client_key $SECRET":                                      "only {env.*} and {file.*} placeholders",
		"state redis redis://:{env.SECRET}@host:port":             "state redis: its URL must look like",
		"combo x a/m {; strategy cost_optimized; }":               "no target has a price",
		"combo x a/m {; strategy context_optimized; }":            "no target has a context_window",
		"state redis redis://127.0.0.1:1 {; ca_file /dev/null; }": "ca_file does nothing without a rediss:// URL",
	} {
		if _, _, err := provision(config + ";" + pair); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}

func TestJSONConfig(t *testing.T) {
	const config = `{"allow_anonymous":true,"providers":[{"name":"a","next":true}],"combos":[{"name":"x","targets":[{"target":"a/m"}],%s}]}`
	for option, want := range map[string]string{
		`"strategy":{"name":"round-robin","sticky":2},"timeout":"5s"`: "",
		`"strategy":{"name":"round_robin","sticky":-1}`:               "sticky must be at least 1",
		`"strategy":{"name":"priority","sticky":2}`:                   `unknown field "sticky"`,
		`"strategy":{"name":"fastest"}`:                               `unknown strategy "fastest"`,
		`"retries":-1`:                                                `combo "x": retries must not be negative`,
		`"retrys":1`:                                                  `unknown field "retrys"`,
	} {
		_, unload, err := provisionJSON(fmt.Sprintf(config, option))
		if err == nil {
			unload()
		}
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", option, err, want)
		}
	}
}
