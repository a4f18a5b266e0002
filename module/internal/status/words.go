package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// This file words figures for people, alike on the page and in a terminal.

// None stands for a figure that is not known.
const None = "-"

// Span rounds a duration to about three digits.
func Span(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		d = d.Round(100 * time.Microsecond)
	case d < time.Second:
		d = d.Round(time.Millisecond)
	case d < time.Minute:
		d = d.Round(10 * time.Millisecond)
	default:
		d = d.Round(time.Second)
	}
	return d.String()
}

// Left words the cooldown that is left.
func (s Standing) Left() string {
	switch {
	case s.Cooldown > 0:
		return Span(time.Duration(s.Cooldown) * time.Second)
	case s.State == Suspect:
		return "probe due"
	}
	return None
}

// Success words the success rate.
func (t Target) Success() string {
	if t.SuccessRate == nil {
		return None
	}
	return fmt.Sprintf("%.0f%%", 100**t.SuccessRate)
}

// Speed words the time to output.
func (t Target) Speed() string {
	if t.TimeToOutput == nil {
		return None
	}
	return Span(time.Duration(*t.TimeToOutput * float64(time.Second)))
}

// Load words the requests in flight and queued.
func (t Target) Load() string {
	if t.Queued == 0 {
		return fmt.Sprint(t.InFlight)
	}
	return fmt.Sprintf("%d, %d queued", t.InFlight, t.Queued)
}

// KeysDown returns a line for each key of a pool that is not available.
func (t Target) KeysDown() (lines []string) {
	for i, key := range t.Keys {
		if key.State != Available {
			lines = append(lines, fmt.Sprintf("key %d: %s, %s, %s", i+1, key.State, key.Reason, key.Left()))
		}
	}
	return lines
}

// Who names an attempt's target and key.
func Who(a *receipt.Attempt) string {
	if a.Key > 0 {
		return fmt.Sprintf("%s (key %d)", a.Model, a.Key)
	}
	return a.Model
}

// Result words how an attempt ended.
func Result(a *receipt.Attempt) string {
	switch {
	case a.IsRef():
		return "entered"
	case a.Reason == "":
		return fmt.Sprintf("%d answered", a.Status)
	}
	return fmt.Sprintf("%d %s", a.Status, a.Reason)
}

// PassedOver words an exclusion.
func PassedOver(e receipt.Exclusion) string {
	text := fmt.Sprintf("passed over %s: %s", strings.TrimSuffix(e.Provider+"/"+e.Model, "/"), e.Reason)
	if e.Message != "" {
		text += " (" + e.Message + ")"
	}
	return text
}

// Ending words how a request ended.
func Ending(r *receipt.Receipt) string {
	target := r.Provider + "/" + r.Model
	switch r.Outcome() {
	case receipt.Served:
		return "served by " + target
	case receipt.Rescued:
		return "rescued by " + target
	case receipt.Cut:
		return fmt.Sprintf("cut after output from %s: %s", target, r.TerminalReason)
	case receipt.Abandoned:
		return "the client left"
	}
	return fmt.Sprintf("failed with %d: %s", r.Status, r.TerminalReason)
}
