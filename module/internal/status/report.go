package status

import (
	"math"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// A Report is the state of every combo.
type Report struct {
	Combos []Combo `json:"combos"`
}

// A Combo is one combo at one moment.
type Combo struct {
	Name     string   `json:"name"`
	Site     string   `json:"site"`
	Strategy string   `json:"strategy"`
	Requests Totals   `json:"requests"`
	Targets  []Target `json:"targets"`
}

// A Target is a model, or with no provider a nested combo. Its state is that of
// its fittest key or member.
type Target struct {
	Name     string `json:"target"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	Judge    bool   `json:"judge,omitempty"`
	Standing

	InFlight int `json:"in_flight"`

	// Queued counts the requests that wait for its provider.
	Queued int `json:"queued"`

	// These are absent until measured.
	SuccessRate  *float64 `json:"success_rate,omitempty"`
	TimeToOutput *float64 `json:"time_to_output_seconds,omitempty"`

	// Keys is in the order of a pool's keys, and absent without a pool.
	Keys []Standing `json:"keys,omitempty"`
}

// The states of a target.
const (
	Available   = "available"
	Suspect     = "suspect"
	CoolingDown = "cooling_down"
)

// States lists them from best to worst.
var States = []string{Available, Suspect, CoolingDown}

// Standing is a state and its cause.
type Standing struct {
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`

	// Cooldown is the seconds left. A suspect with none awaits its probe.
	Cooldown int `json:"cooldown_seconds,omitempty"`
}

func standing(s health.Status, now time.Time) Standing {
	if s.Condition == health.Healthy {
		return Standing{State: Available}
	}
	left := max(0, int(math.Ceil(s.Until.Sub(now).Seconds())))
	if s.Condition == health.Waiting {
		return Standing{CoolingDown, string(s.Reason), left}
	}
	return Standing{Suspect, string(s.Reason), left}
}

// Describe returns a combo's name and targets.
func Describe(combo *engine.Combo, slots *slot.Pool, now time.Time) Combo {
	members := combo.Members
	if judge := combo.Panel.Judge; judge != nil && !slices.Contains(members, judge) {
		members = append(slices.Clip(members), judge)
	}
	described := Combo{Name: combo.ID}
	for _, m := range members {
		figures := m.Figures()
		t := Target{Name: m.Name(), Judge: m == combo.Panel.Judge, Standing: standing(m.Status(now), now), InFlight: figures.InFlight}
		if !figures.Measured.IsZero() {
			t.SuccessRate = &figures.SuccessRate
		}
		if figures.TimeToOutput > 0 {
			t.TimeToOutput = new(figures.TimeToOutput.Seconds())
		}
		if model, ok := m.Target.(*engine.Model); ok {
			t.Provider, t.Model, t.Queued = model.Provider.Name, model.ID, slots.Waiting(model.Provider.Queue.Line)
			for i := 0; i < len(model.Seats) && len(model.Seats) > 1; i++ {
				t.Keys = append(t.Keys, standing(model.Seats[i].Status(now), now))
			}
		}
		described.Targets = append(described.Targets, t)
	}
	return described
}
