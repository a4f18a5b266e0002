package protocol

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/internal/property"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

func request(t rapid.TB, p Protocol, body string) *Request {
	o, err := rawjson.Parse([]byte(body))
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return NewRequest(p, o)
}

// shortcutChangesNothing compares Observe, after output, with Inspect.
func shortcutChangesNothing(t rapid.TB, p Protocol, stream string) {
	fast := Watch(p, request(t, p, "{}"), nil)
	fast.Output = true
	plain := fast

	var events sse.Splitter
	defer events.Close()
	for r := strings.NewReader(stream + "\n\n"); events.Fill(r) == nil; {
		for event, ok := events.Next(); ok && plain.Failure == nil; event, ok = events.Next() {
			fast.Observe(event)
			plain.Inspect(event)
			if plain.Garbled { // it is passed on either way, and the count after it is a guess
				fast.sequence = plain.sequence
			}
			if fast.Garbled = plain.Garbled; !reflect.DeepEqual(fast, plain) {
				t.Fatalf("%s after %q:\nwith the shortcut %+v\nwithout %+v", p.Name(), event.Raw, fast, plain)
			}
		}
	}
}

func TestShortcutChangesNoVerdict(t *testing.T) {
	members := rapid.SampledFrom([]string{
		`"type":"response.output_text.delta"`, `"type":"content_block_delta"`, `"type":"message_stop"`, `"type":"response.completed"`,
		`"type":"message_delta"`, `"type":"response.failed"`, `"type":"error"`, `"object":"error"`, `"object":"\u0065rror"`,
		`"error":null`, `"error":{"code":"x"}`, `"err\u006fr":"x"`, `"sequence_number":7`, `"delta":"an error, \"usage\":null"`,
		`"usage":null`, `"usage": null`, `"usage" : {"completion_tokens":3,"output_tokens":3}`, `"us\u0061ge":{"prompt_tokens":2}`,
		`"usage":{"prompt_tokens":5}`, `"choices":[{"finish_reason":null}]`, `"choices":[{"finish_reason":"stop"}]`,
		`"choices":[{"finish_reason":null},{"finish_reason": "length"}]`, `"choices":[{"finish\u005freason":"stop"}]`,
		`"choices":[{"finish_reason":"error"}]`, `"choices":[{"error":{"code":429}}]`, `"response":{"id":"r","usage":{"input_tokens":1}}`,
		`"message":"flat"`, `"code":"x"`, `"type":"tokens"`, `"nested":{"choices":[]}`, `"choices":[]`,
		`"text":"` + strings.Repeat("padding ", 9) + `"`,
	})
	event := rapid.Custom(func(t *rapid.T) string {
		name := rapid.SampledFrom([]string{"", "", "", "event: error\n", "event: message_stop\n", "event: content_block_delta\n"}).Draw(t, "name")
		data := "{" + strings.Join(rapid.SliceOfN(members, 0, 3).Draw(t, "members"), ",") + "}"
		return name + script.Data(rapid.SampledFrom([]string{data, data, data, data, " " + data, "[DONE]", "[" + data + "]"}).Draw(t, "data"))
	})
	property.Check(t, 5000, func(t *rapid.T) {
		shortcutChangesNothing(t, rapid.SampledFrom(All).Draw(t, "protocol"), strings.Join(rapid.SliceOfN(event, 1, 4).Draw(t, "events"), ""))
	})
}

func TestATellingWordIsFoundAtAnyPlace(t *testing.T) {
	for word, telling := range map[string]bool{
		"error": true, `\u0065`: true, `"usage":{`: true, `"finish_reason":"`: true, `"message" :`: true,
		`"usage":null`: false, `"finish_reason": null`: false, "carry a large_rock": false, `\u4e2d`: false,
	} {
		for before := range 20 {
			for after := range 20 {
				if event := strings.Repeat("r", before) + " " + word + strings.Repeat("x", after); isPlain([]byte(event)) == telling {
					t.Fatalf("%q: plain is %v", event, telling)
				}
			}
		}
	}
}

func FuzzObserve(f *testing.F) {
	for i, p := range script.Protocols {
		f.Add(uint8(i), p.Answer(true, "a b").Body())
		f.Add(uint8(i), p.Failure("code", "message"))
		f.Add(uint8(i), p.Whole("a"))
	}
	f.Fuzz(func(t *testing.T, which uint8, reply string) {
		p := All[int(which)%len(All)]
		shortcutChangesNothing(t, p, reply)
		r := request(t, p, "{}")
		whole := Watch(p, r, nil)
		if whole.ObserveWhole(r, []byte(reply)); !whole.Garbled && !rawjson.Valid(rawjson.TrimBOM([]byte(reply))) {
			t.Fatalf("%q passed for JSON", reply)
		}
	})
}

func TestRequestFacts(t *testing.T) {
	for _, c := range []struct {
		protocol                   Protocol
		body                       string
		images, tools, afterResult bool
	}{
		{Chat, `{"messages":[{"role":"user","content":[{"type":"image_url"}]}],"tools":[]}`, true, false, false},
		{Chat, `{"messages":[{"role":"tool"},{"role":"system"}],"functions":[{"name":"f"}]}`, false, true, true},
		{Responses, `{"input":[{"type":"additional_tools","tools":[{"name":"f"}]},{"type":"function_call_output","output":[{"type":"input_image"}]}]}`, true, true, true},
		{Responses, `{"input":"an input_image"}`, false, false, false},
		{Messages, `{"messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"image"}]}]}]}`, true, false, true},
		{Messages, `{"messages":[{"role":"assistant","content":[{"type":"tool_use","input":{"type":"image"}}]}]}`, false, false, false},
	} {
		r := request(t, c.protocol, c.body)
		if r.HasImages() != c.images || r.OffersTools() != c.tools || r.FollowsToolResult() != c.afterResult {
			t.Errorf("%s: images %v, tools %v, after a result %v", c.body, r.HasImages(), r.OffersTools(), r.FollowsToolResult())
		}
	}
}

func TestSizeEstimateErrsLow(t *testing.T) {
	base64 := strings.Repeat("QUJD", 50000)
	for body, want := range map[string]int{
		`{"messages":[{"role":"user","content":"` + strings.Repeat("word ", 600) + `"}]}`:                          500,
		`{"messages":[{"content":"` + strings.Repeat(`\u00e9`, 60) + strings.Repeat(" ", 5000) + `"}]}`:            10,
		`{"messages":[{"content":[{"type":"image_url","image_url":{"url":"data:;base64,` + base64 + `"}}]}]}`:      0,
		`{"messages":[{"content":[{"type":"image","source":{"data":"` + base64 + `"}}]}],"user":"` + base64 + `"}`: 0,
	} {
		if got := request(t, Chat, body).Tokens(); got != want {
			t.Errorf("%.70s: got %d, want %d", body, got, want)
		}
	}
}

func TestRewrites(t *testing.T) {
	instructed := func(r *Request) rawjson.Object { return r.Instructed("do").Body }
	continued := func(r *Request) rawjson.Object { return r.Continued("more").Body }
	restarted := func(r *Request) rawjson.Object { return r.Restarted("new").Body }
	forText := func(r *Request) rawjson.Object { return r.ForText().Body }
	capped := func(r *Request) rawjson.Object { return r.WithLimit(func(n int) int { return min(n, 4000) }) }
	const toolList = `{"type":"additional_tools","tools":[1]}`
	for _, c := range []struct {
		protocol   Protocol
		rewrite    func(*Request) rawjson.Object
		body, want string
	}{
		{Chat, instructed, `{"messages":[{"role":"user"}]}`, `{"messages":[{"role":"system","content":"do"},{"role":"user"}]}`},
		{Chat, instructed, `{"messages":[{"role":"system","content":"be"}]}`, `{"messages":[{"role":"system","content":"do\n\nbe"}]}`},
		{Responses, instructed, `{"instructions":null}`, `{"instructions":"do"}`},
		{Messages, instructed, `{"system":[{"text":"be"}]}`, `{"system":[{"type":"text","text":"do"},{"text":"be"}]}`},
		{Responses, continued, `{"input":"hi"}`, `{"input":[{"role":"user","content":"hi"},{"role":"user","content":"more"}]}`},
		{Messages, continued, `{"messages":[ ]}`, `{"messages":[{"role":"user","content":"more"}]}`},
		{Responses, restarted, `{"instructions":"be","previous_response_id":"r","input":[` + toolList + `,{"role":"user"}],"tools":[1]}`,
			`{"input":[` + toolList + `,{"role":"user","content":"new"}],"tools":[1]}`},
		{Responses, forText, `{"stream":true,"input":[` + toolList + `,{"role":"user"}],"tool_choice":"auto"}`, `{"stream":false,"input":[{"role":"user"}]}`},
		{Chat, capped, `{"max_tokens":9000,"max_completion_tokens":10}`, `{"max_tokens":4000,"max_completion_tokens":10}`},
		{Chat, capped, `{"max_tokens":null}`, `{"max_tokens":null}`},
		{Messages, capped, `{"max_tokens":9000,"thinking":{"budget_tokens":8000}}`, `{"max_tokens":4000,"thinking":{"budget_tokens":2000}}`},
	} {
		if got := string(c.rewrite(request(t, c.protocol, c.body)).Bytes()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.body, got, c.want)
		}
	}
}
