package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// outageRun is how many failures in a row name a target that health keeps no account of.
const outageRun = 3

// An outage is a target's latest failures.
type outage struct {
	attempts int
	reason   failure.Reason // the last one's
}

// nameOutages adds the trouble that only receipts show. Health keeps a model
// apart until it has answered under a pattern or at an endpoint, so a provider
// that was down from the start would otherwise look well.
func nameOutages(combos []Combo, recent []*receipt.Receipt, now time.Time) {
	outages := findOutages(recent, now)
	for _, c := range combos {
		for i, t := range c.Targets {
			if o := outages[t.Name]; o.attempts >= outageRun && t.SuccessRate == nil && len(t.Trouble) == 0 {
				c.Targets[i].Trouble = []string{fmt.Sprintf("has failed %d attempts in a row: %s", o.attempts, o.reason)}
			}
		}
	}
}

// findOutages returns them by label, from receipts that are newest first.
func findOutages(recent []*receipt.Receipt, now time.Time) map[string]outage {
	outages, answered := make(map[string]outage), make(map[string]bool)
	for _, r := range recent {
		if now.Sub(r.Start.Add(r.Duration)) >= remembered {
			break
		}
		for _, a := range slices.Backward(r.Attempts) {
			// By its own name, since an answer takes a model out from under its pattern's label.
			if a.Reason == "" {
				answered[a.Model] = true
			}
			if o := outages[a.Label]; r.Measured && !answered[a.Model] && showsOutage(a.Reason) {
				outages[a.Label] = outage{o.attempts + 1, cmp.Or(o.reason, a.Reason)}
			}
		}
	}
	return outages
}

// showsOutage leaves out what a made-up name or a bad request would get too.
func showsOutage(reason failure.Reason) bool {
	switch reason {
	case failure.ConnectFailed, failure.UpstreamError, failure.AuthFailed, failure.QuotaExhausted, failure.RateLimited:
		return true
	}
	_, transport := failure.ParseTransport(string(reason))
	return transport
}
