package build

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
)

// Ledger returns the ledger that all sites share. It is nil if there is no site
// and no global ledger.
func (a *App) Ledger() *ledger.Ledger { return a.ledger }

// Ledger implements status.Site.
func (s *Site) Ledger() *ledger.Ledger { return s.app.ledger }

// openLedger opens the ledger that a setting names, or checks that it is the one
// that is open. The file is not touched until the app starts.
func (a *App) openLedger(setting string) error {
	path, err := ledgerPath(setting)
	if err != nil {
		return fmt.Errorf("ledger: %w", err)
	}
	if a.ledger == nil {
		a.ledger = a.memory.process.ledgers.Open(path)
		a.openHistory(path)
	}
	if a.ledger.Path() != path {
		return errors.New("ledger: all sites share one, so name it once in the global combos option, or the same in each directive")
	}
	return nil
}

// ledgerPath returns the absolute path for a ledger setting, or "" for no file.
func ledgerPath(setting string) (string, error) {
	if setting == config.LedgerOff {
		return "", nil
	}
	if setting == "" {
		return filepath.Abs(filepath.Join(caddy.AppDataDir(), "combos", "ledger.db"))
	}
	path, err := expand(setting, asIs)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a directory; name a file in it", path)
	}
	return filepath.Abs(path)
}

// shareSpend has the ledger exchange its counts with each store.
func (a *App) shareSpend() {
	for _, store := range a.stores {
		store.shareSpend(a.ledger, a.logger)
	}
}

// startLedger has the ledger read its file, and report to this app. Caddy starts its
// apps in any order, so a request may come first. If its client has a budget, the
// request then waits for the ledger.
func (a *App) startLedger() {
	if a.ledger == nil {
		return
	}
	if a.announceBudget != nil {
		a.ledger.Announce(a.announceBudget)
	}
	a.ledger.Start(a.logger)
}

// checkPrices refuses a target that has no price, if a client with a budget may
// use it. It judges a budget only against the combos that its writer could see: a
// site's budgets against all the site's combos, and the global budgets against
// the global combos. Elsewhere such a target is excluded from each request.
func (s *Site) checkPrices() error {
	all := s.Gateway().Combos.All
	global := s.config.Global()

	var siteBudgets, globalBudgets []config.Limits
	add := func(limits config.Limits, writtenHere bool) {
		if len(limits.Budgets) == 0 {
			return
		}
		if writtenHere {
			siteBudgets = append(siteBudgets, limits)
		} else {
			globalBudgets = append(globalBudgets, limits)
		}
	}
	writesDefault := len(s.written.EachClient.Budgets) > 0
	for i, limits := range s.config.ClientLimits() {
		writesKey := i >= len(global.ClientKeys) && len(s.config.ClientKeys[i].Budgets) > 0
		add(limits, writesKey || writesDefault)
	}
	if s.config.AllowAnonymous || s.config.StoredKeys {
		add(s.config.MemberLimits(config.Limits{}, nil), writesDefault)
	}

	if err := checkComboPrices(all, siteBudgets); err != nil {
		return err
	}
	return checkComboPrices(all[:len(global.Combos)], globalBudgets)
}

// checkComboPrices refuses each unpriced target in a combo that one of these clients
// may use. What a pattern will match is not yet known, so patterns are left out.
func checkComboPrices(combos []*engine.Combo, clients []config.Limits) error {
	var found mistakes.List
	reported := make(map[string]bool)
	for _, combo := range combos {
		mayUse := func(client config.Limits) bool {
			return client.Combos == nil || slices.Contains(client.Combos, combo.ID)
		}
		if !slices.ContainsFunc(clients, mayUse) {
			continue
		}
		combo.EachModel(func(m *engine.Model) {
			if m.Traits.Price == nil && m.Match == nil && !reported[m.Name()] {
				reported[m.Name()] = true
				found.Addf("combo %q: a client with a budget may use %s, whose price is not known: "+
					"give its model a price, or price 0 0 if it is free", combo.ID, m.Name())
			}
		})
	}
	return found.Err()
}
