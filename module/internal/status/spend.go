package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/price"
)

// Clients are those whom a site serves.
type Clients struct {
	// Budgets has an entry for each name that the config gives.
	Budgets map[string][]ledger.Budget

	// Anyone stands for all other names, if the site needs no key.
	Anyone *ledger.Client
}

// A Spender is one client's spend in this UTC month, and against its budgets.
type Spender struct {
	Name string
	ledger.Totals
	Models  []ledger.Row // the dearest first
	Budgets []BudgetUse
}

// A BudgetUse is a budget in its current period.
type BudgetUse struct {
	ledger.Budget
	Spent price.Money
	Until time.Time
}

// Percent returns how much of the budget is spent.
func (b BudgetUse) Percent() float64 { return 100 * float64(b.Spent) / float64(max(b.Amount, 1)) }

func (s *Spender) mostUsed() (percent float64) {
	for _, b := range s.Budgets {
		percent = max(percent, b.Percent())
	}
	return percent
}

// Spenders returns a site's clients that have a budget or have spent: first those
// nearest a budget, then the dearest.
func Spenders(site Site, now time.Time) ([]*Spender, error) {
	l, clients, today := site.Ledger(), site.Clients(), ledger.DayOf(now)
	month, err := l.Usage(ledger.Query{Since: today - ledger.Day(now.UTC().Day()-1), Until: today, By: []string{"client", "model"}})
	if err != nil {
		return nil, err
	}
	var spenders []*Spender
	byName := make(map[string]*Spender)
	add := func(name string, budgets []ledger.Budget) {
		s := &Spender{Name: name}
		for _, b := range budgets {
			spent, until := l.Spent(name, b.Period, now)
			s.Budgets = append(s.Budgets, BudgetUse{b, spent, until})
		}
		byName[name], spenders = s, append(spenders, s)
	}
	for name, budgets := range clients.Budgets {
		add(name, budgets)
	}
	slices.SortStableFunc(month.Rows, func(a, b ledger.Row) int { return cmp.Compare(b.Cost, a.Cost) })
	for _, row := range month.Rows {
		if byName[row.Client] == nil && clients.Anyone != nil {
			add(row.Client, clients.Anyone.Budgets)
		}
		if s := byName[row.Client]; s != nil { // else it is another site's
			s.Totals, s.Models = s.Plus(row.Totals), append(s.Models, row)
		}
	}
	spenders = slices.DeleteFunc(spenders, func(s *Spender) bool { return len(s.Models)+len(s.Budgets) == 0 })
	slices.SortFunc(spenders, func(a, b *Spender) int {
		return cmp.Or(cmp.Compare(b.mostUsed(), a.mostUsed()), cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Name, b.Name))
	})
	return spenders, nil
}
