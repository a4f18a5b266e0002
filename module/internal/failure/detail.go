package failure

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// MaxBody is how much of an error is read.
const MaxBody = 64 << 10

// Detail is an upstream's error, whichever shape it came in.
type Detail struct {
	Message string
	Type    string
	Code    string // empty unless it came as a string
	Param   string

	codes      []string // every machine-readable word, in lower case
	words      string   // the message and any error that it wraps, in lower case
	codeStatus int      // an HTTP status given as the code
	retryDelay string
	moderated  bool // OpenRouter lists moderation reasons
}

// Present reports whether a reply or an event is an error.
func Present(root gjson.Result) bool {
	if root.IsArray() {
		root = root.Get("0")
	}
	if e := root.Get("error"); rawjson.Filled(e) || e.Type == gjson.True {
		return true
	}
	kind := root.Get("type").Str
	if kind == "error" || root.Get("object").Str == "error" {
		return true
	}
	// With its fields at the root, only its shape tells an error from an event.
	return root.Get("message").Str != "" && !root.Get("choices").Exists() && !root.Get("output").Exists() &&
		(kind == "" || strings.HasSuffix(kind, "_error"))
}

// parseDetail reads an error body loosely; it may be cut short or not JSON.
func parseDetail(body []byte) Detail {
	text := string(bytes.TrimSpace(rawjson.TrimBOM(body[:min(len(body), MaxBody)])))
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return Detail{Message: text, words: strings.ToLower(text)}
	}
	root := gjson.Parse(text)
	if root.IsArray() { // Gemini
		root = root.Get("0")
	}
	e := root.Get("error")
	if !e.IsObject() {
		e = root
	}

	d := Detail{
		Message:   firstText(e.Get("message"), e.Get("error"), e.Get("detail"), root.Get("message")),
		Code:      e.Get("code").Str,
		Param:     e.Get("param").Str,
		moderated: e.Get("metadata.reasons.0").Exists(),
	}
	if kind := e.Get("type").Str; kind != "error" { // that names the envelope
		d.Type = kind
	}
	if code := e.Get("code").Int(); code >= 400 && code < 600 {
		d.codeStatus = int(code)
	}
	d.words = strings.ToLower(d.Message + "\n" + e.Get("metadata.raw").Str)
	d.addCodes(d.Code, d.Type, e.Get("error").Str, e.Get("status").Str, e.Get("details.error_code").Str, e.Get("innererror.code").Str)
	for detail := range rawjson.Items(e.Get("details")) {
		d.addCodes(detail.Get("reason").Str)
		if delay := detail.Get("retryDelay").Str; delay != "" {
			d.retryDelay = delay
		}
	}
	return d
}

// firstText returns the first value that says something, an object as its JSON.
func firstText(values ...gjson.Result) string {
	for _, v := range values {
		if text := v.String(); text != "" {
			return text
		}
	}
	return ""
}

func (d *Detail) addCodes(codes ...string) {
	for _, code := range codes {
		if code != "" {
			d.codes = append(d.codes, strings.ToLower(code))
		}
	}
}

func (d Detail) hasCode(codes ...string) bool {
	return slices.ContainsFunc(d.codes, func(code string) bool { return slices.Contains(codes, code) })
}
