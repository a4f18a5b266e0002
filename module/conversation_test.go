package module_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const (
	chatOnly = "provider a {; protocol chat; }; combo combo a/m"

	// holderAndOther has a provider that stores responses, and one that cannot.
	holderAndOther = "provider a {; protocol responses; }; provider b {; protocol messages; }; combo combo a/m b/m"

	// keepsNothing leaves a continuation with only its holder.
	keepsNothing = "keep_responses off;"

	withOtherClient = "client_key " + harness.ClientKey + "; client_key other-secret;"
)

var asOtherClient = []string{"Authorization", "Bearer other-secret"}

// opens is the first turn of a conversation.
func opens(fields ...string) question {
	return question{Protocol: script.Responses, Prompt: "first-question", Fields: fields}
}

// goesOnFrom is a turn that continues the response of that id.
func goesOnFrom(id, prompt string) question {
	return question{Protocol: script.Responses, Prompt: prompt, Fields: []string{`"previous_response_id":"` + id + `"`}}
}

// refersTo is a turn that has the first question, references to those items, and a second question.
func refersTo(ids ...string) question {
	input := `{"role":"user","content":"first-question"},`
	for _, id := range ids {
		input += `{"type":"item_reference","id":"` + id + `"},`
	}
	return question{Protocol: script.Responses, Body: `{"model":"combo","input":[` + input + `{"role":"user","content":"second-question"}]}`}
}

// sentInOrder checks that the latest request to a provider has each text once, in that order.
func sentInOrder(w *world, texts ...string) {
	w.Helper()
	body, last := w.LastHit().Body, -1
	for _, text := range texts {
		at := strings.Index(body, text)
		if at <= last || strings.Count(body, text) != 1 {
			w.Fatalf("%q is missing, repeated or out of order in %s", text, body)
		}
		last = at
	}
}

func notFound(w *world, a *harness.Answer) {
	w.Helper()
	w.Equal("status and code", fmt.Sprint(a.Status, " ", a.Get("error.code").Str), "404 previous_response_not_found")
}

// numbered is a provider that gives each response an id of its own.
func numbered() script.Script {
	var count atomic.Int64
	return func(h *script.Hit) script.Reply {
		said := script.Said{ID: fmt.Sprint(h.Provider, count.Add(1)), Text: "answer from " + h.Provider}
		if h.Get("stream").Bool() {
			return script.Stream(script.Say(h.Protocol().Events(said)...))
		}
		item := `{"type":"message","role":"assistant","id":"msg_` + said.ID + `","content":[{"type":"output_text","text":"` + said.Text + `"}]}`
		return script.JSON(200, `{"id":"resp_`+said.ID+`","object":"response","status":"completed","output":[`+item+`]}`)
	}
}

func TestTranslatedConversationIsContinued(t *testing.T) {
	harness.InMemory(t, chatOnly, func(w *world) {
		first := w.Ask(opens(`"instructions":"old-instructions"`))
		w.Equal("store", first.Get("store").Raw, "true")
		id := first.Get("id").Str

		w.Load(chatOnly + "; combo new b/m")
		second := w.Ask(goesOnFrom(id, "second-question")).ServedBy("a")
		sentInOrder(w, "first-question", "answer from a", "second-question")
		w.Lacks(w.LastHit().Body, "old-instructions")
		w.Equal("previous_response_id", second.Get("previous_response_id").Str, id)

		w.Ask(goesOnFrom(id, "forked-question")).ServedBy("a")
		w.Lacks(w.LastHit().Body, "second-question")
		w.Lacks(w.Logged(), id, "first-question")

		time.Sleep(25 * time.Hour)
		notFound(w, w.Ask(goesOnFrom(id, "late")))
	})
}

func TestHolderIsAskedFirstAndThenAnyTarget(t *testing.T) {
	lost := script.Error(400, "previous_response_not_found", "Previous response with id 'resp_a1' not found.")
	for name, c := range map[string]struct {
		holder script.Script
		order  string
	}{
		"it is down":      {script.Always(script.Down), "ab"},
		"it hangs":        {script.Always(script.Hung), "ab"},
		"it is limited":   {script.Always(script.Limited("30")), "ab"},
		"it has lost it":  {script.InTurn(script.Always(lost), script.Healthy), "aa"},
		"it refuses both": {script.Always(script.Rejection), "aab"},
	} {
		t.Run(name, func(t *testing.T) {
			harness.InMemory(t, holderAndOther, func(w *world) {
				w.Set(numbered(), "a")
				w.Ask(opens())
				w.Order()
				w.Set(c.holder, "a")
				w.Ask(goesOnFrom("resp_a1", "second-question")).ServedBy(c.order[len(c.order)-1:])

				short := w.Hits()[0]
				w.Equal("what the holder is sent", short.Get("previous_response_id").Str, "resp_a1")
				w.Lacks(short.Body, "first-question")
				sentInOrder(w, "first-question", "answer from a", "second-question")
				w.Lacks(w.LastHit().Body, "previous_response_id")
				w.Equal("order", w.Order(), c.order)
				w.Lacks(w.Logged(), "resp_a1")
			})
		})
	}
}

func TestUnwellHolderIsPassedOver(t *testing.T) {
	harness.InMemory(t, "max_fails 1;"+holderAndOther, func(w *world) {
		id := w.Ask(opens()).Get("id").Str
		w.Reply(script.Down, "a")
		w.Ask(question{})
		w.Ask(goesOnFrom(id, "second-question")).Went("b/m")
	})
}

func TestAnotherKeyOfTheHoldersProviderGetsTheWholeConversation(t *testing.T) {
	harness.InMemory(t, "provider b {; key key-one; key key-two; }; combo combo b/m", func(w *world) {
		id := w.Ask(opens()).Get("id").Str
		holder := w.LastHit().Header.Get("Authorization")
		w.Set(script.InTurn(script.Always(script.NoCredit), script.Healthy), "b")
		w.Ask(goesOnFrom(id, "second-question")).ServedBy("b")
		w.Equal("the first key asked", w.Hits()[1].Header.Get("Authorization"), holder)
		w.Lacks(w.LastHit().Header.Get("Authorization"), holder)
		sentInOrder(w, "first-question", "answer from b", "second-question")
	})
}

func TestContinuationWaitsForItsFullHolder(t *testing.T) {
	config := "provider a {; max_concurrent 1; }; combo combo a/m b/m"
	for busy, want := range map[time.Duration]string{10 * time.Second: "a", time.Minute: "b"} {
		harness.InMemory(t, config, func(w *world) {
			id := w.Ask(opens()).Get("id").Str
			w.Slow(busy, "a")
			other := w.Start(question{})
			w.Ask(goesOnFrom(id, "second-question")).ServedBy(want)
			w.Equal("it is sent the id", w.LastHit().Get("previous_response_id").Exists(), want == "a")
			other.Wait()
		})
	}
}

func TestContinuationIsTakenOverWithItsHistory(t *testing.T) {
	harness.InMemory(t, holderAndOther, func(w *world) {
		w.Set(numbered(), "a")
		w.Ask(opens())
		events := script.Responses.Events(script.Said{ID: "cut", Thought: "let me think about it"})
		w.Reply(script.Stream(script.Say(events[:5]...), script.Pause(time.Second), script.Reset), "a")
		q := goesOnFrom("resp_a1", "second-question")
		q.Stream = true
		w.Equal("text", w.Ask(q).Read().Text, "answer from b")
		sentInOrder(w, "first-question", "answer from a", "second-question")

		// The client saw this id first.
		w.Reply(script.Down, "a")
		w.Ask(goesOnFrom("resp_cut", "third-question")).ServedBy("b")
		sentInOrder(w, "first-question", "answer from a", "second-question", "answer from b", "third-question")
	})
}

func TestAProviderThatSaysItStoredNothingGetsTheWholeConversation(t *testing.T) {
	harness.InMemory(t, holderAndOther, func(w *world) {
		w.Set(script.InTurn(script.Always(script.JSON(200, script.Response("completed", script.TextItem, `"store":false`))), script.Healthy), "a")
		w.Ask(goesOnFrom(w.Ask(opens()).Get("id").Str, "second-question")).ServedBy("a")
		sentInOrder(w, "first-question", "look", "second-question")
	})
}

func TestPipelineIsContinuedWithTheClientsConversation(t *testing.T) {
	harness.InMemory(t, "combo combo a/m b/m {; strategy pipeline; }", func(w *world) {
		id := w.Ask(opens()).Get("id").Str
		w.Order()
		w.Ask(goesOnFrom(id, "second-question")).ServedBy("b")
		w.Has(w.Hits()[0].Body, "first-question", "answer from b", "second-question")
		w.Lacks(w.Hits()[0].Body+w.LastHit().Body, "previous_response_id")
	})
}

func TestWhatIsNotKeptIsNotFound(t *testing.T) {
	for name, c := range map[string]struct {
		config string
		fields []string
	}{
		"store false":     {chatOnly, []string{`"store":false`}},
		"off":             {"keep_responses off;" + chatOnly, nil},
		"set store false": {"provider a {; protocol chat; }; combo combo {; target a/m {; set store false; }; }", nil},
	} {
		t.Run(name, func(t *testing.T) {
			harness.InMemory(t, c.config, func(w *world) {
				first := w.Ask(opens(c.fields...))
				w.Equal("store", first.Get("store").Raw, "false")
				notFound(w, w.Ask(goesOnFrom(first.Get("id").Str, "second-question")))
				w.Equal("GET", w.Get("/v1/responses/"+first.Get("id").Str).Status, 404)
				w.Equal("order", w.Order(), "a")
			})
		})
	}
}

func TestUnknownResponseIsPassedOn(t *testing.T) {
	harness.InMemory(t, holderAndOther, func(w *world) {
		w.Set(numbered(), "a")
		w.Ask(goesOnFrom("resp_elsewhere", "second-question")).ServedBy("a")

		// We have only the end of that conversation, so no other target may be sent it.
		w.Reply(script.Down, "a")
		w.Ask(goesOnFrom("resp_a1", "third-question")).Failed(502, "all_models_failed")

		w.Reply(script.Error(400, "previous_response_not_found", "Previous response not found."), "a")
		w.Ask(goesOnFrom("resp_unknown", "hello")).Failed(404, "previous_response_not_found")
		w.Reply(script.Rejection, "a")
		w.Ask(goesOnFrom("resp_unknown", "hello")).Failed(400, "request_rejected")
		w.Equal("order", w.Order(), "aaaa")
	})
}

func TestItemReferencesAreResolved(t *testing.T) {
	harness.InMemory(t, withOtherClient+holderAndOther, func(w *world) {
		stored := `{"type":"reasoning","id":"rs_1","summary":[]}`
		w.Set(script.InTurn(script.Always(script.JSON(200, script.Output(stored, script.TextItem))), script.Always(script.Down)), "a")
		w.Ask(opens())
		w.Ask(refersTo("rs_1", "msg_1")).ServedBy("b")
		w.Equal("what the holder is sent", w.Hits()[1].Get("input.#.id").Raw, `["rs_1","msg_1"]`)
		sentInOrder(w, "first-question", "look", "second-question")

		w.Order()
		other := refersTo("msg_1")
		other.Header = asOtherClient
		itemNotFound(w, w.Ask(other))
	})
}

func TestHistoryCountsTowardMaxBody(t *testing.T) {
	harness.InMemory(t, "max_body 10KB;"+chatOnly, func(w *world) {
		w.Set(func(h *script.Hit) script.Reply { return h.Answer(strings.Repeat("x", 4000)) }, "a")
		first := w.Ask(opens())
		item := first.Get("output.0.id").Str
		w.Equal("references", w.Ask(refersTo(item, item, item)).Status, 413)
		w.Equal("continuation", w.Ask(goesOnFrom(first.Get("id").Str, strings.Repeat("y", 7000))).Status, 413)
		w.Equal("order", w.Order(), "a")
	})
}

func TestKeptResponseIsReadListedAndDeleted(t *testing.T) {
	harness.InMemory(t, withOtherClient+chatOnly, func(w *world) {
		first := w.Ask(opens()).Get("id").Str
		second := w.Ask(goesOnFrom(first, "second-question"))
		path := "/v1/responses/" + second.Get("id").Str
		w.Equal("GET", strings.TrimSpace(w.Get(path).Body), strings.TrimSpace(second.Body))

		page := w.Get(path + "/input_items?limit=2")
		w.Equal("first page", page.Get("[data.#.content.0.text,has_more]").Raw, `[["second-question","answer from a"],true]`)
		page = w.Get(path + "/input_items?after=" + page.Get("last_id").Str)
		w.Equal("last page", page.Get("[data.#.content.0.text,has_more]").Raw, `[["first-question"],false]`)
		w.Equal("ascending", w.Get(path+"/input_items?order=asc").Get("data.0.content.0.text").Str, "first-question")
		w.Equal("a bad limit", w.Get(path+"/input_items?limit=0").Status, 400)

		notFound(w, w.Get(path, asOtherClient...))
		notFound(w, w.Ask(question{Method: http.MethodDelete, Path: path, Header: asOtherClient}))
		w.Equal("deleted", w.Ask(question{Method: http.MethodDelete, Path: path}).Get("deleted").Raw, "true")
		notFound(w, w.Get(path))
		notFound(w, w.Ask(goesOnFrom(second.Get("id").Str, "third-question")))
		w.Equal("order", w.Order(), "aa")
	})
}

func TestResponseIsReadAndDeletedWhileItsHolderIsDown(t *testing.T) {
	harness.InMemory(t, holderAndOther, func(w *world) {
		id := w.Ask(opens()).Get("id").Str
		w.Reply(script.Down, "a")
		w.Has(w.Get("/v1/responses/"+id).Body, "answer from a")
		w.Equal("DELETE", w.Ask(question{Method: http.MethodDelete, Path: "/v1/responses/" + id}).Status, 200)
		w.Has(w.Logged(), "did not delete its copy")

		w.Set(script.Healthy, "a")
		notFound(w, w.Ask(goesOnFrom(id, "second-question")))
		w.Equal("order", w.Order(), "aaa")
	})
}

func TestResponseIsStreamedAgainWholeOrNotAtAll(t *testing.T) {
	harness.InMemory(t, holderAndOther, func(w *world) {
		w.Set(respondsWith("", ""), "a")
		path := "/v1/responses/" + w.Ask(opens()).Get("id").Str + "?stream=true"
		start := script.Responses.Opening() + script.Responses.Text("half")
		for _, c := range []struct {
			end string
			err error
		}{
			{"", http.ErrAbortHandler},
			{script.Done, http.ErrAbortHandler},
			{script.Completed()[:60], http.ErrAbortHandler},
			{script.Completed() + script.Done, nil},
			{strings.TrimSpace(script.Completed()), nil},
			{script.Responses.Failure("server_error", "went wrong"), nil},
		} {
			w.Reply(script.Stream(script.Say(start, c.end)), "a")
			a := w.Ask(question{Method: http.MethodGet, Path: path, MayBreak: true})
			w.Equal("body and error", []any{a.Body, a.Err}, []any{start + c.end, c.err})
		}

		w.Reply(script.Down, "a")
		w.Equal("from the gateway's copy", w.Get(path).Status, 400)
	})
}

func TestResponseIsReadWhenTwoProvidersShareAURLAndAKey(t *testing.T) {
	const twins = `provider a {; protocol responses; }; provider twin http://UPSTREAM/a/v1 {; key key-of-a; protocol chat; };`
	for _, combos := range []string{"combo combo a/m; combo other twin/m", "combo other twin/m; combo combo a/m"} {
		harness.InMemory(t, twins+combos, func(w *world) {
			w.Set(respondsWith("", ""), "a")
			id := w.Ask(opens()).Get("id").Str
			w.Equal(combos, w.Get("/v1/responses/"+id).Status, 200)
		})
	}
}

func TestReservationCountsTheKeptHistory(t *testing.T) {
	config := "ledger " + t.TempDir() + "/ledger.db; client_key " + harness.ClientKey + " {; name alice; budget 5 day; }; " +
		"provider a {; protocol chat; model m {; price 1000 0; }; }; combo combo a/m"
	harness.InMemory(t, config, func(w *world) {
		long := opens()
		long.Prompt = strings.Repeat("many words ", 1200) // It reserves over half of the budget.
		id := w.Ask(long).Get("id").Str
		w.Order()

		w.Slow(time.Second, "a")
		var answers []*harness.Answer
		for range 10 {
			answers = append(answers, w.Start(goesOnFrom(id, "more")))
		}
		if running := len(w.Hits()); running == 0 || running > 2 {
			w.Errorf("%d continuations are running at once", running)
		}
		for _, a := range answers {
			a.Wait()
		}
	})
}
