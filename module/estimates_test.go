package module_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// repeatedList returns a JSON list of n copies of a value.
func repeatedList(value string, n int) string {
	return "[" + strings.Repeat(value+",", n-1) + value + "]"
}

// wantAbout fails the test unless a receipt's count is within a twentieth of what is wanted.
func wantAbout(w *world, what string, receipt gjson.Result, count string, want int64) {
	w.Helper()
	got := receipt.Get("usage." + count).Int()
	if got < want-want/20 || got > want+want/20 {
		w.Errorf("%s: %s is %d, want about %d", what, count, got, want)
	}
}

// leaveAfter returns the receipt of a request whose client waits that long, and leaves.
func leaveAfter(w *world, wait time.Duration, q question) gjson.Result {
	a := w.Start(q)
	time.Sleep(wait)
	a.Leave()
	a.Wait()
	receipts := w.Entries("receipt")
	return receipts[len(receipts)-1]
}

func TestInputsAreEstimatedAsTheyAreBilled(t *testing.T) {
	query := `"query":"` + strings.Repeat("four", 1000) + `"`
	for name, c := range map[string]struct {
		path, fields string
		want         int64
	}{
		"a query for each document":   {"rerank", query + `,"documents":` + repeatedList(`"ab"`, 100), 100_000},
		"documents that are objects":  {"rerank", query + `,"documents":` + repeatedList(`{"text":"ab"}`, 100), 100_000},
		"documents named texts":       {"rerank", query + `,"texts":` + repeatedList(`"ab"`, 100), 100_000},
		"short token ids":             {"embeddings", `"input":` + repeatedList("1", 8000), 8000},
		"long token ids":              {"embeddings", `"input":` + repeatedList(" 100257", 8000), 8000},
		"lists of token ids":          {"embeddings", `"input":` + repeatedList(repeatedList("1", 80), 100), 8000},
		"a prompt of token ids":       {"completions", `"prompt":` + repeatedList("1", 8000), 8000},
		"token ids before a text":     {"completions", `"prompt":[1,"` + strings.Repeat("four", 8000) + `"]`, 8000},
		"an image as a data URL":      {"embeddings", `"input":["data:image/png;base64,` + strings.Repeat("QUJD", 250_000) + `"]`, 1500},
		"text after a data URL":       {"embeddings", `"input":"data:image/png;base64,QUJD` + strings.Repeat(" abc", 8000) + `"`, 8000},
		"text that looks like base64": {"embeddings", `"input":["` + strings.Repeat("QUJD", 8000) + `"]`, 8000},
	} {
		harness.InMemory(t, pricedA, func(w *world) {
			w.Reply(script.Hung, "a")
			receipt := leaveAfter(w, 0, question{Path: "/v1/" + c.path, Body: `{"model":"combo",` + c.fields + `}`})
			wantAbout(w, name, receipt, "input_tokens", c.want)
		})
	}
}

func TestUsageIsReadInEitherSpelling(t *testing.T) {
	for usage, want := range map[string]string{
		`"input_tokens":900,"output_tokens":5000`:                                                   "900 0 5000",
		`"prompt_tokens":0,"completion_tokens":0,"input_tokens":900,"output_tokens":5000`:           "900 0 5000",
		`"prompt_tokens":900,"completion_tokens":5000,"input_tokens":0,"output_tokens":0`:           "900 0 5000",
		`"prompt_tokens":900,"output_tokens":5000`:                                                  "900 0 5000",
		`"input_tokens":900,"output_tokens":5000,"input_tokens_details":{"cached_tokens":100}`:      "900 100 5000",
		`"input_tokens":900,"output_tokens":5000,"prompt_tokens_details":{"cached_tokens":100}`:     "900 100 5000",
		`"prompt_tokens":900,"completion_tokens":5000,"input_tokens_details":{"cached_tokens":100}`: "900 100 5000",
		`"input_tokens":900,"output_tokens":5000,"cache_read_input_tokens":100`:                     "1000 100 5000",
		`"input_tokens":900,"output_tokens":5000,"cache_read_input_tokens":100,"total_tokens":5900`: "900 100 5000",
	} {
		chatEnd := script.Finish("stop") + script.Data(`{"choices":[],"usage":{`+usage+`}}`) + script.Done
		response := `{"status":"completed","output":[{"type":"message","content":[{"type":"output_text","text":"hi"}]}],"usage":{` + usage + `}}`
		for _, c := range []struct {
			asked question
			reply script.Reply
		}{
			{question{}, usageReply(usage)},
			{question{Stream: true}, script.Stream(script.Say(chat.Text("hi"), chatEnd))},
			{question{Protocol: responses}, script.JSON(200, response)},
		} {
			harness.InMemory(t, pricedA, func(w *world) {
				w.Reply(c.reply, "a")
				receipt := w.Ask(c.asked).Receipt()
				got := fmt.Sprint(receipt.Get("usage.input_tokens"), receipt.Get("usage.cached_tokens"), receipt.Get("usage.output_tokens"))
				w.Equal(usage, []any{got, receipt.Get("usage_estimated").Bool()}, []any{want, false})
			})
		}
	}
}

// cutClaude returns the receipt of a stream that reports that usage at its start, has
// those blocks, and then breaks.
func cutClaude(w *world, usage string, blocks ...string) gjson.Result {
	events := script.Event("message_start", `"message":{"type":"message","role":"assistant","content":[],"usage":{"output_tokens":1,`+usage+`}}`)
	for i, block := range blocks {
		events += script.BlockStart(i, block) + script.BlockStop(i)
	}
	w.Reply(script.Stream(script.Say(events), script.Pause(time.Second), script.Reset), "a")
	return w.Ask(question{Protocol: messages, Stream: true}).Receipt()
}

// In these blocks, each result is 10,000 tokens long.
var (
	searchCall   = `{"type":"server_tool_use","id":"s","name":"web_search","input":{}}`
	searchResult = `{"type":"web_search_tool_result","tool_use_id":"s","content":[{"encrypted_content":"` + strings.Repeat("QUJD", 10_000) + `"}]}`
	mcpCall      = `{"type":"mcp_tool_use","id":"m","name":"read","input":{}}`
	mcpResult    = `{"type":"mcp_tool_result","tool_use_id":"m","content":"` + strings.Repeat("and ", 10_000) + `"}`
)

func TestEachRoundOfHostedToolsReadsTheContextAgain(t *testing.T) {
	byProgram := func(block string) string {
		return strings.Replace(block, "{", `{"caller":{"type":"code_execution_20260120","tool_id":"c"},`, 1)
	}
	const advisor = `{"type":"server_tool_use","id":"a","name":"advisor","input":{}}`
	for name, c := range map[string]struct {
		blocks []string
		want   int64
	}{
		"a search with no result yet": {[]string{searchCall}, 50_000 + 8000},
		"one search":                  {[]string{searchCall, searchResult}, 50_000 + 60_000},
		"three in turn":               {[]string{searchCall, searchResult, mcpCall, mcpResult, searchCall, searchResult}, 50_000 + 60_000 + 70_000 + 80_000},
		"two together":                {[]string{searchCall, mcpCall, searchResult, mcpResult}, 50_000 + 70_000},
		"a paused turn's result":      {[]string{mcpResult}, 60_000},
		"a program's own calls":       {[]string{byProgram(mcpCall), byProgram(mcpResult)}, 50_000},
		"an advisor":                  {[]string{advisor, `{"type":"advisor_tool_result","tool_use_id":"a"}`}, 3 * 50_000},
	} {
		harness.InMemory(t, pricedA, func(w *world) {
			wantAbout(w, name, cutClaude(w, `"input_tokens":50000`, c.blocks...), "input_tokens", c.want)
		})
	}
}

func TestRoundsUseTheCacheIfThePromptDoes(t *testing.T) {
	harness.InMemory(t, pricedA, func(w *world) {
		receipt := cutClaude(w, `"input_tokens":5000,"cache_read_input_tokens":45000`, searchCall, searchResult, searchCall, searchResult)
		wantAbout(w, "three readings", receipt, "input_tokens", 50_000+60_000+70_000)
		wantAbout(w, "the prompt's end and the results", receipt, "cache_write_tokens", 5000+20_000)
		wantAbout(w, "all that was read before", receipt, "cached_tokens", 45_000+45_000+60_000)
	})
}

func TestTheInputOfAnyToolIsOutput(t *testing.T) {
	program := strings.Repeat("four", 3000)
	for p, events := range map[script.Protocol]string{
		messages: script.BlockStart(0, `{"type":"server_tool_use","id":"c","name":"bash_code_execution","input":{}}`) +
			script.BlockDelta(0, "input_json_delta", "partial_json", program),
		responses: script.Item("added", 0, `{"type":"custom_tool_call","id":"c","name":"apply_patch"}`) +
			script.ItemDelta("custom_tool_call_input", 0, program),
	} {
		harness.InMemory(t, pricedA, func(w *world) {
			w.Reply(script.Stream(script.Say(p.Opening(), events), script.Pause(time.Second), script.Reset), "a")
			wantAbout(w, string(p), w.Ask(question{Protocol: p, Stream: true}).Receipt(), "output_tokens", 3000)
		})
	}
}
