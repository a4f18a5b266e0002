package integration

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// A healthy answer from a costs 7 dollars.
const pricedA = "provider a {; model m {; price 0 1000000; }; }; combo combo a/m;"

func alice(limits string) string {
	return "client_key " + harness.ClientKey + " {; name alice; admin;" + limits + "; };"
}

func bearer(key string) []string { return []string{"Authorization", "Bearer " + key} }

// ledgerFile returns where a spawned Caddy keeps its ledger by default.
func ledgerFile(w *world) string {
	return filepath.Join(filepath.Dir(w.Config.Log), "caddy", "combos", "ledger.db")
}

func awaitCost(w *world, want string) {
	w.Helper()
	w.Eventually("a cost of "+want, func() bool { return w.Admin("/combos/usage", "").Get("rows.0.cost").Raw == want })
}

func TestAKillLosesASecondAtMost(t *testing.T) {
	w := live.New(t)
	w.Forgetful = true
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	var least, most int64
	for round := range 6 {
		process := w.Spawn(pricedA + alice("budget 100000000 month"))
		stored := w.Admin("/combos/usage", "").Get("rows.0.cost").Int() / 7
		if stored < least || stored > most {
			t.Fatalf("after kill %d the ledger has %d answers, not %d to %d", round, stored, least, most)
		}

		var answered []time.Time
		var client sync.WaitGroup
		client.Go(func() {
			for w.Ask(question{MayBreak: true}).Err == nil {
				answered = append(answered, time.Now())
			}
		})
		time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
		killed := time.Now()
		process.Stop()
		client.Wait()
		least, most = stored, stored+int64(len(answered))+1
		for _, at := range answered {
			if killed.Sub(at) > time.Second {
				least++
			}
		}
	}
	w.Lacks(w.Logged(), "ledger cannot")
}

func TestOnlyARunningCaddyOpensTheLedgerAndAStopLosesNothing(t *testing.T) {
	w := live.New(t)
	config, dir := pricedA+alice("budget 5 day"), filepath.Dir(w.Config.Log)
	w.Configure(config)
	file := filepath.Join(dir, "Caddyfile")
	w.Must(os.WriteFile(file, w.Config.Caddyfile(), 0o600))
	w.Must(rig.Command(dir, "validate", "--config", file).Run())
	w.Must(rig.Command(dir, "combos", "check", "--config", file).Run())
	exists := func() bool {
		_, err := os.Stat(ledgerFile(w))
		return err == nil
	}
	w.Equal("a file before Caddy has run", exists(), false)

	process := w.Spawn(config)
	w.Eventually("the file, with no request", exists)
	w.Ask(question{}).ServedBy("a")
	w.Must(process.Terminate())
	w.Eventually("the shutdown", func() bool { return strings.Contains(w.Logged(), "shutdown complete") })
	process.Stop()
	w.Spawn(config)
	w.Ask(question{}).Failed(429, "budget_exhausted")
}

func TestSitesShareOneLedger(t *testing.T) {
	w := live.New(t)
	w.Site = "handle_path /other/* {;" + harness.Directive(pricedA+"client_key other-key {; name alice; budget 10 day; }") + "};"
	w.Spawn(pricedA + alice("budget 10 day"))
	other := question{Path: "/other" + chat.Path(), Header: bearer("other-key")}
	w.Equal("answers", w.Winners(1, question{})+w.Winners(2, other)+w.Winners(1, question{}), "aa--")
	awaitCost(w, "14")

	w.Configure(pricedA + alice("") + "ledger off")
	a := w.Post("http://"+w.Config.Admin+"/load", string(w.Config.Caddyfile()), "Content-Type", "text/caddyfile")
	w.Has(a.Body, "all sites share one")
}

func TestNodesShareLimits(t *testing.T) {
	s := startStore(t)
	one, two := twoNodes(t, s.config()+pricedA+alice("rate_limit 2 requests 1h"))
	one.Ask(question{}).ServedBy("a")
	awaitCost(two, "7")
	two.Ask(question{}).ServedBy("a")
	awaitCost(one, "14")
	for _, w := range []*world{one, two} {
		w.Ask(question{}).Failed(429, "client_rate_limited")
	}
	for _, key := range s.Keys(t.Context(), "*").Val() {
		one.Equal(key+" expires", s.TTL(t.Context(), key).Val() > 0, true)
		one.Lacks(fmt.Sprint(s.HGetAll(t.Context(), key).Val()), harness.ClientKey)
	}
}

func TestSpendIsAddedOnceWhenTheStoreReturns(t *testing.T) {
	s := startStore(t)
	config, password := s.config()+pricedA+alice("budget 25 month"), "STORE_PASSWORD="+storePassword
	one, two := live.New(t), live.New(t)
	first, second := one.Spawn(config, password), two.Spawn(config, password)
	one.Ask(question{}).ServedBy("a")
	awaitCost(two, "7")

	s.stop()
	one.Equal("with no store", one.Winners(1, question{})+two.Winners(2, question{}), "aaa")
	awaitCost(two, "21")
	time.Sleep(time.Second) // which a kill may lose
	first.Stop()
	one.Spawn(config, password)
	awaitCost(one, "14")

	s.start()
	for _, w := range []*world{one, two} {
		awaitCost(w, "28")
		w.Ask(question{}).Failed(429, "budget_exhausted")
	}

	// The store answers for a file that is damaged.
	second.Stop()
	two.Must(os.WriteFile(ledgerFile(two), []byte("damaged"), 0o600))
	two.Spawn(config, password)
	awaitCost(two, "28")
	two.Ask(question{}).Failed(429, "budget_exhausted")
	two.Equal("complaints", strings.Count(two.Logged(), "ledger cannot be opened"), 1)
}

func TestNoRequestWaitsForTheStore(t *testing.T) {
	s := startStore(t)
	w := live.New(t)
	w.Spawn(s.config()+pricedA+alice("budget 20 month; rate_limit 9 requests"), "STORE_PASSWORD="+storePassword)
	w.Must(s.ClientPause(t.Context(), time.Hour).Err())
	w.Equal("answers", w.Winners(4, question{}), "aaa-")
}

func TestSignedInUsersAreClients(t *testing.T) {
	w := live.New(t)
	const hash = "$2a$04$TzFRvsnDDUMXcOBEtW3qyuw0putsqhzD.NFCx.dB5HsG7XuExrTnO" // of "password"
	w.Site = "basic_auth {; ann " + hash + "; ben " + hash + "; };" + live.App
	w.Spawn(pricedA + "allow_anonymous; each_client {; budget 10 day; max_concurrent 1; }")
	as := func(user string, stream bool) question {
		r := http.Request{Header: make(http.Header)}
		r.SetBasicAuth(user, "password")
		return question{Stream: stream, Header: []string{"Authorization", r.Header.Get("Authorization")}}
	}
	w.Equal("ann's answers", w.Winners(3, as("ann", false)), "aa-")
	w.Equal("what is no combo", w.Post("/v1/files", "{}", as("ann", false).Header...).Status, 404)

	w.Set(script.Endless, "a")
	held := w.Start(as("ben", true))
	w.Eventually("the stream", func() bool { return held.SoFar() != "" })
	w.Ask(as("ben", false)).Failed(429, "admission_lane_full")
	w.Ask(as("ann", false)).Failed(429, "budget_exhausted")
	held.Leave()
	held.Wait()
	w.Equal("clients", w.Admin("/combos/usage", "").Get("rows.0.[client,cost]").Raw, `["ann",14]`)
}

func TestAClientsNameStaysText(t *testing.T) {
	w := live.New(t)
	w.Spawn(pricedA + "status_page /status; client_key " + harness.ClientKey + " {; admin; name `=cmd|\"<img>,\x1b[2J`; }; client_key old {; expires 2020-01-01; }")
	trace := w.Ask(question{}).Receipt().Get("trace").Str
	for _, key := range []string{"old", "wrong", "wrong", ""} {
		w.Equal("status", w.Ask(question{Header: bearer(key)}).Status, 401)
	}

	for format, want := range map[string]string{
		"csv":   "model,client,requests,input_tokens,output_tokens,cost,cached_tokens,cache_write_tokens\n" + `a/m,"'=cmd|""<img>, [2J",1,11,7,7,0,0` + "\n",
		"table": "MODEL CLIENT REQUESTS INPUT TOKENS OUTPUT TOKENS COST CACHED TOKENS CACHE WRITE TOKENS\n" + `a/m =cmd|"<img>, [2J 1 11 7 7 0 0` + "\n",
		"json":  `{"rows":[{"client":"=cmd|\"\u003cimg\u003e,\u001b[2J","model":"a/m","requests":1,"input_tokens":11,"output_tokens":7,"cost":7,"cached_tokens":0,"cache_write_tokens":0}]}` + "\n",
	} {
		output, _ := combos(t, "usage", "--address", w.Config.Admin, "--by", "model,client", "--format", format)
		w.Equal(format, output, want)
	}
	_, code := combos(t, "usage", "--address", w.Config.Admin, "--format", "xml")
	w.Equal("the exit code for another format", code, 1)
	story, _ := combos(t, "trace", trace, "--address", w.Config.Admin)
	w.Lacks(story, "\x1b")
	w.Lacks(w.Get("/status").Body, "<img>")
	w.Has(w.Admin("/metrics", "").Body, "client_cost_total{client=\"=cmd|\\\"<img>,\x1b[2J\"} 7", `",type="input"} 11`,
		`refused_keys_total{reason="expired"} 1`, `refused_keys_total{reason="unknown"} 2`, `refused_keys_total{reason="missing"} 1`)
	w.Equal("a bad query", w.Admin("/combos/usage?since=yesterday", "").Status, 400)
}

func TestKeyCommand(t *testing.T) {
	w := live.New(t)
	block, code := combos(t, "key", "Ann Lee")
	key := regexp.MustCompile(`sk-\S+`).FindString(block)
	w.Spawn(pricedA + block)
	w.Equal("the client and the exit code", []any{w.Ask(question{Header: bearer(key)}).Receipt().Get("client").Str, code}, []any{"Ann Lee", 0})
	another, _ := combos(t, "key", "Ann Lee")
	w.Lacks(another, key)
	_, code = combos(t, "key", "ann }")
	w.Equal("the exit code for a name that would break the block", code, 1)
}
