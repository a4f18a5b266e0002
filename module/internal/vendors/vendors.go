// Package vendors is all that is known of particular providers, as tables.
package vendors

import (
	"path"
	"strings"
)

// A Vendor is a provider's maker, or the server that it runs.
type Vendor struct {
	Name string

	// Preset is what a provider that has only this name stands for. It is nil
	// for a vendor with no URL of its own.
	Preset *Preset

	// Hosts are patterns for its host names, as path.Match reads them.
	Hosts []string

	Quirks Quirks
}

// A Preset is a vendor's public endpoint.
type Preset struct {
	URL       string
	Protocols []string // the first is spoken to clients of the others
	KeyVar    string   // the environment variable that holds its key, if it takes one
}

// All lists the vendors.
var All = []*Vendor{
	{"anthropic", preset("https://api.anthropic.com/v1", "messages", "ANTHROPIC_API_KEY"), []string{"api.anthropic.com"}, likeClaude | CacheOnRequest},
	{"azure", nil, []string{"*.openai.azure.com", "*.services.ai.azure.com", "*.cognitiveservices.azure.com"}, likeOpenAI},
	{"bedrock", nil, []string{"bedrock-runtime*.amazonaws.com", "bedrock-mantle.*.api.aws"}, 0},
	{"deepseek", preset("https://api.deepseek.com", "chat", "DEEPSEEK_API_KEY"), []string{"api.deepseek.com"},
		NeedsResults | NeedsReasoning | NoDeveloper | NoEmptyCalls | PlainLimit},
	{"gemini", preset("https://generativelanguage.googleapis.com/v1beta/openai", "chat", "GEMINI_API_KEY"),
		[]string{"generativelanguage.googleapis.com"}, likeGemini},
	{"groq", preset("https://api.groq.com/openai/v1", "chat", "GROQ_API_KEY"), []string{"api.groq.com"}, FourStops},
	{"llamacpp", nil, nil, 0},
	{"mistral", preset("https://api.mistral.ai/v1", "chat", "MISTRAL_API_KEY"), []string{"*.mistral.ai"}, likeMistral | NoStreamOptions | PlainLimit},
	{"ollama", preset("http://localhost:11434/v1", "chat responses messages", ""), []string{"ollama.com"}, 0},
	{"openai", preset("https://api.openai.com/v1", "responses chat", "OPENAI_API_KEY"), []string{"api.openai.com", "*.api.openai.com"}, likeOpenAI},
	{"openrouter", preset("https://openrouter.ai/api/v1", "chat", "OPENROUTER_API_KEY"), []string{"openrouter.ai", "*.openrouter.ai"}, 0},
	{"vertex", nil, []string{"aiplatform.googleapis.com", "*-aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com"}, 0},
	{"vllm", nil, nil, 0},
	{"xai", preset("https://api.x.ai/v1", "responses chat", "XAI_API_KEY"), []string{"api.x.ai", "*.api.x.ai"}, PlainTools},
}

func preset(url, protocols, keyVar string) *Preset {
	return &Preset{url, strings.Fields(protocols), keyVar}
}

// Named returns the vendor of that name, or nil.
func Named(name string) *Vendor {
	for _, v := range All {
		if v.Name == name {
			return v
		}
	}
	return nil
}

// At returns the vendor whose host that is, or nil.
func At(host string) *Vendor {
	for _, v := range All {
		for _, pattern := range v.Hosts {
			if fits, _ := path.Match(pattern, strings.ToLower(host)); fits {
				return v
			}
		}
	}
	return nil
}
