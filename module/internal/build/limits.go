package build

import (
	"slices"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/gateway"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
)

// addLimits makes a new site's shared accounts, and its named clients' limits and
// teams, hold on every site. The earlier sites that this affects build their gateways again.
// They do so now and not when the app starts, since a server may start first.
func (a *App) addLimits(c *config.Config) error {
	a.addSharedAccounts(&c.Declarations)
	tightened := make(map[string]bool)
	for i, limits := range c.ClientLimits() {
		name := c.ClientKeys[i].Name
		joined, err := a.joinTeam(name, c.ClientKeys[i].Team)
		if err != nil {
			return err
		}
		if a.tightenLimits(name, limits) || joined {
			tightened[name] = true
		}
	}
	if len(tightened) == 0 {
		return nil
	}
	isTightened := func(k config.ClientKey) bool { return tightened[k.Name] }
	for _, site := range a.sites {
		if slices.ContainsFunc(site.config.ClientKeys, isTightened) {
			site.build()
		}
	}
	return nil
}

// tightenLimits adds to the limits of a named client, and reports whether they
// have changed.
func (a *App) tightenLimits(name string, limits config.Limits) bool {
	if name == "" {
		return false
	}
	tightened, changed := a.limits[name].Tighten(limits)
	if changed {
		a.limits[name] = tightened
	}
	return changed
}

// namedClient returns a client that is held to its limits on this site, and to the
// budgets and rate limits that any site has written for its name.
func (s *Site) namedClient(name, team string, limits config.Limits) *gateway.Client {
	limits, _ = limits.Tighten(s.app.limits[name])
	return s.newClient(name, health.NewID("client name", name), team, limits)
}

// newClient returns a client with those limits. The team is "" if it has none.
func (s *Site) newClient(name string, id health.ID, team string, limits config.Limits) *gateway.Client {
	client := &gateway.Client{
		Client: ledger.Client{
			Name:       name,
			Account:    id.String(),
			Budgets:    budgetsOf(limits),
			Rates:      ratesOf(limits),
			AllClients: &s.app.allClients.Account,
		},
		ID:            id,
		MaxConcurrent: limits.MaxConcurrent,
	}
	if shared := s.app.teams[team]; shared != nil {
		client.Team = &shared.Account
		limits = limits.Within(s.teamCombos(team))
	}
	if limits.Combos != nil {
		client.Combos = make(map[string]bool)
		for _, combo := range limits.Combos {
			client.Combos[combo] = true
		}
	}
	return client
}
