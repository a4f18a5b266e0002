package translate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
)

func TestAFloodOfToolsIsRefused(t *testing.T) {
	for count, refused := range map[int]bool{20_000: false, 20_001: true} {
		tools := make([]string, count)
		for i := range tools {
			tools[i] = fmt.Sprintf(`{"name":"f%d","description":"%080d","input_schema":{"type":"object"}}`, i, i)
		}
		r := protocols.NewRequest(protocols.Named("messages"), `{"messages":[{"role":"user","content":"hi"}],"tools":[`+strings.Join(tools, ",")+`]}`)
		_, err := Prepare(r, Target{Protocols: []protocol.Protocol{protocols.Named("chat")}})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "so many tools") {
			t.Errorf("%d tools: got %v", count, err)
		}
	}
}
