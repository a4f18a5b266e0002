package integration

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

var (
	chaosRequests = flag.Int("chaos.requests", 1500, "how many requests the chaos test sends")
	chaosSeed     = flag.Uint64("chaos.seed", 1, "the seed of the chaos test's requests and faults")
)

const chaosClients = 24

const chaosConfig = `stall_timeout 400ms; timeout 3s; max_attempts 9; cooldown 20ms; retry_delay 5ms; hedge_after 150ms;
	provider a {; key second-key; max_concurrent 6; queue 8 200ms; };
	provider b {; protocol chat; }; provider c {; protocol responses; }; provider d {; protocol messages; };
	provider app next;
	combo plain a/plain b/plain app/plain {; retries 1; hedge_after off; };
	combo spread c/spread d/spread app/spread {; strategy p2c; pin_sessions; max_concurrent 8; };
	combo hedged d/hedged combo:spread a/hedged {; hedge_after 20ms; };
	combo steps combo:plain combo:spread {; strategy pipeline; };
	combo panel a/panel c/panel combo:spread {; strategy fusion {; judge b/judge; grace 20ms; }; };
	combo deep combo:panel combo:steps {; strategy auto; };`

var chaosCombos = []string{"plain", "spread", "hedged", "steps", "panel", "deep"}

// An exchange is one request, as its client and the providers saw it.
type exchange struct {
	protocol script.Protocol
	stream   bool
	leaves   bool

	status        int // zero if there was no response
	trace, winner string
	read          script.Read
	diagnostics   string
	err           error

	mu    sync.Mutex
	calls []call
}

// TestChaos checks the promise while everything goes wrong: each answer is one
// target's and whole, or an error with true diagnostics, or a loud cut. The seed
// decides the requests and each call's fault, though not how they interleave.
func TestChaos(t *testing.T) {
	store := startStore(t)
	t.Setenv("STORE_PASSWORD", storePassword)
	w := live.New(t)
	w.Forgetful = true
	exchanges := make([]exchange, *chaosRequests)
	w.Set(func(h *script.Hit) script.Reply { return misbehave(h, exchanges) }, "a", "b", "c", "d", "app")
	w.Site = "log; log_append trace {http.combos.trace};" + live.App
	w.Load(store.config() + chaosConfig)
	// How many connections to the store are pooled varies, so they are not counted.
	toStore := func() int { return strings.Count(store.ClientList(t.Context()).Val(), "\n") }
	w.Eventually("the store", func() bool { return toStore() > 1 })
	goroutines, files := runtime.NumGoroutine(), openFiles()-toStore()

	var next atomic.Int64
	var clients sync.WaitGroup
	for range chaosClients {
		clients.Go(func() {
			for id := int(next.Add(1)) - 1; id < len(exchanges); id = int(next.Add(1)) - 1 {
				perform(w, id, &exchanges[id])
			}
		})
	}
	upsets := 0
	for step := min(len(exchanges)/6, 1000); int(next.Load()) < len(exchanges); time.Sleep(10 * time.Millisecond) {
		if int(next.Load()) < (upsets+1)*step {
			continue
		}
		if upsets++; upsets%2 == 0 {
			store.stop()
			store.start()
		} else if err := w.Reload(); err != nil {
			t.Error(err)
		}
	}
	clients.Wait()

	w.Eventually("every slot to be free", func() bool {
		load := w.Admin("/combos", "").Get("combos.#.targets.#.[in_flight,queued]").Raw
		return load != "" && !strings.ContainsAny(load, "123456789") && !requestsInFlight.MatchString(w.Admin("/metrics", "").Body)
	})
	w.Eventually("goroutines and sockets to return to where they began", func() bool {
		w.Client.CloseIdleConnections()
		w.Providers.CloseClientConnections()
		return runtime.NumGoroutine() <= goroutines && openFiles()-toStore() <= files
	})
	t.Logf("%d requests, %d reloads, %d restarts of the store: %v", len(exchanges), (upsets+1)/2, upsets/2, judge(w, exchanges))
}

var requestsInFlight = regexp.MustCompile(`caddy_combos_requests_in_flight\S+ [^0]`)

// openFiles counts this process's descriptors, where the system lists them.
func openFiles() int {
	entries, _ := os.ReadDir("/dev/fd")
	return len(entries)
}

func perform(w *world, id int, x *exchange) {
	random := rand.New(rand.NewPCG(*chaosSeed, uint64(id)))
	x.protocol, x.stream, x.leaves = script.Protocols[random.IntN(3)], random.IntN(3) > 0, random.IntN(12) == 0
	q := question{Protocol: x.protocol, Stream: x.stream, Model: chaosCombos[random.IntN(len(chaosCombos))], Prompt: fmt.Sprintf("request#%d#", id)}
	ctx, leave := context.WithCancel(w.Context())
	defer leave()
	if x.leaves {
		defer time.AfterFunc(time.Duration(random.IntN(30000))*time.Microsecond, leave).Stop()
	}

	q.Header = []string{"X-Session-Id", fmt.Sprint(random.IntN(50)), "X-Chaos", fmt.Sprint(id)}
	response, err := w.Client.Do(w.Request(ctx, q)) // Ask would send it again after a reload
	if x.err = err; err != nil {
		return
	}
	text, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	x.status, x.err, x.trace = response.StatusCode, err, response.Header.Get("X-Omniroute-Combo-Trace")
	x.winner = response.Header.Get("X-Omniroute-Provider") + "/" + response.Header.Get("X-Omniroute-Model")
	x.read, x.diagnostics = x.protocol.Read(x.stream, string(text)), strings.Clone(gjson.GetBytes(text, "diagnostics").Raw)
}
