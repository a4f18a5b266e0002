package build

import (
	"slices"
	"sync"

	"github.com/caddycombo/caddy-combo/module/internal/keep"
)

// startedApps has the apps that have started and are not yet closed, the oldest first.
//
// There are two during a reload, and either may be the one that stays. Caddy closes the
// old app if the reload succeeds. But it closes the new one if another of its apps then
// fails to start, as when a port is taken. The two share the ledger, the history and the
// kept responses. So those get their settings again whenever an app comes or goes.
type startedApps struct {
	mu   sync.Mutex
	apps []*App
}

func (s *startedApps) add(a *App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apps = append(s.apps, a)
	s.configure()
	s.configureOwners(&a.memory.process.owners)
}

func (s *startedApps) remove(a *App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apps = slices.DeleteFunc(s.apps, func(other *App) bool { return other == a })
	s.configure()
	s.configureOwners(&a.memory.process.owners)
}

// configure starts what the apps share, and has it report to the newest app that uses it.
func (s *startedApps) configure() {
	for _, a := range s.apps {
		a.startLedger()
		if a.history != nil {
			a.history.Start(a.logger)
		}
		if store := a.kept.store; store != nil {
			store.Start(s.widestLimits(store), a.logger)
		}
	}
}

// configureOwners has the owners of responses saved for as long as any app keeps responses.
func (s *startedApps) configureOwners(o *owners) {
	if len(s.apps) == 0 {
		o.stopSaving()
		return
	}
	newest := s.apps[len(s.apps)-1]
	if slices.ContainsFunc(s.apps, func(a *App) bool { return a.kept.limits.Life > 0 }) {
		o.startSaving(newest.logger)
	} else if newest.kept.store != nil { // It has sites, and all say keep_responses off.
		o.removeFiles(newest.logger)
	}
}

// widestLimits returns the most that any app keeps in a store. A lower limit removes
// responses for good, so it must wait until its app is the only one.
func (s *startedApps) widestLimits(store *keep.Store) keep.Limits {
	var widest keep.Limits
	for _, a := range s.apps {
		if a.kept.store == store {
			widest.Life = max(widest.Life, a.kept.limits.Life)
			widest.Size = max(widest.Size, a.kept.limits.Size)
		}
	}
	return widest
}
