package ledger

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Page is a set of counts that the shared store keeps, and drops, together.
type Page struct {
	// Rates is whether it has the steps that leave their windows on that day,
	// rather than the day's rows.
	Rates bool
	Day   Day
}

const usagePage, ratePage = "usage:", "rate:"

func (p Page) String() string {
	if p.Rates {
		return ratePage + p.Day.String()
	}
	return usagePage + p.Day.String()
}

// ParsePage reads what String writes.
func ParsePage(text string) (p Page, err error) {
	date, rates := strings.CutPrefix(text, ratePage)
	p.Rates = rates
	p.Day, err = ParseDay(strings.TrimPrefix(date, usagePage))
	return p, err
}

// Expires returns when nobody needs the page any more.
func (p Page) Expires() time.Time {
	if p.Rates {
		return (p.Day + 1).Start()
	}
	return (p.Day + keptDays).Start()
}

// Pages returns all that may have counts: those that limits need, and the rest.
func Pages(now time.Time) (recent, older []Page) {
	today := DayOf(now)
	for i := range Day(recentDays + 1) {
		recent = append(recent, Page{Day: today + 1 - i}, Page{Rates: true, Day: today + i})
	}
	for on := today - recentDays; on > today-keptDays; on-- {
		older = append(older, Page{Day: on})
	}
	return recent, older
}

// Counts are some of a page's, by key. A value is decimal numbers with spaces
// between, of which the first is its serial.
type Counts map[string]string

// Changes returns our own counts that have changed after a serial, and the
// serial to ask with next.
func (l *Ledger) Changes(after uint64) (map[Page]Counts, uint64) {
	pages := make(map[Page]Counts)
	put := func(p Page, key, value string) {
		if pages[p] == nil {
			pages[p] = make(Counts)
		}
		pages[p][key] = value
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changedRows(after, func(on Day, key string, r row) {
		if strings.HasPrefix(key, l.writer) {
			put(Page{Day: on}, key, r.String())
		}
	})
	for key, w := range l.windows {
		for i, r := 0, w.rings[l.writer]; w.changed > after && r != nil && i < len(r); i++ {
			if s := r[i]; s.serial > after {
				put(Page{Rates: true, Day: DayOf(time.Unix(0, s.last).Add(key.length))},
					fmt.Sprintf("%s\t%d\t%s %d\t%s", l.writer, i, key.unit, key.length, key.account),
					fmt.Sprint(s.serial, s.count, s.last))
			}
		}
	}
	return pages, l.serial
}

func (r row) String() string { return strings.Trim(fmt.Sprint(r.numbers()), "[]") }

// Rows returns a page's rows, whoever wrote them. Steps are for their writers to tell.
func (l *Ledger) Rows(p Page) (Counts, error) {
	counts := make(Counts)
	if p.Rates {
		return counts, nil
	}
	return counts, l.eachRow(p.Day, func(key []byte, r row) { counts[string(key)] = r.String() })
}

// HasFile reports whether the file is open, so that Rows has its rows too.
func (l *Ledger) HasFile() bool { return l.file.db.Load() != nil }

// maxKey is far above any real key, and below the longest that the file takes.
const maxKey = 16 << 10

var errUnreadable = errors.New("a count's key, numbers or time are out of range")

// Merge takes in counts from the store. It skips those that it cannot read.
func (l *Ledger) Merge(p Page, counts Counts) (err error) {
	now := time.Now()
	for key, value := range counts {
		numbers, n := parseNumbers(value)
		l.mu.Lock()
		switch {
		case strings.HasPrefix(key, l.writer):
		case len(key) > maxKey || strings.Count(key, tab) < 3:
			err = errUnreadable
		case !p.Rates && n == len(numbers) && p.Day <= DayOf(now)+1:
			l.merge(p.Day, key, rowOf(numbers))
		case !p.Rates || n != 3 || !l.mergeStep(now, key, step{numbers[0], int64(numbers[1]), int64(numbers[2])}):
			err = errUnreadable
		}
		l.mu.Unlock()
	}
	return err
}

// parseNumbers returns n as 0 if the text is not such numbers.
func parseNumbers(text string) (numbers [5]uint64, n int) {
	for word := range strings.SplitSeq(text, " ") {
		number, err := strconv.ParseUint(word, 10, 63)
		if err != nil || n == len(numbers) {
			return numbers, 0
		}
		numbers[n] = number
		n++
	}
	return numbers, n
}

// MaxSkew is how far ahead of ours another node's clock may be.
const MaxSkew = time.Minute

func (l *Ledger) mergeStep(now time.Time, text string, s step) (readable bool) {
	parts := splitKey(text)
	unit, nanoseconds, _ := strings.Cut(parts[2], " ")
	length, lengthErr := strconv.ParseUint(nanoseconds, 10, 63)
	i, placeErr := strconv.ParseUint(parts[1], 10, 8)
	if lengthErr != nil || placeErr != nil || int(i) >= len(ring{}) || s.last > now.Add(MaxSkew).UnixNano() {
		return false
	}
	if key := (windowKey{parts[3], Unit(unit), time.Duration(length)}); s.last > now.Add(-key.length).UnixNano() {
		if w, r := l.ring(key, parts[0]); s.serial > r[i].serial {
			r[i], w.last = s, max(w.last, s.last)
		}
	}
	return true
}
