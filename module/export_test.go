package module

import (
	"net/http"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

// UseTransport sends every URL provider's attempts through rt.
func (h *Handler) UseTransport(rt http.RoundTripper) {
	for _, p := range h.providers {
		p.wire.Transport = rt
	}
}

func (h *Handler) Receipts() []*receipt.Receipt { return h.board.Recent() }

func (h *Handler) Snapshot() []status.Combo { return snapshot([]*Handler{h}) }

func (h *Handler) ComboNamed(name string) *engine.Combo { return h.combos[name] }

// SlotsHeld counts those of every key, member and client.
func (h *Handler) SlotsHeld() (held int) {
	for _, p := range h.providers {
		for _, limit := range p.engine.Keys {
			held += h.memory.slots.Held(limit.Gate)
		}
	}
	for _, combo := range h.combos {
		for _, member := range combo.Members {
			held += h.memory.slots.Held(&member.Memory.Gate)
		}
	}
	for _, c := range h.clients {
		held += h.memory.slots.Held(c.lane[0].Gate)
	}
	return held
}
