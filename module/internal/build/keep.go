package build

import (
	"path/filepath"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/keep"
)

// keptResponses is the app's use of the store of responses, which all sites share. The
// store is in the pool, so a reload loses nothing.
type keptResponses struct {
	// store is nil until a site has opened it.
	store *keep.Store
	id    health.ID

	// limits has the largest size and the longest time that any site gives.
	limits keep.Limits
}

// openKeeper gives the site its keeper, unless it keeps no responses. Even then the store
// is opened, so that it removes what an earlier config has kept.
func (s *Site) openKeeper() {
	kept := &s.app.kept
	if kept.store == nil {
		path := filepath.Join(caddy.AppDataDir(), "combos", "responses.db")
		kept.id = health.NewID("kept responses", path)
		open := func() (caddy.Destructor, error) { return keep.NewStore(path), nil }
		store, _, _ := pool.LoadOrNew(kept.id, open) // It fails only if open does.
		kept.store = store.(*keep.Store)
	}

	setting := s.config.KeepResponses
	life := time.Duration(setting.Duration)
	if life < 0 {
		return
	}
	s.app.memory.process.owners.load(s.app.logger)
	kept.limits.Life = max(kept.limits.Life, life)
	kept.limits.Size = max(kept.limits.Size, setting.Size)
	s.keeper = &keep.Keeper{Store: kept.store, Life: life}
	if s.store != nil {
		s.keeper.Shared = s.store.Store
	}
}

// stopKeeping gives up the store, which closes unless another config has it.
func (a *App) stopKeeping() {
	if a.kept.store != nil {
		_, _ = pool.Delete(a.kept.id) // The store logs its own failures.
	}
}
