package translate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
)

// BenchmarkRequest translates an agent's 400 KB of tool calls and source code.
func BenchmarkRequest(b *testing.B) {
	code := strings.Repeat("\tif err := s.check(\"name\"); err != nil {\n\t\treturn err\n\t}\n", 30)
	list := []string{userHi}
	for i := range 180 {
		id := fmt.Sprint("call_", i)
		list = append(list, `{"type":"function_call","call_id":"`+id+`","name":"f","arguments":"{\"path\":\"a.go\"}"}`, result("responses", id, code))
	}
	for _, client := range protocolNames {
		body := translate(b, "responses", client, input(list...), target).Body
		request, _ := newRequest(client, body)
		targets := map[string]Target{"its own vendor": at(map[string]string{"chat": "openai/gpt-5", "responses": "openai/gpt-5", "messages": "anthropic/claude-opus-5"}[client])}
		for _, upstream := range protocolNames {
			targets[upstream] = Target{Model: "m", Protocols: []protocol.Protocol{protocols.Named(upstream)}}
		}
		for name, t := range targets {
			b.Run(client+" to "+name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, err := Prepare(request, t); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
