package build

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// models makes a gateway's models as its combos name them.
type models struct {
	memory    *memory
	providers map[string]*builtProvider

	// These have the declared models, by target and in the order of their first use.
	byName map[string]*engine.Model
	list   []*engine.Model

	// holders is the engine's table of that name.
	holders map[health.ID]engine.Holder

	// shared is the health that other nodes are told of.
	shared map[health.ID]*health.State
}

// A builtProvider is a provider as the engine has it, and what its models are made from.
type builtProvider struct {
	engine.Provider
	facts  map[string]config.Model
	prices *prices

	// dynamicID identifies the provider whatever its replicas are. It is zero unless they are looked up.
	dynamicID health.ID
}

func (s *Site) buildProviders(m *memory) *models {
	built := &models{
		memory:    m,
		providers: make(map[string]*builtProvider),
		byName:    make(map[string]*engine.Model),
		holders:   make(map[health.ID]engine.Holder),
		shared:    make(map[health.ID]*health.State),
	}
	for _, p := range s.providers {
		built.providers[p.config.Name] = s.buildProvider(m, p)
	}
	return built
}

func (s *Site) buildProvider(m *memory, loaded *provider) *builtProvider {
	c := loaded.config
	p := &builtProvider{facts: c.Models, prices: &s.prices}
	p.Provider = engine.Provider{
		Name:         c.Name,
		Vendor:       vendors.Named(c.Vendor),
		AcceptFinish: c.AcceptFinish,
		Account:      providerAccount(c),
		Queue: slot.Queue{
			Line: recall[slot.Line](m, s.providerScope(c.Name).Sub("line", c.Name)),
			Size: c.Queue.Size,
			Wait: time.Duration(c.Queue.Wait),
		},
	}
	for _, name := range c.Protocols {
		p.Protocols = append(p.Protocols, protocols.Named(name))
	}

	common := loaded.common()
	common.BearerOnly = c.Next && !s.config.LogXAPIKey

	if c.Next {
		where := s.place.id.Sub("next", c.Name)
		origin := health.NewID("origin", c.Name)
		p.Origin = origin.String()[:16]
		p.addUpstreams(m, loaded, withAuth(where, c), upstream.Upstream{Provider: common, OriginID: origin})
		return p
	}

	// Replicas share their reasoning, so the first URL speaks for them all. A provider
	// that gains more URLs then goes on reading what it has sealed.
	first := loaded.declaredURLs()[0]
	p.Origin = originOf(first).String()[:16]
	p.Vendor = cmp.Or(p.Vendor, vendors.At(first.Hostname()))
	if loaded.discovery != nil {
		p.dynamicID = addressID(first, common, c).Sub("dynamic", string(c.DynamicUpstreamsRaw)).Sub(values(loaded.keys)...)
	}

	urls, absent := loaded.serverURLs()
	for _, base := range urls {
		where := addressID(base, common, c)
		server := upstream.Upstream{Provider: common, URL: base, OriginID: originOf(base)}
		if loaded.hasReplicas() {
			server.Replica = p.addReplica(m, where, base, c.HealthURI)
			server.Replica.Absent = absent
		}
		p.addUpstreams(m, loaded, where, server)
	}
	if loaded.checker != nil {
		loaded.checker.follow(p.Upstreams)
	}
	return p
}

// addressID identifies where requests are sent, whatever their key.
//
// The ids are stored, and nodes must agree on them. So they do not go by what a config
// calls the provider. Only a next provider's do, since it has no address.
func addressID(base *url.URL, common *upstream.Provider, c config.Provider) health.ID {
	// Headers can name an account or a virtual host, so they are part of the address.
	headerUp, _ := json.Marshal(common.HeaderUp) // It holds only strings.
	return withAuth(health.NewID("url", base.String(), string(headerUp)), c)
}

func withAuth(where health.ID, c config.Provider) health.ID {
	if c.AuthRaw == nil {
		return where
	}
	return where.Sub("auth", string(c.AuthRaw))
}

func originOf(base *url.URL) health.ID { return health.NewID("origin", base.Host, base.Path) }

// addUpstreams gives the provider a copy of server for each key, or one if it has no key.
func (p *builtProvider) addUpstreams(m *memory, loaded *provider, where health.ID, server upstream.Upstream) {
	keys := values(loaded.keys)
	if len(keys) == 0 {
		keys = []string{""}
	}
	for i, key := range keys {
		id := where.Sub("key", key)
		u := server
		u.Key = key
		u.Health = m.holdHealth(id)
		u.Limit = slot.Limit{Counter: recall[slot.Counter](m, id.Sub("slots")), Max: loaded.config.MaxConcurrent}
		if len(keys) > 1 {
			u.Position = i + 1
		}
		p.Upstreams = append(p.Upstreams, &u)
	}
}

// named returns the model of a declared target, which all combos share.
func (ms *models) named(target string) *engine.Model {
	if model := ms.byName[target]; model != nil {
		return model
	}
	provider, id, _ := strings.Cut(target, "/")
	p := ms.providers[provider]
	model := p.newModel(id, p.facts[id], ms.memory.holdHealth)
	if strings.Contains(id, "*") {
		model.Match = func(id string) *engine.Model { return ms.match(p, model, id) }
	}
	for _, seat := range model.Seats {
		ms.addSeat(p, seat)
	}
	p.Models = append(p.Models, model)
	ms.list = append(ms.list, model)
	ms.byName[target] = model
	return model
}

// addSeat notes a declared seat as a holder of responses, and as one whose health
// nodes share.
func (ms *models) addSeat(p *builtProvider, seat *engine.Seat) {
	u := seat.Upstream
	holder := engine.Holder{ID: u.ID(), Provider: &p.Provider, Upstream: u}
	ms.holders[seat.ID()] = holder
	// Two providers may share a URL and a key. The holder is one that can be asked for a response.
	if ms.holders[u.ID()].Provider == nil || p.Speaks(protocols.Storing.Protocol) {
		ms.holders[u.ID()] = holder
	}
	ms.holders[u.OriginID] = cmp.Or(ms.holders[u.OriginID], holder)

	if u.URL != nil { // Another node's next is another app.
		ms.shared[seat.ID()] = &seat.Health.Model.Peek().State
		ms.shared[u.ID()] = &u.Health.Peek().State
	}
}

// match returns a pattern's model of that id. It is called while serving, with a name
// that a client may have made up, so it leaves nothing behind.
func (ms *models) match(p *builtProvider, pattern *engine.Model, id string) *engine.Model {
	if declared := ms.byName[p.Name+"/"+id]; declared != nil {
		return declared
	}
	facts, hasOwn := p.facts[id]
	if !hasOwn {
		facts = p.facts[pattern.ID]
	}
	model := p.newModel(id, facts, ms.memory.process.health.Refer)
	model.Pattern = pattern
	return model
}

// newModel returns one of the provider's models, whose health is found with refer.
func (p *builtProvider) newModel(id string, facts config.Model, refer func(health.ID) health.Ref) *engine.Model {
	model := &engine.Model{
		Provider: &p.Provider,
		ID:       id,
		FullName: p.Name + "/" + id,
		Rules:    vendors.RulesOf(p.Vendor, id),
		Traits: engine.Traits{
			Facts:           strategy.Facts{ContextWindow: facts.ContextWindow, MaxOutputTokens: facts.MaxOutputTokens},
			LacksVision:     slices.Contains(facts.Lacks, "vision"),
			LacksTools:      slices.Contains(facts.Lacks, "tools"),
			ReasoningBuffer: facts.ReasoningBuffer,
			SameAs:          facts.SameAs,
		},
	}
	model.Hosting = protocols.HostingOf(model.Rules, p.BasePath(), p.Protocols)

	// The meter is for all the seats together, so its id is made of theirs.
	meterID := []string{"meter"}
	for _, u := range p.Upstreams {
		seatID := u.ID().Sub("model", id)
		pair := health.Pair{Upstream: u.Health, Model: refer(seatID)}
		model.Seats = append(model.Seats, &engine.Seat{Upstream: u, Health: pair})
		meterID = append(meterID, string(seatID[:]))
	}
	if p.dynamicID != (health.ID{}) { // Its seats come and go, and the meter stays.
		meterID = []string{"meter", p.dynamicID.String(), id}
	}
	model.Health = refer(health.NewID(meterID...))

	p.prices.setPrice(model, facts.Price)
	return model
}
