package failure

import (
	"slices"
	"strings"
	"testing"
)

func TestMessageLeavesOutThePrompt(t *testing.T) {
	prompt := slices.Values([]string{"short", "my diagnosis is confidential", "合同的金额是秘密"})
	for words, want := range map[string]string{
		"too short": "too [redacted]",
		"Failed to parse input at pos 7: the answer": "Failed to parse input at pos 7",
		"Overloaded": "Overloaded",
		"invalid input 'my diagnosis is confidential', sorry": "invalid input '[redacted]', sorry",
		"got: diagnosis is conf...":                           "got:[redacted]...",
		"bad: 的金额是秘密。":                                        "bad: [redacted]。",
		strings.Repeat("é", 300):                              strings.Repeat("é", MaxMessage),
		strings.Repeat("x", 195) + "my diagnosis is":          strings.Repeat("x", 195) + "[redacted]",
		"not \xff text":                                       "not ? text",
	} {
		if got := Message(words, prompt); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
