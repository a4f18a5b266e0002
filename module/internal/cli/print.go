package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

// A sheet collects lines whose cells are to be aligned.
type sheet struct{ text bytes.Buffer }

// printable keeps an upstream's words, or a client's name, from moving the
// terminal's cursor.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if !unicode.IsPrint(c) {
			return ' '
		}
		return c
	}, text)
}

func (s *sheet) line(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	s.text.WriteString(strings.TrimRight(strings.Join(cells, "\t"), "\t") + "\n")
}

func (s *sheet) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := s.text.WriteTo(w); err != nil {
		return err
	}
	return w.Flush()
}

// printTable prints each combo's targets.
func printTable(out io.Writer, combos []status.Combo) error {
	var s sheet
	for i, c := range combos {
		if i > 0 {
			s.line()
		}
		s.line(fmt.Sprintf("%s (%s) on %s: %d requests, %d rescued, %d failed, %d cut",
			c.Name, c.Strategy, c.Site, c.Requests.Total, c.Requests.Rescued, c.Requests.Failed, c.Requests.Cut))
		s.line("  TARGET", "STATE", "REASON", "COOLDOWN", "SUCCESS", "TO OUTPUT", "IN FLIGHT")
		for _, t := range c.Targets {
			if t.Judge {
				t.Name += " (judge)"
			}
			s.line("  "+t.Name, t.State, cmp.Or(t.Reason, status.None), t.Left(), t.Success(), t.Speed(), t.Load(), strings.Join(t.KeysDown(), "; "))
		}
	}
	return s.print(out)
}

// printStory prints what happened to one request.
func printStory(out io.Writer, r *receipt.Receipt) error {
	var s sheet
	s.line(fmt.Sprintf("%s: at %s %s asked %s (%s)", r.Trace, r.Start.Format(time.RFC3339), r.Client, r.Combo, r.Protocol))
	for i, a := range r.Attempts {
		note := a.Message
		if len(a.LeftOut) > 0 {
			note = strings.TrimSpace(note + " (left out: " + strings.Join(a.LeftOut, ", ") + ")")
		}
		s.line(fmt.Sprintf("  %d.", i+1), "+"+status.Span(a.Offset), status.Who(a), status.Result(a), "took "+status.Span(a.Duration), note)
	}
	for _, e := range r.Excluded {
		s.line("  " + status.PassedOver(e))
	}
	if r.Refused {
		s.line("  the budget refused a further attempt")
	}

	usage := r.Usage()
	summary := fmt.Sprintf("%s; %s in all", status.Ending(r), status.Span(r.Duration))
	if r.Provider != "" {
		summary += ", first output after " + status.Span(r.FirstOutput)
	}
	summary += fmt.Sprintf("; %d tokens in, %d out", usage.Input, usage.Output)
	if r.UsageEstimated {
		summary += " (estimated)"
	}
	if cost, known := r.Cost(); known {
		summary += fmt.Sprintf(", cost %.6f", cost.Dollars())
	}
	s.line(summary)
	return s.print(out)
}
