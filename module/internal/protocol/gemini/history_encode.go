package gemini

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// writeHistory writes the instructions and the conversation. Google wants that to begin
// and end with a turn of the user's.
func writeHistory(w *rawjson.Writer, r *ir.Request) {
	r.SayLoneInstructions()
	goOn := ir.Parts{{Text: ir.GoOn}}
	w.Bulk(historyKey)
	usersTurnIsLast := false
	isFirst := true
	for role, parts := range r.Turns() {
		if role != ir.Assistant {
			writeUserTurn(w, parts)
		} else {
			if isFirst {
				writeUserTurn(w, goOn)
			}
			writeModelTurn(w, parts)
			writeResults(w, parts)
		}
		usersTurnIsLast = role != ir.Assistant || parts.HasCall()
		isFirst = false
	}
	if !usersTurnIsLast {
		writeUserTurn(w, goOn)
	}
	w.EndBulk()

	if len(r.Instructions) > 0 {
		w.Object(instructionsKey).Array("parts").Object("")
		ir.WriteProse(w, "text", r.Instructions)
		w.End().EndArray().End()
	}
}

func writeUserTurn(w *rawjson.Writer, parts ir.Parts) {
	w.Object("").Text("role", "user").Array("parts")
	for _, p := range parts {
		if p.File != nil {
			writeFile(w, p.File)
		} else {
			w.Object("").Text("text", p.Text).End()
		}
	}
	w.EndArray().End()
}

func writeFile(w *rawjson.Writer, file *ir.File) {
	if file.URL == "" {
		w.Object("").Object("inlineData").Str("mimeType", file.MediaType).Text("data", file.Data).End().End()
		return
	}
	// Google wants a media type, which the other protocols do not give with a URL.
	usual := ir.PDF
	if file.Image {
		usual = "image/jpeg"
	}
	w.Object("").Object("fileData")
	w.Str("mimeType", cmp.Or(mediaTypeAt(file.URL), usual)).Text("fileUri", file.URL)
	w.End().End()
}

// signatures are those that Google put on the parts of one turn.
type signatures struct {
	byCall    map[string]rawjson.Text // by the id that the client has for the call
	firstText rawjson.Text
	lastText  rawjson.Text
}

func signaturesOf(parts ir.Parts) signatures {
	var s signatures
	for seal := range parts.Thoughts() {
		switch {
		case seal.ID != "":
			if s.byCall == nil {
				s.byCall = map[string]rawjson.Text{}
			}
			s.byCall[seal.ID.Decode()] = seal.Signature
		case seal.Field == onFirstText:
			s.firstText = seal.Signature
		case seal.Field == onLastText:
			s.lastText = seal.Signature
		}
	}
	return s
}

// writeModelTurn writes an earlier answer, with each signature on the part that it came on.
func writeModelTurn(w *rawjson.Writer, parts ir.Parts) {
	signed := signaturesOf(parts)
	lastText := -1
	for i, p := range parts {
		if p.Text != "" {
			lastText = i
		}
	}

	w.Object("").Text("role", "model").Array("parts")
	isFirstCall := true
	for i, p := range parts {
		switch {
		case p.Call != nil:
			signature := cmp.Or(signed.byCall[p.Call.ClientID], p.Call.Signature)
			if isFirstCall {
				signature = cmp.Or(signature, placeholder)
			}
			writeCall(w, p.Call, signature)

			// Many calls with one id must not each get a copy of the signature.
			delete(signed.byCall, p.Call.ClientID)
			isFirstCall = false
		case p.Text != "":
			signature := signed.firstText
			if i == lastText {
				signature = cmp.Or(signature, signed.lastText)
			}
			w.Object("").Text("text", p.Text).Optional("thoughtSignature", signature).End()
			signed.firstText = ""
		case p.Thought != nil && p.Thought.Field == onThought:
			w.Object("").Text("text", p.Thought.Text).Bool("thought", true)
			w.Optional("thoughtSignature", p.Thought.Signature).End()
		}
	}
	w.EndArray().End()
}

func writeCall(w *rawjson.Writer, call *ir.Call, signature rawjson.Text) {
	arguments, isObject := ir.ParseObject(call.Arguments)
	if !isObject {
		// A model may once have written bad arguments, and the conversation must go on.
		arguments = "{}"
	}
	w.Object("").Object("functionCall")
	writeName(w, call)
	w.Raw("args", arguments).End()
	w.Optional("thoughtSignature", signature).End()
}

// writeName writes what ties a call to its result. A call that came with no id goes back with none.
func writeName(w *rawjson.Writer, call *ir.Call) {
	if !ir.IsNewID(call.ClientID, "call_") {
		w.Str("id", call.ID)
	}
	w.Str("name", call.Name)
}

// writeResults writes the results of a turn's calls, if it has any. Only some models take
// files within a result, so those follow in a turn of their own.
func writeResults(w *rawjson.Writer, parts ir.Parts) {
	if !parts.HasCall() {
		return
	}
	var attached ir.Parts
	w.Object("").Text("role", "user").Array("parts")
	for call := range parts.Calls() {
		var note ir.Parts
		attached, note = call.MoveFiles(attached, call.Name)
		w.Object("").Object("functionResponse")
		writeName(w, call)
		w.Object("response")
		ir.WriteProse(w, "output", call.Result, note)
		w.End().End().End()
	}
	w.EndArray().End()

	if attached != nil {
		writeUserTurn(w, attached)
	}
}
