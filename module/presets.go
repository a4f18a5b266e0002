package module

import "strings"

// A preset is what a provider's name alone stands for.
type preset struct {
	url       string
	protocols string // the first is spoken to clients of the others
	keyVar    string
}

var presets = map[string]preset{
	"openai":     {"https://api.openai.com/v1", "responses chat", "OPENAI_API_KEY"},
	"anthropic":  {"https://api.anthropic.com/v1", "messages", "ANTHROPIC_API_KEY"},
	"openrouter": {"https://openrouter.ai/api/v1", "chat", "OPENROUTER_API_KEY"},
	"gemini":     {"https://generativelanguage.googleapis.com/v1beta/openai", "chat", "GEMINI_API_KEY"},
	"groq":       {"https://api.groq.com/openai/v1", "chat", "GROQ_API_KEY"},
	"deepseek":   {"https://api.deepseek.com", "chat", "DEEPSEEK_API_KEY"},
	"mistral":    {"https://api.mistral.ai/v1", "chat", "MISTRAL_API_KEY"},
	"xai":        {"https://api.x.ai/v1", "responses chat", "XAI_API_KEY"},
	"ollama":     {"http://localhost:11434/v1", "chat responses messages", ""},
}

// withPreset fills in a provider that has only a name. One with its own URL
// gets nothing: it must not be sent a key that was meant for another host.
func (p Provider) withPreset() Provider {
	if p.URL != "" || p.Next {
		return p
	}
	preset := presets[p.Name]
	p.URL = preset.url
	if len(p.Protocols) == 0 {
		p.Protocols = strings.Fields(preset.protocols)
	}
	if len(p.Keys) == 0 && preset.keyVar != "" {
		p.Keys = []string{"{env." + preset.keyVar + "}"}
	}
	return p
}
