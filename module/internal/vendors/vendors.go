// Package vendors is all that is known of particular providers, as tables.
package vendors

import "strings"

// A Vendor is a provider's maker, or the server that it runs.
type Vendor struct {
	Name string

	// Preset is what a provider that has only this name stands for. It is nil
	// for a vendor with no URL of its own.
	Preset *Preset

	// Hosts are its domains; each covers its subdomains.
	Hosts []string
}

// A Preset is a vendor's public endpoint.
type Preset struct {
	URL       string
	Protocols []string // the first is spoken to clients of the others
	KeyVar    string   // the environment variable that holds its key, if it takes one
}

// All lists the vendors.
var All = []*Vendor{
	{Name: "anthropic", Preset: preset("https://api.anthropic.com/v1", "messages", "ANTHROPIC_API_KEY"), Hosts: []string{"api.anthropic.com"}},
	{Name: "azure", Hosts: []string{"openai.azure.com"}},
	{Name: "bedrock"},
	{Name: "deepseek", Preset: preset("https://api.deepseek.com", "chat", "DEEPSEEK_API_KEY"), Hosts: []string{"api.deepseek.com"}},
	{Name: "gemini", Preset: preset("https://generativelanguage.googleapis.com/v1beta/openai", "chat", "GEMINI_API_KEY"), Hosts: []string{"generativelanguage.googleapis.com"}},
	{Name: "groq", Preset: preset("https://api.groq.com/openai/v1", "chat", "GROQ_API_KEY")},
	{Name: "llamacpp"},
	{Name: "mistral", Preset: preset("https://api.mistral.ai/v1", "chat", "MISTRAL_API_KEY"), Hosts: []string{"mistral.ai"}},
	{Name: "ollama", Preset: preset("http://localhost:11434/v1", "chat responses messages", "")},
	{Name: "openai", Preset: preset("https://api.openai.com/v1", "responses chat", "OPENAI_API_KEY"), Hosts: []string{"api.openai.com"}},
	{Name: "openrouter", Preset: preset("https://openrouter.ai/api/v1", "chat", "OPENROUTER_API_KEY")},
	{Name: "vertex"},
	{Name: "vllm"},
	{Name: "xai", Preset: preset("https://api.x.ai/v1", "responses chat", "XAI_API_KEY")},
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
		for _, domain := range v.Hosts {
			if strings.HasSuffix("."+strings.ToLower(host), "."+domain) {
				return v
			}
		}
	}
	return nil
}
