package build

import (
	"net/http"
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
)

// ServeHTTP serves a request with the site's gateway. Caddy does not wait for requests
// when it unloads a config, so each request keeps the app from being released.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	s.app.users.Add(1)
	defer s.app.leave()
	s.awaitReplicas()
	return s.Gateway().ServeHTTP(w, r, next)
}

// leave ends one use of the app, and releases the app after the last.
func (a *App) leave() {
	if a.users.Add(-1) == 0 {
		a.release()
	}
}

// release gives up the stores, the ledger, the kept responses and the process's tables.
// Each of them closes unless another app has it too.
//
// A request can still arrive afterwards, if an earlier handler has delayed it. It then
// has whatever the next config has kept open.
func (a *App) release() {
	a.released.Do(func() {
		// The stores send the last charges, so they close before the ledger does.
		for _, store := range a.stores {
			if err := store.release(); err != nil {
				a.logger.Error("closing the connection to the state store", zap.Error(err))
			}
		}
		if a.ledger != nil {
			a.ledger.Close()
		}
		a.stopKeeping()
		a.memory.process.unreleased.remove(a)
		a.memory.release()
	})
}

// unreleasedApps has the apps of the configs that are loaded, and of the earlier ones
// that still have requests. An exit must deal with all of them.
type unreleasedApps struct {
	mu   sync.Mutex
	apps []*App
}

func (u *unreleasedApps) add(a *App) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.apps = append(u.apps, a)
}

func (u *unreleasedApps) remove(a *App) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.apps = slices.DeleteFunc(u.apps, func(other *App) bool { return other == a })
}

func (u *unreleasedApps) all() []*App {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.apps)
}
