package engine

import (
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// firstModel returns the first declared target, through any nested combos.
func (c *Combo) firstModel() *Model {
	if nested, ok := c.Members[0].Target.(*Combo); ok {
		return nested.firstModel()
	}
	return c.Members[0].Target.(*Model)
}

// sameAs reports whether two models go by one id, less who publishes it.
func (m *Model) sameAs(other *Model) bool {
	ids := other.bareIDs()
	return slices.ContainsFunc(m.bareIDs(), func(id string) bool { return slices.Contains(ids, id) })
}

func (m *Model) bareIDs() (ids []string) {
	for _, id := range [...]string{m.ID, m.Traits.SameAs} {
		if id != "" {
			ids = append(ids, id[strings.LastIndexByte(id, '/')+1:])
		}
	}
	return ids
}

// refuseRelayed excludes a pipeline or a fusion from an operation that holds no
// conversation, and reports whether it has.
func (c *Combo) refuseRelayed(call call) bool {
	op := call.request.Operation
	if op.Relayed {
		call.exec.exclude(receipt.Exclusion{
			Provider: receipt.RefProvider, Model: c.Name(), Reason: receipt.Untranslatable,
			Message: "a " + c.Strategy + " cannot serve " + op.Path,
		})
	}
	return op.Relayed
}

// underPublisher reports whether the model's paths are below its publisher's. A URL
// that goes on to one of the vendor's endpoints is a provider like any other.
func (m *Model) underPublisher() bool {
	return m.Rules.PublisherSpeaks != "" && !strings.Contains(m.Provider.Upstream.BasePath(), "/endpoints/")
}

// protocols returns those that the model speaks, or none if it is any.
func (m *Model) protocols() []protocol.Protocol {
	if m.underPublisher() {
		return []protocol.Protocol{protocols.Named(m.Rules.PublisherSpeaks)}
	}
	return m.Provider.Protocols
}
