package balance

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/caddycombo/caddy-combo/internal/property"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

var (
	start = time.Unix(1_800_000_000, 0)
	alice = health.NewID("alice")
	bob   = health.NewID("bob")
)

// text returns that many bytes, which no other name's text begins with.
func text(name string, size int) rawjson.Text {
	return rawjson.Text(name + ":" + strings.Repeat("x", size-len(name)-1))
}

func read(t *Table, client health.ID, pieces ...rawjson.Text) *Prompt {
	return t.Read(client, "m", slices.Values(pieces))
}

func newFleet(size int) (*Table, []*Replica) {
	t := NewTable()
	replicas := make([]*Replica, size)
	for i := range replicas {
		replicas[i] = t.NewReplica()
	}
	return t, replicas
}

// serve has a replica read a prompt and finish its answer at once.
func serve(now time.Time, r *Replica, p *Prompt) { r.Visit(now, p).End(now) }

// firstChoice returns the index of the best replica, when all are fit.
func firstChoice(t *Table, p *Prompt, fleet []*Replica, prefer Preference) int {
	for index := range t.Rank(start, p, fleet, prefer, func(int) bool { return true }).Indexes {
		return index
	}
	return -1
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestHashesDependOnTheTextAlone(t *testing.T) {
	table := NewTable()
	whole := text("a", 100_000)
	want := read(table, alice, whole)
	rapid.Check(t, func(t *rapid.T) {
		cut := rapid.IntRange(0, len(whole)).Draw(t, "cut")
		if got := read(table, alice, whole[:cut], whole[cut:]); !slices.Equal(got.prefixes, want.prefixes) {
			t.Fatal("the pieces change the hashes")
		}
		begun := read(table, alice, whole[:cut])
		if !slices.Equal(begun.prefixes, want.prefixes[:len(begun.prefixes)]) {
			t.Fatal("a longer text does not begin with the shorter one's hashes")
		}
		if left := begun.uncached(len(begun.prefixes)); left >= max(minChunk, cut/chunkShare) {
			t.Fatalf("%d bytes are in no chunk", left)
		}
	})
}

func TestAPrefixIsOneClientsAndOneModels(t *testing.T) {
	table, fleet := newFleet(1)
	secret := text("secret", 4096)
	serve(start, fleet[0], read(table, alice, secret))
	expect(t, "the same client", table.match(read(table, alice, secret), fleet[0]), 8)
	expect(t, "another client", table.match(read(table, bob, secret), fleet[0]), 0)
	expect(t, "another model", table.match(table.Read(alice, "other", slices.Values([]rawjson.Text{secret})), fleet[0]), 0)
}

func TestACacheIsWorthThreeTimesItsWait(t *testing.T) {
	for ahead, want := range map[int]int{28_000: 0, 32_000: 1} {
		table, fleet := newFleet(2)
		p := read(table, alice, text("mine", 10_240))
		serve(start, fleet[0], p)
		fleet[0].Visit(start, read(table, bob, text("other", ahead)))
		expect(t, fmt.Sprint("behind ", ahead), firstChoice(table, p, fleet, Preference{}), want)
	}
}

func TestWorkAheadShrinksAtTheReplicasPace(t *testing.T) {
	table, fleet := newFleet(1)
	r := fleet[0]
	first := r.Visit(start, read(table, alice, text("first", 1000)))
	r.Visit(start, read(table, alice, text("second", 10_000)))
	expect(t, "with no pace known", r.workAhead(start.Add(time.Second)), 11_000)
	first.Answered(start.Add(time.Second))
	expect(t, "four seconds later", r.workAhead(start.Add(5*time.Second)), 6000)
	expect(t, "when it hangs", r.workAhead(start.Add(time.Hour)), 1000)
}

func TestShortQuestionsBehindOneLongPrefixSpread(t *testing.T) {
	table, fleet := newFleet(2)
	var order string
	for n := range 8 {
		p := read(table, alice, text("system", 100_000), text(strconv.Itoa(n), 10))
		best := firstChoice(table, p, fleet, Preference{})
		fleet[best].Visit(start, p).Answered(start)
		order += strconv.Itoa(best)
	}
	expect(t, "replicas", order, "00000111")
}

func TestAnUnfitReplicaComesLastAndCrowdsNoOther(t *testing.T) {
	table, fleet := newFleet(3)
	p := read(table, alice, text("mine", 10_240))
	serve(start, fleet[0], p)
	serve(start, fleet[2], p)
	for range crowdMargin {
		fleet[1].Visit(start, new(Prompt))
		fleet[2].Visit(start, new(Prompt))
		fleet[2].Visit(start, new(Prompt))
	}
	order := table.Rank(start, p, fleet, Preference{}, func(index int) bool { return index != 0 })
	expect(t, "order", fmt.Sprint(slices.Collect(order.Indexes)), "[2 1 0]")
}

func TestPreference(t *testing.T) {
	table, fleet := newFleet(2)
	p := new(Prompt)
	first := func(firm bool) int { return firstChoice(table, p, fleet, Preference{Replica: fleet[1], Firm: firm}) }
	serve(start, fleet[1], p)
	expect(t, "in a tie", first(false), 1)
	fleet[1].Visit(start, p)
	expect(t, "when busier", first(false), 0)
	expect(t, "when busier, but firm", first(true), 1)
	for range crowdMargin {
		fleet[1].Visit(start, p)
	}
	expect(t, "when crowded", first(true), 0)
}

func TestAFloodPushesOutOnlyItsOwnPrefixes(t *testing.T) {
	table, fleet := newFleet(1)
	table.limit = 100
	kept := read(table, alice, text("kept", 20*minChunk))
	serve(start, fleet[0], kept)
	flood := func(now time.Time) {
		for n := range 50 {
			serve(now, fleet[0], read(table, bob, text(fmt.Sprint(now.Unix(), n), 10*minChunk)))
		}
	}
	flood(start)
	expect(t, "prefixes kept", table.match(kept, fleet[0]), 20)
	flood(start.Add(idleTime))
	expect(t, "prefixes kept of an idle client", table.match(kept, fleet[0]), 0)
	expect(t, "size", table.Len(), 100)
}

func TestTheTableKeepsItsBoundAndLeavesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, fleet := newFleet(3)
		table.limit = 30
		var visits []*Visit
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			client := health.NewID(strconv.Itoa(rapid.IntRange(0, 4).Draw(t, "client")))
			name := strconv.Itoa(rapid.IntRange(0, 3).Draw(t, "conversation"))
			p := read(table, client, text(name, rapid.IntRange(2, 40*minChunk).Draw(t, "size")))
			r := rapid.SampledFrom(fleet).Draw(t, "replica")
			visits = append(visits, r.Visit(start, p))

			earlier := visits[rapid.IntRange(0, len(visits)-1).Draw(t, "visit")]
			switch rapid.IntRange(0, 20).Draw(t, "event") {
			case 1, 2, 3:
				earlier.Retract()
			case 4, 5, 6:
				earlier.Answered(start)
			case 7, 8, 9:
				earlier.End(start)
			case 10:
				_ = r.Destruct()
			}
			if table.Len() > table.limit {
				t.Fatalf("%d entries", table.Len())
			}
		}

		for _, v := range visits {
			v.End(start)
		}
		for _, r := range fleet {
			_ = r.Destruct()
			if r.figures.InFlight != 0 || r.waitingWork != 0 || len(r.waiting) != 0 {
				t.Fatalf("a replica still has work: %+v", r)
			}
		}
		if left := table.Len() + len(table.clients) + table.bySize.Len() + table.byActivity.Len(); left != 0 {
			t.Fatalf("%d things are left", left)
		}
	})
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkMillionPrompts reports the memory that a million distinct prompts leave.
func BenchmarkMillionPrompts(b *testing.B) {
	for _, clients := range []int{100, 1_000_000} {
		b.Run(fmt.Sprint(clients, " clients"), func(b *testing.B) {
			for b.Loop() {
				before := liveHeap()
				table, fleet := newFleet(8)
				rest := text("rest", 4*minChunk)
				for n := range 1_000_000 {
					client := health.NewID(strconv.Itoa(n % clients))
					serve(start, fleet[n%len(fleet)], read(table, client, rawjson.Text(strconv.Itoa(n)), rest))
				}
				b.ReportMetric((liveHeap()-before)/1e6, "MB")
				if table.Len() != MaxPrefixes {
					b.Fatalf("%d prefixes", table.Len())
				}
			}
		})
	}
}
