package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
)

// These say when a target that health would still try is named as trouble.
const (
	// slowRun is how many attempts in a row must have been too slow.
	slowRun = 3

	// An attempt is stuck if its first output has not come for longSilence, and for
	// silenceFactor times the usual time. After output, it is stuck after longPause.
	longSilence   = 15 * time.Second
	silenceFactor = 3
	longPause     = 30 * time.Second

	// manyStuck attempts are trouble even while others are answered, if they are half
	// of those in flight.
	manyStuck = 3

	// lowSuccess is the success rate below which a target is in trouble.
	lowSuccess = 0.5

	// remembered is how long old attempts count against a target that is not tried again.
	remembered = 15 * time.Minute
)

// A Watched is a model at one of its upstreams, whose attempts are watched for silence.
type Watched struct {
	// Name tells the upstream from the model's others. It is empty if there are none.
	Name  string
	Meter *health.Meter

	// Replica and Key are the positions of its replica and its provider key, from 1.
	// Each is 0 if the provider has no such list.
	Replica int
	Key     int
}

// Diagnose fills in the Trouble of a model whose other fields are set. It also
// removes the figures that would make a troubled target look well.
func (t *Target) Diagnose(meter *health.Meter, upstreams []Watched, now time.Time) {
	if t.State != Available {
		t.addTrouble("is %s: %s", StateWords(t.State), t.Reason)
	} else if down := t.KeysDown(); len(down) > 0 {
		t.addTrouble("has %d of its %d keys down (%s)", len(down), len(t.Keys), strings.Join(t.keyReasons(), ", "))
	}

	reading := meter.Read()
	for _, upstream := range upstreams {
		t.diagnoseSilence(upstream, reading.TimeToOutput, now)
	}

	tally := t.Attempts
	if tally.SlowRun >= slowRun && now.Sub(tally.LastSlow) < remembered {
		t.addTrouble("was too slow for its last %d attempts: %s", tally.SlowRun, slowWords[tally.SlowFor])
		t.SuccessRate = nil
		t.TimeToOutput = nil // It would only say when the attempts were called off.
	}

	// A rate of zero does not flatter the target, so it is shown after all.
	if len(t.Trouble) > 0 && reading.Counted && reading.SuccessRate == 0 {
		t.SuccessRate = new(0.0)
	}

	// Neither measure is enough alone. On a quiet site one failure sinks the rate,
	// and the tally also counts the failures that clients have caused.
	failed, tried := tally.Lately()
	rateIsLow := reading.SuccessRate < lowSuccess && now.Sub(reading.LastAttempt) < remembered
	tallyIsLow := failed > 0 && float64(tried-failed) <= lowSuccess*float64(tried)
	if t.State == Available && rateIsLow && tallyIsLow {
		t.addTrouble("has failed %d of its last %d attempts", failed, tried)
	}
}

// slowWords says why an attempt that was too slow was called off.
var slowWords = map[failure.Reason]string{
	failure.HedgeLost: "a hedge overtook it",
	failure.Cancelled: "its client or a timeout gave up on it",
}

// diagnoseSilence names an upstream whose attempts are stuck. One stuck attempt among
// others that are answered is more likely the request's doing.
func (t *Target) diagnoseSilence(upstream Watched, usual time.Duration, now time.Time) {
	s := upstream.Meter.Silence(now, max(longSilence, silenceFactor*usual), longPause)
	areMany := s.Stuck >= manyStuck && 2*s.Stuck >= s.InFlight
	if s.Stuck == 0 || s.Answering && !areMany {
		return
	}
	what, where := "has shown no output", ""
	if s.Midway {
		what = "has stopped in mid-answer"
	}
	if upstream.Name != "" {
		where = " at " + upstream.Name
	}
	trouble := fmt.Sprintf("%s for %s%s, with %d stuck of %d in flight", what, s.Longest.Round(time.Second), where, s.Stuck, s.InFlight)
	for _, standing := range t.standingsAt(upstream) {
		standing.Trouble = append(standing.Trouble, trouble)
	}
	t.SuccessRate = nil // It was measured before the silence.
}

// standingsAt returns the target's standing, and those of an upstream's replica and provider key.
func (t *Target) standingsAt(upstream Watched) []*Standing {
	standings := []*Standing{&t.Standing}
	for i := range t.Replicas {
		if t.Replicas[i].Position == upstream.Replica {
			standings = append(standings, &t.Replicas[i].Standing)
		}
	}
	if upstream.Key > 0 {
		standings = append(standings, &t.Keys[upstream.Key-1])
	}
	return standings
}

func (t *Target) addTrouble(format string, args ...any) {
	t.Trouble = append(t.Trouble, fmt.Sprintf(format, args...))
}

// OnlyTroubled reports whether there is trouble though the state is good.
func (s Standing) OnlyTroubled() bool { return s.State == Available && len(s.Trouble) > 0 }

// keyReasons returns why provider keys are down, with each reason once.
func (t *Target) keyReasons() (reasons []string) {
	for _, key := range t.Keys {
		if key.State != Available && !slices.Contains(reasons, key.Reason) {
			reasons = append(reasons, key.Reason)
		}
	}
	return reasons
}

// Troubled returns the targets that have any trouble. Each is there once, however
// many combos list it and however many sites share it.
func Troubled(combos []Combo) []Target {
	type ownedTarget struct{ owner, name string }
	var troubled []Target
	seen := make(map[ownedTarget]bool)
	for _, c := range combos {
		for _, t := range c.Targets {
			id := ownedTarget{owner: c.Owner(t), name: t.Name}
			if len(t.Trouble) > 0 && !seen[id] {
				seen[id] = true
				troubled = append(troubled, t)
			}
		}
	}
	return troubled
}
