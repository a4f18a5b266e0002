package translate

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// A Target is the model that a request is prepared for.
type Target struct {
	// Protocols is empty if its provider speaks whatever the client does.
	Protocols []protocol.Protocol

	// Vendor is nil if it is not known.
	Vendor *vendors.Vendor

	// Origin is a short, stable id of the provider. Reasoning is replayed only
	// to the origin that produced it.
	Origin string

	Model           string
	MaxOutputTokens int
	ReasoningBuffer bool

	// AskUsage has a stream report its usage, where it would not unasked.
	AskUsage bool

	// Edits are the operator's, and come last.
	Edits []rawjson.Edit
}

// Prepared is a request as one target is to get it.
type Prepared struct {
	Protocol protocol.Protocol
	Path     string
	Body     rawjson.Object

	// LeftOut names the hints that the target is not given.
	LeftOut []string

	// HideUsage is whether the usage was asked for by us and not by the client.
	HideUsage bool

	// Exchange translates the reply. It is nil for the client's own protocol.
	Exchange *Exchange
}

// Prepare builds the target's request from the client's, which it leaves alone.
// An error means that the target cannot take it, and quotes no prompt.
func Prepare(r *protocol.Request, t Target) (p *Prepared, err error) {
	p = &Prepared{Protocol: r.Protocol, Path: r.Operation.Path, Body: r.WithLimit(t.adjustLimit)}
	switch {
	case len(t.Protocols) == 0 || slices.Contains(t.Protocols, r.Protocol):
		p.Body = protocol.Unsealed(p.Protocol, p.Body).With("model", rawjson.Quote(t.Model))
		if r.Stream && t.AskUsage {
			p.askUsage(t)
		}
	case !r.Operation.Generates:
		err = errors.New("this endpoint is never translated")
	default:
		err = p.translate(t.Protocols[0], t)
	}
	for _, edit := range t.Edits {
		if keys := r.Operation.Keys; err == nil && (keys == nil || edit.Removes() || slices.Contains(keys, edit.Key)) {
			p.Body, err = edit.Apply(p.Body)
		}
	}
	return p, err
}

func (p *Prepared) askUsage(t Target) {
	path := p.Protocol.Layout().AskUsage
	if path == nil || p.Body.Get(path[0]).Get(path[1:]...) == "true" || vendors.QuirksOf(t.Vendor, t.Model).Has(vendors.NoStreamOptions) ||
		slices.ContainsFunc(t.Edits, func(e rawjson.Edit) bool { return e.Key == path[0] }) {
		return
	}
	if !p.Body.Get(path[0]).IsObject() {
		p.Body = p.Body.Without(path[0])
	}
	edit, _ := rawjson.NewEdit(strings.Join(path, "."), []byte("true")) // a constant
	p.Body, _ = edit.Apply(p.Body)                                      // which fails only in an array
	p.HideUsage = true
}

func (t Target) adjustLimit(limit int) int {
	if t.ReasoningBuffer && limit >= protocol.MinRealLimit {
		limit = max(limit+1000, limit+limit/2)
	}
	return min(limit, cmp.Or(t.MaxOutputTokens, limit))
}

// Repair takes out what the target refused, and reports whether it is worth
// asking again.
func (p *Prepared) Repair(f *failure.Failure) (repaired bool) {
	if f.StaleReasoning() {
		p.Body, repaired = protocol.WithoutReasoning(p.Protocol, p.Body)
	}
	return repaired
}
