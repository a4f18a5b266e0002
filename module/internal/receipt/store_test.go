package receipt

import (
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

var noon = time.Date(2026, 12, 14, 12, 0, 0, 0, time.UTC)

func TestLastHour(t *testing.T) {
	var s Store
	for minute := range 90 {
		r := &Receipt{Start: noon, Duration: time.Duration(minute) * time.Minute, Measured: true, Status: 200}
		if minute%10 == 0 {
			r.Status = 502
		}
		s.Begin(r)
		s.Add(r)
	}
	for after, want := range map[time.Duration]Totals{
		89 * time.Minute: {Total: 60, Failed: 6}, 120 * time.Minute: {Total: 29, Failed: 2}, 149 * time.Minute: {},
	} {
		var got Totals
		for _, m := range s.LastHour(noon.Add(after)) {
			got = got.Plus(m.Totals)
		}
		if got != want {
			t.Errorf("after %v: got %+v, want %+v", after, got, want)
		}
	}
}

func TestPercentilesAreWithinFivePercent(t *testing.T) {
	for unit := time.Millisecond; unit <= 30*time.Second; unit *= 3 {
		var h Histogram
		for i := range 100 {
			h.add(time.Duration(i+1) * unit)
		}
		for _, percent := range []int{1, 50, 95, 100} {
			want := time.Duration(percent) * unit
			if got := h.Percentile(percent); (got - want).Abs() > want/20 {
				t.Errorf("percentile %d: got %v, want %v", percent, got, want)
			}
		}
	}
}

func TestTooSlow(t *testing.T) {
	won, lost := &Attempt{FirstOutput: 1}, &Attempt{Reason: failure.HedgeLost, Duration: time.Minute}
	for name, c := range map[string]struct {
		attempts []*Attempt
		want     int
	}{
		"overtaken by a hedge":    {[]*Attempt{lost, won}, 1},
		"a hedge that was beaten": {[]*Attempt{won, lost}, 0},
		"left after a wait":       {[]*Attempt{{Reason: failure.Cancelled, Duration: time.Second}}, 1},
		"left at once":            {[]*Attempt{{Reason: failure.Cancelled, Duration: time.Millisecond}}, 0},
		"left during output":      {[]*Attempt{{Reason: failure.Cancelled, Duration: time.Minute, FirstOutput: 1}}, 0},
	} {
		if got := totalsOf(&Receipt{Attempts: c.attempts}).FailedAttempts; got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
