// Package browser drives Chromium, for the tests of the status page.
package browser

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

// A Page is open in a Chromium that can reach only loopback.
type Page struct {
	*harness.World
	Tab context.Context
}

// Open starts a browser for the length of the test.
func Open(t *testing.T, url string) *Page {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(harness.Need(t, "chromium", "chromium-browser", "google-chrome")),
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
	p := &Page{&harness.World{TB: t}, ctx}
	p.Do(chromedp.EmulateViewport(1100, 700), chromedp.Navigate(url))
	return p
}

// Do takes the steps.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	p.Must(chromedp.Do(p.Tab, steps...))
}

// Value evaluates an expression, which may use one, all and box.
func (p *Page) Value(expression string) string {
	p.Helper()
	value, err := chromedp.Run(p.Tab, chromedp.Evaluate[string]("((one, all, box) => String(("+expression+")))"+
		"((s) => document.querySelector(s), (s) => [...document.querySelectorAll(s)], (e) => e.getBoundingClientRect())"))
	p.Must(err)
	return value
}

// Number is Value for a number.
func (p *Page) Number(expression string) float64 {
	p.Helper()
	n, err := strconv.ParseFloat(p.Value(expression), 64)
	p.Must(err)
	return n
}

// Text returns what the first such element shows, which is nothing if it is hidden.
func (p *Page) Text(selector string) string {
	p.Helper()
	return p.Value(`((e) => e?.checkVisibility({visibilityProperty: true}) ? e.innerText : "")(one("` + selector + `"))`)
}

// InView reports whether an element's middle is on the screen, and not covered.
func (p *Page) InView(selector string) bool {
	p.Helper()
	return p.Value(`((e) => e.contains(document.elementFromPoint(box(e).x + box(e).width / 2, box(e).y + box(e).height / 2)))`+
		`(one("`+selector+`"))`) == "true"
}

// WaitFor waits until the first such element shows the text.
func (p *Page) WaitFor(selector, text string) {
	p.Helper()
	p.Eventually(text+" in "+selector, func() bool { return strings.Contains(p.Text(selector), text) })
}
