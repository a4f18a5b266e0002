package failure

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

func TestAccountLeavesOutTheRequest(t *testing.T) {
	request := ask(`["my diagnosis is confidential","user: bob\npw: hunter2","合同的金额是秘密","no","p@$$w0rd!","C:\\tom","\ud83d\ude00",` +
		`"it is not for you",{"pin":4711,"zq":1,"max_tokens":9}]`)
	request.Header, request.Query = headers("session-id: s3ss"), "q=qu%65ery"
	for words, want := range map[string]string{
		"Overloaded": "Overloaded",
		"The model is not ready; max_tokens is too large":          "The model is not ready; max_tokens is too large",
		"prompt is too long: 210000 tokens > 200000":               "prompt is too long: 210000 tokens > 200000",
		"invalid 'my diagnosis is confidential', sorry":            "invalid '[redacted]', sorry",
		"got 'MY DIAGN...dential'":                                 "got '[redacted]'",
		`got 'user: bob\npw: hunter2'`:                             "got '[redacted]'",
		`got \"bob\\npw\"`:                                         `got "[redacted]"`,
		"got hunter%32 and &#104;unter2 and &amp;#98;ob":           "got [redacted] and [redacted] and [redacted]",
		"got 4711, then 4,711, then zq, then file_4711":            "got [redacted], then [redacted], then [redacted], then [redacted]",
		"got aHVudGVyMg== and 68756e74657232":                      "got [redacted] and [redacted]",
		"got [98 111 98] and \u00e5\u0090\u0088 in req_9f3aC1d27b": "got [redacted]] and [redacted] in req_9f3aC1d27b",
		"got confidentialbob":                                      "got [redacted]",
		"got 'no' and p@$$w0rd! and tom":                           "got '[redacted]' and [redacted] and [redacted]",
		"got: it is not for you":                                   "got: [redacted]",
		`got 金额 or \u79d8 or %E5%90%88 or \xe5\x90 or 😀`:           "got [redacted] or [redacted] or [redacted] or [redacted] or [redacted]",
		"got s3ss and queery":                                      "got [redacted] and [redacted]",
		"got sk-abcdef and a%2Dkey":                                "got [redacted] and [redacted]",
		"Failed to parse input at pos 8: the answer":               "Failed to parse input at pos 8",
		"error parsing tool call: raw='the answer'":                "error parsing tool call",
		"a\x1b[0m\nline":                                           "a [0m line",
		strings.Repeat("j ", 150):                                  strings.Repeat("j ", 100),
		strings.Repeat(".", 197) + "diagnosis":                     strings.Repeat(".", 197) + "[re",
	} {
		if got := Classify(400, nil, []byte(words)).Account(NewRedactor([]string{"a-key"}), request); got != want {
			t.Errorf("%q: got %q, want %q", words, got, want)
		}
	}
	if got := Classify(400, nil, []byte("余额不足")).Account(Redactor{}, ask(`"合同"`)); got != "余额不足" {
		t.Errorf("got %q", got)
	}
}

func TestAccountWithoutTheRequest(t *testing.T) {
	for f, want := range map[*Failure]string{
		Classify(200, nil, []byte(coded("server_is_overloaded"))):     "server_is_overloaded",
		Classify(200, nil, []byte(coded("hunter2"))):                  "",
		Classify(200, nil, []byte(said("hunter2"))):                   "",
		New(ConnectFailed, `Post "http://a/?q=\"hunter2": dial: EOF`): "Post [redacted]: dial: EOF",
		New(ConnectFailed, `no route to /v1?q=hunter2 here`):          "no route to /v1?[redacted] here",
		New(UnknownFinish, `unknown reason "all_done"`):               `unknown reason "all_done"`,
	} {
		if got := f.Account(Redactor{}, nil); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// BenchmarkFailure is all that one failed attempt costs here.
func BenchmarkFailure(b *testing.B) {
	const line = "if err := load(\"a/b.json\"); err != nil {\n\treturn fmt.Errorf(\"cannot read the file — %w\", err)\n}\n"
	body := []byte(said("Your credit balance is too low to access the API. Please go to Plans & Billing to upgrade."))
	for _, size := range []int{100, 400 << 10, 40 << 20} {
		request := ask(string(rawjson.Quote(strings.Repeat(line, size/len(line)))))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Classify(400, nil, body).Given(request).Account(Redactor{}, request)
			}
		})
	}
}
