package module

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	"go.uber.org/zap"
	"golang.org/x/net/http/httpguts"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

const (
	defaultQueueSize = 20
	defaultQueueWait = caddy.Duration(30 * time.Second)

	// idleConnections is far above Caddy's 32, which hundreds of streams to one
	// host would overflow, paying for a TLS handshake each.
	idleConnections = 1024
)

// A provider is a provisioned Provider: one side for the engine, one for the wire.
type provider struct {
	engine    engine.Provider
	wire      upstream.Provider
	transport *reverseproxy.HTTPTransport
	facts     map[string]Model

	// id stands for where it is, and keyIDs for each account there.
	id     health.ID
	keyIDs []health.ID

	// states holds the health of its keys and seats, for sharing between nodes.
	states map[health.ID]*health.State
}

func (h *Handler) provisionProviders(known *secrets) error {
	h.providers = make(map[string]*provider, len(h.Providers))
	for _, config := range h.Providers {
		p := &provider{facts: config.Models, states: make(map[health.ID]*health.State)}
		h.providers[config.Name] = p
		config, p.wire.BearerOnly = config.withPreset(), config.Next && !h.LogXAPIKey
		if err := p.provisionWire(h.ctx, config, known); err != nil {
			return fmt.Errorf("provider %q: %w", config.Name, err)
		}
		if err := p.provisionEngine(config, h.site, h.memory); err != nil {
			return err
		}
	}
	return nil
}

func (p *provider) provisionWire(ctx caddy.Context, config Provider, known *secrets) (err error) {
	for i, text := range config.Keys {
		key, err := known.key(text)
		if err == nil && slices.Contains(p.wire.Keys, key) {
			err = errors.New("it is a duplicate")
		}
		if err != nil {
			return fmt.Errorf("key %d: %w", i+1, err)
		}
		p.wire.Keys = append(p.wire.Keys, key)
	}
	if p.wire.HeaderUp = config.HeaderUp; config.HeaderUp != nil {
		if err := provisionHeaderUp(ctx, config.HeaderUp, known); err != nil {
			return fmt.Errorf("header_up %w", err)
		}
	}
	if config.Next {
		return nil
	}
	if p.wire.URL, err = known.baseURL(config.URL); err != nil {
		return err
	}

	t := cmp.Or(config.Transport, new(reverseproxy.HTTPTransport))
	if t.TLS != nil && p.wire.URL.Scheme != "https" {
		return errors.New("its transport has TLS options, but its URL is not https")
	}
	t.KeepAlive = cmp.Or(t.KeepAlive, new(reverseproxy.KeepAlive))
	t.KeepAlive.MaxIdleConnsPerHost = cmp.Or(t.KeepAlive.MaxIdleConnsPerHost, idleConnections)
	t.Compression = cmp.Or(t.Compression, new(false)) // a compressor holds events back
	p.transport, p.wire.Transport = t, t
	return t.Provision(ctx)
}

func provisionHeaderUp(ctx caddy.Context, ops *headers.HeaderOps, known *secrets) (err error) {
	for _, header := range []http.Header{ops.Add, ops.Set} {
		for name, values := range header {
			if !httpguts.ValidHeaderFieldName(name) {
				return fmt.Errorf("%q: that is not a header's name", name)
			}
			for i := range values {
				if values[i], err = known.header(name, values[i]); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
		}
	}
	return ops.Provision(ctx)
}

func (p *provider) provisionEngine(config Provider, s site, m *memory) error {
	// Headers can name an account or a virtual host, so they are part of "where".
	headerUp, err := json.Marshal(config.HeaderUp)
	if err != nil {
		return err
	}
	queue := valueOr(config.Queue, Queue{defaultQueueSize, defaultQueueWait})
	p.engine = engine.Provider{Name: config.Name, Queue: slot.Queue{
		Line: recall[slot.Line](m, s.id.Sub("line", config.Name)), Size: queue.Size, Wait: time.Duration(queue.Wait),
	}}
	if config.Next {
		p.id = s.id.Sub("next", config.Name)
		p.engine.Origin = health.NewID("origin", config.Name).String()[:16]
	} else {
		p.id = health.NewID("url", p.wire.URL.String(), string(headerUp))
		p.engine.Vendor = vendors.At(p.wire.URL.Hostname())
		p.engine.Origin = health.NewID("origin", p.wire.URL.Host, p.wire.URL.Path).String()[:16]
	}
	for _, name := range config.Protocols {
		p.engine.Protocols = append(p.engine.Protocols, protocols.Named(name))
	}

	keys := p.wire.Keys
	if len(keys) == 0 {
		keys = []string{""}
	}
	for _, key := range keys {
		id := p.id.Sub("key", key)
		p.keyIDs, p.states[id] = append(p.keyIDs, id), recall[health.State](m, id)
		p.engine.Keys = append(p.engine.Keys, slot.Limit{Gate: recall[slot.Gate](m, id.Sub("gate")), Max: config.MaxConcurrent})
	}
	return nil
}

// warnOfUnusedFacts points at a likely typo: facts that no target will see.
func (h *Handler) warnOfUnusedFacts() {
	for name, p := range h.providers {
		for id := range p.facts {
			if !slices.ContainsFunc(p.engine.Models, func(m *engine.Model) bool { return m.ID == id }) {
				h.logger.Warn("no target uses this model, so its facts do nothing", zap.String("provider", name), zap.String("model", id))
			}
		}
	}
}

// model returns the provider's model of that id, which all combos share.
func (p *provider) model(m *memory, id string) *engine.Model {
	for _, model := range p.engine.Models {
		if model.ID == id {
			return model
		}
	}
	facts := p.facts[id]
	model := &engine.Model{Provider: &p.engine, ID: id, Traits: engine.Traits{
		Facts:           strategy.Facts{ContextWindow: facts.ContextWindow, MaxOutputTokens: facts.MaxOutputTokens, Price: facts.Price},
		LacksVision:     slices.Contains(facts.Lacks, "vision"),
		LacksTools:      slices.Contains(facts.Lacks, "tools"),
		ReasoningBuffer: facts.ReasoningBuffer,
	}}
	meter := []string{"meter"}
	for _, key := range p.keyIDs {
		seat := key.Sub("model", id)
		p.states[seat] = recall[health.State](m, seat)
		model.Seats = append(model.Seats, health.Seat{ID: seat, Key: p.states[key], Model: p.states[seat]})
		meter = append(meter, seat.String())
	}
	model.Meter = recall[health.Meter](m, health.NewID(meter...))
	p.engine.Models = append(p.engine.Models, model)
	return model
}
