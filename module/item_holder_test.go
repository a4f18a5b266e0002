package module_test

import (
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const poolOfHolders = "provider a {; protocol responses; key second-key; key third-key; }; combo combo a/m"

// echoesConversation is how a server shows that it has not ignored the conversation.
const echoesConversation = `"conversation":{"id":"conv_7"},`

const twoServers = "provider a {; protocol responses; }; provider b {; protocol responses; };"

// onlyThirdKeyHas plays a provider whose other keys give that refusal.
func onlyThirdKeyHas(refusal script.Reply) script.Script {
	answer := respondsWith(storedItems, echoesConversation)
	return func(h *script.Hit) script.Reply {
		if h.Header.Get("Authorization") != "Bearer third-key" {
			return refusal
		}
		return answer(h)
	}
}

var lacksIt = script.JSON(404, `{"error":{"type":"invalid_request_error","message":"Conversation with id 'conv_7' not found."}}`)

func TestEachKeyIsAskedForWhatNoneIsKnownToHold(t *testing.T) {
	for body, refusal := range map[string]script.Reply{
		turnWith(inConversation):                   lacksIt,
		turnWith(`"conversation":{"id":"conv_7"}`): lacksIt,
		withItems(itsReference):                    script.Error(404, "", "Not found."),
		turnWith(`"previous_response_id":"resp_7"`): script.JSON(400,
			`{"error":{"type":"invalid_request_error","code":"previous_response_not_found","message":"Previous response not found."}}`),
	} {
		harness.InMemory(t, poolOfHolders, func(w *world) {
			w.Set(onlyThirdKeyHas(refusal), "a")
			w.Equal(body, []any{w.Post("/v1/responses", body).Status, keysUsed(w)}, []any{200, "123"})
		})
	}
}

func TestOtherRefusalsAreNotTakenToEachKey(t *testing.T) {
	harness.InMemory(t, poolOfHolders, func(w *world) {
		w.Reply(script.Error(400, "", "The temperature is too high."), "a")
		w.Equal("a bad request", []any{w.Post("/v1/responses", turnWith(inConversation)).Status, keysUsed(w)}, []any{400, "1"})
		w.Reply(lacksIt, "a")
		w.Equal("one that needs nothing", []any{w.Post("/v1/responses", turnWith()).Status, keysUsed(w)}, []any{404, "2"})
		w.Equal("one that no key can serve", []any{w.Post("/v1/responses", turnWith(inConversation)).Status, keysUsed(w)}, []any{404, "312"})
	})
}

func TestConversationsAndItemsGoToTheirHolder(t *testing.T) {
	for _, config := range []string{poolOfHolders, keepsNothing + poolOfHolders} {
		harness.InMemory(t, config, func(w *world) {
			w.Set(onlyThirdKeyHas(lacksIt), "a")
			w.Post("/v1/responses", turnWith(inConversation))
			w.Order()
			for _, body := range []string{turnWith(inConversation), withItems(itsReference)} {
				for range 3 {
					w.Equal(body, []any{w.Post("/v1/responses", body).Status, keysUsed(w)}, []any{200, "3"})
				}
			}
		})
	}
}

func TestNoOtherTargetAnswersWithoutTheConversation(t *testing.T) {
	harness.InMemory(t, twoServers+"combo combo a/m b/m", func(w *world) {
		w.Set(respondsWith("", echoesConversation), "a")
		w.Post("/v1/responses", turnWith(inConversation))
		w.Reply(script.Down, "a")
		w.Order()
		a := w.Post("/v1/responses", turnWith(inConversation)).Excluded("b/m:foreign_state")
		w.Equal("status and order", []any{a.Status / 100, w.Order()}, []any{5, "a"})
	})
}

func TestAServerThatIgnoresAConversationDoesNotBecomeItsHolder(t *testing.T) {
	for _, fields := range []string{"", storesNothing, storesNothing + echoesConversation} {
		harness.InMemory(t, twoServers+"combo combo a/m b/m", func(w *world) {
			w.Set(script.InTurn(script.Always(script.Down), script.Healthy), "a")
			w.Set(respondsWith("", fields), "b")
			w.Post("/v1/responses", turnWith(inConversation)).Went("a/m:upstream_error b/m")
			w.Post("/v1/responses", turnWith(inConversation)).Went("a/m")
		})
	}
}

func TestAConversationOutranksTheHolderOfAKeptItem(t *testing.T) {
	harness.InMemory(t, twoServers+"combo combo b/m a/m; combo direct a/m", func(w *world) {
		w.Set(respondsWith("", echoesConversation), "a")
		w.Set(respondsWith(storedItems, ""), "b")
		w.Post("/v1/responses", `{"model":"direct","input":"q",`+inConversation+`}`).Went("a/m")
		w.Post("/v1/responses", turnWith()).Went("b/m")
		w.Post("/v1/responses", withItems(itsReference, inConversation)).Went("a/m")
		w.Has(w.LastHit().Body, "private")
	})
}

func TestAnotherKeyOfTheAccountGoesOnWithAConversation(t *testing.T) {
	harness.InMemory(t, poolOfHolders, func(w *world) {
		answer := respondsWith("", echoesConversation)
		w.Set(answer, "a")
		w.Post("/v1/responses", turnWith(inConversation))
		w.Set(script.InTurn(script.Always(script.Error(401, "invalid_api_key", "revoked")), answer), "a")
		for range 2 {
			w.Equal("status", w.Post("/v1/responses", turnWith(inConversation)).Status, 200)
		}
		w.Equal("keys", keysUsed(w), "1122")
	})
}

func TestSeekingLeavesAnAttemptForTheNextTarget(t *testing.T) {
	harness.InMemory(t, pool+"combo combo a/m b/m {; max_attempts 3; }", func(w *world) {
		w.Reply(lacksIt, "a")
		w.Equal("found", []any{w.Post("/v1/responses", turnWith(inConversation)).Status, keysUsed(w)}, []any{200, "12b"})
		w.Reply(lacksIt, "b")
		w.Equal("nowhere", w.Post("/v1/responses", turnWith(inConversation)).Status, 404)
	})
}

func TestNothingIsReportedLostWhileAKeyCannotBeAsked(t *testing.T) {
	for _, body := range []string{turnWith(inConversation), turnWith(`"previous_response_id":"resp_7"`)} {
		harness.InMemory(t, poolOfHolders, func(w *world) {
			limited := script.Error(429, "rate_limit_exceeded", "slow down").With("Retry-After", "20")
			w.Set(script.InTurn(script.Always(limited), script.Always(lacksIt)), "a")
			w.Post("/v1/responses", body).Failed(502, "all_models_failed")
			w.Post("/v1/responses", body).Failed(502, "all_models_failed").Excluded("a/m:cooling_down")
			time.Sleep(time.Minute)
			w.Equal("once all have been asked", w.Post("/v1/responses", body).Status, 404)
		})
	}
}
