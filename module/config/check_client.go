package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/price"
)

// checkSetting checks each_client or all_clients, as the site has it and as it was
// written globally.
func (c *checker) checkSetting(name string, limits, global Limits) error {
	if err := c.checkLimits(global); err != nil {
		return within(GlobalPath+"/"+name, name, err)
	}
	isGlobal := slices.Equal(limits.Combos, global.Combos)
	return within(name, name, c.checkAccount(limits, isGlobal))
}

// checkAccount checks limits, and that their combos exist. It leaves the combos of
// a global declaration, which may be those of other sites.
func (c *checker) checkAccount(l Limits, isGlobal bool) error {
	var found mistakes.List
	found.Add(c.checkLimits(l))
	if !isGlobal {
		found.Add(c.checkCombosExist(l.Combos))
	}
	return found.Err()
}

func (c *checker) checkClientKey(index int) error {
	k := c.ClientKeys[index]
	var found mistakes.List
	_, err := ParseExpiry(k.Expires)
	found.Add(at("expires", err))
	found.Add(at("name", checkNoPlaceholder(k.Name)))
	found.Add(at("team", c.checkMembership(k)))
	if k.Name == "" && len(k.Budgets)+len(c.EachClient.Budgets) > 0 {
		found.Addf("it is under a budget, so it needs a name, by which its spend is kept")
	}
	if other, exists := c.unnamedKeyCalled(k.Name); exists && len(k.Budgets) > 0 {
		found.Addf("its budget would pay for %s, which has no name and is called %s too", c.keyLabel(other), k.Name)
	}
	found.Add(c.checkAccount(k.Limits, index < len(c.Global().ClientKeys)))
	return found.Err()
}

// unnamedKeyCalled finds the key without a name that the ledger calls by this
// name, such as key-2.
func (c *checker) unnamedKeyCalled(name string) (index int, found bool) {
	position, err := strconv.Atoi(strings.TrimPrefix(name, "key-"))
	if err != nil || position < 1 || position > len(c.ClientKeys) {
		return 0, false
	}
	index = position - 1
	return index, c.ClientKeys[index].Name == "" && c.ClientName(index) == name
}

func (c *checker) checkLimits(l Limits) error {
	var found mistakes.List
	for i, b := range l.Budgets {
		found.Add(at(fmt.Sprintf("budget/%d", i), c.checkBudget(b)))
	}
	for i, r := range l.RateLimits {
		found.Add(at(fmt.Sprintf("rate_limit/%d", i), r.check()))
	}
	if l.Combos != nil && len(l.Combos) == 0 {
		found.Addf("combos is empty; leave it out to allow them all")
	}
	found.Add(notNegative(map[string]int64{"max_concurrent": int64(l.MaxConcurrent)}))
	return found.Err()
}

func (c *checker) checkBudget(b Budget) error {
	periods := []ledger.Period{ledger.Daily, ledger.Weekly, ledger.Monthly, ledger.Total}
	switch {
	case !slices.Contains(periods, ledger.Period(b.Period)):
		return fmt.Errorf("a budget is for a day, week, month or total, not %q", b.Period)
	case b.Amount < 0 || b.Amount > price.MaxDollars:
		return errors.New("a budget must be from 0 to a billion dollars")
	case c.Ledger == LedgerOff && c.State == nil && !c.partial: // A site may add the store.
		return errors.New("with ledger off and no state redis, a restart would reset this budget")
	}
	return nil
}

func (r RateLimit) check() error {
	unit := ledger.Unit(r.Unit)
	switch {
	case unit != ledger.Requests && unit != ledger.Tokens:
		return fmt.Errorf("a rate_limit counts requests or tokens, not %q", r.Unit)
	case r.Max < 1:
		return errors.New("a rate_limit must be at least 1")
	case r.Window < 0 || time.Duration(r.Window) > ledger.MaxWindow:
		return errors.New("a rate_limit's window must be above zero, and at most 31d")
	}
	return nil
}

func (c *checker) checkCombosExist(names []string) error {
	var found mistakes.List
	for _, name := range names {
		if _, known := c.combos[name]; !known {
			found.Add(errorAt("combos", "unknown combo %q", name))
		}
	}
	return found.Err()
}
