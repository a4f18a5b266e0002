//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
)

// spendLimit is how much of the proxy's CPU a budget, rate limits and the ledger may add.
const spendLimit = 0.1

// checkSpend prints what they add to a small request, against a gateway that has
// no limits and keeps no file.
func (b *bench) checkSpend() error {
	if !b.chosen.MatchString("spend") {
		return nil
	}
	servers := []*server{b.proxy}
	for _, site := range []string{b.spendSite("ledger off", ""), b.spendSite("", `budget 1000000 day
		budget 1000000 month
		rate_limit 1000000000 requests
		rate_limit 2000000000 tokens`)} {
		s, err := b.start(site)
		if err != nil {
			return err
		}
		defer s.Stop()
		servers = append(servers, s)
	}

	var added []float64
	costs, order := make(map[*server][]float64), slices.Clone(servers)
	for round := range *rounds + 1 {
		order = append(order[1:], order[0])
		for _, s := range order {
			c, err := b.round(s, small())
			if err != nil {
				return err
			}
			costs[s] = append(costs[s], c.cpu)
		}
		added = append(added, (costs[servers[2]][round]-costs[servers[1]][round])/costs[b.proxy][round])
	}
	added = added[1:] // the first only warms up
	fmt.Printf("\nSpend: CPU a 1 KB request: proxy %.0f µs, gateway %.0f µs, with budgets, rate limits and the ledger %.0f µs\n",
		median(costs[b.proxy]), median(costs[servers[1]]), median(costs[servers[2]]))
	fmt.Printf("added: %.3f of the proxy's (middle half %.3f to %.3f; limit %.1f)\n", median(added), quantile(added, .25), quantile(added, .75), spendLimit)

	usage, err := servers[2].admin("/combos/usage")
	if want := fmt.Sprintf(`"requests":%d,`, (*rounds+1)*small().requests); err != nil || !strings.Contains(string(usage), want) {
		return fmt.Errorf("the ledger lacks %s (%v): %s", want, err, usage)
	}
	if median(added) > spendLimit {
		return fmt.Errorf("spend adds more than %.1f of the proxy's CPU", spendLimit)
	}
	return nil
}

func (b *bench) spendSite(ledger, limits string) string {
	return fmt.Sprintf(`combos {
		%s
		client_key %s {
			name bench
			%s
		}
		provider up %s/up/v1 {
			vendor openai
		}
		combo combo up/gpt-5 up/gpt-5-mini
		base_path /up/v1
	}`, ledger, clientKey, limits, b.upstreamURL)
}
