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
	const budgeted, adaptive = OneSampler, OneSampler | AdaptiveThinking
	for model, want := range map[string]Quirks{
		"claude-3-7-sonnet-latest": budgeted, "claude-sonnet-4-20250514": budgeted, "claude-opus-4-1": budgeted,
		"claude-haiku-4-5-20251001": budgeted, "anthropic/claude-sonnet-4.5": budgeted, "anthropic/claude-sonnet-4": budgeted,
		"claude-opus-4-6": adaptive, "anthropic/claude-opus-4.8": adaptive, "claude-sonnet-5": adaptive, "claude-haiku-5-5": adaptive,
		"mistralai/Devstral-Small": CallIDsOf9, "google/gemini-3-pro": NeedsSignature, "glm-4.6": 0,
	} {
		if got := QuirksOf(nil, model); got != want {
			t.Errorf("%s: got %b, want %b", model, got, want)
		}
	}
}
