package failure

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"testing"
)

func TestRedactor(t *testing.T) {
	r := NewRedactor([]string{"hunter2", "hunter2-longer", "x", "a+b/c=="})
	for text, want := range map[string]string{
		"key hunter2-longer and hunter2.":            "key [redacted] and [redacted].",
		"Incorrect key: sk-proj-ab**********wxyz.":   "Incorrect key: [redacted].",
		"in ?k=a%2Bb%2Fc%3D%3D":                      "in ?k=[redacted]",
		"Your api key: ****abcd is invalid":          "Your api key: [redacted] is invalid",
		"max_tokens exceeds the task-specific limit": "max_tokens exceeds the task-specific limit",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFinds(t *testing.T) {
	r := NewRedactor([]string{"sk-Secret+9/a", "sk-secret-b", "test", "ollama", "lm-studio"})
	for text, want := range map[string]bool{
		"key=sk-Secret+9/a; Path=/":      true,
		"req_sk-secret-b_1":              true,
		"https://a/?k=sk-Secret%2b9%2Fa": true,
		"sk-Secret%252B9%252Fa":          true,
		`{"k":"sk-Secret+9\/a"}`:         true,
		"X-Sk-Secret-B":                  true,
		"Bearer test":                    true,
		"key=ollama;":                    true,
		"Basic " + base64.StdEncoding.EncodeToString([]byte("me:sk-secret-b")): true,
		"req_test_1":  false,
		"ollama-1234": false,
		"lm-studio-7": false,
		"latest":      false,
		"X-Test-Id":   false,
		"sk-secret-c": false,
	} {
		if r.Finds(text) != want || (Redactor{}).Finds(text) {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func BenchmarkRedactor(b *testing.B) {
	for _, n := range []int{1, 10000} {
		keys := make([]string, n)
		for i := range keys {
			keys[i] = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))
		}
		b.Run(fmt.Sprint("load/", n), func(b *testing.B) {
			for b.Loop() {
				r := NewRedactor(keys)
				r.Finds(r.Text("the first use builds it"))
			}
		})
		b.Run(fmt.Sprint("header/", n), func(b *testing.B) {
			r := NewRedactor(keys)
			r.Finds("")
			for b.Loop() {
				r.Finds("req_8f1c07b2a94d4e6fb3a5c2d1e0f98765")
			}
		})
	}
}
