package integration

import (
	"context"
	"encoding/base64"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/caddycombo/caddy-combo/integration/script"
)

var screenshots = flag.String("screenshots", "", "save pictures of the status page in this directory")

const markup = `<img src=x onerror="document.title='run'">`

// servePage returns a world whose status page has something of each kind to show.
func servePage(t *testing.T) (w *world, rescued answer) {
	w = serve(t, "status_page /status; client_key "+clientKey+" {; admin; }; client_key ordinary;"+
		"provider c {; key second-key; }; combo inner b/m c/m; combo combo a/m combo:inner", "")
	w.reply(script.Error(429, "", markup+" key-of-a").With("Retry-After", "600"), "a")
	rescued = w.ask(chat, true)
	w.reply(script.Stream(script.Say(messages.Preamble(), messages.Text("answer from b")), script.Pause(20*time.Millisecond), script.Reset), "b")
	w.ask(messages, true)
	w.reply(down, "b")
	w.reply(script.Error(402, "", "no credit"), "c")
	w.receipt(w.ask(responses, false))
	return w, rescued
}

func TestStatusPageAccess(t *testing.T) {
	w, _ := servePage(t)
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
	}
	for authorization, want := range map[string]int{
		"": 401, "Bearer ordinary": 401, basic("ordinary"): 401, basic(""): 401, "Bearer " + clientKey: 200, basic(clientKey): 200,
	} {
		a := w.send("/status", "", "Authorization", authorization)
		w.equal(authorization, []any{a.StatusCode, a.Header.Get("WWW-Authenticate") != ""}, []any{want, want == 401})
	}
	w.equal("a POST", w.send("/status", "x").StatusCode, 405)

	page := w.send("/status?trace="+"%22%3E%3Cimg", "")
	w.has(page.Header.Get("Content-Security-Policy"), "default-src 'none'")
	w.lacks(page.Header.Get("Content-Security-Policy"), "unsafe")
	w.lacks(page.body+w.send("/status", "").body, "<img", "key-of-", "second-key", clientKey, "the question", "answer from", "http://", "https://")
}

func TestStatusPageInChromium(t *testing.T) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(need(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	w, rescued := servePage(t)
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	evaluate := func(expression string) string {
		value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
		w.must(err)
		return value
	}
	const requests = `document.querySelectorAll("article").length`

	w.must(chromedp.Do(ctx, chromedp.Navigate("http://admin:"+clientKey+"@"+w.Address+"/status")))
	w.has(evaluate("document.body.innerText"), "a/m is cooling down: rate_limited", "key 2: suspect", "rescued by b/m",
		"cut after output from b/m: adapter_eof", "failed with 502: all_models_failed", "passed over a/m: cooling_down", markup)
	w.equal("title, images and rescues", evaluate(`[document.title, document.images.length, rescued.innerText]`), "Combos,0,1")
	w.equal("the rescuer's bar starts after the failure's", evaluate(`((bars) => bars[0].getBoundingClientRect().x < bars[2].getBoundingClientRect().x)`+
		`(document.querySelectorAll("article:last-child .held"))`), true)

	backgrounds := make(map[string]bool)
	for name, width := range map[string]int64{"light": 1100, "dark": 1100, "light-phone": 360} {
		scheme, _, _ := strings.Cut(name, "-")
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		w.must(err)
		w.must(chromedp.Do(ctx, chromedp.EmulateViewport(width, 700)))
		backgrounds[evaluate("getComputedStyle(document.body).backgroundColor")] = true
		w.equal(name+" scrolls sideways", evaluate("document.documentElement.scrollWidth > innerWidth"), false)
		if *screenshots != "" {
			picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
			w.must(err)
			w.must(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
		}
	}
	w.equal("backgrounds", len(backgrounds), 2)

	w.ask(chat, false)
	w.eventually("the page to refresh itself", func() bool { return evaluate(requests) == "4" })
	w.must(chromedp.Do(ctx, chromedp.SendKeys(chromedp.CSS("input"), rescued.trace()[2:12])))
	w.eventually("the search", func() bool {
		return evaluate(requests+` + " " + document.querySelector("article code")?.innerText`) == "1 "+rescued.trace()
	})

	w.configure(pair, "")
	w.must(w.reload())
	w.eventually("the warning that it is stale", func() bool { return evaluate("stale.hidden") == "false" })
}
