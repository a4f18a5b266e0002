package status

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// A sheet collects lines whose cells are to be aligned.
type sheet struct{ text bytes.Buffer }

// line adds a line. An upstream's words must not move the terminal's cursor.
func (s *sheet) line(cells ...string) {
	for i, cell := range cells {
		cells[i] = strings.Map(func(c rune) rune {
			if !unicode.IsPrint(c) {
				return ' '
			}
			return c
		}, cell)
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

// PrintTable prints each combo's targets.
func PrintTable(out io.Writer, combos []Combo) error {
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
			s.line("  "+t.Name, t.State, cmp.Or(t.Reason, none), t.Left(), t.Success(), t.Speed(), t.Load(), strings.Join(t.KeysDown(), "; "))
		}
	}
	return s.print(out)
}

// PrintStory prints what happened to one request.
func PrintStory(out io.Writer, r *receipt.Receipt) error {
	var s sheet
	s.line(fmt.Sprintf("%s: at %s %s asked %s (%s)", r.Trace, r.Start.Format(time.RFC3339), r.Client, r.Combo, r.Protocol))
	for i, a := range r.Attempts {
		note := a.Message
		if len(a.LeftOut) > 0 {
			note = strings.TrimSpace(note + " (left out: " + strings.Join(a.LeftOut, ", ") + ")")
		}
		s.line(fmt.Sprintf("  %d.", i+1), "+"+span(a.Offset), who(a), result(a), "took "+span(a.Duration), note)
	}
	for _, e := range r.Excluded {
		s.line("  " + passedOver(e))
	}
	if r.Refused {
		s.line("  the budget refused a further attempt")
	}

	usage := r.Usage()
	summary := fmt.Sprintf("%s; %s in all", ending(r), span(r.Duration))
	if r.Provider != "" {
		summary += ", first output after " + span(r.FirstOutput)
	}
	summary += fmt.Sprintf("; %d tokens in, %d out", usage.Input, usage.Output)
	if cost, known := r.Cost(); known {
		summary += fmt.Sprintf(", cost %.6f", cost)
	}
	s.line(summary)
	return s.print(out)
}

// A Check is the result of trying one target with one key.
type Check struct {
	Target    string
	Key, Keys int

	// Attempt is nil if the check was skipped, for that reason.
	Attempt *receipt.Attempt
	Skipped string
}

// Checks prints checks as they come.
type Checks struct {
	out                     io.Writer
	passed, failed, skipped int
}

// BeginChecks says what is about to be spent.
func BeginChecks(out io.Writer, n int) *Checks {
	_, _ = fmt.Fprintf(out, "Sending %d tiny requests, one to each target and key. This spends tokens.\n", n)
	return &Checks{out: out}
}

// Add prints one result.
func (c *Checks) Add(check Check) error {
	name, a := check.Target, check.Attempt
	if check.Keys > 1 {
		name += fmt.Sprintf(" (key %d)", check.Key)
	}
	var s sheet
	switch {
	case a == nil:
		c.skipped++
		s.line(fmt.Sprintf("skip  %s: %s", name, check.Skipped))
	case a.Status/100 == 2:
		c.passed++
		s.line(fmt.Sprintf("ok    %s in %s", name, span(a.Duration)))
	case a.Reason == failure.Cancelled:
		c.failed++
		s.line(fmt.Sprintf("FAIL  %s: no answer in %s", name, span(a.Duration)))
	default:
		c.failed++
		s.line(strings.TrimSuffix(fmt.Sprintf("FAIL  %s: %s: %s", name, result(a), a.Message), ": "))
	}
	return s.print(c.out)
}

// End prints the count, and returns an error if any check failed or none ran.
func (c *Checks) End() error {
	_, err := fmt.Fprintf(c.out, "%d ok, %d failed, %d skipped\n", c.passed, c.failed, c.skipped)
	if c.failed > 0 {
		return fmt.Errorf("%d of %d checks failed", c.failed, c.passed+c.failed)
	}
	if c.passed == 0 {
		return errors.New("no target could be checked")
	}
	return err
}
