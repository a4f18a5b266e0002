package integration

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// A call is one request that a provider got, and what it set out to do.
type call struct {
	target string
	text   string // the whole of its answer
	fault  string

	// outcomes are the reasons that a receipt may truthfully give, "ok" among
	// them if the answer was whole.
	outcomes string
}

// A fault spoils a healthy reply. Its start is cut at a random byte, and its
// events at the last event boundary before that.
type fault struct {
	name, outcomes string
	streamed       bool // it applies only to streams
	reply          func(p script.Protocol, healthy script.Reply, start, events string) script.Reply
}

func instead(reply script.Reply) func(script.Protocol, script.Reply, string, string) script.Reply {
	return func(script.Protocol, script.Reply, string, string) script.Reply { return reply }
}

func saying(healthy script.Reply, steps ...script.Step) script.Reply {
	healthy.Steps = steps
	return healthy
}

// A cut at a random byte may come after the answer's end, and so be harmless.
var faults = []fault{
	{"reset", "adapter_eof ok", false, func(_ script.Protocol, r script.Reply, start, _ string) script.Reply {
		return saying(r, script.Say(start), script.Reset)
	}},
	{"early end", "missing_terminal_event invalid_response ok", false, func(_ script.Protocol, r script.Reply, start, _ string) script.Reply {
		return saying(r, script.Say(start))
	}},
	{"stall", "ok", false, func(_ script.Protocol, r script.Reply, start, _ string) script.Reply {
		return saying(r, script.Say(start), script.Hang)
	}},
	{"cut gzip", "adapter_eof invalid_response missing_terminal_event ok", false, func(_ script.Protocol, r script.Reply, start, _ string) script.Reply {
		packed := gzipped(r.Body())
		return saying(r, script.Say(packed[:len(packed)*len(start)/len(r.Body())])).With("Content-Encoding", "gzip")
	}},
	{"error event", "upstream_error", true, func(p script.Protocol, r script.Reply, _, events string) script.Reply {
		return saying(r, script.Say(events), script.Say(p.Failure("server_error", "busy"), script.Done))
	}},
	{"garbage", "invalid_response ok", true, func(_ script.Protocol, r script.Reply, _, events string) script.Reply {
		return saying(r, script.Say(events, "data: <garbage\n\n", r.Body()[len(events):]))
	}},
	{"empty stream", "empty_output", true, func(p script.Protocol, _ script.Reply, _, _ string) script.Reply { return p.Answer(true, "") }},
	{"slow", "ok", false, func(_ script.Protocol, r script.Reply, _, _ string) script.Reply {
		return r.After(60 * time.Millisecond)
	}},
	{"gzip", "ok", false, func(_ script.Protocol, r script.Reply, _, _ string) script.Reply {
		return saying(r, script.Say(gzipped(r.Body()))).With("Content-Encoding", "gzip")
	}},
	{"CRLF in pieces", "ok", true, func(_ script.Protocol, r script.Reply, start, _ string) script.Reply {
		body := strings.ReplaceAll(r.Body(), "\n", "\r\n")
		return saying(r, script.Say(body[:len(start)]), script.Pause(time.Millisecond), script.Say(body[len(start):]))
	}},
	{"no response", "connect_failed", false, instead(script.Dead)},
	{"no headers", "", false, instead(script.Hung)},
	{"a page", "invalid_response", false, instead(script.JSON(200, "<html>Sign in</html>"))},
	{"error under 200", "upstream_error", false, instead(script.Error(200, "server_is_overloaded", ""))},
	{"500", "upstream_error", false, instead(script.Down)},
	{"told to wait", "rate_limited", false, instead(script.Error(429, "", "").With("Retry-After-Ms", "5"))},
	{"no credit", "quota_exhausted", false, instead(script.Error(429, "insufficient_quota", ""))},
	{"bad key", "auth_failed", false, instead(script.Error(401, "", ""))},
	{"no model", "model_unavailable", false, instead(script.Error(404, "", ""))},
	{"overflow", "context_overflow", false, instead(script.Error(400, "context_length_exceeded", ""))},
	{"rejection", "request_rejected", false, instead(script.Error(400, "", "no"))},
	{"policy", "content_policy", false, instead(script.Error(400, "content_filter", ""))},
}

var requestID = regexp.MustCompile(`request#(\d+)#`)

// misbehave answers a hit, badly four times in ten, and notes what it did. Every
// word names its request, target and call, so a spliced answer cannot pass.
func misbehave(h *script.Hit, exchanges []exchange) script.Reply {
	found := requestID.FindStringSubmatch(h.Body)
	if found == nil { // its sender has gone, and the body is cut
		return script.Dead
	}
	id, _ := strconv.Atoi(found[1])
	x := &exchanges[id]
	x.mu.Lock()
	defer x.mu.Unlock()

	c := call{target: h.Provider + "/" + h.Get("model").Str, outcomes: "ok"}
	word := fmt.Sprintf("%s%s#%d", found[0], c.target, len(x.calls))
	hash := fnv.New64()
	_, _ = hash.Write([]byte(word))
	random := rand.New(rand.NewPCG(*chaosSeed, hash.Sum64()))
	c.text = strings.Repeat(word+" ", 1+random.IntN(8)) + "end"

	reply := h.Answer(c.text)
	if f := faults[random.IntN(len(faults))]; random.IntN(10) < 4 && (!f.streamed || h.Get("stream").Bool()) {
		start := reply.Body()[:random.IntN(len(reply.Body()))]
		events := ""
		if i := strings.LastIndex(start, "\n\n"); i >= 0 {
			events = start[:i+2]
		}
		c.fault, c.outcomes, reply = f.name, f.outcomes, f.reply(h.Protocol(), reply, start, events)
	}
	x.calls = append(x.calls, c)
	return reply
}
