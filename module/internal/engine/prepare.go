package engine

import (
	"cmp"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/bridge"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// defaultMaxTokens is sent to Messages, which needs a limit, when neither the
// client nor the config gives one.
const defaultMaxTokens = 8192

// prepared is a call's request as one model is to get it.
type prepared struct {
	protocol protocol.Protocol
	body     rawjson.Object
	exchange *bridge.Exchange // nil unless translated
}

// prepare builds the model's request from the call's own, which it leaves
// alone. If the model cannot take the request, it is excluded.
func (m *Model) prepare(t *turn) *prepared {
	if why := m.cannotTake(t); why != "" {
		t.exclude(m.exclusion(why))
		return nil
	}
	p := &prepared{protocol: m.Provider.Speaks(t.request.Protocol), body: t.request.WithLimit(m.Traits.adjustLimit)}
	var err error
	if p.protocol == t.request.Protocol {
		p.body = p.body.With("model", rawjson.Quote(m.ID))
		err = p.scrub()
	} else {
		err = p.translate(t.request.Protocol, m)
	}
	for _, member := range t.path {
		if err == nil {
			err = p.edit(member.Edits, t.counting())
		}
	}
	if err != nil {
		e := m.exclusion(receipt.Untranslatable)
		e.Message = receipt.Clamp(err.Error(), receipt.MaxMessage)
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

func (t Traits) adjustLimit(limit int) int {
	if t.ReasoningBuffer && limit >= protocol.MinRealLimit {
		limit = max(limit+1000, limit+limit/2)
	}
	return min(limit, cmp.Or(t.MaxOutputTokens, limit))
}

func (p *prepared) translate(from protocol.Protocol, m *Model) (err error) {
	p.exchange, err = bridge.Translate(from.Name(), p.protocol.Name(), p.body.Bytes(), bridge.Options{
		Model:     m.ID,
		MaxTokens: cmp.Or(m.Traits.MaxOutputTokens, defaultMaxTokens),
		Origin:    m.Provider.Origin,
		Host:      m.Provider.Host,
	})
	if err != nil {
		return err
	}
	p.body, err = rawjson.Parse(p.exchange.Body)
	p.exchange.Body = nil // the exchange outlives the commit
	return err
}

func (p *prepared) edit(edits []rawjson.Edit, counting bool) (err error) {
	for _, edit := range edits {
		if counting && !edit.Removes() && !slices.Contains(protocol.CountedKeys, edit.Key) {
			continue
		}
		if p.body, err = edit.Apply(p.body); err != nil {
			break
		}
	}
	return err
}

// scrub takes out reasoning that translation made in earlier turns, which a
// provider of the client's own protocol would refuse.
func (p *prepared) scrub() (err error) {
	if bridge.Sealed(p.body.Raw(protocol.TurnsKey(p.protocol))) {
		p.body, err = rawjson.Parse(bridge.Scrub(p.protocol.Name(), p.body.Bytes()))
	}
	return err
}

// dropReasoning reports whether there were reasoning items to take out.
func (p *prepared) dropReasoning() (dropped bool) {
	if p.protocol == protocol.Responses {
		p.body, dropped = protocol.WithoutReasoning(p.body)
	}
	return dropped
}
