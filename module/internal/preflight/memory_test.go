//go:build !race

package preflight

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

const size = 400 << 10

// allocated returns all that f takes from the heap, which no peak can exceed.
func allocated(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func bound(client, upstream script.Protocol) float64 {
	if client == upstream {
		return 3
	}
	return 8
}

// many repeats an element up to size, with each # a new number.
func many(element string) string {
	var list strings.Builder
	for i := 0; list.Len() < size; i++ {
		list.WriteString(strings.ReplaceAll(element, "#", fmt.Sprint(i)) + ",")
	}
	return strings.TrimSuffix(list.String(), ",")
}

var longText = strings.Repeat(`a \"line\"\n`, size/12)

// targets has each protocol, and vendors whose rules edit a conversation.
var targets = []struct {
	protocol script.Protocol
	vendor   string
}{{chat, ""}, {responses, ""}, {messages, ""}, {chat, "deepseek"}, {chat, "mistral"}, {responses, "openai"}, {messages, "anthropic"}}

func TestARequestCostsLittleMemory(t *testing.T) {
	const user, seal = `{"role":"user","content":"a"}`, `"` + ir.Marker + `e30"`
	type shape struct {
		fields, history, tools string
		carried                bool // it must not be refused
	}
	shapes := []shape{
		{history: many("0")}, {history: many("{}")}, {history: `{"role":"user","content":[` + many("{}") + `]}`},
		{history: many(user), carried: true}, {history: many(user+`,{"role":"assistant","content":"a"}`) + "," + user, carried: true},
		{history: `{"role":"user","content":[` + many(`{"type":"text","text":"a"}`) + `]}`, carried: true},
		{history: `{"role":"user","content":"` + longText + `"}`, carried: true},
		{fields: many(`"`+strings.Repeat("k", 100)+`#":0`) + ",", history: user, carried: true},
		{history: many(`{"role":"system","content":"a"}`) + "," + user},
		{history: user + `,{"role":"user","content":"` + longText + `","encrypted_content":` + seal + `,"reasoning_details":[{"data":` + seal + `}]},` + user},
	}
	own := map[script.Protocol][]shape{
		chat: {
			{history: user, tools: many(`{"function":{"name":"t#"}}`)}, {history: user, tools: many(`{"type":"custom","custom":{"name":"t#"}}`)},
			{history: user, tools: many(`{"type":"function","function":{"name":"t#","description":"d","parameters":{"type":"object"}}}`), carried: true},
			{history: user, tools: `{"function":{"name":"t","parameters":{"oneOf":[{"properties":{` + many(`"#":0`) + `}}]}}}`},
			{history: `{"role":"assistant","tool_calls":[` + many(`{"id":"c","function":{"name":"f"}}`) + `]}`},
			{history: `{"role":"user","content":[` + many(`{"type":"image_url","image_url":"a"}`) + `]}`},
		},
		responses: {
			{history: user, tools: `{"type":"namespace","name":"` + strings.Repeat("n", 256) + `","tools":[` + many(`{"type":"function","name":"t#"}`) + `]}`},
			{history: many(`{"type":"function_call","call_id":"c#","name":"f","arguments":"{}"},{"type":"function_call_output","call_id":"c#","output":"ok"}`), carried: true},
			{history: many(`{"type":"function_call","name":"f"},{"type":"function_call_output"}`)},
			{history: `{"type":"custom_tool_call","name":"f","input":"` + longText + `"},{"type":"custom_tool_call_output"}`, carried: true},
			{history: `{"role":"user","content":[{"type":"input_file","file_data":"data:text/plain;base64,` + strings.Repeat("AAAA", size/4) + `"}]}`},
		},
		messages: {
			{history: user, tools: many(`{"name":"t#"}`)},
			{history: `{"role":"assistant","content":[{"type":"tool_use","name":"f","input":{"a":"` + longText + `"}}]},{"role":"user","content":[{"type":"tool_result"}]}`, carried: true},
			{history: `{"role":"assistant","content":[{"type":"tool_use","name":"f"}]},{"role":"user","content":[{"type":"tool_result","content":[` + many(`{"type":"text","text":"a"}`) + `]}]}`},
		},
	}
	for _, client := range script.Protocols {
		p := protocols.Named(string(client))
		for _, s := range append(own[client], shapes...) {
			body := fmt.Sprintf(`{%s"%s":[%s],"tools":[%s]}`, s.fields, p.Layout().History, s.history, s.tools)
			for _, target := range targets {
				var err error
				upstream, vendor := target.protocol, target.vendor
				cost := allocated(func() {
					r := protocols.NewRequest(p, body) // makes the gateway's one copy
					for range r.Opening() {
					}
					_, _, _ = r.Tokens(), r.HasImages(), r.FollowsToolResult()
					_, err = translate.Prepare(r, translate.Target{Rules: vendors.RulesOf(vendors.Named(vendor), ""), Protocols: []protocol.Protocol{protocols.Named(string(upstream))}})
				}) / float64(len(body))
				if cost > bound(client, upstream) || s.carried && vendor == "" && err != nil {
					t.Errorf("%s to %s %s, %.150s: %.1f times its size; %v", client, vendor, upstream, body, cost, err)
				}
			}
		}
	}
}

// fixedCost is a stream's first buffer, which has one size whatever the reply's is.
const fixedCost = 64 << 10

// emptyPools drops the buffers that wait for reuse, so that no case depends on what
// the last one left. A pool keeps them through one collection.
func emptyPools() {
	runtime.GC()
	runtime.GC()
}

func TestAReplyCostsLittleMemory(t *testing.T) {
	call := `"name":"f","arguments":"{\"a\":\"` + strings.Repeat(`word\\n`, size/7) + `\"}"`
	for upstream, replies := range map[script.Protocol][]string{
		chat: {
			`{"choices":[{"message":{"content":"` + longText + `"}}]}`, `{"choices":[{"message":{"reasoning":"` + longText + `"}}]}`,
			`{"choices":[{"message":{"tool_calls":[{"function":{` + call + `}}]}}]}`, `{"choices":[` + many("{}") + `]}`,
			`{"choices":[{"message":{"tool_calls":[` + many(`{"function":{"name":"f"}}`) + `]}}]}`,
			script.Delta(`{"content":"`+longText+`"}`) + script.Done, script.Delta(`{"reasoning":"`+longText+`"}`) + script.Done,
			strings.ReplaceAll(script.Delta(`{"content":"`+longText+`"}`)+script.Done, "\n", "\r\n"),
			script.CallPiece(many(`{"function":{"name":"f"}}`)) + script.Done,
		},
		responses: {
			responses.Whole(longText), script.Output(many(`{"type":"reasoning"}`)), script.Output(many("0")),
			responses.Text(longText) + script.Completed(), script.Completed(many(`{"type":"message"}`)),
		},
		messages: {
			messages.Whole(longText), `{"content":[{"type":"tool_use","name":"f","input":{"a":"` + longText + `"}}]}`,
			`{"content":[` + many(`{"type":"text","text":"a"}`) + `]}`, messages.Text(longText) + script.MessageEnd("end_turn"),
		},
	} {
		for _, body := range replies {
			for _, client := range script.Protocols {
				spec := newSpec(client, upstream, body[0] != '{')
				emptyPools()
				taken := allocated(func() {
					reply := Run(t.Context(), spec, func(context.Context) (*http.Response, error) {
						return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body))}, nil
					})
					if reply.Failure == nil {
						_ = reply.Relay(sink{})
					}
					reply.Close()
				})
				cost := (taken - fixedCost) / float64(len(body))
				if cost > bound(client, upstream) {
					t.Errorf("%s from %s, %.220q: %.1f times its size", client, upstream, body, cost)
				}
			}
		}
	}
}
