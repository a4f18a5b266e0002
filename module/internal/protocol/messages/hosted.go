package messages

import (
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// meterHosted notes what a block of a stream says of the work of hosted tools, in
// case the usage never comes.
func (d *decoder) meterHosted(kind string, block *rawjson.Members) {
	if kind == "server_tool_use" && block.Str("name") == searchName {
		d.Bill.Calls.WebSearches++
	}

	// If the model's own program calls a tool, only the program reads the result.
	if strings.HasPrefix(block.Get("caller").Kind(), "code_execution") {
		return
	}
	switch {
	case kind == "server_tool_use" && block.Str("name") == "advisor":
		d.NoteHostedCall()
		d.NoteReread() // The advisor is given the whole conversation.
	case kind == "server_tool_use" || kind == "mcp_tool_use":
		d.NoteHostedCall()
	case kind == "web_search_tool_result":
		d.NoteEncryptedResult(block.Value)
	case strings.HasSuffix(kind, "_tool_result"):
		d.NoteHostedResult(block.Value)
	}
}
