package responses

import (
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// countCall counts an output item if it is a call of a hosted tool that is billed.
func countCall(calls *protocol.Calls, item *rawjson.Members) {
	if item.Text("status") == "failed" {
		return
	}
	switch item.Text("type") {
	case searchItem:
		// To open a page or to look through one is free.
		if isSearch(item) {
			calls.WebSearches++
		}
	case "file_search_call":
		calls.FileSearches++
	case "image_generation_call":
		calls.AddImage(item.Text("quality"))
	}
}

// billCalls counts the calls of a response that is over. Until then the bill has
// had those that began, in case the stream is cut. A server may leave the items
// out of its last event, or the events out for an item.
func (d *decoder) billCalls(output rawjson.Value) {
	var listed protocol.Calls
	for element := range output.Items() {
		item := element.Members()
		countCall(&listed, &item)
	}

	// The qualities of the images come from whichever count has more images.
	d.Bill.Calls = listed
	if d.callsDone.Images > listed.Images {
		d.Bill.Calls = d.callsDone
	}
	d.Bill.Calls.WebSearches = max(listed.WebSearches, d.callsDone.WebSearches)
	d.Bill.Calls.FileSearches = max(listed.FileSearches, d.callsDone.FileSearches)
	if d.searchesReported > 0 {
		d.Bill.Calls.WebSearches = d.searchesReported
	}
}

// readToolUsage takes OpenAI's own count of what its hosted tools used.
func (d *decoder) readToolUsage(report rawjson.Value) {
	d.searchesReported = report.Get("web_search", "num_requests").Count()
	drawing := report.Get("image_gen").Members()
	d.Bill.Drawing = nil
	if usage, premium := usageKeys.Count(&drawing); usage != (protocol.Usage{}) {
		d.Bill.Drawing = &protocol.Extra{Usage: usage, Premium: premium}
	}
}
