package ledger

import (
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/price"
)

// Spent returns what counts against a client's budget for the current period,
// and when that ends.
func (l *Ledger) Spent(client string, p Period, now time.Time) (spent price.Money, until time.Time) {
	first, next := p.around(DayOf(now))
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spent[client].between(first, next), next.Start()
}
