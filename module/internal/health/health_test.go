package health

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caddycombo/caddy-combo/internal/property"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestCooldownDoublesWithEachFailedProbe(t *testing.T) {
	seat, now := Seat{Key: new(State), Model: new(State)}, epoch
	for _, want := range []float64{10, 20, 40, 80, 160, 300, 300} {
		visit, trusted := seat.Visit(now, Policy{MaxFails: 1, Cooldown: 10 * time.Second})
		visit.Failed(now, failure.New(failure.UpstreamError, ""))

		// A last resort's failure changes nothing.
		other, _ := seat.Visit(now, visit.policy)
		other.Failed(now, failure.New(failure.UpstreamError, ""))

		status := seat.Status(now)
		if !trusted || status.Condition != Suspect || status.Until.Sub(now).Seconds() != want {
			t.Fatalf("trusted %v, then %+v; want %v s", trusted, status, want)
		}
		now = status.Until
	}
}

func TestLaterDeadlineWinsAndIsCapped(t *testing.T) {
	seat := Seat{Key: new(State), Model: new(State)}
	for _, c := range []struct{ told, want time.Duration }{{time.Minute, time.Minute}, {time.Second, time.Minute}, {9 * time.Hour, MaxWait}} {
		visit, _ := seat.Visit(epoch, Policy{MaxFails: 1})
		visit.Failed(epoch, &failure.Failure{Reason: failure.RateLimited, Status: 429, Wait: c.told})
		if got := seat.Status(epoch); got.Condition != Waiting || got.Until.Sub(epoch) != c.want {
			t.Errorf("told %v: got %+v", c.told, got)
		}
	}
	if got := seat.Status(epoch.Add(MaxWait)); got.Condition != Healthy {
		t.Errorf("after the wait: %+v", got)
	}
}

func TestNodesConverge(t *testing.T) {
	property.Check(t, 500, func(t *rapid.T) {
		nodes, now := []*State{{}, {}, {}}, epoch
		var stored Record
		sync := func(s *State) { stored = s.Merge(stored) }
		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			s := rapid.SampledFrom(nodes).Draw(t, "node")
			now = now.Add(time.Second)
			rapid.SampledFrom([]func(){
				func() {
					s.wait(now, &failure.Failure{Wait: time.Duration(rapid.IntRange(1, 60).Draw(t, "wait")) * time.Second})
				},
				func() { s.fail(now, failure.UpstreamError, Policy{1, time.Minute}, false) },
				func() { s.serve(now, true) },
				func() { s.clear(now) },
				func() { sync(s) },
				func() { stored = Record{} }, // the store restarts
			}).Draw(t, "step")()
		}
		for range 3 {
			for _, s := range nodes {
				sync(s)
			}
		}
		for _, s := range nodes {
			if !s.record.Equal(stored) {
				t.Fatalf("a node has %+v, the store %+v", s.record, stored)
			}
		}
	})
}

// BenchmarkMillionSessions reports the memory that both pin tables hold after a
// million distinct sessions, each with a response.
func BenchmarkMillionSessions(b *testing.B) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse) / 1e6
	}
	for b.Loop() {
		before := live()
		tables := []Pins{{Table: NewPinTable()}, {Table: NewPinTable()}}
		for i := range 1_000_000 {
			for _, pins := range tables {
				pins.Put(NewID(strconv.Itoa(i)), ID{1}, 0, time.Hour)
			}
		}
		added := live() - before
		if b.ReportMetric(added, "MB"); added >= 100 {
			b.Errorf("they added %.0f MB", added)
		}
		for _, pins := range tables {
			pins.Table.Close()
		}
	}
}
