package translate

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// rebuilt is what an SDK's accumulator made of a stream.
type rebuilt struct {
	Thought, Text         string
	Calls                 []string
	Input, Cached, Output int64
}

// Each of these asks through an official SDK, then sends the calls' results.
var sdks = map[string]func(t *testing.T, url string) rebuilt{"chat": askChat, "responses": askResponses, "messages": askMessages}

func TestOfficialSDKs(t *testing.T) {
	resultsSent := map[string]want{
		"chat": {"messages.1.tool_calls.#.function.arguments": `[` + quote(script.Oslo) + `,` + quote(script.Rome) + `]`,
			`messages.#(role=="tool")#.[tool_call_id,content]`: `[["call_1","rain"],["call_2","rain"]]`},
		"responses": {`input.#(type=="function_call")#.arguments`: `[` + quote(script.Oslo) + `,` + quote(script.Rome) + `]`,
			`input.#(type=="function_call_output")#.[call_id,output]`: `[["call_1","rain"],["call_2","rain"]]`},
		"messages": {`messages.1.content.#(type=="tool_use")#.input`: `[` + script.Oslo + `,` + script.Rome + `]`,
			"messages.2.content.#.[tool_use_id,content]": `[["call_1","rain"],["call_2","rain"]]`},
	}
	eachDirection(t, func(t *testing.T, client, upstream string) {
		sent := make(chan string, 2)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			x, err := prepare(client, upstream, body, target)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			sent <- string(x.Body)
			out, _ := play(x, script.BusyStreams[upstream])
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, out)
		}))
		defer server.Close()

		expected := rebuilt{script.Thought, script.Words, []string{script.Oslo, script.Rome}, 11, 4, 7}
		if client == "chat" {
			expected.Thought = "" // the SDK has no field for it
		}
		if got := sdks[client](t, server.URL); !reflect.DeepEqual(got, expected) {
			t.Errorf("rebuilt %+v, want %+v", got, expected)
		}
		<-sent
		second := <-sent
		resultsSent[upstream].check(t, second)
		if client != "chat" {
			replayed[upstream].check(t, second)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func askChat(t *testing.T, url string) rebuilt {
	client := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey("key"))
	params := openai.ChatCompletionNewParams{Model: "combo", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}}
	ask := func() (acc openai.ChatCompletionAccumulator) {
		stream := client.Chat.Completions.NewStreaming(t.Context(), params)
		for stream.Next() {
			if !acc.AddChunk(stream.Current()) {
				t.Fatalf("refused %s", stream.Current().RawJSON())
			}
		}
		must(t, stream.Err())
		return acc
	}
	acc := ask()
	message, u := acc.Choices[0].Message, acc.Usage
	got := rebuilt{Text: message.Content, Input: u.PromptTokens, Cached: u.PromptTokensDetails.CachedTokens, Output: u.CompletionTokens}
	params.Messages = append(params.Messages, message.ToParam())
	for _, c := range message.ToolCalls {
		got.Calls = append(got.Calls, c.Function.Arguments)
		params.Messages = append(params.Messages, openai.ToolMessage("rain", c.ID))
	}
	ask()
	return got
}

func askResponses(t *testing.T, url string) rebuilt {
	client := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey("key"))
	items := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage("hi", "user")}
	ask := func() *responses.Response {
		var acc responses.ResponseAccumulator
		stream := client.Responses.NewStreaming(t.Context(), responses.ResponseNewParams{
			Model: "combo", Input: responses.ResponseNewParamsInputUnion{OfInputItemList: items},
		})
		for stream.Next() {
			var event responses.ResponsesServerEventUnion
			must(t, event.UnmarshalJSON([]byte(stream.Current().RawJSON())))
			if event.Type == "response.completed" && acc.Snapshot().OutputText() != script.Words {
				t.Errorf("the events before the terminal add up to %+v", acc.Snapshot())
			}
			must(t, acc.AddEvent(event))
		}
		must(t, stream.Err())
		answer, err := acc.ReconstructedResponse()
		must(t, err)
		return answer
	}
	answer := ask()
	u := answer.Usage
	got := rebuilt{answer.Output[0].AsReasoning().Summary[0].Text, answer.OutputText(), nil, u.InputTokens, u.InputTokensDetails.CachedTokens, u.OutputTokens}
	replay := func(raw string) {
		items = append(items, param.Override[responses.ResponseInputItemUnionParam](json.RawMessage(raw)))
	}
	for _, item := range answer.Output {
		replay(item.RawJSON())
	}
	for _, item := range answer.Output[2:] {
		got.Calls = append(got.Calls, item.AsFunctionCall().Arguments)
		replay(result("responses", item.AsFunctionCall().CallID, "rain"))
	}
	ask()
	return got
}

func askMessages(t *testing.T, url string) rebuilt {
	client := anthropic.NewClient(anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey("key"))
	params := anthropic.MessageNewParams{Model: "combo", MaxTokens: 99, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))}}
	ask := func() (message anthropic.Message) {
		stream := client.Messages.NewStreaming(t.Context(), params)
		for stream.Next() {
			must(t, message.Accumulate(stream.Current()))
		}
		must(t, stream.Err())
		return message
	}
	message := ask()
	u := message.Usage
	got := rebuilt{message.Content[0].Thinking, message.Content[1].Text, nil, u.InputTokens + u.CacheReadInputTokens, u.CacheReadInputTokens, u.OutputTokens}
	var results []anthropic.ContentBlockParamUnion
	for _, b := range message.Content[2:] {
		got.Calls = append(got.Calls, string(b.Input))
		results = append(results, anthropic.NewToolResultBlock(b.ID, "rain", false))
	}
	params.Messages = append(params.Messages, message.ToParam(), anthropic.NewUserMessage(results...))
	ask()
	return got
}
