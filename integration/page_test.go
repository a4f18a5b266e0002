package integration

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/browser"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const (
	markup   = `<img src=x onerror="document.title='run'">`
	withPage = "status_page /status; client_key " + harness.ClientKey + " {; admin; };"
)

// servePage returns a world whose status page has something of each kind to show.
func servePage(t *testing.T) (w *world, rescued *harness.Answer) {
	w = live.Run(t, withPage+"client_key ordinary;"+
		"provider c {; key second-key; }; combo inner b/m c/m; combo combo a/m combo:inner", "")
	w.Reply(script.Error(429, "", markup+" key-of-a").With("Retry-After", "600"), "a")
	rescued = w.Ask(question{Stream: true})
	w.Reply(script.Stream(script.Say(messages.Preamble(), messages.Text("answer from b")), script.Pause(20*time.Millisecond), script.Reset), "b")
	w.Ask(question{Protocol: messages, Stream: true})
	w.Reply(script.Down, "b")
	w.Reply(script.Error(402, "", "no credit"), "c")
	w.Ask(question{Protocol: responses}).Receipt()
	return w, rescued
}

func TestStatusPageAccess(t *testing.T) {
	w, _ := servePage(t)
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
	}
	for authorization, want := range map[string]int{
		"": 401, "Bearer ordinary": 401, basic("ordinary"): 401, basic(""): 401, "Bearer " + harness.ClientKey: 200, basic(harness.ClientKey): 200,
	} {
		a := w.Get("/status", "Authorization", authorization)
		w.Equal(authorization, []any{a.Status, a.Header.Get("WWW-Authenticate") != ""}, []any{want, want == 401})
	}
	w.Equal("a POST", w.Post("/status", "x").Status, 405)

	page := w.Get("/status?trace=" + "%22%3E%3Cimg")
	w.Has(page.Header.Get("Content-Security-Policy"), "default-src 'none'")
	w.Lacks(page.Header.Get("Content-Security-Policy"), "unsafe")
	w.Lacks(page.Body+w.Get("/status").Body, "<img", "key-of-", "second-key", harness.ClientKey, "the question", "answer from", "http://", "https://")
}

// openPage signs in to a world's status page.
func openPage(t *testing.T, w *world, query string) *browser.Page {
	return browser.Open(t, "http://admin:"+harness.ClientKey+"@"+w.Config.Address+"/status"+query)
}

func TestPageShowsTextAsText(t *testing.T) {
	w, rescued := servePage(t)
	b := openPage(t, w, "")
	w.Has(b.Text("body"), "a/m is cooling down: rate_limited", "key 2: suspect", "rescued by b/m",
		"cut after output from b/m: adapter_eof", "failed with 502: all_models_failed", "passed over a/m: cooling_down", markup)
	w.Equal("the rescuer's bar starts after the failure's",
		b.Value(`((bars) => box(bars[0]).x < box(bars[2]).x)(all("`+article(rescued)+` .held"))`), "true")

	w.Equal("an error's overflow", b.Value(`getComputedStyle(one(".note")).overflow`), "hidden")

	b.Do(chromedp.SendKeys(chromedp.CSS("[name=trace]"), "<img src=x>"))
	b.WaitFor("#list", `not "<img src=x>"`)
	w.Equal("title, images and rescues", b.Value(`[document.title, document.images.length, rescued.innerText]`), "Combos,0,1")
}

// totalRequests selects the first figure of the totals, and nothing else. The rest of
// that section has the time of day in it, where a search for a number may also succeed.
const totalRequests = "#totals dd"

func article(a *harness.Answer) string { return "[id='" + a.Trace() + "']" }

// busyPage returns a page with more requests than fit, scrolled to one of them.
func busyPage(t *testing.T) (*world, *browser.Page, *harness.Answer) {
	w := live.Run(t, withPage+pair, "")
	w.Winners(20, question{})
	read := w.Ask(question{})
	w.Winners(20, question{})
	b := openPage(t, w, "")
	b.Value(`one("` + article(read) + `").scrollIntoView({block: "center"})`)
	return w, b, read
}

func TestPageKeepsTheReadersPlace(t *testing.T) {
	w, b, read := busyPage(t)
	place := `Math.round(box(one("` + article(read) + `")).top / 4)`
	was := b.Value(place)

	w.Reply(script.Limited("600"), "a") // which also lengthens what is above the list
	w.Winners(3, question{})
	b.WaitFor("#newer", "Show 3 new requests")
	w.Has(b.Text("#trouble"), "a/m is cooling down")
	w.Equal("its place after a few requests", b.Value(place), was)

	w.Winners(50, question{})
	latest := w.Ask(question{})
	b.WaitFor(totalRequests, "95")
	w.Equal("the count", b.Text("#count"), "0 running and 95 ended")
	w.Equal("its place once it has left the latest 40", b.Value(place), was)
	w.Equal("the offer", []any{b.InView("#newer"), b.Text("#newer")}, []any{true, "Show 40 or more new requests"})

	b.Do(chromedp.Focus(chromedp.CSS("#newer")), chromedp.KeyEvent("\r"))
	b.WaitFor("article", latest.Trace())
	w.Equal("the latest is in view", b.InView("article"), true)

	b.Do(chromedp.KeyEvent("\t "))
	b.WaitFor("article", w.Ask(question{}).Trace()) // now that it follows
}

func TestPageKeepsASelection(t *testing.T) {
	w, b, read := busyPage(t)
	trace := `box(one("` + article(read) + ` code"))`
	left, right, y := b.Number(trace+".left")+1, b.Number(trace+".right")-1, b.Number(trace+".top")+6

	b.Do(chromedp.MouseEvent(chromedp.MousePressed, left, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	w.Ask(question{})
	b.WaitFor("#paused", "paused") // a refresh has landed between the press and the drag
	b.Do(chromedp.MouseEvent(chromedp.MouseMoved, right, y, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, right, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.WaitFor(totalRequests, "42")
	w.Equal("the selection, and a pause", b.Value(`[getSelection(), !paused.hidden]`), read.Trace()+",false")

	b.Value(`getSelection().selectAllChildren(one("` + totalRequests + `"))`)
	w.Ask(question{})
	b.WaitFor("#targets", "43 requests")
	w.Equal("a selected figure, and a pause", []any{b.Value(`getSelection()`), b.InView("#paused")}, []any{"42", true})
	b.Value(`getSelection().empty()`)
	b.WaitFor(totalRequests, "43")
	w.Equal("a pause with no selection", b.InView("#paused"), false)
}

func TestPageWarnsWhenCaddyStops(t *testing.T) {
	w := live.New(t)
	process := w.Spawn(withPage + pair)
	w.Winners(30, question{})
	b := openPage(t, w, "")
	b.Value(`scrollTo(0, 1e6), getSelection().selectAllChildren(one("article:last-child code"))`)
	process.Stop()
	b.WaitFor("#stale", "The gateway is not answering")
	w.Equal("the warning and the verdict in view", []bool{b.InView("#stale"), b.InView("#verdict")}, []bool{true, false})
	w.Equal("the rest", b.Value(`[scrollY > 1000, getComputedStyle(one("main")).filter, document.title]`), "true,grayscale(1),Out of date: Combos")

	w.Spawn(withPage + pair)
	b.WaitFor("#verdict", "No trouble")
	w.Equal("the warning once it is back", b.InView("#stale"), false)
}

func TestPageAsksToSignInAgain(t *testing.T) {
	w := live.Run(t, withPage+pair, "")
	b := openPage(t, w, "")
	w.Load(strings.Replace(withPage, harness.ClientKey, "another-key", 1) + pair)
	b.WaitFor("#signin", "Sign in again")
	w.Lacks(b.Text("header"), "not answering", "No trouble")
}

func TestPageNamesTrouble(t *testing.T) {
	w := live.Run(t, withPage+"provider c {; key dead-2; key dead-3; }; combo hedged a/m b/m {; hedge_after 20ms; };"+
		"combo hung d/m {; timeout 200ms; }; combo pool c/m", "")
	w.Ask(question{Model: "hedged"})
	b := openPage(t, w, "")
	w.Has(b.Text("#trouble"), "No target shows any trouble")

	w.Reply(script.Hung, "a", "d")
	w.Set(func(h *script.Hit) script.Reply {
		if strings.Contains(h.Header.Get("Authorization"), "dead") {
			return script.Error(401, "invalid_api_key", "bad key")
		}
		return script.Healthy(h)
	}, "c")
	w.Winners(3, question{Model: "hedged", Stream: true})
	w.Winners(3, question{Model: "pool"})
	w.Ask(question{Model: "hung"})

	b.WaitFor("#verdict", "3 in trouble")
	terminal, _ := combos(t, "status", "--address", w.Config.Admin)
	report := w.Admin("/combos", "")
	for target, trouble := range map[string]string{
		"a/m": "was too slow for its last ", "c/m": "has 2 of its 3 keys down (auth_failed)", "d/m": "has failed 1 of its last 1 attempts",
	} {
		w.Has(b.Text("#trouble"), target+" "+trouble)
		w.Has(terminal, "TROUBLE: "+target+" "+trouble)
		w.Has(report.Get(`combos.#.targets|@flatten|#(target=="`+target+`").trouble.0`).Str, trouble)
	}
	w.Has(terminal, "in trouble")
	w.Lacks(b.Text("#targets tbody tr"), "available", "100%")
	w.Equal("failed attempts are 6 or more", b.Number(`one("#failed-attempts").innerText`) >= 6, true)
}

func TestPageFindsARunningRequest(t *testing.T) {
	w := live.Run(t, withPage+pair, "")
	finish := make(chan struct{})
	w.Reply(script.Stream(script.Say(chat.Text("hi")), script.Until(finish), script.Say(chat.Ending("hi"))), "a")
	held := w.Start(question{Stream: true})
	w.Eventually("the stream", func() bool { return held.SoFar() != "" })
	trace := w.Admin("/combos/receipts?outcome=running", "").Get("0.trace").Str
	w.Equal("by its id", w.Admin("/combos/receipts/"+strings.ToUpper(trace), "").Get("[outcome,combo]").Raw, `["running","combo"]`)
	w.Equal("receipts", w.Admin("/combos/receipts", "").Body, "[]\n")
	story, _ := combos(t, "trace", trace, "--address", w.Config.Admin)
	w.Has(story, "asked combo (chat)", "running for")

	b := openPage(t, w, "?outcome=running&trace="+trace+"#requests")
	w.Has(b.Text("article"), "combo: running", trace)
	b.Value(`getSelection().selectAllChildren(one("article code"))`)
	close(finish)
	b.WaitFor("article", "200 answered") // though it has ceased to match
	w.Equal("the selection", b.Value("getSelection()"), held.Wait().Trace())
}

func TestPageKeepsItsFilter(t *testing.T) {
	w, b, read := busyPage(t)
	const shown = `[all("article").length, one("[name=trace]").value, all("[name=outcome]:checked").map((box) => box.value), location.search]`
	want := fmt.Sprintf("1,%s,success,?trace=%[1]s&outcome=success", read.Trace())
	tick := func(outcome string) {
		b.Do(chromedp.Focus(chromedp.CSS("[value="+outcome+"]")), chromedp.KeyEvent(" "))
	}
	tick("success")
	b.Do(chromedp.SendKeys(chromedp.CSS("[name=trace]"), read.Trace()+"\r"))
	w.Eventually("the result", func() bool { return b.Value(shown) == want })
	w.Equal("the field and the result in view", []bool{b.InView("[name=trace]"), b.InView(article(read))}, []bool{true, true})

	b.Do(chromedp.Reload())
	w.Equal("after a reload", b.Value(shown), want)
	w.Eventually("the result in view", func() bool { return b.InView(article(read)) })

	tick("failed")
	tick("success")
	b.WaitFor("#list", "No running request matches")

	b.Do(chromedp.Click(chromedp.CSS("nav a")))
	tick("failed")
	b.WaitFor("#list", read.Trace())
	b.Value("history.back()")
	b.WaitFor("#list", "No running request matches")
	w.Equal("the outcome after going back", b.Value(`all("[name=outcome]:checked").map((box) => box.value)`), "failed")
}

func TestReceiptFilter(t *testing.T) {
	w := live.Run(t, withPage+"client_key second {; name bob; }; combo other c/m;"+pair, "")
	w.Reply(script.Down, "c")
	mine := w.Ask(question{})
	w.Ask(question{Header: []string{"Authorization", "Bearer second"}})
	w.Ask(question{Model: "other", Header: []string{"Authorization", "Bearer second"}}).Receipt()
	for query, want := range map[string]string{
		"client=bob": `["failed","success"]`, "client=bob&combo=combo": `["success"]`, "outcome=failed": `["failed"]`, "outcome=failed,success&client=bob": `["failed","success"]`, "client=nobody": `[]`,
		"outcome=&combo=other": `["failed"]`, "trace=" + strings.ToUpper(mine.Trace()[3:]): `["success"]`,
	} {
		w.Equal(query, w.Admin("/combos/receipts?"+query, "").Get("#.outcome").Raw, want)
	}
	for query, want := range map[string]string{
		"outcome=bad": "outcome is success, rescued, failed, cut, refused, cancelled or running", "combo=typo": "there is no combo named",
		"outcom=cut": "the filter takes trace, client, key, combo, outcome", "client=a&client=b": "client takes one value", "trace=xyz": "hex digits",
		"since=yesterday": "since takes a time", "since=2027-01-02&until=2027-01-01": "since must be before until", "key=secret": "key takes the first 8",
	} {
		a := w.Admin("/combos/receipts?"+query, "")
		w.Equal(query, a.Status, 400)
		w.Has(a.Body, want)
		w.Has(w.Get("/status?"+query).Body, want)
	}
}

func TestUsageRefusesWhatItWouldIgnore(t *testing.T) {
	w := live.Run(t, pair, "")
	for query, want := range map[string]string{
		"client=bob": "usage takes since, until and by", "since=2026-01-01&since=2026-02-01": "since takes one value", "until=%zz": "invalid URL escape",
	} {
		a := w.Admin("/combos/usage?"+query, "")
		w.Equal(query, a.Status, 400)
		w.Has(a.Body, want)
	}
	w.Equal("a repeated by", w.Admin("/combos/usage?since=&by=day&by=model", "").Status, 200)
}

func TestFocusInTheHeaderKeepsTheReadersPlace(t *testing.T) {
	w, b, _ := busyPage(t)
	was := b.Value("scrollY")
	b.Value(`one("#verdict").focus()`)
	b.Do(chromedp.KeyEvent("\t\t"))
	w.Equal("the focus and the place", b.Value(`[document.activeElement.innerText, scrollY]`), "Spend,"+was)
}

func TestAFailureIsFoundAfterARestart(t *testing.T) {
	w := live.New(t)
	process := w.Spawn(withPage + "combo combo a/m")
	w.Reply(script.Down, "a")
	failed := w.Ask(question{})
	w.Eventually("the receipt on disk", func() bool {
		segments, _ := filepath.Glob(strings.TrimSuffix(ledgerFile(w), ".db") + "-receipts/*")
		if len(segments) == 0 {
			return false
		}
		content, _ := os.ReadFile(segments[0])
		return strings.Contains(string(content), failed.Trace())
	})
	process.Stop()

	w.Spawn(withPage + "combo combo a/m")
	w.Equal("the API", w.Admin("/combos/receipts/"+failed.Trace(), "").Get("[outcome,remote_ip]").Raw, `["failed","127.0.0.1"]`)
	story, _ := combos(t, "trace", failed.Trace(), "--address", w.Config.Admin)
	w.Has(story, "500 upstream_error", "from 127.0.0.1")
	w.Has(w.Get("/status").Body, failed.Trace())
}
