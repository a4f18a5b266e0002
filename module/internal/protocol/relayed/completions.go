package relayed

import (
	"fmt"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// maxChoices bounds what is kept of a reply's choices.
const maxChoices = 1 << 16

// CountCompletions returns how many choices a request asks for: n for each prompt.
func CountCompletions(r *protocol.Request) int {
	return int(min(min(max(r.Body.Get("n").Count(), 1), maxChoices)*int64(countInputs(r.Body.Get("prompt"))), maxChoices))
}

func wholeCompletion(d *decoder, _ *protocol.Request, reply *rawjson.Members) string {
	if !reply.Get("choices").IsArray() {
		return "the reply has no choices"
	}
	d.readChoices(reply)
	return ""
}

func choicesEvent(d *decoder, _ string, chunk *rawjson.Members) {
	d.readChoices(chunk)
	d.Ended = d.Closed || d.done >= max(len(d.finished), d.Choices, 1)
}

func (d *decoder) readChoices(root *rawjson.Members) {
	if d.finished == nil {
		d.finished = make(map[int64]bool)
	}
	for item := range root.Get("choices").Items() {
		choice := item.Members()
		if e := choice.Get("error"); e.IsSet() {
			d.ReportField(e)
		}
		ending, word := d.Stop(choice.Get("finish_reason"))
		if ending == protocol.Unknown {
			d.Reject(failure.New(failure.UnknownFinish, fmt.Sprintf("accept_finish does not name the finish_reason %q", word)))
		}
		if d.Failure != nil {
			return
		}
		d.Say(ir.TextBlock, choice.Text("text"))
		if index := choice.Get("index").Count() % maxChoices; !d.finished[index] {
			if d.finished[index] = ending != protocol.NoReason; d.finished[index] {
				d.done++
			}
		}
	}
}
