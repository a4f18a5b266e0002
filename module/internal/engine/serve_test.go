package engine

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/handover"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/preflight"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// A fakeCaller plays the providers with no HTTP client or server. It has a reply
// for each provider key, and notes the keys that were tried.
type fakeCaller struct {
	replies map[string]func(context.Context) (*http.Response, error)
	tried   []string
}

func (c *fakeCaller) Send(ctx context.Context, u *upstream.Upstream, _ upstream.Attempt) (*http.Response, error) {
	c.tried = append(c.tried, u.Key)
	return c.replies[u.Key](ctx)
}

func (*fakeCaller) Buffer(size int) []byte { return make([]byte, 0, size) }
func (*fakeCaller) Session() string        { return "" }
func (*fakeCaller) Size() int64            { return -1 }

func (*fakeCaller) Redactor() failure.Redactor { return failure.NewRedactor(nil) }

func (*fakeCaller) Quotable(body rawjson.Object) (failure.Request, bool) {
	return failure.Request{Body: body}, false
}

func reply(status int, body string) preflight.Send {
	return func(context.Context) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), ContentLength: -1}, nil
	}
}

func hang(ctx context.Context) (*http.Response, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// A recorder is a Client that notes what befalls it.
type recorder struct {
	calls  []string
	body   strings.Builder
	onOpen func()
}

func (r *recorder) note(call string) {
	if len(r.calls) == 0 || r.calls[len(r.calls)-1] != call {
		r.calls = append(r.calls, call)
	}
}

func (r *recorder) Begin(preflight.Head)        { r.note("begin") }
func (r *recorder) Fail(f diagnostics.Response) { r.note("fail " + strconv.Itoa(f.Status)) }

func (r *recorder) Open() {
	r.note("open")
	if r.onOpen != nil {
		r.onOpen()
	}
}

func (r *recorder) Send(p []byte, _ bool) error {
	r.note("send")
	_, err := r.body.Write(p)
	return err
}

// newCombo returns a combo with a model for each list of provider keys.
func newCombo(keyLists ...[]string) *Combo {
	table := health.NewTable()
	combo := &Combo{
		ID: "combo", Runner: Failover{Strategy: strategy.Priority{}}, Handover: handover.Reasoning,
		MaxAttempts: 30, Timeout: 10 * time.Minute, StallTimeout: 3 * time.Minute, KeepAlive: 45 * time.Second,
	}
	for _, keys := range keyLists {
		m := &Model{Provider: &Provider{Name: keys[0]}, ID: "m", FullName: keys[0] + "/m", Health: table.Hold(health.NewID("meter", keys[0]))}
		for _, key := range keys {
			u := &upstream.Upstream{Key: key, Health: table.Hold(health.NewID(key)), Limit: slot.Limit{Counter: new(slot.Counter)}}
			m.Provider.Upstreams = append(m.Provider.Upstreams, u)
			m.Seats = append(m.Seats, &Seat{Upstream: u, Health: health.Pair{Upstream: u.Health, Model: table.Hold(u.ID().Sub("m"))}})
		}
		combo.Members = append(combo.Members, &Member{Target: m, Memory: new(MemberMemory)})
	}
	return combo
}

// serve serves one request, and checks that its end has given everything back.
func serve(t *testing.T, combo *Combo, caller *fakeCaller, client *recorder, stream bool) *receipt.Receipt {
	t.Helper()
	e := &Engine{Slots: new(slot.Pool), Health: health.Policy{MaxFails: 3}, Logger: zap.NewNop(), Proven: new(Proven)}
	r := &receipt.Receipt{Start: time.Now(), Measured: true, Stream: stream}
	room := &slot.Share{Of: new(slot.Bytes), Max: 1 << 20}
	endings, unused := 0, 0
	ctx, halt := context.WithCancelCause(t.Context())
	e.Serve(ctx, halt, Job{
		Combo:           combo,
		Request:         protocols.NewRequest(protocols.All[0], script.Chat.Request("combo", stream, "hi")),
		Caller:          caller,
		Receipt:         r,
		Room:            room,
		OnRequestUnused: func() { unused++ },
		OnEnding:        func() { endings++; client.note("ending") },
	}, client)

	held := 0
	combo.EachModel(func(m *Model) {
		for _, seat := range m.Seats {
			held += e.Slots.Held(seat.Upstream.Limit.Counter)
		}
	})
	if endings != 1 || unused != 1 || held != 0 || !room.Fits(room.Max) {
		t.Errorf("%d endings, %d drops of the request, %d slots held, room free: %v", endings, unused, held, room.Fits(room.Max))
	}
	return r
}

func TestEveryWayOfEndingTellsTheClientInOrder(t *testing.T) {
	chat := script.Chat
	stream, large := chat.Answer(true, "hello").Body(), chat.Whole(strings.Repeat("x", 200_000))
	for name, c := range map[string]struct {
		stream        bool
		first, second preflight.Send
		calls         []string
		reason        string
	}{
		"a whole answer":   {first: reply(200, large), calls: []string{"begin", "ending", "send"}},
		"a rescued stream": {stream: true, first: reply(200, ""), second: reply(200, stream), calls: []string{"begin", "ending", "send"}},
		"no answer":        {first: reply(500, ""), second: reply(500, ""), calls: []string{"ending", "fail 502"}, reason: "all_models_failed"},
		"a late answer":    {stream: true, first: hang, second: reply(200, stream), calls: []string{"open", "send", "ending", "send"}},
		"a late failure": {
			stream: true, first: hang, second: reply(500, ""),
			calls: []string{"open", "send", "ending", "send"}, reason: "all_models_failed",
		},
		"a cut": {
			stream: true, first: reply(200, chat.Text("hel")),
			calls: []string{"begin", "send", "ending", "send"}, reason: "missing_terminal_event",
		},
		"a panic": {
			first: func(context.Context) (*http.Response, error) { panic("a fault") },
			calls: []string{"ending", "fail 500"}, reason: "internal_error",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			caller, client := &fakeCaller{replies: map[string]preflight.Send{"a": c.first, "b": c.second}}, new(recorder)
			r := serve(t, newCombo([]string{"a"}, []string{"b"}), caller, client, c.stream)
			if !slices.Equal(client.calls, c.calls) || r.TerminalReason != c.reason {
				t.Errorf("%s: got %q and %q, want %q and %q", name, client.calls, r.TerminalReason, c.calls, c.reason)
			}
		})
	}
}

func TestAPanicInAKeepAliveEndsOnlyItsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller := &fakeCaller{replies: map[string]preflight.Send{"a": hang}}
		client := &recorder{onOpen: func() { panic("a fault") }}
		if r := serve(t, newCombo([]string{"a"}), caller, client, true); r.TerminalReason != "internal_error" {
			t.Errorf("the request ended as %q", r.TerminalReason)
		}
	})
}

func TestAnotherUpstreamIsTriedOnlyIfTheKeyWasToBlame(t *testing.T) {
	for status, want := range map[int][]string{401: {"a1", "a2"}, 429: {"a1", "a2"}, 500: {"a1", "b"}} {
		answer := reply(200, script.Chat.Whole("hello"))
		caller := &fakeCaller{replies: map[string]preflight.Send{"a1": reply(status, ""), "a2": answer, "b": answer}}
		serve(t, newCombo([]string{"a1", "a2"}, []string{"b"}), caller, new(recorder), false)
		if !slices.Equal(caller.tried, want) {
			t.Errorf("after a %d: tried %q, want %q", status, caller.tried, want)
		}
	}
}
