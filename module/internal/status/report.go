package status

import (
	"math"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// A Report is the state of every combo.
type Report struct {
	Combos []Combo `json:"combos"`

	// Refusals are the requests that were refused for their clients' sake.
	Refusals []Refusal `json:"refusals"`
}

// A Combo is one combo of one site, at one moment.
type Combo struct {
	Name     string `json:"name"`
	Site     string `json:"site"`
	Strategy string `json:"strategy"`

	// Requests counts this site's requests for the combo since that time.
	Requests receipt.Totals `json:"requests"`
	Since    time.Time      `json:"since"`

	Targets []Target `json:"targets"`
}

// A Target is a model or a nested combo, at one moment.
type Target struct {
	// Name is provider/model or combo:NAME.
	Name string `json:"target"`

	// Provider and Model are empty for a nested combo.
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`

	// Judge means that the target is the judge of a fusion.
	Judge bool `json:"judge,omitempty"`

	// Shared means that the provider is global, and the same for every site.
	Shared bool `json:"shared,omitempty"`

	// Standing is that of the target's healthiest provider key, or of a nested
	// combo's healthiest target.
	Standing

	// InFlight counts the target's attempts that have not ended.
	InFlight int `json:"in_flight"`

	// Queued counts the requests that wait for a slot at the target's provider.
	Queued int `json:"queued"`

	// SuccessRate, from 0 to 1, and TimeToOutput are absent until they are measured.
	SuccessRate  *float64 `json:"success_rate,omitempty"`
	TimeToOutput *float64 `json:"time_to_output_seconds,omitempty"`

	// Attempts counts the target's attempts in this site's requests that have ended.
	Attempts receipt.Tally `json:"attempts,omitzero"`

	// Repairs are those that are remembered for the model.
	Repairs []Repair `json:"repairs,omitempty"`

	// Keys has the standing of each provider key, in the config's order. It is
	// absent unless the provider has several.
	Keys []Standing `json:"keys,omitempty"`

	// Replicas is absent unless the provider has replicas. CachedShare, from 0 to 1, is
	// the share of their input that was cached, once they have reported any.
	Replicas    []Replica `json:"replicas,omitempty"`
	CachedShare *float64  `json:"cached_share,omitempty"`
}

// Owner returns the site whose provider a target of this combo has, or "" if all
// sites share the provider.
func (c Combo) Owner(t Target) string {
	if t.Shared {
		return ""
	}
	return c.Site
}

// The states of a target.
const (
	Available   = "available"
	Suspect     = "suspect"
	CoolingDown = "cooling_down"
	Down        = "down"
)

// States lists the states from best to worst.
var States = []string{Available, Suspect, CoolingDown, Down}

// A Standing is a state and its cause.
type Standing struct {
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`

	// Cooldown is how many seconds of the state are left. A suspect target that has
	// none left stays suspect until a request has probed it.
	Cooldown int `json:"cooldown_seconds,omitempty"`

	// Next says in words what happens next, unless all is well.
	Next string `json:"next,omitempty"`

	// Trouble is what an operator should know of a model, a replica or a provider key,
	// whatever its state. Each entry is a sentence that lacks only its subject.
	Trouble []string `json:"trouble,omitempty"`
}

// NewStanding returns a health status as it is shown.
func NewStanding(s health.Status, now time.Time) Standing {
	if s.Condition == health.Healthy {
		return Standing{State: Available}
	}
	if s.Condition == health.Down {
		return Standing{State: Down, Reason: string(s.Reason)}
	}
	left := max(0, int(math.Ceil(s.Until.Sub(now).Seconds())))
	if s.Condition == health.Waiting {
		return Standing{State: CoolingDown, Reason: string(s.Reason), Cooldown: left}
	}
	return Standing{State: Suspect, Reason: string(s.Reason), Cooldown: left}
}
