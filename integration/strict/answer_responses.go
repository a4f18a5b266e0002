package strict

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// A responsesDialect is how one vendor's Responses answers differ from another's.
type responsesDialect struct {
	vendor string // who can read its encrypted content
	phases bool
}

// A response is the items of an answer so far, and the events that told of them.
type response struct {
	items, events []string
}

func (r *response) event(kind string, fields ...string) {
	r.events = append(r.events, script.Event("response."+kind, append(fields, fmt.Sprintf(`"sequence_number":%d`, len(r.events)))...))
}

// add tells of an item. The filling gets the members that say which item it is.
func (r *response) add(opening, whole string, fill func(at string)) {
	index := fmt.Sprintf(`"output_index":%d`, len(r.items))
	r.event("output_item.added", index, `"item":`+opening)
	fill(`"item_id":` + gjson.Get(whole, "id").Raw + "," + index)
	r.event("output_item.done", index, `"item":`+whole)
	r.items = append(r.items, whole)
}

// spell tells of a text in deltas and then whole, as that field.
func (r *response) spell(kind, at, field, text string) {
	for _, piece := range pieces(text) {
		r.event(kind+".delta", at, `"delta":`+quote(piece))
	}
	r.event(kind+".done", at, quote(field)+":"+quote(text))
}

func (d responsesDialect) answer(p *Prompt, turn *Turn) script.Reply {
	var r response
	body := func(status, usage string) string {
		return fmt.Sprintf(`{"id":"resp_%s","object":"response","created_at":1767225600,"model":%s,"status":%q,"error":null,"output":%s,"usage":%s}`,
			p.id("answer", 50), quote(p.model()), status, list(r.items), usage)
	}
	r.event("created", `"response":`+body("in_progress", "null"))
	r.event("in_progress", `"response":`+body("in_progress", "null"))
	if turn.Reasoning != "" && p.get("reasoning.effort").Str != "none" {
		d.reason(&r, p, turn)
	}
	if turn.Text != "" {
		d.say(&r, p, turn)
	}
	for i := range turn.Calls {
		turn.Calls[i].ID = "call_" + p.id(fmt.Sprint("call ", i), 24)
		r.call(p.id(fmt.Sprint("item ", i), 50), turn.Calls[i])
	}
	whole := body("completed", `{"input_tokens":11,"input_tokens_details":{"cached_tokens":0},"output_tokens":7,"output_tokens_details":{"reasoning_tokens":3},"total_tokens":18}`)
	r.event("completed", `"response":`+whole)
	return p.reply(whole, r.events)
}

func (d responsesDialect) reason(r *response, p *Prompt, turn *Turn) {
	id := "rs_" + p.id("reasoning", 50)
	item, summary := fmt.Sprintf(`{"id":%q,"type":"reasoning",`, id), ""
	if strings.Contains(p.get("include").Raw, "reasoning.encrypted_content") {
		turn.Proof = sign(d.vendor, id)
	}
	if p.get("reasoning.summary").Str != "" {
		summary = `{"type":"summary_text","text":` + quote(turn.Reasoning) + `}`
	}
	r.add(item+`"summary":[]}`, item+`"encrypted_content":`+orNull(turn.Proof)+`,"summary":[`+summary+`]}`, func(at string) {
		if summary != "" {
			at += `,"summary_index":0`
			r.event("reasoning_summary_part.added", at, `"part":{"type":"summary_text","text":""}`)
			r.spell("reasoning_summary_text", at, "text", turn.Reasoning)
			r.event("reasoning_summary_part.done", at, `"part":`+summary)
		}
	})
}

func (d responsesDialect) say(r *response, p *Prompt, turn *Turn) {
	item := fmt.Sprintf(`{"id":"msg_%s","type":"message","role":"assistant",`, p.id("message", 50))
	if d.phases {
		turn.Phase = "final_answer"
		if len(turn.Calls) > 0 {
			turn.Phase = "commentary"
		}
		item += fmt.Sprintf(`"phase":%q,`, turn.Phase)
	}
	part := func(text string) string { return `{"type":"output_text","annotations":[],"text":` + quote(text) + `}` }
	r.add(item+`"status":"in_progress","content":[]}`, item+`"status":"completed","content":[`+part(turn.Text)+`]}`, func(at string) {
		at += `,"content_index":0`
		r.event("content_part.added", at, `"part":`+part(""))
		r.spell("output_text", at, "text", turn.Text)
		r.event("content_part.done", at, `"part":`+part(turn.Text))
	})
}

func (r *response) call(id string, call Call) {
	if call.Tool.Type == "tool_search" {
		item := fmt.Sprintf(`{"id":"tsc_%s","type":"tool_search_call","call_id":%q,"execution":"client",`, id, call.ID)
		r.add(item+`"status":"in_progress","arguments":{}}`, item+`"status":"completed","arguments":`+call.Arguments+"}", func(string) {})
		return
	}
	kind, field, text := "function_call", "arguments", call.Arguments
	if call.Tool.Type == "custom" {
		kind, field, text = "custom_tool_call", "input", gjson.Get(call.Arguments, "input").Str
	}
	item := fmt.Sprintf(`{"id":"%s_%s","type":%q,"call_id":%q,"name":%s,`, itemPrefixes[kind], id, kind, call.ID, quote(call.Tool.Name))
	if call.Tool.Namespace != "" {
		item += `"namespace":` + quote(call.Tool.Namespace) + ","
	}
	r.add(item+`"status":"in_progress",`+quote(field)+`:""}`, item+`"status":"completed",`+quote(field)+":"+quote(text)+"}", func(at string) {
		r.spell(kind+"_"+field, at, field, text)
	})
}
