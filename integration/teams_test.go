package integration

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// keys runs caddy combos keys against a world's Caddy.
func keys(t *testing.T, w *world, args ...string) (string, int) {
	output, code := combos(t, append(append([]string{"keys"}, args...), "--address", w.Config.Admin)...)
	return strings.TrimSpace(output), code
}

func statusAs(w *world, key string) int { return w.Ask(question{Header: bearer(key)}).Status }

func TestStoredKeys(t *testing.T) {
	const config = pricedA + "stored_keys; team search {; budget 100 month; };"
	one, two := live.New(t), live.New(t)
	one.Site = "handle_path /closed/* {;" + harness.Directive(pricedA+"client_key other-key") + "};"
	one.Spawn(config + alice(""))

	// The second node shares the first one's storage, and has a ledger of its own.
	directory := filepath.Join(filepath.Dir(one.Config.Log), "combos")
	one.Must(os.MkdirAll(directory, 0o700))
	one.Must(os.Symlink(directory, filepath.Join(filepath.Dir(two.Config.Log), "combos")))
	two.Spawn(config)

	secret, code := keys(t, one, "add", "dave/ci", "--team", "search", "--budget", "50 day", "--budget", "60 total", "--expires", "720h")
	one.Equal("the exit code, and the words printed", []int{code, len(strings.Fields(secret))}, []int{0, 1})
	one.Equal("at once on its own node", statusAs(one, secret), 200)
	one.Equal("what it is told", one.Get("/v1/key", bearer(secret)...).Get("[name,team,budgets.#.limit]").Raw, `["dave/ci","search",[50,60,100]]`)
	one.Equal("on a site with no stored_keys", one.Ask(question{Path: "/closed" + chat.Path(), Header: bearer(secret)}).Status, 401)
	two.Eventually("the key on the other node", func() bool { return statusAs(two, secret) == 200 })
	one.Has(one.Admin("/metrics", "").Body, `budget_used_ratio{account="client",name="dave/ci",period="day"} 0.14`,
		`budget_used_ratio{account="team",name="search",period="month"} 0.07`)

	list, _ := keys(t, two, "list")
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))[:8]
	one.Has(list, id+" dave/ci search 50 day, 60 total")
	one.Lacks(list+one.Logged()+one.Admin("/combos/keys", "").Body, secret)

	for _, c := range []struct{ args, body, want string }{
		{"erin|--team|serch", `{"name":"erin","team":"serch"}`, "unknown team"},
		{"erin|--budget|-5 day", `{"name":"erin","budgets":[{"amount":-5,"period":"day"}]}`, "from 0 to a billion"},
		{"erin|--budget|lots day", `{"name":"erin","budget":"lots day"}`, "a number of dollars"},
		{"erin|--budget|5 year", `{"name":"erin","budget":"5 year"}`, "month or total"},
		{"erin|--expires|2001-01-01", `{"name":"erin","expires":"2001-01-01"}`, "in the future"},
		{"erin|--budgte|5 day", `{"name":"erin","budgte":"5 day"}`, "budgte"},
		{"dave/ci", `{"name":"dave/ci"}`, "the name is taken"},
		{"alice", `{"name":"alice"}`, "the name is taken"},
		{"", `{}`, "it needs a name"},
	} {
		output, code := keys(t, one, append([]string{"add"}, strings.Split(c.args, "|")...)...)
		answer := one.Admin("/combos/keys", c.body)
		one.Has(output, c.want)
		one.Has(answer.Body, c.want)
		one.Equal(c.args, []int{code, answer.Status / 100}, []int{1, 4})
	}
	one.Equal("the keys after those", one.Admin("/combos/keys", "").Get("#.name").Raw, `["dave/ci"]`)

	// The storage goes away, and even a reload does not drop the key.
	one.Must(os.Rename(directory, directory+".away"))
	one.Eventually("the complaint", func() bool { return strings.Contains(one.Logged(), "stored keys cannot be read") })
	one.Load(config + alice(""))
	one.Equal("the key and a stranger", []int{statusAs(one, secret), statusAs(one, "stranger")}, []int{200, 401})
	one.Equal("adding a key", one.Admin("/combos/keys", `{"name":"erin"}`).Status, 503)
	one.Must(os.Rename(directory+".away", directory))

	// A key whose team has left the config must not be free of the team's limits.
	one.Load(pricedA + "stored_keys;" + alice(""))
	one.Equal("with no team", statusAs(one, secret), 401)

	_, code = keys(t, one, "revoke", "dave/ci")
	_, again := keys(t, one, "revoke", id)
	one.Equal("the exit codes of revoking twice", []int{code, again}, []int{0, 1})
	two.Eventually("the revocation on the other node", func() bool { return statusAs(two, secret) == 401 })
}

func TestATeamHoldsOnEverySite(t *testing.T) {
	w := live.New(t)
	w.Config.Global = harness.Expand("combos {; team search {; budget 10 day; }; team ads; }", "")
	other := func(team string) string {
		return "handle_path /other/* {;" + harness.Directive(pricedA+"client_key other-key {; name alice;"+team+"; }") + "};"
	}
	w.Site = other("")
	w.Spawn(pricedA + alice("team search"))
	elsewhere := question{Path: "/other" + chat.Path(), Header: bearer("other-key")}
	w.Equal("answers", w.Winners(1, question{})+w.Winners(2, elsewhere), "aa-")

	w.Site = other("team ads")
	w.Configure(pricedA + alice("team search"))
	w.Has(w.Post("http://"+w.Config.Admin+"/load", string(w.Config.Caddyfile()), "Content-Type", "text/caddyfile").Body, "cannot be in both team")
}

func TestABudgetsEventsReachTheirHandlers(t *testing.T) {
	w := live.New(t)
	w.Config.Global = "events {\non combo_budget_warning record\non combo_budget_exhausted record\n}"
	w.Load(pricedA + alice("budget 17 total"))
	w.Equal("answers", w.Winners(5, question{}), "aaa--")
	var names []string
	for len(recordedEvents) > 0 {
		names = append(names, strings.Fields(<-recordedEvents)[0])
	}
	w.Equal("events", names, []string{"combo_budget_warning", "combo_budget_exhausted"})
}

// A billLine is what one attempt, or one request, adds to the bill.
type billLine struct {
	fields  map[string]string
	figures billFigures
}

// billFigures are requests, tokens in, out and cached, and cost in billionths.
type billFigures [5]int64

func billionths(dollars gjson.Result) int64 { return int64(dollars.Float()*1e9 + 0.5) }

// billLines returns what a receipt adds to the bill, if its client was in that team.
func billLines(receipt gjson.Result, team string) (lines []billLine) {
	attempts := receipt.Get("attempts").Array()
	for i, a := range attempts {
		line := billLine{
			fields: map[string]string{
				"client": receipt.Get("client").Str, "team": team, "combo": receipt.Get("combo").Str,
				"provider": a.Get("provider").Str, "model": a.Get("model").Str,
			},
			figures: billFigures{0, a.Get("usage.input_tokens").Int(), a.Get("usage.output_tokens").Int(),
				a.Get("usage.cached_tokens").Int(), billionths(a.Get("cost"))},
		}
		if i == len(attempts)-1 {
			line.figures[0] = 1
		}
		if line.figures != (billFigures{}) {
			lines = append(lines, line)
		}
	}
	return lines
}

// groupBill adds up lines by those fields, as text.
func groupBill(lines []billLine, by []string) string {
	groups := make(map[string]billFigures)
	for _, line := range lines {
		var name string
		for _, field := range by {
			name += line.fields[field] + "|"
		}
		sum := groups[name]
		for i := range sum {
			sum[i] += line.figures[i]
		}
		groups[name] = sum
	}
	return fmt.Sprint(groups)
}

// reportedBill returns what a node reports by those fields, as groupBill would write it.
func reportedBill(w *world, by []string) string {
	var lines []billLine
	for _, row := range w.Admin("/combos/usage?by="+strings.Join(by, ","), "").Get("rows").Array() {
		line := billLine{fields: make(map[string]string)}
		for _, field := range by {
			line.fields[field] = row.Get(field).Str
		}
		line.figures = billFigures{row.Get("requests").Int(), row.Get("input_tokens").Int(), row.Get("output_tokens").Int(),
			row.Get("cached_tokens").Int(), billionths(row.Get("cost"))}
		lines = append(lines, line)
	}
	return groupBill(lines, by)
}

// People change teams by reloads that reach one node before the other.
func TestEveryGroupingOfTheBillAddsUpToTheReceipts(t *testing.T) {
	random := rand.New(rand.NewPCG(*chaosSeed, 7))
	store := startStore(t)
	people := []string{"ann", "ben", "cy", "di"}
	teams := []string{"", "search", "ads", "web"}
	config := func(teamOf map[string]string) string {
		text := store.config() + "team search {; budget 1000000 month; }; team ads; team web; all_clients {; budget 1000000 total; };" +
			"provider a {; budget 1000000 day; model m {; price 3 15 0.3; }; }; provider b {; model m {; price 1 2; }; model n {; price 5 7 1; }; };" +
			"combo combo a/m b/m; combo other b/n a/m; max_fails 1000;"
		for _, name := range people {
			text += "client_key of-" + name + " {; name " + name + ";"
			if teamOf[name] != "" {
				text += "team " + teamOf[name] + ";"
			}
			text += "};"
		}
		return text
	}
	one, two := twoNodes(t, config(nil))
	nodes := []*world{one, two}
	teamsAt := map[*world]map[string]string{one: {}, two: {}}

	// A prompt says what its reply is to be, so that the seed decides it.
	one.Set(func(h *script.Hit) script.Reply {
		var fails string
		var cached, output int
		_, _ = fmt.Sscan(gjson.Get(h.Body, "messages.0.content").Str, &fails, &cached, &output)
		if fails == h.Provider {
			return script.Error(http.StatusInternalServerError, "", "oops")
		}
		return script.JSON(200, fmt.Sprintf(`{"choices":[{"index":0,"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":1000,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`, output, cached))
	}, "a", "b")

	var lines []billLine
	for range 8 {
		node := nodes[random.IntN(2)]
		for range 2 {
			teamsAt[node][people[random.IntN(len(people))]] = teams[random.IntN(len(teams))]
		}
		node.Load(config(teamsAt[node]))

		var requests sync.WaitGroup
		var mu sync.Mutex
		for range 15 {
			w, name := nodes[random.IntN(2)], people[random.IntN(len(people))]
			q := question{
				Model:  []string{"combo", "other"}[random.IntN(2)],
				Prompt: fmt.Sprintln([]string{"a", "b", "none"}[random.IntN(3)], random.IntN(3)*500, 1+random.IntN(900)),
				Header: bearer("of-" + name),
			}
			requests.Go(func() {
				receipt := w.Ask(q).Receipt()
				mu.Lock()
				defer mu.Unlock()
				lines = append(lines, billLines(receipt, teamsAt[w][name])...)
			})
		}
		requests.Wait()
	}

	fields := []string{"client", "team", "combo", "provider", "model"}
	for _, w := range nodes {
		for deadline := time.Now().Add(20 * time.Second); reportedBill(w, fields) != groupBill(lines, fields) && time.Now().Before(deadline); {
			time.Sleep(50 * time.Millisecond)
		}
		for chosen := 1; chosen < 1<<len(fields); chosen++ {
			var by []string
			for i, field := range fields {
				if chosen>>i&1 == 1 {
					by = append(by, field)
				}
			}
			w.Equal(fmt.Sprint("the bill by ", by), reportedBill(w, by), groupBill(lines, by))
		}
	}
	one.Equal("attempts that cost something", len(lines), 120)
}
