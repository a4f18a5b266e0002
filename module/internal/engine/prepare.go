package engine

import (
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/translate"
)

func (m *Model) prepare(t *turn) *translate.Prepared {
	if why := m.cannotTake(t); why != "" {
		t.exclude(m.exclusion(why))
		return nil
	}
	target := translate.Target{Protocols: m.Provider.Protocols, Vendor: m.Provider.Vendor, Origin: m.Provider.Origin,
		Model: m.ID, MaxOutputTokens: m.Traits.MaxOutputTokens, ReasoningBuffer: m.Traits.ReasoningBuffer}
	for _, member := range t.path {
		target.Edits = append(target.Edits, member.Edits...)
	}
	p, err := translate.Prepare(t.request, target)
	if err != nil {
		e := m.exclusion(receipt.Untranslatable)
		e.Message = failure.Clamp(err.Error(), failure.MaxMessage)
		t.exclude(e)
		return nil
	}
	return p
}

// Speaks returns the protocol in which to ask the provider for that client.
func (p *Provider) Speaks(client protocol.Protocol) protocol.Protocol {
	if len(p.Protocols) == 0 || slices.Contains(p.Protocols, client) {
		return client
	}
	return p.Protocols[0]
}

func (m *Model) cannotTake(t *turn) receipt.Why {
	r, traits := t.request, m.Traits
	switch {
	case t.counting() && m.Provider.Speaks(r.Protocol) != r.Protocol:
		return receipt.Untranslatable // a count is never estimated
	case traits.LacksVision && r.HasImages():
		return receipt.Vision
	case traits.LacksTools && r.OffersTools():
		return receipt.Tools
	case traits.ContextWindow > 0 && !t.counting() && r.Exceeds(traits.ContextWindow):
		return receipt.ContextWindow
	}
	return ""
}
