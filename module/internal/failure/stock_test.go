package failure

import (
	"slices"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

func TestCommonErrorsSurviveAConversationThatHasTheirWords(t *testing.T) {
	for _, message := range []string{
		"invalid x-api-key",
		"x-api-key header is required",
		"Overloaded",
		"Internal server error",
		"Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits.",
		"Incorrect API key provided: [redacted]. You can find your API key at https://platform.openai.com/account/api-keys.",
		"You exceeded your current quota, please check your plan and billing details.",
		"The server had an error while processing your request. Sorry about that!",
		"Access denied due to invalid subscription key or wrong API endpoint.",
		"API key not valid. Please pass a valid API key.",
		"The model is overloaded. Please try again later.",
		"Too many tokens, please wait before trying again.",
		"Missing Authentication header",
		"Insufficient Balance",
		"Invalid API Key",
		"Unauthorized",
	} {
		// The conversation has each of the error's words, in another order.
		words := strings.Fields(message)
		slices.Reverse(words)
		request := ask(string(rawjson.Quote(strings.Join(words, " zzz "))))
		if got := Classify(401, nil, []byte(said(message))).Account(Redactor{}, request); got != message {
			t.Errorf("got %q, want %q", got, message)
		}
	}
}

func TestStockTextShowsNoQuotation(t *testing.T) {
	request := ask(`"Bob is Overloaded. My secret: prompt is too long, hunter2"`)
	request.Header = headers("x-api-key: client-key|anthropic-beta: private-flag")
	for message, want := range map[string]string{
		"invalid x-api-key":                            "invalid x-api-key",
		"the proxy says: invalid x-api-key hunter2":    "the proxy says: invalid x-api-key [redacted]",
		"bad 'private-flag' for anthropic-beta":        "bad '[redacted]' for anthropic-beta",
		"got 'Bob is Overloaded'":                      "got '[redacted]'",
		"got 'My secret: prompt is too long, hunter2'": "got '[redacted]'",
	} {
		if got := Classify(400, nil, []byte(said(message))).Account(Redactor{}, request); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
