package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

// A sheet collects lines whose cells are to be aligned.
type sheet struct{ text bytes.Buffer }

// printable replaces control characters by spaces. Otherwise an upstream's error or
// a client's name could send commands to the terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if !unicode.IsPrint(c) {
			return ' '
		}
		return c
	}, text)
}

// line adds a line of cells.
func (s *sheet) line(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	s.text.WriteString(strings.TrimRight(strings.Join(cells, "\t"), "\t") + "\n")
}

// print writes the lines with their cells in columns.
func (s *sheet) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := s.text.WriteTo(w); err != nil {
		return err
	}
	return w.Flush()
}

// printTable prints any trouble and refusals, and each combo's targets.
func printTable(out io.Writer, report status.Report) error {
	var s sheet
	for _, t := range status.Troubled(report.Combos) {
		s.line("TROUBLE: " + t.Name + " " + t.TroubleWords())
	}
	for _, r := range report.Refusals[:min(len(report.Refusals), status.ShownRefusals)] {
		s.line("REFUSED: " + r.Client + " " + r.Words())
	}
	for _, c := range report.Combos {
		if s.text.Len() > 0 {
			s.line()
		}
		s.line(fmt.Sprintf("%s (%s) on %s, since %s: %s", c.Name, c.Strategy, c.Site, status.Moment(c.Since), status.Requests(c.Requests)))
		s.line("  TARGET", "STATE", "REASON", "SUCCESS", "TO OUTPUT", "IN FLIGHT", "ATTEMPTS", "NEXT")
		for _, t := range c.Targets {
			if t.Judge {
				t.Name += " (judge)"
			}
			if t.OnlyTroubled() {
				t.State = "in trouble"
			}
			reason := cmp.Or(t.Reason, status.None)
			notes := strings.Join(slices.Concat(t.KeysDown(), t.RepairLines()), "; ")
			s.line("  "+t.Name, t.State, reason, t.Success(), t.Speed(), t.Load(), t.Tried(), cmp.Or(t.Next, status.None), notes)
			for _, r := range t.Replicas {
				if r.OnlyTroubled() {
					r.State = "in trouble"
				}
				reason := cmp.Or(r.Reason, status.None)
				next := cmp.Or(r.Next, status.None)
				s.line("    "+r.Upstream, r.State, reason, status.None, status.None, status.Count(r.InFlight), r.Tried(), next)
			}
		}
	}
	return s.print(out)
}

// printStory prints what happened to one request.
func printStory(out io.Writer, r receipt.Entry) error {
	var s sheet
	combo := cmp.Or(r.Combo, status.None)
	s.line(fmt.Sprintf("%s: at %s %s asked %s (%s)", r.Trace, status.Moment(r.Start), r.Client, combo, r.Protocol))
	if r.Key != "" || r.RemoteIP != "" {
		s.line(fmt.Sprintf("  with key %s, from %s", cmp.Or(r.Key, status.None), cmp.Or(r.RemoteIP, status.None)))
	}
	if r.Outcome == receipt.Running {
		s.line("running for " + status.Span(r.Duration))
		return s.print(out)
	}
	for i, a := range r.Attempts {
		note := a.Message
		if role := status.Role(a); role != "" {
			note = strings.TrimSpace(note + " (" + role + ")")
		}
		number := fmt.Sprintf("  %d.", i+1)
		s.line(number, status.Who(a), status.Result(a), status.Timing(a), note)
	}
	for _, e := range r.Excluded {
		s.line("  " + status.PassedOver(e))
	}
	if r.Refused {
		s.line("  the budget refused a further attempt")
	}
	s.line(summarize(r))
	return s.print(out)
}

// summarize words how a request ended, how long it took and what it cost.
func summarize(r receipt.Entry) string {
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
	return summary
}
