package module_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/script"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

func trio(strategy string) string { return "combo combo a/m b/m c/m {; strategy " + strategy + "; }" }

func TestOrders(t *testing.T) {
	const facts = "provider b {; model m {; price 1 10; context_window 9000; }; }; provider c {; model m {; price 5 5; context_window 80000; }; };"
	long := `"messages":[{"role":"user","content":"` + strings.Repeat("word ", 4000) + `"}]`
	for _, c := range []struct {
		strategy, want string
		fields         []string
	}{
		{"fill-first", "aaaa", nil},
		{"round_robin", "abca", nil},
		{"round-robin {; sticky 2; }", "aabbccaa", nil},
		{"least_used", "abca", nil},
		{"context_optimized", "cc", nil},
		{"cost_optimized", "cc", nil},
		{"cost_optimized", "bb", []string{long}},
		{"auto", "abccc", nil},
	} {
		inWorld(t, facts+trio(c.strategy), func(w *world) {
			w.slow(time.Second, "a", "b", "c")
			w.equal(c.strategy, w.winners(len(c.want), question{fields: c.fields}), c.want)
		})
	}
}

func TestShares(t *testing.T) {
	const n = 900
	weighted := "combo combo {; strategy weighted; target a/m {; weight 3; }; target b/m; target c/m {; weight 0; }; }"
	for config, shares := range map[string][3]float64{trio("random"): {1. / 3, 1. / 3, 1. / 3}, weighted: {.75, .25, 0}} {
		inWorld(t, config, func(w *world) {
			winners := w.winners(n, question{})
			for i, share := range shares {
				// Seven standard deviations: the draws are not seeded.
				if got := float64(strings.Count(winners, "abc"[i:i+1])); got < n*share-100 || got > n*share+100 || share == 0 && got > 0 {
					w.Errorf("%s: target %d won %v of %d", config, i, got, n)
				}
			}
			w.reply(down, "a", "b")
			w.ask(question{}).servedBy("c")
		})
	}
	inWorld(t, trio("strict_random"), func(w *world) {
		for range 20 {
			w.equal("a cycle", string(slices.Sorted(slices.Values([]byte(w.winners(3, question{}))))), "abc")
		}
	})
}

func TestOpenStreamsAreLoad(t *testing.T) {
	for _, strategy := range []string{"least_used", "p2c"} {
		inWorld(t, "combo other a/m;"+trio(strategy), func(w *world) {
			w.Set(endless, "a")
			held := w.start(question{stream: true, body: chat.Request("other", true, "q")})
			defer held.wait()
			defer held.leave()
			w.equal(strategy+" chose the busy target", strings.Contains(w.winners(30, question{}), "a"), false)
		})
	}
}

func TestLastKnownGood(t *testing.T) {
	inWorld(t, trio("lkgp"), func(w *world) {
		w.Set(script.InTurn(script.Always(down), script.Healthy), "a")
		w.equal("winners", w.winners(3, question{}), "bbb")
		w.reply(script.Stream(script.Say(chat.Text("cut"))), "b")
		w.equal("after a cut", w.winners(2, question{stream: true}), "ba")
	})
}

func TestRateLimitHeaders(t *testing.T) {
	reports := func(remaining, reset string) script.Script {
		return func(h *script.Hit) script.Reply {
			return script.Healthy(h).With("X-Ratelimit-Limit-Requests", "100").With("X-Ratelimit-Remaining-Requests", "99").
				With("X-Ratelimit-Limit-Tokens", "1000").With("X-Ratelimit-Remaining-Tokens", remaining).With("X-Ratelimit-Reset-Tokens", reset)
		}
	}
	for strategy, want := range map[string]string{"headroom": "abcbb", "reset_window": "abccc"} {
		inWorld(t, trio(strategy), func(w *world) {
			w.Set(reports("100", "50s"), "a")
			w.Set(reports("900", "40s"), "b")
			w.Set(reports("500", "30s"), "c")
			w.equal(strategy, w.winners(5, question{}), want)
			time.Sleep(time.Minute)
			w.equal("once the limits have reset", w.winners(1, question{}), "a")
		})
	}
}

// TestAutoSimulation sends a request every second for half an hour to three
// providers. The fastest slows down and starts failing for the middle ten
// minutes. Run it with -v for the figures.
func TestAutoSimulation(t *testing.T) {
	const requests = 1800
	type result struct {
		mean     time.Duration
		failures float64
	}
	results := make(map[string]result)
	for _, strategy := range []string{"priority", "round_robin", "auto"} {
		inWorld(t, trio(strategy), func(w *world) {
			w.Forgetful = true
			start := time.Now()
			for i, usual := range []time.Duration{300 * time.Millisecond, 600 * time.Millisecond, 1200 * time.Millisecond} {
				w.Set(func(h *script.Hit) script.Reply {
					random := rand.New(rand.NewPCG(uint64(i), uint64(time.Since(start)))) // by the moment, whatever the order
					delay, failing := usual, 0.01
					if i == 0 && time.Since(start)/(10*time.Minute) == 1 {
						delay, failing = 5*time.Second, 0.2
					}
					if delay = time.Duration(float64(delay) * (0.8 + 0.4*random.Float64())); random.Float64() < failing {
						return down.After(delay)
					}
					return script.Healthy(h).After(delay)
				}, "abc"[i:i+1])
			}
			var answers []*answer
			var times []time.Duration
			var sum time.Duration
			var attempts, failed, lost, lateOnA int
			for i := range requests + 20 {
				if i < requests {
					answers = append(answers, w.start(question{stream: true}))
				}
				if time.Sleep(time.Second); i < 20 {
					continue
				}
				r := answers[i-20].wait().receipt()
				times, sum = append(times, r.FirstOutput), sum+r.FirstOutput
				attempts, failed = attempts+len(r.Attempts), failed+len(r.Attempts)
				if r.Provider == "" {
					lost++
				} else if failed--; r.Provider == "a" && i >= requests-300 {
					lateOnA++
				}
			}
			slices.Sort(times)
			results[strategy] = result{sum / requests, 100 * float64(failed) / float64(attempts)}
			t.Logf("%-11s to output: mean %v, 95th percentile %v; failed attempts %.1f%%; failed requests %d", strategy,
				(sum / requests).Round(time.Millisecond), times[requests*95/100].Round(time.Millisecond), results[strategy].failures, lost)
			if strategy == "auto" && lateOnA < 200 {
				w.Errorf("auto gave the recovered provider only %d of the last requests", lateOnA)
			}
		})
	}
	for _, other := range []string{"priority", "round_robin"} {
		if auto := results["auto"]; auto.mean >= results[other].mean || auto.failures >= results[other].failures {
			t.Errorf("auto %+v is no better than %s %+v", auto, other, results[other])
		}
	}
}

// BenchmarkOrder100 orders 100 targets that all have facts and live figures.
func BenchmarkOrder100(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	var facts, targets strings.Builder
	for i := range 100 {
		fmt.Fprintf(&facts, "; model m%d {; price %d 1; context_window %d; }", i, random.IntN(100), 1000+random.IntN(1000))
		fmt.Fprintf(&targets, " a/m%d", i)
	}
	body, _ := rawjson.Parse([]byte(chat.Request("combo", false, "the question")))
	request := protocol.NewRequest(protocol.Chat, body)
	for _, name := range strings.Fields("round_robin random weighted strict_random least_used p2c cost_optimized context_optimized lkgp headroom reset_window auto") {
		b.Run(name, func(b *testing.B) {
			w := newWorld(b, "provider a {"+facts.String()+"; }; combo combo"+targets.String()+" {; strategy "+name+"; }")
			defer w.close()
			combo := w.handler.ComboNamed("combo")
			for _, member := range combo.Members {
				measure(member.Target.(*engine.Model), random)
			}
			for b.Loop() {
				combo.Strategy.Order(request, combo.Targets())
			}
		})
	}
}

func measure(m *engine.Model, random *rand.Rand) {
	now := time.Now()
	m.Meter.InFlight.Store(random.Int64N(20))
	m.Meter.Output(now, time.Duration(random.Int64N(1e9)))
	m.Meter.Outcome(now, random.IntN(5) > 0)
	m.Meter.Limits(now, m.Seats[0].ID, []failure.Bucket{{Limit: 1, Remaining: random.Float64(), Reset: time.Hour + time.Duration(random.Int64N(1e12))}})
}
