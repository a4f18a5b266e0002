package failure

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// FuzzWait checks that no header makes a wait or a share that is out of range,
// and that each way to write a wait reads the same.
func FuzzWait(f *testing.F) {
	for _, seed := range []string{"1.5", "6m0s", "1767225660", "2026-01-01T00:01:00Z", "Thu, 01 Jan 2026 00:01:00 GMT", "NaN", "-1"} {
		f.Add(seed, "0", uint16(90))
	}
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, first, second string, seconds uint16) {
		header := http.Header{"X-Ratelimit-Reset": {first}, "X-Ratelimit-Limit": {first}, "X-Ratelimit-Remaining": {second}}
		if b := Buckets(header, now)[0]; b.Reset < 0 || !(b.Share() >= 0 && b.Share() <= 1) {
			t.Fatalf("got %+v", b)
		}
		want := time.Duration(seconds) * time.Second
		then := now.Add(want)
		for _, written := range []string{
			strconv.Itoa(int(seconds)), want.String(), then.Format(time.RFC3339), then.Format(http.TimeFormat),
			strconv.FormatInt(then.Unix(), 10), strconv.FormatInt(then.UnixMilli(), 10),
		} {
			if got := until(written, now); got != want {
				t.Fatalf("%s is %v, want %v", written, got, want)
			}
		}
	})
}

// FuzzAccount checks that a receipt has neither a key nor a word of the prompt,
// whatever surrounds them and however they are quoted.
func FuzzAccount(f *testing.F) {
	const word, key = "zqxjkvwy", "qzjx-7391-wvkq-5820"
	f.Add("my word is ", ".", "Invalid value: ", uint8(0))
	f.Add("é\"", "\n", "%", uint8(2))
	quotings := []func(string) string{strings.Clone, strconv.QuoteToASCII, url.QueryEscape, strings.ToUpper}
	redact := NewRedactor([]string{key})
	f.Fuzz(func(t *testing.T, before, after, preface string, how uint8) {
		prompt := before + word + after
		body, err := rawjson.Parse([]byte(`{"input":` + string(rawjson.Quote(prompt)) + "}"))
		if err != nil {
			t.Fatal(err)
		}
		message := preface + quotings[int(how)%len(quotings)](prompt) + " " + key
		request := &Request{Body: body}
		failed := Classify(400, nil, []byte(`{"error":{"message":`+string(rawjson.Quote(message))+"}}")).Given(request)
		if got := strings.ToLower(failed.Account(redact, request)); strings.Contains(got, word) || strings.Contains(got, key) {
			t.Fatalf("the receipt says %q", got)
		}
	})
}
