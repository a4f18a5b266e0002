// Package strict plays providers that refuse what the real ones refuse, in their
// words, and answer in their dialects with reasoning that they can verify.
//
// The rules come from the vendors' docs and SDKs and from their users' bug
// reports. Nothing here uses the gateway's code, so that the two cannot share a
// mistake.
package strict

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// A Provider is one model at one vendor.
type Provider struct {
	Name, Vendor, Model string

	// TextOnly is whether it takes no images.
	TextOnly bool

	endpoints []endpoint
	wording   func(fault) string // the body of a refusal
}

// Providers lists them.
var Providers = []*Provider{Claude, OldClaude, OpenAI, OpenAIChat, Gemini, DeepSeek, DeepSeekMessages, Mistral, Groq, XAI}

// An endpoint is how a provider speaks one protocol.
type endpoint struct {
	protocol script.Protocol
	rules    []rule

	// answer says the turn, and fills in the ids and proof that it gave it.
	answer func(*Prompt, *Turn) script.Reply

	// remembers is whether the model reads the reasoning of all earlier turns.
	remembers bool
}

// A rule is one reason to refuse a request.
type rule struct {
	name  string
	check func(*Prompt) *fault
}

// A fault is a refusal, in no vendor's shape yet. Its status is 400 if zero.
type fault struct {
	status               int
	code, param, message string
}

func invalid(format string, args ...any) *fault { return &fault{message: fmt.Sprintf(format, args...)} }

func (f *fault) coded(code, param string) *fault {
	f.code, f.param = code, param
	return f
}

func (f *fault) under(status int) *fault {
	f.status = status
	return f
}

// Rules that fire when a request holds reasoning that the provider cannot use.
const (
	ForeignReasoning = "foreign reasoning"
	BoundReasoning   = "reasoning bound to another conversation"
)

// A Turn is what a model says.
type Turn struct {
	Reasoning, Text string
	Calls           []Call

	// Proof and Phase are what the provider added, and wants back. The proof is a
	// signature, encrypted content or the reasoning itself.
	Proof, Phase string
}

// A Call is a model's use of a tool.
type Call struct {
	Tool Tool

	// Arguments is a JSON object. A freeform tool gets its member "input".
	Arguments string

	// ID is given by the provider.
	ID string
}

// A Model decides what to say to a prompt that broke no rule.
type Model func(*Prompt) Turn

// An Exchange is a request to a provider and what came of it.
type Exchange struct {
	Provider *Provider
	Prompt   *Prompt

	// Broke names the rule that refused it, and Refusal has the words.
	Broke, Refusal string

	Said Turn
}

// Serve refuses a request by the first rule that it breaks, or lets the model answer.
func (p *Provider) Serve(hit *script.Hit, model Model) (script.Reply, Exchange) {
	x := Exchange{Provider: p, Prompt: read(hit)}
	i := slices.IndexFunc(p.endpoints, func(e endpoint) bool { return e.protocol == hit.Protocol() })
	if i < 0 {
		x.Broke, x.Refusal = "unknown endpoint", "404 page not found"
		return script.JSON(http.StatusNotFound, p.wording(fault{message: x.Refusal})), x
	}
	e := p.endpoints[i]
	x.Prompt.Remembers = e.remembers
	for _, r := range e.rules {
		if f := r.check(x.Prompt); f != nil {
			x.Broke, x.Refusal = r.name, f.message
			return script.JSON(cmp.Or(f.status, http.StatusBadRequest), p.wording(*f)), x
		}
	}
	x.Said = model(x.Prompt)
	reply := e.answer(x.Prompt, &x.Said)
	return reply, x
}

// Target returns what a combo calls the provider's model.
func (p *Provider) Target() string { return p.Name + "/" + p.Model }

// Declaration returns the provider's block, in the form of the harness's configs.
func (p *Provider) Declaration() string {
	block := fmt.Sprintf("provider %s http://UPSTREAM/%[1]s/v1 {; key key-of-%[1]s; vendor %s; protocol", p.Name, p.Vendor)
	for _, e := range p.endpoints {
		block += " " + string(e.protocol)
	}
	if p.TextOnly {
		block += "; model " + p.Model + " {; lacks vision; }"
	}
	return block + "; };"
}

// A Record is the exchanges of any number of providers.
type Record struct {
	mu        sync.Mutex
	exchanges []Exchange
}

// Script returns a script in which p serves, and its exchanges are recorded.
func (r *Record) Script(p *Provider, model Model) script.Script {
	return func(hit *script.Hit) script.Reply {
		reply, x := p.Serve(hit, model)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.exchanges = append(r.exchanges, x)
		return reply
	}
}

// Take returns the exchanges so far, and forgets them.
func (r *Record) Take() []Exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.exchanges
	r.exchanges = nil
	return taken
}
