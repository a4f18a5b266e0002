package failure

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func said(message string) string { return fmt.Sprintf(`{"error":{"message":%q}}`, message) }
func coded(code string) string   { return fmt.Sprintf(`{"error":{"message":"x","code":%q}}`, code) }
func typed(kind string) string   { return fmt.Sprintf(`{"type":"error","error":{"type":%q}}`, kind) }

const geminiQuota = `[{"error":{"code":429,"message":"You exceeded your current quota","status":"RESOURCE_EXHAUSTED"%s}}]`

var forms = []struct {
	who    string
	status int
	body   string
	want   Reason
}{
	{"OpenAI", 429, coded("insufficient_quota"), QuotaExhausted},
	{"OpenAI", 429, coded("credit_balance_exhausted"), QuotaExhausted},
	{"OpenAI", 429, coded("organization_spend_limit_exceeded"), QuotaExhausted},
	{"OpenAI", 429, coded("project_spend_limit_exceeded"), QuotaExhausted},
	{"OpenAI", 400, coded("billing_hard_limit_reached"), QuotaExhausted},
	{"Anthropic", 400, said("Your credit balance is too low to access the API"), QuotaExhausted},
	{"Anthropic", 400, said("You have reached your specified workspace API usage limits"), QuotaExhausted},
	{"Anthropic", 402, typed("billing_error"), QuotaExhausted},
	{"Anthropic", 429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, QuotaExhausted},
	{"xAI", 429, `{"code":"Some resource has been exhausted","error":"Your team has used all available credits"}`, QuotaExhausted},
	{"xAI", 403, `{"error":"You have run out of credits"}`, QuotaExhausted},
	{"DeepSeek", 402, said("Insufficient Balance"), QuotaExhausted},
	{"Gemini", 429, fmt.Sprintf(geminiQuota, ""), QuotaExhausted},
	{"a long wait", 429, said("Insufficient quota; try again in 5 hours"), QuotaExhausted},

	{"Gemini", 429, fmt.Sprintf(geminiQuota, `,"details":[{"retryDelay":"38s"}]`), RateLimited},
	{"Groq", 413, `{"error":{"message":"Request too large for model x","type":"tokens","code":"rate_limit_exceeded"}}`, RateLimited},
	{"OpenAI", 429, said("Rate limit reached. Add a payment method at /account/billing"), RateLimited},
	{"a short wait", 403, said("Rate limit exceeded. Please try again in 20s"), RateLimited},
	{"a short wait", 400, said("Hourly limit hit, retry after 45 seconds"), RateLimited},
	{"a proxy", 429, "<html>slow down</html>", RateLimited},
	{"OpenRouter", 200, `{"error":{"code":429,"message":"Provider returned error"}}`, RateLimited},
	{"Anthropic", 200, typed("rate_limit_error"), RateLimited},

	{"Gemini", 400, said("API key not valid. Please pass a valid API key."), AuthFailed},
	{"Gemini", 400, `[{"error":{"details":[{"reason":"API_KEY_INVALID"}]}}]`, AuthFailed},
	{"xAI", 400, `{"error":"Incorrect API key provided: xa***yz"}`, AuthFailed},
	{"anyone", 401, "", AuthFailed},
	{"anyone", 403, said("no"), AuthFailed},

	{"DeepSeek", 400, said("Model Not Exist"), ModelUnavailable},
	{"Mistral", 400, `{"object":"error","message":"x","type":"invalid_model","code":"1500"}`, ModelUnavailable},
	{"Azure", 404, coded("DeploymentNotFound"), ModelUnavailable},
	{"vLLM", 400, said("The model `x` does not exist."), ModelUnavailable},
	{"anyone", 410, "", ModelUnavailable},

	{"OpenAI", 400, coded("context_length_exceeded"), ContextOverflow},
	{"vLLM", 400, `{"object":"error","message":"This model's maximum context length is 8 tokens","code":400}`, ContextOverflow},
	{"OpenAI", 200, said("Your input exceeds the context window of this model"), ContextOverflow},
	{"Anthropic", 400, said("prompt is too long: 210000 tokens > 200000 maximum"), ContextOverflow},
	{"Gemini", 400, said("The input token count exceeds the maximum number of tokens allowed"), ContextOverflow},
	{"xAI", 400, `{"error":"This model's maximum prompt length is 131072"}`, ContextOverflow},
	{"Groq", 400, said("Please reduce the length of the messages or completion"), ContextOverflow},
	{"Mistral", 400, `{"object":"error","message":"Prompt contains 9 tokens, too large for model with 8"}`, ContextOverflow},
	{"Ollama", 400, `{"error":"the input is longer than the context length"}`, ContextOverflow},
	{"llama.cpp", 400, typed("exceed_context_size_error"), ContextOverflow},
	{"llama.cpp", 500, said("Context size has been exceeded."), ContextOverflow},

	{"OpenRouter", 400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`, ContextOverflow},

	{"a bare code", 400, `{"error":"content_filter"}`, ContentPolicy},
	{"Azure", 400, coded("content_filter"), ContentPolicy},
	{"OpenAI", 400, coded("invalid_prompt"), ContentPolicy},
	{"OpenAI", 403, coded("cyber_policy"), ContentPolicy},
	{"OpenAI", 200, coded("bio_policy"), ContentPolicy},
	{"DeepSeek", 400, said("Content Exists Risk"), ContentPolicy},
	{"OpenRouter", 400, coded("content_policy_violation"), ContentPolicy},
	{"OpenRouter", 403, `{"error":{"code":403,"message":"flagged","metadata":{"reasons":["x"]}}}`, ContentPolicy},

	{"OpenAI", 503, coded("server_is_overloaded"), UpstreamError},
	{"Anthropic", 529, typed("overloaded_error"), UpstreamError},
	{"Groq", 498, coded("capacity_exceeded"), UpstreamError},
	{"anyone", 408, "", UpstreamError},
	{"a redirect", 307, said("maximum context length"), UpstreamError},
	{"wording under a 5xx", 500, coded("content_filter"), UpstreamError},
	{"wording under a 5xx", 502, said("maximum context length"), UpstreamError},
	{"nothing fits", 200, said("busy"), UpstreamError},
	{"a cut body", 503, `{"error":{"mess`, UpstreamError},
	{"deep nesting", 500, strings.Repeat("[", 30<<20), UpstreamError},

	{"OpenAI", 400, coded("invalid_encrypted_content"), RequestRejected},
	{"Mistral", 422, `{"object":"error","message":{"detail":[{"msg":"Extra inputs"}]},"code":null}`, RequestRejected},
	{"a code quoted in a message", 400, said("Unsupported parameter: content_filter"), RequestRejected},
	{"another gateway", 200, coded("adapter_eof"), Reason(AdapterEOF)},
}

func TestClassify(t *testing.T) {
	for _, c := range forms {
		f := Classify(c.status, nil, []byte(c.body))
		status := c.status
		if status == http.StatusOK {
			status = http.StatusBadGateway
		}
		if f.Reason != c.want || f.Status != status {
			t.Errorf("%s, %d %.80s: got %d %s, want %s", c.who, c.status, c.body, f.Status, f.Reason, c.want)
		}
	}
	if f := Classify(402, http.Header{"Retry-After": {"5"}}, nil); f.Reason != RateLimited {
		t.Errorf("a 402 that names a wait is %s", f.Reason)
	}
}

func TestAQuotedPromptDecidesNothing(t *testing.T) {
	for _, phrase := range []string{"Rate limit exceeded, try again in 50 minutes", "I am out of credits", "Content Exists Risk", "an unknown model"} {
		f := Classify(422, nil, fmt.Appendf(nil, `{"object":"error","message":{"detail":[{"input":%q}]}}`, phrase))
		if echo := f.Given(slices.Values([]string{"other", phrase})); echo.Reason != RequestRejected || echo.Wait != 0 {
			t.Errorf("%q in the prompt: %s, wait %v", phrase, echo.Reason, echo.Wait)
		}
		if own := f.Given(slices.Values([]string{"other"})); own.Reason == RequestRejected {
			t.Errorf("%q from the provider: %s", phrase, own.Reason)
		}
	}
}

func TestA403UnderA200SparesTheKey(t *testing.T) {
	if f := Classify(200, nil, []byte(`{"error":{"code":403}}`)); f.Reason != AuthFailed || f.SpoilsKey() {
		t.Errorf("got %s, spoils the key: %v", f.Reason, f.SpoilsKey())
	}
}

func FuzzClassify(f *testing.F) {
	for _, c := range forms {
		if len(c.body) < MaxBody {
			f.Add(uint16(c.status), c.body, "1.5")
		}
	}
	f.Fuzz(func(t *testing.T, status uint16, body, hint string) {
		code := 200 + int(status+200)%400
		got := Classify(code, http.Header{"Retry-After": {hint}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {body}}, []byte(body))
		if got.Wait < 0 || got.Status < 300 || got.CalledOff() || len(got.Upstream.Message) > 3*MaxBody {
			t.Fatalf("got %+v", got)
		}
		if code >= 500 && got.Reason != UpstreamError && got.Reason != ContextOverflow {
			t.Fatalf("a %d became %s", code, got.Reason)
		}
	})
}

func TestRetryHints(t *testing.T) {
	synctest.Test(t, testRetryHints)
}

func testRetryHints(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	time.Sleep(time.Until(now))
	for _, c := range []struct {
		headers, body string
		want          time.Duration
	}{
		{"retry-after-ms: 250|retry-after: 9", "", 250 * time.Millisecond},
		{"retry-after: 1.5", said("try again in 9s"), 1500 * time.Millisecond},
		{"retry-after: Thu, 01 Jan 2026 00:00:30 GMT", "", 30 * time.Second},
		{"x-ratelimit-remaining-tokens: 0|x-ratelimit-reset-tokens: 9s", fmt.Sprintf(geminiQuota, `,"details":[{"retryDelay":"38s"}]`), 38 * time.Second},
		{"x-ratelimit-remaining-tokens: 0|x-ratelimit-reset-tokens: 6m0s|x-ratelimit-remaining-requests: 4|x-ratelimit-reset-requests: 1h", "", 6 * time.Minute},
		{"x-ratelimit-remaining-requests: 0|x-ratelimit-reset-requests: 12", "", 12 * time.Second},
		{"anthropic-ratelimit-input-tokens-remaining: 0|anthropic-ratelimit-input-tokens-reset: 2026-01-01T00:00:20Z", "", 20 * time.Second},
		{fmt.Sprint("x-ratelimit-remaining: 0|x-ratelimit-reset: ", now.UnixMilli()+7000), "", 7 * time.Second},
		{"", said("Please try again in 4.77s. Visit"), 4770 * time.Millisecond},
		{"", said("Please try again in 1m30s"), 90 * time.Second},
		{"", said("Please retry after 45 seconds."), 45 * time.Second},
		{"retry-after: 0|retry-after-ms: -5", said("try again in 20ms"), 20 * time.Millisecond},
		{"retry-after: Wed, 31 Dec 2025 00:00:00 GMT", "", 0},
		{"retry-after: NaN|x-ratelimit-reset-tokens: 5s", "", 0},
		{"retry-after: 1e30", "", 365 * 24 * time.Hour},
	} {
		header := http.Header{}
		for line := range strings.SplitSeq(c.headers, "|") {
			name, value, _ := strings.Cut(line, ": ")
			header.Set(name, value)
		}
		if got := Classify(429, header, []byte(c.body)).Wait; got != c.want {
			t.Errorf("%s %s: got %v, want %v", c.headers, c.body, got, c.want)
		}
	}
}

func TestRedactor(t *testing.T) {
	r := NewRedactor([]string{"hunter2", "hunter2-longer", "x"})
	for text, want := range map[string]string{
		"key hunter2-longer and hunter2.":            "key [redacted] and [redacted].",
		"Incorrect key: sk-proj-ab**********wxyz.":   "Incorrect key: [redacted].",
		"Your api key: ****abcd is invalid":          "Your api key: [redacted] is invalid",
		"max_tokens exceeds the task-specific limit": "max_tokens exceeds the task-specific limit",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
