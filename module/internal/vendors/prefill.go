package vendors

import "strings"

// A Prefill is a way to have a model go on with a last assistant message.
type Prefill struct {
	// Protocol is the one in which it works.
	Protocol string

	// Options and Marks are members to set, as JSON, on the request and on the message.
	Options, Marks map[string]string

	// Repeats is whether the reply begins with the message.
	Repeats bool

	// NoTrailingSpace is whether the message must not end in white space.
	NoTrailingSpace bool

	// NotWhileThinking is whether a request that asks for thinking rules it out.
	NotWhileThinking bool

	// under is how the base URL must end, if that matters.
	under string
}

var prefills = map[string]*Prefill{
	"vllm":     {Protocol: "chat", Options: map[string]string{"continue_final_message": "true", "add_generation_prompt": "false"}},
	"llamacpp": {Protocol: "chat", Options: map[string]string{"chat_template_kwargs.enable_thinking": "false"}},
	"mistral":  {Protocol: "chat", Marks: map[string]string{"prefix": "true"}, Repeats: true},
	"deepseek": {Protocol: "chat", Marks: map[string]string{"prefix": "true"}, under: "/beta"},
	"groq":     {Protocol: "chat"},
}

var claudePrefill = &Prefill{Protocol: "messages", NoTrailingSpace: true, NotWhileThinking: true}

// PrefillOf returns how a model at a vendor, which may be nil, is prefilled under
// a base URL's path. It is nil unless that is known to work.
func PrefillOf(v *Vendor, model, basePath string) *Prefill {
	name := ""
	if v != nil {
		name = v.Name
	}
	if p := prefills[name]; p != nil && strings.HasSuffix(basePath, p.under) {
		return p
	}
	// Claude takes a prefill through 4.5. A router may send its name to any host.
	if q := QuirksOf(nil, model); q.Has(OneSampler) && !q.Has(AdaptiveThinking) && name != "openrouter" && name != "ollama" {
		return claudePrefill
	}
	return nil
}
