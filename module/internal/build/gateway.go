package build

import (
	"net/http"
	"time"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/admin"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/gateway"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/route"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// built is a gateway, and the parts of it that the site still needs.
type built struct {
	gateway *gateway.Gateway
	memory  *memory
	models  []*engine.Model
}

// build puts in place a new gateway, with the secrets and the clients' limits as
// they now stand. Requests that are running finish on the old one.
func (s *Site) build() {
	c := &s.config
	m := newMemory()
	e := &engine.Engine{
		Slots:     &m.process.slots,
		Health:    health.Policy{MaxFails: c.MaxFails, Cooldown: time.Duration(c.Cooldown)},
		Balance:   m.process.prefixes,
		Lessons:   &m.process.lessons,
		Proven:    &m.process.proven,
		Sessions:  health.Pins{Table: m.process.sessions},
		Responses: health.Pins{Table: m.process.owners.responses},
		Items:     engine.Items{Table: m.process.owners.items},
		Cuts:      health.Pins{Table: m.process.cuts},
		Logger:    s.logger,
		Announce:  s.announce,
	}
	g := &gateway.Gateway{
		Routes: route.NewTable(c.BasePath),
		Bodies: gateway.Bodies{
			MaxSize:     c.MaxBody,
			Timeout:     time.Duration(c.Defaults.Timeout),
			Buffered:    recall[slot.Bytes](m, s.bufferScope().Sub("buffered")),
			MaxBuffered: c.MaxBuffered,
		},
		Engine:     e,
		Keeper:     s.keeper,
		Redact:     failure.NewRedactor(s.hiddenTexts()),
		Loaded:     s.loaded,
		Ledger:     s.Ledger,
		Running:    &m.process.running,
		Logger:     s.logger,
		Receipts:   recall[receipt.Store](m, s.place.id.Sub("receipts")),
		Site:       s.Name(),
		History:    s.app.history,
		RefusalLog: m.process.refusalLog,
		Metrics:    m.process.metrics,
	}
	g.Receipts.Open(s.loaded)
	g.Access = s.buildAccess(m, g.Routes)
	if c.WebSocket != config.Off {
		g.Sockets = gateway.Sockets{Group: &s.app.sockets, Current: s.Gateway}
	}
	if c.StatusPage != "" {
		g.StatusPath = route.Clean(c.StatusPage)
		g.StatusPage = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { admin.ServePage(w, r, s) })
	}

	models := s.buildProviders(m)
	g.Combos = gateway.NewCombos(s.buildCombos(m, models))
	e.Holders = models.holders
	if s.store != nil {
		s.store.track(s, models.shared)
		e.Sessions.Store = s.store.Store
		e.Responses.Store = s.store.Store
		e.Items.Store = s.store.Store
	}

	// The old gateway lets go last, so that what both remember stays in the pool.
	old := s.built.Swap(&built{gateway: g, memory: m, models: models.list})
	if old != nil {
		old.memory.release()
		s.app.sockets.Recheck() // A client key may have been withdrawn.
	}
}
