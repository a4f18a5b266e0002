package admin

import (
	"fmt"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

// A chart has a column of stacked blocks for each minute. Its measures are in percent.
type chart struct {
	Title       string
	Top, Middle string // of the scale
	Times       []string
	Columns     []column
	Legend      []figure // over the whole hour
}

type column struct {
	X, Width float64
	Words    string // empty if nothing happened
	Blocks   []block
}

type block struct {
	Kind      string
	Y, Height float64
}

// A figure is one of a column's values, which reaches up to Level.
type figure struct {
	Kind, Words string
	Level       int64
}

func outcomesChart(hour []receipt.Minute) chart {
	return newChart("Requests a minute", hour, 2, status.Count[int64], func(m *receipt.Minute) (figures []figure) {
		level := 0
		add := func(kind receipt.Outcome, words string, n int) {
			level += n
			figures = append(figures, figure{string(kind), status.Count(n) + " " + words, int64(level)})
		}
		add(receipt.Served, "served", m.Served())
		add(receipt.Rescued, "rescued", m.Rescued)
		add(receipt.Abandoned, "cancelled", m.Cancelled)
		add(receipt.Cut, "cut", m.Cut)
		add(receipt.Failed, "failed", m.Failed)
		return figures
	})
}

func toOutputChart(hour []receipt.Minute) chart {
	span := func(d int64) string {
		if d == 0 {
			return status.None
		}
		return status.Span(time.Duration(d))
	}
	return newChart("Time to output", hour, int64(10*time.Millisecond), span, func(m *receipt.Minute) []figure {
		median, slow := int64(m.ToOutput.Percentile(50)), int64(m.ToOutput.Percentile(95))
		return []figure{{"median", "median " + span(median), median}, {"slowest", "95th percentile " + span(slow), slow}}
	})
}

// newChart draws each minute's figures, whose levels rise, on a scale of at least that much.
func newChart(title string, hour []receipt.Minute, least int64, words func(int64) string, read func(*receipt.Minute) []figure) chart {
	var whole receipt.Minute
	minutes := make([][]figure, len(hour))
	for i := range hour {
		minutes[i] = read(&hour[i])
		least = max(least, minutes[i][len(minutes[i])-1].Level)
		whole.Totals = whole.Plus(hour[i].Totals)
		whole.ToOutput.Merge(&hour[i].ToOutput)
	}
	top := roundUp(least)
	c := chart{Title: title, Top: words(top), Middle: words(top / 2), Legend: read(&whole)}
	for i, figures := range minutes {
		c.Columns = append(c.Columns, newColumn(hour[i].Start, figures, top))
		step := 100 / float64(len(hour))
		c.Columns[i].X, c.Columns[i].Width = step*float64(i), step*0.8
	}
	for _, i := range []int{0, len(hour) / 2, len(hour) - 1} {
		c.Times = append(c.Times, hour[i].Start.UTC().Format("15:04"))
	}
	return c
}

func newColumn(minute time.Time, figures []figure, top int64) (c column) {
	const thinnest = 1.5 // or one failure among thousands would not show
	var words []string
	below := int64(0)
	for _, f := range figures {
		if f.Level > below {
			y, height := 100-100*float64(f.Level)/float64(top), max(100*float64(f.Level-below)/float64(top), thinnest)
			c.Blocks = append(c.Blocks, block{f.Kind, min(y, 100-height), height})
			words, below = append(words, f.Words), f.Level
		}
	}
	if words != nil {
		c.Words = fmt.Sprintf("%s: %s", status.Moment(minute), strings.Join(words, ", "))
	}
	return c
}

// roundUp returns a round number, with a round half, that is no less than n.
func roundUp(n int64) int64 {
	unit := int64(2)
	for n > 5*unit {
		unit *= 10
	}
	return (n + unit - 1) / unit * unit
}
