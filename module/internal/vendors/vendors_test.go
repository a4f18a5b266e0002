package vendors

import "testing"

func TestAt(t *testing.T) {
	for host, name := range map[string]string{
		"API.openai.com": "openai", "eu.api.openai.com": "openai", "x.openai.azure.com": "azure", "codestral.mistral.ai": "mistral",
		"bedrock-runtime.us-east-1.amazonaws.com": "bedrock", "bedrock-mantle.us-east-1.api.aws": "bedrock",
		"europe-west4-aiplatform.googleapis.com": "vertex", "api.groq.com": "groq", "openrouter.ai": "openrouter", "api.x.ai": "xai",
		"localhost": "", "api.openai.com.example": "", "notmistral.ai": "", "s3.amazonaws.com": "",
	} {
		if got := At(host); got != Named(name) {
			t.Errorf("%s: got %v", host, got)
		}
	}
}

func TestFamilies(t *testing.T) {
	const latest = newClaude | OnlyAdaptive
	for model, want := range map[string]Quirks{
		"claude-3-7-sonnet-latest": oldClaude, "claude-sonnet-4-20250514": oldClaude, "claude-opus-4-1": oldClaude,
		"claude-haiku-4-5-20251001": oldClaude, "anthropic/claude-sonnet-4.5": oldClaude, "anthropic/claude-sonnet-4": oldClaude,
		"claude-opus-4-6": newClaude | NoSystemTurn, "claude-opus-4-7": latest | NoSystemTurn,
		"anthropic/claude-opus-4.8": latest, "claude-sonnet-5": latest, "claude-haiku-5-5": latest,
		"mistralai/Devstral-Small": likeMistral, "google/gemini-3-pro": likeGemini, "glm-4.6": 0,
		"qwen3-claude-4.6-opus-distilled": 0,
	} {
		if got := QuirksOf(nil, model); got != want {
			t.Errorf("%s: got %b, want %b", model, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for model, want := range map[string]int{
		"claude-3-haiku-20240307": 4096, "claude-3-5-haiku": 8192, "claude-3-7-sonnet": 64000, "claude-opus-4-20250514": 32000,
		"claude-opus-4-1": 32000, "claude-opus-4-5": 64000, "claude-sonnet-5": 64000, "gpt-5": 0,
	} {
		if got := RulesOf(nil, model).Limit; got != want {
			t.Errorf("%s: got %d, want %d", model, got, want)
		}
	}
}

func TestEfforts(t *testing.T) {
	for _, c := range []struct{ vendor, model, asked, taken string }{
		{"", "claude-sonnet-4-5", "high", ""}, {"", "claude-opus-4-5", "max", "high"}, {"", "claude-opus-4-6", "xhigh", "high"},
		{"", "claude-opus-4-7", "xhigh", "xhigh"}, {"", "gpt-5", "xhigh", "xhigh"},
		{"openai", "o3-mini", "minimal", "low"}, {"azure", "gpt-5", "none", "minimal"}, {"openai", "gpt-5.1", "xhigh", "high"},
		{"openai", "gpt-5.5", "minimal", "low"}, {"openai", "gpt-5.5", "max", "xhigh"}, {"openai", "gpt-5", "bogus", "bogus"},
		{"openai", "gpt-4.1", "low", ""}, {"gemini", "gemini-3-pro", "xhigh", "high"}, {"groq", "openai/gpt-oss-20b", "none", "low"}, {"groq", "qwen3", "none", "none"},
		{"gemini", "gemini-2.5-pro", "none", "minimal"}, {"gemini", "gemini-2.5-flash", "none", "none"},
		{"mistral", "m", "low", "high"}, {"mistral", "m", "none", "none"}, {"xai", "grok-4", "low", ""}, {"xai", "grok-3-mini", "low", "low"},
	} {
		if got := RulesOf(Named(c.vendor), c.model).Effort(c.asked); got != c.taken {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
