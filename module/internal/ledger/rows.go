package ledger

import (
	"math"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/price"
)

// Totals are what some requests came to.
type Totals struct {
	Requests int64       `json:"requests"`
	Input    int64       `json:"input_tokens"`
	Output   int64       `json:"output_tokens"`
	Cost     price.Money `json:"cost"`

	// Cached and CacheWrite are the parts of Input that were read from a cache, and
	// written to one.
	Cached     int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
}

// Plus returns the sum of two totals.
func (t Totals) Plus(u Totals) Totals {
	return Totals{
		Requests:   add(t.Requests, u.Requests),
		Input:      add(t.Input, u.Input),
		Output:     add(t.Output, u.Output),
		Cost:       t.Cost.Plus(u.Cost),
		Cached:     add(t.Cached, u.Cached),
		CacheWrite: add(t.CacheWrite, u.CacheWrite),
	}
}

// tokens returns what a token limit counts.
func (t Totals) tokens() int64 { return add(t.Input, t.Output) }

// add stops at the largest count rather than wrap around.
func add(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// A row is what one writer has counted under one rowKey on one day.
type row struct {
	// totals never has Cached or CacheWrite, since those have rows of their own.
	totals Totals

	// serial is the writer's serial when it last changed the row.
	serial uint64

	// changed is our own serial when this copy was made.
	changed uint64
}

// A day has that day's rows, by their keys as text.
type day struct {
	rows map[string]row

	// changed is the latest of its rows' changed.
	changed uint64
}

const tab = "\t"

// splitKey returns the four parts of a row's key, or of a step's.
func splitKey(key string) (parts [4]string) {
	for i := range 3 {
		parts[i], key, _ = strings.Cut(key, tab)
	}
	parts[3] = key
	return parts
}

// A datedRow is a row with the day and the key under which it is kept.
type datedRow struct {
	on  Day
	key string
	row row
}

// count adds a client's use of a target to rows of our own. The caller holds the lock.
func (l *Ledger) count(today Day, combo, target string, c *Client, used Totals) {
	key := rowKey{writer: l.writer, team: c.TeamName(), combo: combo, target: target, client: c.Name}

	// A provider's figures may not agree, and the parts must not exceed the whole.
	cached := min(used.Cached, used.Input)
	written := min(used.CacheWrite, used.Input-cached)
	rest := Totals{Requests: used.Requests, Input: used.Input - cached - written, Output: used.Output, Cost: used.Cost}

	l.addToRow(today, key, mainPortion, rest)
	l.addToRow(today, key, cachedPortion, Totals{Input: cached})
	l.addToRow(today, key, cacheWritePortion, Totals{Input: written})
}

// addToRow adds to one portion's row. The caller holds the lock.
func (l *Ledger) addToRow(today Day, key rowKey, p portion, more Totals) {
	if more == (Totals{}) {
		return
	}
	key.portion = p
	text := key.String()
	old := l.row(today, text)
	l.replaceRow(today, text, old, row{totals: old.totals.Plus(more), serial: l.serial + 1})
}

// row returns a row, which is zero if memory has none. The caller holds the lock.
func (l *Ledger) row(on Day, key string) row {
	if d := l.days[on]; d != nil {
		return d.rows[key]
	}
	return row{}
}

// mergeRow keeps a copy of a row if it is newer than the one in memory. The caller
// holds the lock.
func (l *Ledger) mergeRow(on Day, key string, r row) {
	if old := l.row(on, key); r.serial > old.serial {
		l.replaceRow(on, key, old, r)
	}
}

// replaceRow keeps a row in place of the old one. The caller holds the lock.
func (l *Ledger) replaceRow(on Day, key string, old, r row) {
	d := l.days[on]
	if d == nil {
		d = &day{rows: make(map[string]row)}
		l.days[on] = d
	}
	r.changed = l.noteChange()
	d.rows[key] = r
	d.changed = r.changed

	if more := r.totals.Cost - old.totals.Cost; more > 0 {
		l.post(on, parseRowKey(key), more)
	}
}

// post adds a row's new cost to each account that it concerns. The caller holds the lock.
func (l *Ledger) post(on Day, key rowKey, cost price.Money) {
	if on <= DayOf(time.Now())-recentDays {
		// The file may have an earlier copy of so old a row, so not all of the cost
		// need be new. Only a recount can tell.
		l.recounted = 0
		return
	}
	for holder := range key.holders() {
		recent := l.spent[holder]
		if recent == nil {
			recent = new(recentSpend)
			l.spent[holder] = recent
		}
		recent.add(on, cost)
		l.lifetime[holder] = l.lifetime[holder].Plus(cost)
	}
}

// changedRows returns the rows that have changed after a serial of ours. The
// caller holds the lock.
func (l *Ledger) changedRows(after uint64) (rows []datedRow) {
	for on, d := range l.days {
		if d.changed <= after {
			continue
		}
		for key, r := range d.rows {
			if r.changed > after {
				rows = append(rows, datedRow{on: on, key: key, row: r})
			}
		}
	}
	return rows
}

// recentSpend is a ring with one account's cost on each of the last days. It lets
// a budget be judged without a search through the rows.
type recentSpend [recentDays + 1]struct {
	day  Day
	cost price.Money
}

// add counts a cost, unless a later day has taken that day's place in the ring.
func (s *recentSpend) add(on Day, cost price.Money) {
	slot := &s[uint(on)%uint(len(s))]
	if slot.day < on {
		slot.day = on
		slot.cost = 0
	}
	if slot.day == on {
		slot.cost = slot.cost.Plus(cost)
	}
}

// between sums the days from first up to, but not including, next. A nil ring is
// that of an account that has spent nothing.
func (s *recentSpend) between(first, next Day) (sum price.Money) {
	if s == nil {
		return 0
	}
	for i := range s {
		if first <= s[i].day && s[i].day < next {
			sum = sum.Plus(s[i].cost)
		}
	}
	return sum
}
