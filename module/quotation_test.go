package module_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/internal/property"
)

// errorPhrases would each cost a target something if its provider had said them.
var errorPhrases = []string{
	"limit, try again in 59m", "Rate limit exceeded, retry after 45 seconds", "Too many requests",
	"Your credit balance is too low", "You exceeded your current quota", "run out of credits",
	"API key not valid", "Incorrect API key provided", "Model Not Exist", "an unknown model",
	"Content Exists Risk", "violates usage guidelines", "prompt is too long",
	"insufficient_quota", "rate_limit_exceeded", "invalid_api_key", "authentication_error", "model_not_found",
	"content_filter", "overloaded_error", "adapter_eof",
}

var privateTexts = []string{"hunter2", "pin: 471193", "user: bobby\npw: zq&x<7>", `C:\tomasz`, "合同的金额", "o'wakefield", `{"ssn":"078-05-1120"}`}

func jsonText(text string) string {
	quoted, _ := json.Marshal(text) // a string always marshals
	return string(quoted)
}

// placesInRequest put a text where a provider will see it, whatever the protocol.
var placesInRequest = []func(q *question, text string){
	func(q *question, text string) { q.Prompt = text },
	func(q *question, text string) { q.Prompt = "Explain this: " + text + ". Thanks!" },
	func(q *question, text string) { q.Prompt = `{"log":` + strconv.QuoteToASCII(text) + `}` },
	func(q *question, text string) { q.Header = []string{"Session-Id", url.QueryEscape(text)} },
	func(q *question, text string) {
		q.Header = []string{"User-Agent", "sdk/1," + strconv.QuoteToASCII(text)}
	},
	func(q *question, text string) { q.Path = q.Protocol.Path() + "?tag=" + url.QueryEscape(text) },
}

// placesInBody are lost in translation.
var placesInBody = []func(q *question, text string){
	func(q *question, text string) { q.Fields = []string{`"reasoning_effort":` + jsonText(text)} },
	func(q *question, text string) { q.Fields = []string{jsonText(text) + `:1`} },
	func(q *question, text string) { q.Fields = []string{`"extra":[{"a":{` + jsonText(text) + `:null}}]`} },
	func(q *question, text string) {
		words, _ := json.Marshal(strings.Fields(text))
		q.Fields = []string{`"extra":` + string(words)}
	},
}

var quotingStyles = []func(string) string{
	strings.Clone, strings.ToUpper, jsonText, strconv.QuoteToASCII, url.PathEscape, html.EscapeString,
	func(text string) string { return strings.Join(strings.Fields(text), " ") },
	func(text string) string { return jsonText(jsonText(text)) },
	func(text string) string { // as Pydantic shortens
		if chars := []rune(text); len(chars) > 30 {
			return string(chars[:24]) + "..." + string(chars[len(chars)-4:])
		}
		return text
	},
}

// quotingErrors have %[1]s for the message and %[2]s for the value alone.
var quotingErrors = []struct {
	status        int
	message, body string
}{
	{400, "Invalid value: '%s'.", `{"error":{"message":%[1]s,"type":"invalid_request_error","param":null}}`},
	{400, "%s: Extra inputs are not permitted", `{"type":"error","error":{"type":"invalid_request_error","message":%[1]s}}`},
	{400, "Refused %s", `{"error":{"message":%[1]s,"type":"invalid_request_error","code":%[2]s,"param":%[2]s}}`},
	{400, "Refused %s", `{"error":{"message":%[1]s,"type":%[2]s,"code":400}}`},
	{400, "1 validation error: [input_value=%s]", `{"object":"error","message":%[1]s,"type":"BadRequestError","code":400}`},
	{400, "Cannot find field %s", `{"error":{"message":"Provider returned error","code":400,"metadata":{"raw":%[1]s}}}`},
	{422, "%s", `{"object":"error","message":{"detail":[{"msg":"bad","input":%[1]s}]},"type":"invalid_request_error"}`},
	{403, "You do not have permission to access the File %s or it may not exist.", `{"error":{"code":403,"message":%[1]s}}`},
	{404, "Item with id '%s' not found.", `{"error":{"message":%[1]s,"type":"invalid_request_error"}}`},
	{404, "File not found: %s", `{"type":"error","error":{"type":"not_found_error","message":%[1]s}}`},
	{500, "Jinja Exception: unexpected role %s", `{"error":{"code":500,"message":%[1]s,"type":"server_error"}}`},
}

// drawQuoting returns a provider that refuses a request, quoting that text of it.
func drawQuoting(t *rapid.T, text string) script.Script {
	form := rapid.SampledFrom(quotingErrors).Draw(t, "error")
	value := quotingStyles[rapid.IntRange(0, len(quotingStyles)-1).Draw(t, "style")](text)
	body := fmt.Sprintf(form.body, jsonText(fmt.Sprintf(form.message, value)), jsonText(value))
	when := rapid.SampledFrom([]string{"at once", "before commit", "after commit"}).Draw(t, "when")
	return func(h *script.Hit) script.Reply {
		switch p := h.Protocol(); {
		case when == "at once":
			return script.JSON(form.status, body)
		case !h.Get("stream").Bool():
			return script.JSON(200, body)
		case when == "before commit":
			return script.Stream(script.Say(p.Preamble(), "event: error\n", script.Data(body)))
		default:
			return script.Stream(script.Say(p.Preamble(), p.Text("hi")), script.Pause(1), script.Say("event: error\n", script.Data(body)))
		}
	}
}

// tellingPiece finds what must not be logged of a private text.
var tellingPiece = regexp.MustCompile(`[a-z]{5,}|\d{6,}|078-05|\p{Han}`)

func TestAQuotedRequestAffectsNoOtherAndIsNotLogged(t *testing.T) {
	anyProtocol := rapid.SampledFrom([]script.Protocol{chat, responses, messages})
	property.Check(t, 600, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			q := question{Protocol: anyProtocol.Draw(t, "client"), Stream: rapid.Bool().Draw(t, "stream")}
			upstream, places := q.Protocol, append(placesInBody[:len(placesInBody):len(placesInBody)], placesInRequest...)
			if rapid.Bool().Draw(t, "may translate") {
				upstream, places = anyProtocol.Draw(t, "upstream"), placesInRequest
			}
			phrase, private := rapid.SampledFrom(errorPhrases).Draw(t, "phrase"), rapid.SampledFrom(privateTexts).Draw(t, "private")
			text := rapid.SampledFrom([]string{phrase, phrase, private, phrase + " " + private, private + " " + phrase}).Draw(t, "text")
			places[rapid.IntRange(0, len(places)-1).Draw(t, "place")](&q, text)

			// One failure that counted would be enough to send the other client to b.
			w := harness.NewMemory(t, fmt.Sprintf("provider a {; protocol %s; }; max_fails 1; combo combo a/m b/m;"+
				"client_key %s; client_key other-secret", upstream, harness.ClientKey))
			w.Set(drawQuoting(t, text), "a")
			a := w.Ask(q)
			if a.Receipt().Get("attempts.0.reason").Str == "" {
				t.Fatalf("the quotation did not fail the attempt: %s", a.Receipt())
			}
			w.Set(script.Healthy, "a")
			w.Ask(question{Protocol: q.Protocol, Header: []string{"Authorization", "Bearer other-secret"}}).ServedBy("a")

			message := strings.ToLower(kept(w, a).Attempts[0].Message)
			w.Lacks(message, strings.ToLower(phrase), "%", `\u`)
			for _, piece := range tellingPiece.FindAllString(private, -1) {
				w.Lacks(message, piece)
				if piece[0] > '9' { // the log's times have digits
					w.Lacks(strings.ToLower(w.Logged()), piece)
				}
			}
		})
	})
}
