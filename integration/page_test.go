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

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

var screenshots = flag.String("screenshots", "", "save pictures of the status page in this directory")

const markup = `<img src=x onerror="document.title='run'">`

// servePage returns a world whose status page has something of each kind to show.
func servePage(t *testing.T) (w *world, rescued *harness.Answer) {
	w = live.Run(t, "status_page /status; client_key "+harness.ClientKey+" {; admin; }; client_key ordinary;"+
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
		w.Must(err)
		return value
	}
	const requests = `document.querySelectorAll("article").length`

	w.Must(chromedp.Do(ctx, chromedp.Navigate("http://admin:"+harness.ClientKey+"@"+w.Config.Address+"/status")))
	w.Has(evaluate("document.body.innerText"), "a/m is cooling down: rate_limited", "key 2: suspect", "rescued by b/m",
		"cut after output from b/m: adapter_eof", "failed with 502: all_models_failed", "passed over a/m: cooling_down", markup)
	w.Equal("title, images and rescues", evaluate(`[document.title, document.images.length, rescued.innerText]`), "Combos,0,1")
	w.Equal("the rescuer's bar starts after the failure's", evaluate(`((bars) => bars[0].getBoundingClientRect().x < bars[2].getBoundingClientRect().x)`+
		`(document.querySelectorAll("article:last-child .held"))`), true)

	backgrounds := make(map[string]bool)
	for name, width := range map[string]int64{"light": 1100, "dark": 1100, "light-phone": 360} {
		scheme, _, _ := strings.Cut(name, "-")
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		w.Must(err)
		w.Must(chromedp.Do(ctx, chromedp.EmulateViewport(width, 700)))
		backgrounds[evaluate("getComputedStyle(document.body).backgroundColor")] = true
		w.Equal(name+" scrolls sideways", evaluate("document.documentElement.scrollWidth > innerWidth"), false)
		if *screenshots != "" {
			picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
			w.Must(err)
			w.Must(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
		}
	}
	w.Equal("backgrounds", len(backgrounds), 2)

	w.Ask(question{})
	w.Eventually("the page to refresh itself", func() bool { return evaluate(requests) == "4" })
	w.Must(chromedp.Do(ctx, chromedp.SendKeys(chromedp.CSS("input"), rescued.Trace()[2:12])))
	w.Eventually("the search", func() bool {
		return evaluate(requests+` + " " + document.querySelector("article code")?.innerText`) == "1 "+rescued.Trace()
	})

	w.Load(pair)
	w.Eventually("the warning that it is stale", func() bool { return evaluate("stale.hidden") == "false" })
}
