package integration

import (
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	openairesponses "github.com/openai/openai-go/v3/responses"

	"github.com/caddycombo/caddy-combo/integration/script"
)

func (w *world) openAI() *openai.Client {
	return new(openai.NewClient(option.WithBaseURL("http://"+w.Address+"/v1"), option.WithAPIKey(clientKey),
		option.WithHTTPClient(w.client), option.WithMaxRetries(0)))
}

func (w *world) anthropic() *anthropic.Client {
	return new(anthropic.NewClient(anthropicoption.WithBaseURL("http://"+w.Address), anthropicoption.WithAPIKey(clientKey),
		anthropicoption.WithHTTPClient(w.client), anthropicoption.WithMaxRetries(0)))
}

// streamWithSDK returns the text that the protocol's official SDK accumulates,
// and what it raises.
func (w *world) streamWithSDK(p script.Protocol) (string, error) {
	switch p {
	case chat:
		stream := w.openAI().Chat.Completions.NewStreaming(w.Context(), openai.ChatCompletionNewParams{
			Model: "combo", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")},
		})
		defer func() { _ = stream.Close() }()
		var all openai.ChatCompletionAccumulator
		for stream.Next() {
			all.AddChunk(stream.Current())
		}
		if len(all.Choices) == 0 {
			return "", stream.Err()
		}
		return all.Choices[0].Message.Content, stream.Err()

	case responses:
		stream := w.openAI().Responses.NewStreaming(w.Context(), openairesponses.ResponseNewParams{
			Model: "combo", Input: openairesponses.ResponseNewParamsInputUnion{OfString: openai.String("hi")},
		})
		defer func() { _ = stream.Close() }()
		var all openairesponses.ResponseAccumulator
		for stream.Next() {
			var event openairesponses.ResponsesServerEventUnion
			w.must(event.UnmarshalJSON([]byte(stream.Current().RawJSON())))
			w.must(all.AddEvent(event))
		}
		return all.Snapshot().OutputText(), stream.Err()
	}

	stream := w.anthropic().Messages.NewStreaming(w.Context(), anthropic.MessageNewParams{
		Model: "combo", MaxTokens: 99, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))},
	})
	defer func() { _ = stream.Close() }()
	var all anthropic.Message
	for stream.Next() {
		w.must(all.Accumulate(stream.Current()))
	}
	if len(all.Content) == 0 {
		return "", stream.Err()
	}
	return all.Content[0].Text, stream.Err()
}

func TestOfficialSDKs(t *testing.T) {
	for _, up := range script.Protocols {
		t.Run("providers speak "+string(up), func(t *testing.T) {
			speaks := "{; protocol " + string(up) + "; };"
			w := serve(t, "max_fails 99; provider a "+speaks+"provider b "+speaks+pair, "")
			half := script.Stream(script.Say(up.Preamble(), up.Text("half")))
			for _, client := range script.Protocols {
				w.Set(script.Healthy, "b")
				w.reply(script.Stream(script.Say(up.Preamble()), script.Reset), "a")
				if text, err := w.streamWithSDK(client); text != "answer from b" || err != nil {
					t.Errorf("%s, rescued: got %q, %v", client, text, err)
				}

				for reason, reply := range map[string]script.Reply{
					"adapter_eof":            half.Then(script.Say(`data: {"cut`), script.Reset),
					"missing_terminal_event": half,
					"vendor_code":            half.Then(script.Say(up.Failure("vendor_code", "no"))),
				} {
					w.reply(reply, "a")
					if text, err := w.streamWithSDK(client); text != "half" || err == nil || !strings.Contains(err.Error(), reason) {
						t.Errorf("%s, cut by %s: got %q, %v", client, reason, text, err)
					}
				}

				w.reply(down, "a", "b")
				if _, err := w.streamWithSDK(client); err == nil || !strings.Contains(err.Error(), "502") {
					t.Errorf("%s, all down: got %v", client, err)
				}
			}
		})
	}
}

func TestBothSDKsListModels(t *testing.T) {
	w := serve(t, "client_key "+clientKey+" {; combos combo; }; combo hidden a/m;"+pair, app)
	w.reply(script.JSON(200, `{"data":[{"id":"hidden"},{"id":"llama","object":"model"}]}`), "app")

	fromOpenAI, err := w.openAI().Models.List(t.Context())
	w.must(err)
	fromAnthropic, err := w.anthropic().Models.List(t.Context(), anthropic.ModelListParams{})
	w.must(err)
	if o, a := fromOpenAI.Data, fromAnthropic.Data; len(o) != 2 || len(a) != 2 ||
		o[0].ID != "combo" || o[1].ID != "llama" || a[0].DisplayName != "combo" || a[0].CreatedAt.IsZero() {
		t.Errorf("got %s", fromOpenAI.RawJSON())
	}

	w.reply(script.Dead, "app")
	w.equal("with the app down", w.send("/v1/models", "").get("data.#.id"), `["combo"]`)
}
