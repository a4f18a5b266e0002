package integration

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/caddycombo/caddy-combo/integration/harness"
)

// A browser is a Chromium that can reach only loopback, with one page open.
type browser struct {
	*harness.World
	ctx context.Context
}

func openBrowser(t *testing.T, url string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(need(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &browser{checks(t), ctx}
	b.do(chromedp.EmulateViewport(1100, 700), chromedp.Navigate(url))
	return b
}

// openPage signs in to a world's status page.
func openPage(t *testing.T, w *world, query string) *browser {
	return openBrowser(t, "http://admin:"+harness.ClientKey+"@"+w.Config.Address+"/status"+query)
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.Must(chromedp.Do(b.ctx, steps...))
}

// value evaluates an expression, which may use one, all and box.
func (b *browser) value(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("((one, all, box) => String(("+expression+")))"+
		"((s) => document.querySelector(s), (s) => [...document.querySelectorAll(s)], (e) => e.getBoundingClientRect())"))
	b.Must(err)
	return value
}

func (b *browser) number(expression string) float64 {
	b.Helper()
	n, err := strconv.ParseFloat(b.value(expression), 64)
	b.Must(err)
	return n
}

// text returns what the first such element shows, which is nothing if it is hidden.
func (b *browser) text(selector string) string {
	b.Helper()
	return b.value(`((e) => e?.checkVisibility({visibilityProperty: true}) ? e.innerText : "")(one("` + selector + `"))`)
}

// inView reports whether an element's middle is on the screen, and not covered.
func (b *browser) inView(selector string) bool {
	b.Helper()
	return b.value(`((e) => e.contains(document.elementFromPoint(box(e).x + box(e).width / 2, box(e).y + box(e).height / 2)))`+
		`(one("`+selector+`"))`) == "true"
}

func (b *browser) waitFor(selector, text string) {
	b.Helper()
	b.Eventually(text+" in "+selector, func() bool { return strings.Contains(b.text(selector), text) })
}
