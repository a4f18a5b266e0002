package translate

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// A Target is the model that a request is prepared for.
type Target struct {
	// Protocols are those that its provider speaks, the preferred one first. The
	// list is empty if the provider speaks whatever the client does.
	Protocols []protocol.Protocol

	// Vendor is who runs the provider's API, or nil if that is not known.
	Vendor *vendors.Vendor

	// Origin is a short, stable id of the provider. Reasoning is replayed only
	// to the origin that produced it.
	Origin string

	// Model is the provider's name for the model.
	Model string

	// Rules say what this model at this vendor refuses or needs.
	Rules vendors.Rules

	// MaxOutputTokens is the highest output limit that the model takes, or zero.
	MaxOutputTokens int

	// ReasoningBuffer raises the client's output limit, to leave room for reasoning.
	ReasoningBuffer bool

	// AskUsage has a stream report its usage, where it would not unasked.
	AskUsage bool

	// Edits are the operator's set and unset. They apply after the vendor's rules.
	Edits []rawjson.Edit

	// Buffer, if set, returns an empty buffer of at least that size for a translated
	// request. It may be reused once the client's request has been let go.
	Buffer func(size int) []byte

	// Header and Query are the client's. A repair reads the flags there, and does not
	// act on an error that only quotes them.
	Header http.Header
	Query  string

	// rewords has the request translated even into its own protocol. A repair sets it.
	rewords bool
}

// InWords says what a request asks for in words, because the target cannot be made to
// give it. The answer must then be checked.
type InWords struct {
	// Call is the tool call that the client forces, and JSON its demand for a JSON object.
	Call, JSON bool

	// Search is the web search that the client forces.
	Search bool
}

// Prepared is a request as one target is to get it.
type Prepared struct {
	// Protocol is the one that Body is written in, and that the reply will come in.
	Protocol protocol.Protocol

	// Path is the endpoint, below the provider's base URL.
	Path string

	Body rawjson.Object

	// LeftOut names the hints that the target is not given.
	LeftOut []string

	// HideUsage is whether the usage was asked for by us and not by the client.
	HideUsage bool

	InWords InWords

	// Exchange translates the reply. It is nil if the reply can be passed on as it is.
	Exchange *Exchange

	// Header has the headers that replace the client's. One with no values is not sent.
	Header http.Header

	// Repairs counts the refusals after which the request has been mended.
	Repairs int

	quirks vendors.Quirks

	// request and target are what it was prepared from. Without a request, it is never repaired.
	request *protocol.Request
	target  Target

	// fixes are all that have been applied, and recalled are those that came from a lesson.
	// Once there are any, shape is that of the request without them.
	fixes, recalled []fix
	shape           Shape

	// passing are those of the fixes that only this conversation is known to need.
	passing []fix
}

// Prepare builds the target's request from the client's, which it leaves alone.
// An error means that the target cannot take the request. It quotes no prompt.
func Prepare(r *protocol.Request, t Target) (*Prepared, error) {
	rules := t.rulesFor(r)
	t.MaxOutputTokens = cmp.Or(t.MaxOutputTokens, rules.Ceiling)
	p := &Prepared{
		Protocol: r.Protocol,
		Path:     r.Operation.Path,
		Body:     r.WithLimit(t.adjustLimit),
		quirks:   rules.Quirks,
		request:  r,
		target:   t,
	}

	if sentAs := r.Protocol.Layout().SentAs; sentAs != nil && len(t.Protocols) == 0 {
		t.Protocols = []protocol.Protocol{sentAs}
	}

	var err error
	switch {
	case len(t.Protocols) == 0 || slices.Contains(t.Protocols, r.Protocol):
		err = p.keepProtocol(t, rules)
	case r.Operation.Generates:
		err = p.translate(t.Protocols, t, rules)
	default:
		err = errNeverTranslated
	}
	if err != nil {
		return p, err
	}

	if call := (callFix{}); rules.Has(vendors.NoForcedTool) && call.apply(p) {
		p.LeaveOut(call.name())
	}

	err = p.applyEdits(t.Edits, r.Operation.Keys)
	if err != nil {
		return p, err
	}
	if p.losesPrewarm() {
		return p, errors.New("a prewarm cannot be carried, and would be answered in full")
	}

	if r.Stream && p.Exchange != nil {
		p.Exchange.terms.EstimatedInput = r.EstimatedTokens()
	}

	// A translated stream always needs the usage, as the client's protocol reports it.
	if r.Stream && (t.AskUsage || p.Exchange != nil) {
		err = p.askForUsage(t.Edits)
	}
	return p, err
}

// rulesFor returns the target's rules, with the default output limit that suits the request.
func (t Target) rulesFor(r *protocol.Request) vendors.Rules {
	rules := t.Rules
	switch {
	case rules.Limit == 0 || !r.Operation.Generates:
		rules.Limit = 0
	case t.MaxOutputTokens > 0:
		rules.Limit = t.MaxOutputTokens
	case !r.Stream:
		rules.Limit = min(rules.Limit, maxWholeLimit)
	}
	return rules
}

// adjustLimit returns the output limit that the target gets in place of the client's.
func (t Target) adjustLimit(limit int) int {
	if t.ReasoningBuffer && limit >= protocol.MinRealLimit {
		limit = max(limit+1000, limit+limit/2)
	}
	if t.MaxOutputTokens > 0 {
		limit = min(limit, t.MaxOutputTokens)
	}
	return limit
}

var errNeverTranslated = errors.New("this endpoint is never translated")

// keepProtocol prepares the request for a target that speaks the client's
// protocol. It translates all the same where the vendor's rules call for that,
// if the request is one to which a model generates an answer.
func (p *Prepared) keepProtocol(t Target, rules vendors.Rules) error {
	own := p.Protocol
	fit := &protocol.Fit{Rules: rules, Body: p.Body}
	own.Conform(fit)
	fit.Reword = fit.Reword || t.rewords
	if fit.Reword && !p.request.Operation.Generates {
		return errNeverTranslated
	}
	if fit.Reword {
		return p.translate([]protocol.Protocol{own}, t, rules)
	}
	if fit.Searches && t.searchIn(own) == nil {
		if others := t.searching(t.Protocols); len(others) > 0 {
			return p.translate(others, t, rules)
		}
	}
	if t.shouldTryOtherProtocols(fit) {
		others := slices.DeleteFunc(slices.Clone(t.Protocols), func(other protocol.Protocol) bool {
			return other == own
		})
		if len(others) > 0 && p.translate(others, t, rules) == nil {
			return nil
		}
	}
	p.Body = fit.Body.With("model", rawjson.Quote(t.Model))
	p.LeftOut = fit.LeftOut
	return fit.Err
}

// shouldTryOtherProtocols reports whether the request lost its reasoning in this
// protocol, and may keep it in another. A target with edits stays with the first
// protocol, since the operator wrote the edits for that one.
func (t Target) shouldTryOtherProtocols(fit *protocol.Fit) bool {
	return fit.Dulled && len(t.Edits) == 0
}

// applyEdits makes the operator's edits. If the endpoint takes only certain
// top-level keys, no other key is set.
func (p *Prepared) applyEdits(edits []rawjson.Edit, allowedKeys []string) error {
	for _, edit := range edits {
		if allowedKeys != nil && !edit.Removes() && !slices.Contains(allowedKeys, edit.Key) {
			continue
		}
		body, err := edit.Apply(p.Body)
		if err != nil {
			return err
		}
		p.Body = body
	}
	return nil
}

// set puts a JSON value at a dotted path of the body.
func (p *Prepared) set(path, value string) error {
	edit, err := rawjson.NewEdit(path, []byte(value))
	if err != nil {
		return err
	}
	p.Body, err = edit.Apply(p.Body)
	return err
}
