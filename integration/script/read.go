package script

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Read is what a client makes of a 200 reply.
type Read struct {
	Text string

	// Ended is whether it came to a proper end.
	Ended bool

	// Errors has the code of each error event on which an SDK would raise.
	Errors []string
}

// Read reads a reply's body with none of the gateway's code.
func (p Protocol) Read(stream bool, body string) (read Read) {
	if !stream {
		path := p.pick("choices.0.message.content", "output.0.content.0.text", "content.0.text")
		return Read{Text: gjson.Get(body, path).Str, Ended: gjson.Valid(body)}
	}
	var text strings.Builder
	for line := range strings.Lines(body) {
		data, ok := strings.CutPrefix(strings.TrimSpace(line), "data: ")
		if !ok {
			continue
		}
		event := gjson.Parse(data)
		switch kind := event.Get("type").Str; {
		case event.Get("error").IsObject():
			read.Errors = append(read.Errors, event.Get("error.code").Str)
		case p == Chat:
			text.WriteString(event.Get("choices.0.delta.content").Str)
			read.Ended = read.Ended || data == "[DONE]" || event.Get("choices.0.finish_reason").Str != ""
		case kind == "response.output_text.delta":
			text.WriteString(event.Get("delta").Str)
		case kind == "content_block_delta":
			text.WriteString(event.Get("delta.text").Str)
		case kind == "response.completed" || kind == "message_stop":
			read.Ended = true
		}
	}
	read.Text = text.String()
	return read
}
