package build

import (
	"cmp"
	"context"
	"fmt"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/price"
)

// A sharedAccount is the account of a team or of all clients. Its limits hold on
// every site, wherever they were written, and the lowest wins.
//
// Clients point to the account, and later sites change it in place. That is safe
// because Caddy loads every site before any of them serves.
type sharedAccount struct {
	ledger.Account
	limits config.Limits
}

func newSharedAccount(kind ledger.Kind, name string) *sharedAccount {
	return &sharedAccount{Account: newAccount(ledger.Holder{Kind: kind, Name: name}, config.Limits{})}
}

// tighten adds the limits that one place has written.
func (s *sharedAccount) tighten(limits config.Limits) {
	s.limits, _ = s.limits.Tighten(limits)
	if s.limits.Combos == nil {
		s.limits.Combos = limits.Combos
	}
	if limits.MaxConcurrent > 0 {
		s.limits.MaxConcurrent = min(limits.MaxConcurrent, cmp.Or(s.limits.MaxConcurrent, limits.MaxConcurrent))
	}
	s.Account = newAccount(s.Holder, s.limits)
}

// newAccount returns the account of a team, of all clients or of a provider. Nodes
// must agree on its id, so that depends only on the holder.
func newAccount(holder ledger.Holder, limits config.Limits) ledger.Account {
	return ledger.Account{
		Holder:        holder,
		ID:            health.NewID("account", string(holder.Kind), holder.Name).String(),
		Budgets:       budgetsOf(limits),
		Rates:         ratesOf(limits),
		MaxConcurrent: limits.MaxConcurrent,
	}
}

func budgetsOf(limits config.Limits) (budgets []ledger.Budget) {
	for _, b := range limits.Budgets {
		budgets = append(budgets, ledger.Budget{Amount: price.Dollars(b.Amount), Period: ledger.Period(b.Period)})
	}
	return budgets
}

func ratesOf(limits config.Limits) (rates []ledger.Rate) {
	for _, r := range limits.RateLimits {
		rates = append(rates, ledger.Rate{Max: int64(r.Max), Unit: ledger.Unit(r.Unit), Window: r.Length()})
	}
	return rates
}

// providerAccount returns a provider's account, or nil if the provider has no limits.
func providerAccount(p config.Provider) *ledger.Account {
	limits, hasAny := config.Limits{}.Tighten(p.Limits())
	if !hasAny {
		return nil
	}
	return new(newAccount(ledger.Holder{Kind: ledger.OfProvider, Name: p.Name}, limits))
}

// addSharedAccounts takes in the teams and the all_clients of one place.
func (a *App) addSharedAccounts(d *config.Declarations) {
	a.allClients.tighten(d.AllClients)
	for _, team := range d.Teams {
		if a.teams[team.Name] == nil {
			a.teams[team.Name] = newSharedAccount(ledger.OfTeam, team.Name)
		}
		a.teams[team.Name].tighten(team.Limits)
	}
}

// joinTeam puts a named client in a team on every site, and reports whether that is news.
func (a *App) joinTeam(client, team string) (bool, error) {
	former := a.teamOf[client]
	if client == "" || team == "" || former == team {
		return false, nil
	}
	if former != "" {
		return false, config.TwoTeams(client, former, team)
	}
	a.teamOf[client] = team
	return true, nil
}

// teamCombos returns the only combos that a team may use on this site, or nil for
// all. A site that does not declare the team goes by one that does.
func (s *Site) teamCombos(name string) []string {
	if combos, declared := s.declaredTeams[name]; declared {
		return combos
	}
	if team := s.app.teams[name]; team != nil {
		return team.limits.Combos
	}
	return nil
}

// sharedAccounts returns the accounts of all clients, and of the site's teams and providers.
func (s *Site) sharedAccounts() []ledger.Account {
	accounts := []ledger.Account{s.app.allClients.Account}
	for _, team := range s.config.Teams {
		accounts = append(accounts, s.app.teams[team.Name].Account)
	}
	for _, p := range s.config.Providers {
		if account := providerAccount(p); account != nil {
			accounts = append(accounts, *account)
		}
	}
	return accounts
}

// balances returns how every budget of every site stands, for the metrics. It has
// none while spend is not known.
func (a *App) balances() []ledger.Balance {
	// A scrape may come while sites are still being added, and changing the accounts.
	if !a.started.Load() || len(a.sites) == 0 {
		return nil
	}
	var accounts []ledger.Account
	for _, site := range a.sites {
		accounts = append(accounts, site.sharedAccounts()...)
		for _, client := range site.keyedClients() {
			accounts = append(accounts, client.Own())
		}
	}

	// A scrape must not wait for a ledger that is still being read.
	impatient, cancel := context.WithCancel(context.Background())
	cancel()
	balances, _ := a.ledger.Balances(impatient, accounts...)
	return balances
}

// checkSharedPrices is checkPrices for the budgets of teams, of all clients and of providers.
func (s *Site) checkSharedPrices() error {
	c, global := &s.config, s.config.Global()
	combos := s.Gateway().Combos.All
	check := func(budgets []config.Budget, writtenHere bool, members []config.Limits) error {
		if len(budgets) == 0 {
			return nil
		}
		if writtenHere {
			return checkComboPrices(combos, members)
		}
		return checkComboPrices(combos[:len(global.Combos)], members)
	}

	// A stored key may come to join any team, or none.
	members := make(map[string][]config.Limits)
	teams := c.ClientTeams()
	for i, limits := range c.ClientLimits() {
		members[teams[i]] = append(members[teams[i]], limits)
	}
	if c.StoredKeys || c.AllowAnonymous {
		members[""] = append(members[""], c.MemberLimits(config.Limits{}, nil))
	}
	everyone := members[""]
	for i, team := range c.Teams {
		if c.StoredKeys {
			members[team.Name] = append(members[team.Name], c.MemberLimits(config.Limits{}, team.Combos))
		}
		if err := check(team.Budgets, i >= len(global.Teams), members[team.Name]); err != nil {
			return fmt.Errorf("team %q: %w", team.Name, err)
		}
		everyone = append(everyone, members[team.Name]...)
	}
	if err := check(c.AllClients.Budgets, len(s.written.AllClients.Budgets) > 0, everyone); err != nil {
		return fmt.Errorf("all_clients: %w", err)
	}
	return checkProviderPrices(s.built.Load().models)
}

// checkProviderPrices refuses each model that has no price at a provider that has a budget.
func checkProviderPrices(models []*engine.Model) error {
	var found mistakes.List
	for _, m := range models {
		account := m.Provider.Account
		if account != nil && account.Budgeted() && m.Traits.Price == nil && m.Match == nil {
			found.Addf("provider %q has a budget, and the price of %s is not known: "+
				"give its model a price, or price 0 0 if it is free", m.Provider.Name, m.Name())
		}
	}
	return found.Err()
}
