package translate

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// others yields each of the protocols that is not the nth, with the nth.
func others(n uint8, visit func(nth, other string)) {
	nth := protocolNames[int(n)%len(protocolNames)]
	for _, other := range protocolNames {
		if other != nth {
			visit(nth, other)
		}
	}
}

func numberOf(protocol string) uint8 { return uint8(slices.Index(protocolNames, protocol)) }

func FuzzRequest(f *testing.F) {
	for _, c := range requestCases {
		f.Add(numberOf(c.from), c.body)
	}
	for _, c := range unsealCases {
		f.Add(numberOf(c.protocol), strings.ReplaceAll(c.body, "@", ir.Marker+"e30"))
	}
	f.Add(numberOf("responses"), secondTurn(f, "responses", "chat", script.BusyReplies["chat"], "call_1", "call_2"))
	f.Fuzz(func(t *testing.T, n uint8, body string) {
		if _, err := rawjson.Parse([]byte(body)); err != nil {
			return
		}
		others(n, func(client, upstream string) {
			if x, err := prepare(client, upstream, []byte(body), target); err == nil && !json.Valid(x.Body) {
				t.Errorf("%s was sent %s", upstream, x.Body)
			}
			if scrubbed := unsealed(client, []byte(body)); !json.Valid(scrubbed) {
				t.Errorf("scrubbed to %s", scrubbed)
			}
		})
	})
}

// withFreeform offers a client's most demanding tools under the names that the seeds call.
var withFreeform = map[string]string{
	"chat":      `"tools":[{"type":"custom","custom":{"name":"g"}}]`,
	"responses": `"tools":[{"type":"custom","name":"g"},{"type":"tool_search","execution":"client"}]`,
}

func FuzzWhole(f *testing.F) {
	for upstream, reply := range script.BusyReplies {
		f.Add(numberOf(upstream), reply)
	}
	f.Fuzz(func(t *testing.T, n uint8, reply string) {
		if !json.Valid([]byte(reply)) {
			return
		}
		others(n, func(upstream, client string) {
			out, err := translate(t, client, upstream, hello(client, withFreeform[client]), target).whole([]byte(reply))
			if err == nil && !json.Valid(out) {
				t.Errorf("%s was sent %s", client, out)
			}
		})
	})
}

func FuzzStream(f *testing.F) {
	for _, c := range streamCases {
		f.Add(numberOf(c.upstream), strings.Join(c.events, ""))
	}
	f.Fuzz(func(t *testing.T, n uint8, stream string) {
		events := []string{stream}
		others(n, func(upstream, client string) {
			out, _ := play(translate(t, client, upstream, hello(client, withFreeform[client]), target), events)
			h := hear(t, client, out)
			for _, arguments := range h.Calls {
				if arguments != "" && !json.Valid([]byte(arguments)) { // a freeform call has none
					t.Errorf("%s may run a call with %q", client, arguments)
				}
			}
		})
	})
}
