package integration

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/script"
)

var spendRequests = flag.Int("spend.requests", 1500, "how many requests the spend test sends")

const spendClients = 4

// Each provider has another kind of price.
const spendConfig = `stall_timeout 400ms; timeout 3s; max_attempts 9; cooldown 20ms; retry_delay 5ms; hedge_after 150ms;
	provider a {; key second-key; model m {; price 3 15; }; };
	provider b {; protocol chat; model m {; price 0.0375 0.15; }; };
	provider c {; protocol responses; vendor openai; };
	provider d {; protocol messages; model m {; price 1000 7000; }; };
	provider dead http://UPSTREAM/dead/v1 {; model m {; price 1 1; }; };
	combo plain a/m b/m {; retries 1; hedge_after off; };
	combo spread c/gpt-5-mini d/m b/m {; strategy p2c; };
	combo hedged d/m combo:spread a/m {; hedge_after 20ms; };
	combo steps combo:plain combo:spread {; strategy pipeline; };
	combo panel a/m c/gpt-5-mini combo:spread {; strategy fusion {; judge b/m; grace 20ms; }; };
	combo probe dead/m;`

var spendCombos = []string{"plain", "spread", "hedged", "steps", "panel"}

// spendKeys declares the clients, each with the limits that limits gives it.
func spendKeys(limits func(client string) string) (keys string) {
	for i := range spendClients {
		keys += fmt.Sprintf("client_key key-of-client%d {; name client%[1]d; %s; };", i, limits(fmt.Sprint("client", i)))
	}
	return keys
}

// totals are requests, input tokens, output tokens and billionths of a dollar.
type totals [4]int64

func (t totals) plus(u totals) totals {
	return totals{t[0] + u[0], t[1] + u[1], t[2] + u[2], t[3] + u[3]}
}

func used(usage, cost gjson.Result) totals {
	return totals{0, usage.Get("input_tokens").Int(), usage.Get("output_tokens").Int(), int64(math.Round(cost.Float() * 1e9))}
}

// books are totals by client, combo and model. Requests are under no model.
type books map[[3]string]totals

func (b books) add(client, combo, model string, t totals) {
	if key := [3]string{client, combo, model}; t != (totals{}) {
		b[key] = b[key].plus(t)
	}
}

func (b books) of(client string) (sum totals) {
	for key, t := range b {
		if key[0] == client {
			sum = sum.plus(t)
		}
	}
	return sum
}

func ledgerOf(w *world) books {
	b := make(books)
	for _, row := range w.Admin("/combos/usage?by=client,combo,model", "").Get("rows").Array() {
		b.add(row.Get("client").Str, row.Get("combo").Str, "", totals{row.Get("requests").Int()})
		b.add(row.Get("client").Str, row.Get("combo").Str, row.Get("model").Str, used(row, row.Get("cost")))
	}
	return b
}

// receiptsOf sums the nodes' receipts, and counts their outcomes.
func receiptsOf(nodes []*world) (b books, seen map[string]int) {
	b, seen = make(books), make(map[string]int)
	for _, w := range nodes {
		for _, r := range w.Entries("receipt") {
			client, combo, tried := r.Get("client").Str, r.Get("combo").Str, false
			for _, a := range r.Get("attempts").Array() {
				tried = tried || a.Get("usage").Exists()
				b.add(client, combo, a.Get("model").Str, used(a.Get("usage"), a.Get("cost")))
				if a.Get("usage_estimated").Bool() {
					seen["estimated "+a.Get("reason").Str]++
				}
			}
			// In this combo only a handover follows an attempt that showed output.
			if first := r.Get("attempts.0"); combo == "plain" && r.Get("attempts.1").Exists() &&
				first.Get("usage_estimated").Bool() && first.Get("usage.output_tokens").Int() > 0 {
				seen["handovers"]++
			}
			seen["receipts"]++
			if tried {
				b.add(client, combo, "", totals{1})
			}
		}
	}
	return b, seen
}

// TestSpendAddsUp checks that the ledgers of two nodes equal the sum of their
// receipts, whatever goes wrong. It takes the chaos test's seed and faults.
func TestSpendAddsUp(t *testing.T) {
	store := startStore(t)
	config := store.config() + spendConfig
	ample := config + spendKeys(func(string) string { return "budget 1000000 month; rate_limit 2000000000 tokens 24h" })
	one, two := twoNodes(t, ample)
	nodes, exchanges := []*world{one, two}, make([]exchange, *spendRequests)
	one.Forgetful = true
	one.Reply(script.Down, "dead")
	one.Set(func(h *script.Hit) script.Reply {
		// These are the cuts that another target can take over.
		if p := h.Protocol(); h.Get("stream").Bool() && crc32.ChecksumIEEE([]byte(h.Provider+h.Body))%8 == 0 {
			return script.Stream(script.Say(p.Opening(), p.Thinking(), reasoning[p]), script.Pause(2*time.Millisecond), script.Reset)
		}
		return misbehave(h, exchanges)
	}, "a", "b", "c", "d")

	var next atomic.Int64
	var clients sync.WaitGroup
	for range chaosClients {
		clients.Go(func() {
			for id := int(next.Add(1)) - 1; id < len(exchanges); id = int(next.Add(1)) - 1 {
				askAnyNode(nodes, id)
			}
		})
	}
	upsets := 0
	for step := min(len(exchanges)/7, 1000); int(next.Load()) < len(exchanges); time.Sleep(10 * time.Millisecond) {
		if int(next.Load()) < (upsets+1)*step {
			continue
		}
		upsets++
		if upsets%3 == 0 {
			store.stop()
			store.start()
		} else {
			nodes[upsets%3-1].Load(ample)
		}
	}
	clients.Wait()

	for _, w := range nodes {
		w.Eventually("every request to end", func() bool { return !requestsInFlight.MatchString(w.Admin("/metrics", "").Body) })
	}
	want, seen := receiptsOf(nodes)
	for _, w := range nodes {
		w.Eventually("the ledger to equal the receipts", func() bool { return maps.Equal(ledgerOf(w), want) })
	}
	for _, kind := range []string{"handovers", "estimated hedge_lost", "estimated cancelled", "estimated adapter_eof"} {
		one.Equal("there were some "+kind, seen[kind] > 0, true)
	}

	// A limit of just what is used refuses. The least more admits, unless a
	// reservation is left.
	for _, c := range []struct {
		cost, tokens int64
		reason       string
	}{{0, 1, "budget_exhausted"}, {1, 0, "client_rate_limited"}, {1, 1, "all_models_failed"}} {
		for _, w := range nodes {
			w.Load(config + spendKeys(func(client string) string {
				sum := want.of(client)
				return fmt.Sprintf("budget %de-9 month; rate_limit %d tokens 24h", sum[3]+c.cost, sum[1]+sum[2]+c.tokens)
			}))
			for i := range spendClients {
				w.Eventually(c.reason, func() bool {
					a := w.Ask(question{Model: "probe", Header: bearer(fmt.Sprint("key-of-client", i))})
					return a.Get("diagnostics.terminalReason").Str == c.reason
				})
			}
		}
	}
	t.Logf("%d requests, %d reloads, %d restarts of the store: %v", len(exchanges), upsets-upsets/3, upsets/3, seen)
}

var reasoning = map[script.Protocol]string{
	chat:      script.Delta(`{"reasoning_content":"Let me think."}`),
	responses: script.ItemDelta("reasoning_summary_text", 0, "Let me think."),
	messages:  script.Event("content_block_delta", `"index":0`, `"delta":{"type":"thinking_delta","thinking":"Let me think."}`),
}

func askAnyNode(nodes []*world, id int) {
	random := rand.New(rand.NewPCG(*chaosSeed, uint64(id)))
	w := nodes[random.IntN(len(nodes))]
	ctx, leave := context.WithCancel(w.Context())
	defer leave()
	if random.IntN(12) == 0 {
		defer time.AfterFunc(time.Duration(random.IntN(30000))*time.Microsecond, leave).Stop()
	}
	response, err := w.Client.Do(w.Request(ctx, question{
		Protocol: oneOf(random, script.AllProtocols...), Stream: random.IntN(3) > 0, Model: spendCombos[random.IntN(len(spendCombos))],
		Prompt: fmt.Sprintf("request#%d#", id) + strings.Repeat(" word", random.IntN(100)),
		Header: bearer(fmt.Sprint("key-of-client", random.IntN(spendClients))),
	}))
	if err == nil { // only the receipts are judged
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}
}
