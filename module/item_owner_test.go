package module_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const (
	oneHolder = "provider a {; protocol responses; }; combo combo a/m"

	// storedItems are items that a provider can be asked for by their ids.
	storedItems = `{"type":"reasoning","id":"rs_7","summary":[]},{"type":"image_generation_call","id":"ig_7"},` +
		`{"type":"mcp_approval_request","id":"mcpr_7"},` + storedMessage + `,`
	storedMessage = `{"type":"message","role":"assistant","id":"msg_7","content":[{"type":"output_text","text":"private"}]}`
	itsReference  = `{"type":"item_reference","id":"msg_7"}`
)

// itemNotFound checks that a request was refused for an item, and that no provider was asked.
func itemNotFound(w *world, a *harness.Answer) {
	w.Helper()
	w.Equal("status and code", fmt.Sprint(a.Status, " ", a.Get("error.code").Str), "404 item_not_found")
	w.Equal("order", w.Order(), "")
}

func TestItemIsNamedOnlyByItsClient(t *testing.T) {
	bodies := map[string]string{
		"a reference":        withItems(itsReference),
		"with no type":       withItems(`{"id":"msg_7"}`, `"store":false`),
		"with a null type":   withItems(`{"type":null,"id":"msg_7"}`),
		"escaped":            withItems(`{"type":"item\u005freference","\u0069d":"msg\u005f7"}`, `"store":false`),
		"a repeated id":      withItems(`{"type":"item_reference","id":"msg_7","id":"msg_unknown"}`),
		"in upper case":      withItems(`{"type":"item_reference","ID":"msg_7"}`),
		"in a second input":  withItems(`{"role":"user","content":"q"}`, `"Input":[`+itsReference+`]`),
		"after many others":  withItems(strings.Repeat(`{"id":"x"},`, 3000) + itsReference),
		"in a wide item":     withItems(`{` + strings.Repeat(`"id":"x",`, 50_000) + `"id":"msg_7"}`),
		"reasoning":          withItems(`{"type":"item_reference","id":"rs_7"}`),
		"a hosted tool":      withItems(`{"type":"image_generation_call","id":"ig_7"}`),
		"an approval":        withItems(`{"type":"mcp_approval_response","approve":true,"approval_request_id":"mcpr_7"}`),
		"an emptied message": withItems(`{"type":"message","role":"assistant","id":"msg_7","content":[]}`),
	}
	for _, config := range []string{oneHolder, keepsNothing + oneHolder, holderAndOther} {
		for _, streams := range []bool{false, true} {
			harness.InMemory(t, withOtherClient+config, func(w *world) {
				w.Set(respondsWith(storedItems, ""), "a")
				w.Has(w.Ask(question{Protocol: script.Responses, Stream: streams}).Body, "msg_7")
				w.Load(withOtherClient + config)
				for name, body := range bodies {
					w.Log(name)
					w.Order()
					for _, path := range []string{"/v1/responses", "/v1/responses/compact", "/v1/responses/input_tokens", "/v1/chat/completions"} {
						itemNotFound(w, w.Post(path, body, asOtherClient...))
					}
					w.Equal("status", w.Post("/v1/responses", body).Status, 200)
				}
			})
		}
	}
}

func TestItemThatNobodyIsKnownToOwnIsPassedOn(t *testing.T) {
	harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
		w.Set(script.InTurn(respondsWith(storedItems, ""), respondsWith("", "")), "a")
		w.Ask(opens())
		w.Equal("status", w.Post("/v1/responses", withItems(`{"id":"msg_elsewhere"}`), asOtherClient...).Status, 200)

		time.Sleep(25 * time.Hour)
		w.Equal("status", w.Post("/v1/responses", withItems(itsReference)).Status, 200)
		w.Has(w.LastHit().Body, itsReference)
	})
}

func TestItemWhoseIDIsRepeatedBelongsToEachClientThatGotIt(t *testing.T) {
	harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
		w.Set(respondsWith(storedItems, ""), "a")
		w.Ask(opens())
		w.Ask(question{Protocol: script.Responses, Header: asOtherClient})
		w.Equal("status", w.Post("/v1/responses", withItems(itsReference), asOtherClient...).Status, 200)
		w.Equal("status", w.Post("/v1/responses", withItems(itsReference)).Status, 200)
	})
}

func TestWholeItemOfAnotherClientLosesItsID(t *testing.T) {
	harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
		w.Set(script.InTurn(respondsWith(storedItems, ""), respondsWith("", "")), "a")
		w.Ask(opens())
		transcript := withItems(storedMessage + `,{"role":"user","id":"msg_own","content":"q"}`)
		w.Equal("status", w.Post("/v1/responses", transcript, asOtherClient...).Status, 200)
		w.Equal("ids", w.LastHit().Get("input.#.id").Raw, `["msg_own"]`)
		w.Has(w.LastHit().Body, "private")

		w.Equal("status", w.Post("/v1/responses", transcript).Status, 200)
		w.Equal("its owner's ids", w.LastHit().Get("input.#.id").Raw, `["msg_7","msg_own"]`)
	})
}

func TestItemOfAnotherClientReachesNeitherTheAppNorASocket(t *testing.T) {
	harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
		w.Next = w.App("b")
		w.Set(respondsWith(storedItems, ""), "a")
		w.Ask(opens())
		w.Order()

		forApp := `{"model":"the-apps","input":[` + itsReference + `]}`
		itemNotFound(w, w.Post("/v1/responses", forApp, asOtherClient...))
		itemNotFound(w, w.Post("/v1/other/responses", forApp, asOtherClient...))
		w.Equal("a lenient body", w.Post("/v1/responses", forApp+",", asOtherClient...).Status, 400)
		w.Has(w.Dial(asOtherClient...).Turn(`"input":[`+itsReference+`]`).Get("error.code").Str, "item_not_found")
		w.Equal("order", w.Order(), "")

		w.Post("/v1/responses", forApp)
		w.Equal("for its owner", w.Order(), "b")
	})
}

func TestItemThatIsFetchedLaterBelongsToItsClient(t *testing.T) {
	events := script.Item("added", 0, storedMessage) + script.Completed()
	for name, c := range map[string]struct {
		path  string
		reply script.Reply
	}{
		"a response": {"", script.JSON(200, script.Output(storedMessage))},
		"its events": {"?stream=true", script.Stream(script.Say(events))},
		"compressed": {"?stream=true", script.Stream(script.Say(script.Gzipped(events))).With("Content-Encoding", "gzip")},
		"its input":  {"/input_items", script.JSON(200, `{"object":"list","data":[`+storedMessage+`]}`)},
	} {
		t.Run(name, func(t *testing.T) {
			harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
				queued := script.JSON(200, `{"id":"resp_7","status":"queued","background":true,"output":[]}`)
				w.Set(script.InTurn(script.Always(queued), script.Always(c.reply)), "a")
				w.Ask(opens(`"background":true`))
				w.Has(w.Ask(question{Method: http.MethodGet, Path: "/v1/responses/resp_7" + c.path}).Body, "msg_7")
				w.Order()
				itemNotFound(w, w.Post("/v1/responses", withItems(itsReference), asOtherClient...))
			})
		})
	}
}

func TestRepeatedIDBelongsToAClientThatStoresNothing(t *testing.T) {
	const turn = storedMessage + `,{"type":"reasoning","id":"rs_7","summary":[]},{"type":"image_generation_call","id":"ig_7"}`
	storing, notStoring := opens(), question{Protocol: script.Responses, Header: asOtherClient, Fields: []string{`"store":false`}}
	for _, first := range [][]question{{storing, notStoring}, {notStoring, storing}} {
		harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
			w.Set(script.InTurn(respondsWith(storedItems, ""), respondsWith(storedItems, ""), respondsWith("", "")), "a")
			for _, q := range first {
				w.Ask(q)
			}
			w.Equal("status", w.Post("/v1/responses", withItems(turn, `"store":false`), asOtherClient...).Status, 200)
			w.Equal("ids", w.LastHit().Get("input.#.id").Raw, `["msg_7","rs_7","ig_7"]`)
			w.Equal("status of the client that stores", w.Post("/v1/responses", withItems(itsReference)).Status, 200)
		})
	}
}

func TestItemOfAStreamThatWasTakenOverBelongsToItsClient(t *testing.T) {
	harness.InMemory(t, withOtherClient+holderAndOther, func(w *world) {
		thought := script.Item("added", 0, `{"type":"reasoning","id":"rs_7","summary":[]}`) + script.ItemDelta("reasoning_summary_text", 0, "hm")
		w.Reply(script.Stream(script.Say(script.Responses.Opening(), thought), script.Pause(time.Second), script.Reset), "a")
		a := w.Ask(question{Protocol: script.Responses, Stream: true})
		a.Went("a/m:adapter_eof b/m")
		w.Has(a.Body, "rs_7")
		w.Order()
		itemNotFound(w, w.Post("/v1/responses", withItems(`{"type":"item_reference","id":"rs_7"}`), asOtherClient...))
	})
}

func TestSharedTranscriptOfAModelThatReasonsAndSearches(t *testing.T) {
	const output = `{"type":"reasoning","id":"rs_7","summary":[{"type":"summary_text","text":"hm"}]},` +
		`{"type":"web_search_call","id":"ws_7","status":"completed","action":{"type":"search","query":"q"}},` +
		`{"type":"reasoning","id":"rs_8","summary":[],"encrypted_content":"sealed"},` + storedMessage + `,`
	harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
		w.Set(script.InTurn(respondsWith(output, ""), respondsWith("", "")), "a")
		w.Ask(opens())
		transcript := withItems(output + `{"type":"message","role":"user","content":"q"}`)
		w.Equal("status", w.Post("/v1/responses", transcript, asOtherClient...).Status, 200)
		w.Equal("types and ids", w.LastHit().Get("[input.#.type,input.#.id]").Raw, `[["web_search_call","reasoning","message","message"],[]]`)

		w.Post("/v1/responses", transcript)
		w.Equal("its owner's ids", w.LastHit().Get("input.#.id").Raw, `["rs_7","ws_7","rs_8","msg_7"]`)
	})
}

func TestConversationBelongsToTheFirstClientThatUsesIt(t *testing.T) {
	harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
		w.Set(respondsWith("", `"conversation":{"id":"conv_7"},`), "a")
		w.Post("/v1/responses", turnWith(`"conversation":"conv_7"`))
		for _, field := range []string{`"conversation":"conv_7"`, `"conversation":{"id":"conv_7"}`, `"Conversation":{"ID":"conv_7"}`} {
			w.Order()
			itemNotFound(w, w.Post("/v1/responses", turnWith(field), asOtherClient...))
			w.Equal("its owner", w.Post("/v1/responses", turnWith(field)).Status, 200)
		}
		w.Equal("another conversation", w.Post("/v1/responses", turnWith(`"conversation":"conv_8"`), asOtherClient...).Status, 200)
	})
}

// turnWith returns a short request with those fields.
func turnWith(fields ...string) string { return withItems(`{"role":"user","content":"q"}`, fields...) }

const inConversation = `"conversation":"conv_7"`

func TestConversationHasAnOwnerWhateverItsReplySays(t *testing.T) {
	for _, store := range []string{`"store":true`, `"store":false`} {
		harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
			w.Next = w.App("b")
			w.Post("/v1/responses", turnWith(inConversation, store))
			w.Order()
			itemNotFound(w, w.Post("/v1/responses", turnWith(inConversation), asOtherClient...))
			for _, path := range []string{"conv_7", "conv_7/items", "conv_7/items/msg_1", "conv%5F7/"} {
				itemNotFound(w, w.Get("/v1/conversations/"+path, asOtherClient...))
			}
			w.Get("/v1/conversations/conv_7/items")
			w.Get("/v1/conversations/conv_8/items", asOtherClient...)
			w.Equal("for its owner, and for another conversation", w.Order(), "bb")
		})
	}
}

func TestConversationThatOnlyItsReplyNamesHasAnOwner(t *testing.T) {
	first := script.Say(script.Responses.Opening(), script.Item("added", 0, storedMessage), script.ItemDelta("output_text", 0, "hi"))
	last := script.Say(script.Event("response.completed", `"response":{`+echoesConversation+`"output":[`+storedMessage+`]}`))
	for _, c := range []struct {
		request string
		reply   script.Script
	}{
		{turnWith(), respondsWith("", echoesConversation)},
		{turnWith(), respondsWith("", inConversation+",")},
		{turnWith(`"Conversation":"conv_7"`), respondsWith("", echoesConversation)},
		{turnWith(`"conversation":"an-alias"`), respondsWith("", echoesConversation)},
		{turnWith(`"stream":true`), script.Always(script.Stream(first, script.Pause(time.Second), last))},
	} {
		harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
			w.Set(c.reply, "a")
			w.Post("/v1/responses", c.request)
			w.Order()
			itemNotFound(w, w.Post("/v1/responses", turnWith(inConversation), asOtherClient...))
		})
	}
}

func TestConversationHasOnlyOneOwner(t *testing.T) {
	harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
		w.Set(respondsWith("", echoesConversation), "a")
		w.Post("/v1/responses", turnWith(inConversation))
		w.Equal("a reply to another client names it", w.Post("/v1/responses", turnWith(), asOtherClient...).Status, 200)
		w.Order()
		itemNotFound(w, w.Post("/v1/responses", turnWith(inConversation), asOtherClient...))
		w.Equal("for its owner", w.Post("/v1/responses", turnWith(inConversation)).Status, 200)
	})
}

func TestWhatExtraBodyNamesIsOnlyItsClients(t *testing.T) {
	var manyKeys strings.Builder
	for n := range 5000 {
		fmt.Fprintf(&manyKeys, `"k%d":0,`, n)
	}
	for name, c := range map[string]struct {
		extra  string
		status int
	}{
		"a conversation":       {inConversation, 404},
		"a response":           {`"previous_response_id":"resp_a1"`, 404},
		"an item":              {`"input":[` + itsReference + `]`, 404},
		"too many keys":        {manyKeys.String() + inConversation, 400},
		"another conversation": {`"conversation":"conv_8","top_k":5`, 200},
	} {
		t.Run(name, func(t *testing.T) {
			harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
				w.Set(respondsWith(storedItems, ""), "a")
				w.Equal("id", w.Post("/v1/responses", turnWith(inConversation)).Get("id").Str, "resp_a1")

				body := turnWith(`"extra_body":{` + c.extra + `}`)
				w.Equal("status", w.Post("/v1/responses", body, asOtherClient...).Status, c.status)
				if c.status == 404 {
					w.Equal("for its owner", w.Post("/v1/responses", body).Status, 200)
				}
			})
		})
	}
}

func TestAPipelineClaimsAConversationAndACountDoesNot(t *testing.T) {
	harness.InMemory(t, withOtherClient+twoServers+"combo combo a/m b/m {; strategy pipeline; }", func(w *world) {
		w.Post("/v1/responses/input_tokens", turnWith(inConversation), asOtherClient...)
		w.Equal("status", w.Post("/v1/responses", turnWith(inConversation)).Status, 200)
		w.Order()
		itemNotFound(w, w.Post("/v1/responses", turnWith(inConversation), asOtherClient...))
	})
}

func TestItemHasItsOwnerWhileItsStreamRuns(t *testing.T) {
	harness.InMemory(t, withOtherClient+oneHolder, func(w *world) {
		first := script.Say(script.Responses.Opening(), script.Item("added", 0, storedMessage), script.ItemDelta("output_text", 0, "hi"))
		later := script.Say(
			script.Item("added", 1, `{"type":"image_generation_call","id":"ig_7"}`),
			script.Event("response.in_progress", `"response":{"conversation":"conv_8"}`),
		)
		w.Reply(script.Stream(first, script.Pause(time.Second), later, script.Pause(10*time.Second)), "a")
		a := w.Start(question{Protocol: script.Responses, Stream: true, Fields: []string{inConversation}})
		time.Sleep(2 * time.Second)
		w.Has(a.SoFar(), "msg_7", "ig_7")
		w.Order()
		for _, body := range []string{turnWith(inConversation), turnWith(`"conversation":"conv_8"`), withItems(itsReference), withItems(`{"id":"ig_7"}`)} {
			itemNotFound(w, w.Post("/v1/responses", body, asOtherClient...))
		}
		a.Wait()
	})
}

func TestOwnersOutliveARestart(t *testing.T) {
	const config = withOtherClient + oneHolder
	harness.InMemory(t, config, func(w *world) {
		w.Set(respondsWith(storedItems, ""), "a")
		id := w.Post("/v1/responses", turnWith(inConversation)).Get("id").Str
		continuation := turnWith(`"previous_response_id":"` + id + `"`)

		w.Restart(config)
		w.Order()
		itemNotFound(w, w.Post("/v1/responses", turnWith(inConversation), asOtherClient...))
		itemNotFound(w, w.Post("/v1/responses", withItems(itsReference), asOtherClient...))
		w.Equal("another's continuation", w.Post("/v1/responses", continuation, asOtherClient...).Status, 404)
		w.Equal("its owner's GET", w.Get("/v1/responses/"+id).Status, 200)

		// A config that keeps nothing removes the files.
		w.Load(keepsNothing + config)
		w.Restart(config)
		w.Equal("once they are removed", w.Post("/v1/responses", continuation, asOtherClient...).Status, 200)
	})
}
