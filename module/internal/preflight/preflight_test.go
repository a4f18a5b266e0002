package preflight

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/internal/property"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

const (
	chat, responses, messages = script.Chat, script.Responses, script.Messages
	afterTool                 = `"messages":[{"role":"tool","content":"x"}]`
)

type recorder struct{ strings.Builder }

func (r *recorder) Send(p []byte, _ bool) error { _, err := r.Write(p); return err }
func (*recorder) Ending()                       {}

// An outcome is why an attempt failed, or else what its client was sent and why
// that was cut.
type outcome struct {
	failed, cut failure.Reason
	sent        string
	usage       protocol.Usage
}

func run(p script.Protocol, stream bool, header http.Header, body io.Reader, fields ...string) *Reply {
	return runSpec(newSpec(p, p, stream, fields...), header, body)
}

func newSpec(client, upstream script.Protocol, stream bool, fields ...string) Spec {
	request := protocols.NewRequest(protocols.Named(string(client)), client.Request("m", stream, "q", fields...))
	prepared, err := translate.Prepare(request, translate.Target{Protocols: []protocol.Protocol{protocols.Named(string(upstream))}})
	if err != nil {
		panic(err)
	}
	return Spec{Request: request, Upstream: prepared.Protocol, Exchange: prepared.Exchange, Stall: time.Hour, Working: func(bool) {}}
}

func runSpec(spec Spec, header http.Header, body io.Reader) *Reply {
	return Run(context.Background(), spec, func(context.Context) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(body), ContentLength: -1}, nil
	})
}

func attempt(p script.Protocol, stream bool, header http.Header, body io.Reader, fields ...string) outcome {
	return finish(newSpec(p, p, stream, fields...), run(p, stream, header, body, fields...))
}

func finish(spec Spec, reply *Reply) (o outcome) {
	var client recorder
	if reply.Failure != nil {
		o.failed = reply.Failure.Reason
	} else if f := reply.Relay(&client); f != nil {
		o.cut = f.Reason
		var w rawjson.Writer
		spec.Request.Protocol.BreakOff(&w, reply.Break(f, failure.NewRedactor([]string{"secret"})))
		client.Write(w.Bytes())
	}
	reply.Close()
	o.sent, o.usage = client.String(), reply.Usage()
	return o
}

// streams are replies after the protocol's preamble. With no reason, one is an answer.
var streams = []struct {
	protocol script.Protocol
	events   string
	want     failure.Reason
	fields   []string
}{
	{chat, chat.Text("hi") + chat.Ending("hi"), "", nil},
	{chat, ": wait\n\n:\n\n" + script.Data(`{"choices":[{"index":0}],"error":null}`) + script.Chunk(`{"content":"hi"}`, `"stop"`), "", nil},
	{chat, chat.Text("hi") + "data: [DONE]", "", nil},
	{chat, "data:{\"choices\":\ndata: [{\"delta\":{\"reasoning\":\"hm\"}}]}\n\n" + script.Done, "", nil},
	{chat, script.Chunk(`{"reasoning_details":[{"text":"hm"}]}`, "null") + script.Done, "", nil},
	{chat, script.Chunk(`{"content":[{"type":"thinking","thinking":[{"text":"hm"}]}]}`, "null") + script.Done, "", nil},
	{chat, script.Chunk(`{"refusal":"no"}`, `"stop"`), "", nil},
	{chat, script.Chunk(`{}`, `"content_filter"`), "", nil},
	{chat, chat.Ending(""), "", []string{afterTool}},
	{chat, chat.Ending(""), failure.EmptyOutput, nil},
	{chat, script.Chunk(`{"content":null,"tool_calls":[],"reasoning":""}`, "null") + script.Done, failure.EmptyOutput, nil},
	{chat, script.Chunk(`{"reasoning_details":[{"type":"reasoning.text","text":""}],"function_call":{"name":null},"audio":{"id":null}}`, "null") +
		script.Done, failure.EmptyOutput, nil},
	{chat, script.Chunk(`{}`, `"max_tokens"`), "", nil},
	{chat, script.Data(`{"message":"x","code":"insufficient_quota"}`), failure.QuotaExhausted, nil},
	{chat, "", "missing_terminal_event", []string{afterTool}},
	{chat, strings.TrimSpace(chat.Text("hi")), "missing_terminal_event", nil},
	{chat, "data: not json\n\n" + chat.Text("hi"), failure.InvalidResponse, nil},
	{chat, "data: " + strings.Repeat("[", 100000) + "\n\n", failure.InvalidResponse, nil},
	{chat, chat.Failure("insufficient_quota", "") + chat.Text("late"), failure.QuotaExhausted, nil},
	{chat, script.Data(`{"choices":[{"finish_reason":"error","error":{"code":429}}]}`), failure.RateLimited, nil},
	{chat, script.Data(`{"choices":[],"x_groq":{"error":"over_capacity"}}`) + script.Done, failure.UpstreamError, []string{afterTool}},
	{chat, script.Data(`{"object":"error","message":"x"}`), failure.UpstreamError, nil},
	{chat, "error: {\"message\":\"Context size has been exceeded\"}\n\n", failure.ContextOverflow, nil},

	{responses, responses.Text("hi") + responses.Ending("hi"), "", nil},
	{responses, responses.Ending("only in the end") + script.Done, "", nil},
	{responses, script.Incomplete("max_output_tokens"), "", nil},
	{responses, script.Event("response.output_item.added", `"item":{"type":"web_search_call"}`) + responses.Ending(""), "", nil},
	{responses, responses.Thinking() + script.Event("codex.rate_limits") + script.Event("keepalive") + responses.Text("") +
		script.Event("response.output_text.done", `"text":""`) + responses.Ending(""), failure.EmptyOutput, nil},
	{responses, script.Incomplete("adapter_eof"), "adapter_eof", nil},
	{responses, script.Incomplete(""), "missing_terminal_event", nil},
	{responses, script.Done, "missing_terminal_event", nil},
	{responses, script.Event("error", `"code":"context_length_exceeded"`), failure.ContextOverflow, nil},
	{responses, script.Event("response.error"), failure.UpstreamError, nil},
	{responses, chat.Text("another protocol"), failure.InvalidResponse, nil},

	{messages, messages.Text("hi") + messages.Ending("hi"), "", nil},
	{messages, script.MessageEnd("max_tokens"), "", nil},
	{messages, script.Event("content_block_start", `"content_block":{"type":"redacted_thinking"}`) + script.MessageEnd("end_turn"), "", nil},
	{messages, script.Event("vendor_event") + script.MessageEnd("end_turn"), "", nil},
	{messages, messages.Thinking() + messages.Text("") + messages.Ending(""), failure.EmptyOutput, nil},
	{messages, "event: error\ndata: overloaded\n\n", failure.UpstreamError, nil},
}

func TestStreamVerdicts(t *testing.T) {
	for _, c := range streams {
		body := c.protocol.Preamble() + c.events
		want := outcome{failed: c.want}
		if c.want == "" {
			want.sent = body
		}
		got := attempt(c.protocol, true, nil, strings.NewReader(body), c.fields...)
		got.usage = (protocol.Usage{})
		if got != want {
			t.Errorf("%s %.200q: got %.300q", c.protocol, c.events, []string{string(got.failed), string(got.cut), got.sent})
		}
	}
}

func TestChunkingChangesNothing(t *testing.T) {
	property.Check(t, 1500, func(t *rapid.T) {
		c := rapid.SampledFrom(streams).Draw(t, "stream")
		body := c.protocol.Preamble() + c.events
		if rapid.Bool().Draw(t, "after output") {
			body = c.protocol.Preamble() + c.protocol.Text("first") + c.events
		}
		body = rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") +
			strings.ReplaceAll(body, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line break"))
		if rapid.Bool().Draw(t, "cut") {
			body = body[:len(body)-rapid.IntRange(0, len(body)).Draw(t, "missing")]
		}
		end := iotest.ErrReader(rapid.SampledFrom([]error{io.EOF, io.ErrUnexpectedEOF}).Draw(t, "end"))

		var chunks []io.Reader
		sizes := rapid.SliceOfN(rapid.IntRange(1, 300), 1, 5).Draw(t, "sizes")
		for rest := body; rest != ""; {
			n := min(len(rest), sizes[len(chunks)%len(sizes)])
			chunks, rest = append(chunks, strings.NewReader(rest[:n])), rest[n:]
		}

		// An error event has the time in it, so the clock must stand still between the two.
		rapid.SyncTest(t, func(t *rapid.T) {
			want := attempt(c.protocol, true, nil, iotest.DataErrReader(io.MultiReader(strings.NewReader(body), end)), c.fields...)
			if got := attempt(c.protocol, true, nil, io.MultiReader(append(chunks, end)...), c.fields...); got != want {
				t.Fatalf("in chunks %+v\nat once %+v", got, want)
			}
		})
	})
}

func TestACutAtAnyByteIsNeverSilent(t *testing.T) {
	for _, p := range script.Protocols {
		body := p.Answer(true, "one two").Body()
		for n := range len(body) {
			got := attempt(p, true, nil, strings.NewReader(body[:n]))
			read := p.Read(true, got.sent)
			switch {
			case got.failed != "" && got.sent == "":
			case got.cut == "" && read.Ended && read.Text == "one two" && read.Errors == nil:
			case got.cut == "missing_terminal_event" && !read.Ended && slices.Equal(read.Errors, []string{string(got.cut)}):
			default:
				t.Fatalf("%s cut at %d: %+v", p, n, got)
			}
		}
	}
}

func TestErrorsAfterOutput(t *testing.T) {
	numbered := script.Event("response.output_text.delta", `"delta":"b"`, `"sequence_number":41`)
	second := script.Data(`{"choices":[{"index":1,"delta":{"content":"b"}}]}`) + script.Chunk("{}", `"stop"`)
	for _, c := range []struct {
		protocol      script.Protocol
		kept, dropped string
		want          string
		fields        []string
	}{
		{chat, "", chat.Failure("vendor", "key secret") + script.Done,
			script.Data(`{"error":{"message":"key [redacted]","type":"server_error","param":null,"code":"vendor"}}`), nil},
		{chat, script.Chunk("{}", `"stop"`), script.Data(`{"error":{"code":429,"message":"slow"}}`), `"code":"rate_limited"`, nil},
		{chat, "", script.Data(`{"message":"x","code":"flat"}`) + script.Done, `"code":"flat"`, nil},
		{chat, script.Chunk("{}", `"stop"`), "", `"code":"missing_terminal_event"`, []string{`"n":2`}},
		{chat, "", script.Chunk("{}", `"insufficient_system_resource"`) + script.Done, `"code":"upstream_error"`, nil},
		{chat, "", "data: not json\n\n" + script.Done, `"code":"invalid_response"`, nil},
		{chat, "", strings.Replace(chat.Text("b"), `"b"`, `"\b\x"`, 1) + script.Done, `"code":"invalid_response"`, nil},
		{chat, "", script.Finish("odd") + script.Done, `\"odd\" is not known; if it means finished, name it in the provider's accept_finish`, nil},
		{messages, script.BlockStop(0), script.Event("message_stop"), `"code":"missing_terminal_event"`, nil},
		{chat, second, "", `"code":"missing_terminal_event"`, []string{`"n":2`}},
		{messages, "", messages.Failure("", "Overloaded"), "event: error\n" +
			script.Data(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded: upstream_error","code":"upstream_error"}}`), nil},
		{responses, numbered, script.Done, `{"type":"response.failed","sequence_number":43,"response":{"id":"resp_1"`, nil},
		{responses, responses.Ending("a"), responses.Failure("late", ""), "", nil},

		// A second answer, after the first or in its middle.
		{responses, responses.Ending("a"), responses.Answer(true, "b").Body(), "", nil},
		{chat, chat.Ending("a"), chat.Answer(true, "b").Body(), "", nil},
		{responses, "", responses.Answer(true, "b").Body(), "began its answer again", nil},
		{messages, "", messages.Answer(true, "b").Body(), "began its answer again", nil},
		{chat, "", strings.ReplaceAll(chat.Answer(true, "b").Body(), "chatcmpl-1", "chatcmpl-2"), "began its answer again", nil},

		{chat, script.Finish("stop") + chat.Text("b"), "", `"code":"missing_terminal_event"`, nil},
		{chat, "", script.Chunk("{}", `"stop","native_finish_reason":"network_error"`) + script.Done, `"code":"upstream_error"`, nil},
	} {
		kept := c.protocol.Preamble() + c.protocol.Text("a") + c.kept
		got := attempt(c.protocol, true, nil, strings.NewReader(kept+c.dropped), c.fields...)
		tail, ok := strings.CutPrefix(got.sent, kept)
		if !ok || !strings.Contains(tail, c.want) || strings.Contains(tail, "[DONE]") || (tail == "") != (c.want == "") {
			t.Errorf("%s %q: the stream ends in %q", c.protocol, c.dropped, tail)
		}
	}
}

func TestHoldingTooMuchCommitsButAnEmptyEndIsStillAnError(t *testing.T) {
	held := chat.Preamble() + strings.Repeat(": "+strings.Repeat("x", 1<<20)+"\n\n", 4)
	got := attempt(chat, true, nil, strings.NewReader(held+chat.Ending("")))
	if read := chat.Read(true, got.sent); got.cut != failure.EmptyOutput || read.Ended || !strings.HasPrefix(got.sent, held) {
		t.Errorf("failed %q, cut %q, read %+v", got.failed, got.cut, read)
	}
}

func TestRepliesOfTheWrongForm(t *testing.T) {
	for _, c := range []struct {
		contentType, body string
		want              failure.Reason
	}{
		{"text/event-stream", "<html>", failure.InvalidResponse},
		{"text/plain", "OK", failure.InvalidResponse},
		{"text/html", "", failure.InvalidResponse},
		{"application/json", chat.Whole("hi"), failure.InvalidResponse},
		{"application/json", strings.Repeat("[", 30<<20), failure.InvalidResponse},
		{"text/event-stream", "\n\n" + `{"error":{"code":"insufficient_quota"}}`, failure.QuotaExhausted},
		{"application/json", chat.Answer(true, "hi").Body(), ""},
	} {
		if got := attempt(chat, true, http.Header{"Content-Type": {c.contentType}}, strings.NewReader(c.body)); got.failed != c.want {
			t.Errorf("%s %.40q: got %q", c.contentType, c.body, got.failed)
		}
	}
}

func TestWholeVerdicts(t *testing.T) {
	spent := `{"choices":[{"message":{"content":null,"reasoning_content":"hm"},"finish_reason":"length"}],` +
		`"usage":{"completion_tokens":100,"completion_tokens_details":{"reasoning_tokens":90}}}`
	for _, c := range []struct {
		protocol script.Protocol
		body     string
		want     failure.Reason
		fields   []string
	}{
		{chat, "\n\n" + chat.Whole("hi"), "", nil},
		{chat, chat.Whole(""), "", []string{afterTool}},
		{chat, spent, "", []string{`"max_tokens":255`}},
		{chat, strings.Replace(spent, ":90", ":89", 1), "", nil},
		{chat, spent, failure.ReasoningExhausted, []string{`"max_completion_tokens":256`}},
		{chat, spent, failure.ReasoningExhausted, nil},
		{chat, chat.Whole(""), failure.EmptyOutput, nil},
		{chat, `{"choices":[]}`, failure.EmptyOutput, nil},
		{chat, `{"choices":[{"message":{"content":"hal"},"finish_reason":"error"}]}`, failure.UpstreamError, nil},
		{chat, `[{"error":{"code":429}}]`, failure.RateLimited, nil},
		{chat, chat.Whole("hi")[:80], failure.InvalidResponse, nil},
		{chat, chat.Answer(true, "hi").Body(), failure.InvalidResponse, nil},
		{chat, strings.Repeat("[", 30<<20), failure.InvalidResponse, nil},
		{responses, responses.Whole("hi"), "", nil},
		{responses, script.Response("queued", ""), "", []string{`"background":true`}},
		{responses, script.Response("in_progress", `{"type":"function_call"}`), "missing_terminal_event", nil},
		{responses, script.Response("incomplete", `{"type":"function_call"}`, `"incomplete_details":{"reason":"adapter_eof"}`), "adapter_eof", nil},
		{responses, script.Response("completed", script.TextItem, `"incomplete_details":{"reason":"adapter_eof"}`), "adapter_eof", nil},
		{responses, script.Response("odd", script.TextItem), failure.InvalidResponse, nil},
		{responses, script.Output(strings.Replace(script.OsloItem, `\"}"`, `"`, 1)), failure.InvalidResponse, nil},
		{responses, script.Response("failed", ""), failure.UpstreamError, nil},
		{responses, responses.Whole(""), failure.EmptyOutput, nil},
		{responses, chat.Whole("hi"), failure.InvalidResponse, nil},
		{messages, `{"type":"message","content":[],"stop_reason":"refusal"}`, "", nil},
		{messages, messages.Whole(""), failure.EmptyOutput, nil},
		{messages, `{"type":"error","error":{"type":"overloaded_error"}}`, failure.UpstreamError, nil},
	} {
		got := attempt(c.protocol, false, nil, strings.NewReader(c.body), c.fields...)
		if got.failed != c.want || c.want == "" && got.sent != c.body {
			t.Errorf("%s %.100s: got %q, want %q", c.protocol, c.body, got.failed, c.want)
		}
	}
}

func TestUsageIsReadInEveryForm(t *testing.T) {
	want := protocol.Usage{Input: script.InputTokens, Output: script.OutputTokens}
	for _, p := range script.Protocols {
		for _, stream := range []bool{true, false} {
			for _, text := range []string{"an answer", ""} {
				if got := attempt(p, stream, nil, strings.NewReader(p.Answer(stream, text).Body())); got.usage != want {
					t.Errorf("%s, stream %v, %q: got %+v", p, stream, text, got.usage)
				}
			}
		}
	}
	cached := `{"content":[{"type":"tool_use","name":"f"}],"usage":{"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300}}`
	if got := attempt(messages, false, nil, strings.NewReader(cached)); got.usage != (protocol.Usage{Input: 321, Cached: 20, CacheWrite: 300}) {
		t.Errorf("cached: got %+v", got.usage)
	}
}

func TestCompressedRepliesAreRelayedDecoded(t *testing.T) {
	header := http.Header{"Content-Encoding": {"gzip"}}
	for _, stream := range []bool{true, false} {
		body := chat.Answer(stream, "hi").Body()
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := io.WriteString(w, body); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		if got := attempt(chat, stream, header, &packed); got.sent != body {
			t.Errorf("got %+v", got)
		}
		if got := attempt(chat, stream, header, strings.NewReader(body)); got.failed != failure.InvalidResponse {
			t.Errorf("not really gzip: got %+v", got)
		}
	}
}

type sink struct{}

func (sink) Send([]byte, bool) error { return nil }
func (sink) Ending()                 {}

// BenchmarkRelay relays 200 events, with no network to hide the cost.
func BenchmarkRelay(b *testing.B) {
	for _, upstream := range script.Protocols {
		body := upstream.Answer(true, strings.Repeat("token ", 200)).Body()
		for _, client := range script.Protocols {
			spec := newSpec(client, upstream, true)
			b.Run(string(upstream+" to "+client), func(b *testing.B) {
				for b.Loop() {
					reply := runSpec(spec, nil, strings.NewReader(body))
					if reply.Failure != nil || reply.Relay(sink{}) != nil {
						b.Fatal("it failed")
					}
					reply.Close()
				}
			})
		}
	}
}
