package build

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// models makes a gateway's models as its combos name them.
type models struct {
	memory    *memory
	providers map[string]*builtProvider
	byName    map[string]*engine.Model

	list      []*engine.Model
	keyModels map[health.ID]health.KeyModel

	// shared is the health that other nodes are told of.
	shared map[health.ID]*health.State
}

type builtProvider struct {
	engine engine.Provider
	facts  map[string]config.Model
	keyIDs []health.ID
}

func (s *Site) buildProviders(m *memory) *models {
	built := &models{
		memory: m, providers: make(map[string]*builtProvider), byName: make(map[string]*engine.Model),
		keyModels: make(map[health.ID]health.KeyModel), shared: make(map[health.ID]*health.State),
	}
	for _, p := range s.providers {
		built.providers[p.config.Name] = s.buildProvider(m, p)
	}
	return built
}

func (s *Site) buildProvider(m *memory, loaded *provider) *builtProvider {
	c, up := loaded.config, loaded.upstream()
	up.BearerOnly = c.Next && !s.config.LogXAPIKey
	p := &builtProvider{facts: c.Models, engine: engine.Provider{
		Name: c.Name, Upstream: up, Vendor: vendors.Named(c.Vendor), AcceptFinish: c.AcceptFinish,
		Queue: slot.Queue{Line: recall[slot.Line](m, s.place.id.Sub("line", c.Name)), Size: c.Queue.Size, Wait: time.Duration(c.Queue.Wait)},
	}}
	for _, name := range c.Protocols {
		p.engine.Protocols = append(p.engine.Protocols, protocols.Named(name))
	}

	id, origin := s.place.id.Sub("next", c.Name), health.NewID("origin", c.Name)
	if !c.Next {
		// Headers can name an account or a virtual host, so they are part of "where".
		headerUp, _ := json.Marshal(up.HeaderUp) // it holds only strings
		id, origin = health.NewID("url", up.URL.String(), string(headerUp)), health.NewID("origin", up.URL.Host, up.URL.Path)
		if c.Vendor == "" {
			p.engine.Vendor = vendors.At(up.URL.Hostname())
		}
	}
	p.engine.Origin = origin.String()[:16]

	keys := up.Keys
	if keys == nil {
		keys = []string{""}
	}
	for _, key := range keys {
		keyID := id.Sub("key", key)
		p.keyIDs = append(p.keyIDs, keyID)
		p.engine.Limits = append(p.engine.Limits, slot.Limit{Counter: recall[slot.Counter](m, keyID.Sub("slots")), Max: c.MaxConcurrent})
	}
	return p
}

// named returns the model of a target, which all combos share.
func (ms *models) named(target string) *engine.Model {
	if model := ms.byName[target]; model != nil {
		return model
	}
	provider, id, _ := strings.Cut(target, "/")
	p := ms.providers[provider]
	facts := p.facts[id]
	model := &engine.Model{Provider: &p.engine, ID: id, Traits: engine.Traits{
		Facts:           strategy.Facts{ContextWindow: facts.ContextWindow, MaxOutputTokens: facts.MaxOutputTokens, Price: facts.Price},
		LacksVision:     slices.Contains(facts.Lacks, "vision"),
		LacksTools:      slices.Contains(facts.Lacks, "tools"),
		ReasoningBuffer: facts.ReasoningBuffer,
	}}
	meter := []string{"meter"}
	for _, keyID := range p.keyIDs {
		k := health.KeyModel{ID: keyID.Sub("model", id), KeyID: keyID, Key: recall[health.State](ms.memory, keyID)}
		k.Model = recall[health.State](ms.memory, k.ID)
		model.Keys, meter, ms.keyModels[k.ID] = append(model.Keys, k), append(meter, k.ID.String()), k
		if p.engine.Upstream.URL != nil { // another node's next is another app
			ms.shared[k.ID], ms.shared[keyID] = k.Model, k.Key
		}
	}
	model.Meter = recall[health.Meter](ms.memory, health.NewID(meter...))
	p.engine.Models, ms.list, ms.byName[target] = append(p.engine.Models, model), append(ms.list, model), model
	return model
}
