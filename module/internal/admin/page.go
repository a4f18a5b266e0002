package admin

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

// shown is how many requests the page lists.
const shown = 40

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string

	page = template.Must(template.New("page").Funcs(template.FuncMap{
		"css":  func() template.CSS { return template.CSS(pageCSS) },
		"js":   func() template.JS { return template.JS(pageJS) },
		"span": status.Span, "who": status.Who, "result": status.Result,
		"passedOver": status.PassedOver, "ending": status.Ending, "bar": newBar,
	}).Parse(pageHTML))

	// policy allows the page's own style and script, its refresh, and nothing else.
	policy = fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'; connect-src 'self'; "+
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'", hash(pageCSS), hash(pageJS))
)

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

type view struct {
	Now      time.Time
	Combos   []status.Combo
	Totals   receipt.Totals
	Troubled []status.Target // each once, however many combos list it
	Search   string
	Receipts []*receipt.Receipt
}

// ServePage writes the status page. The query's trace narrows the receipts to
// those whose id contains it.
func ServePage(w http.ResponseWriter, r *http.Request, site status.Site) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "This page is read-only.", http.StatusMethodNotAllowed)
		return
	}
	v := view{Now: time.Now(), Combos: site.Combos(), Search: strings.TrimSpace(r.URL.Query().Get("trace"))}
	for _, c := range v.Combos {
		v.Totals = v.Totals.Plus(c.Requests)
		for _, t := range c.Targets {
			if t.State != status.Available && t.Provider != "" && !slices.ContainsFunc(v.Troubled, func(u status.Target) bool { return u.Name == t.Name }) {
				v.Troubled = append(v.Troubled, t)
			}
		}
	}
	for _, found := range site.Receipts() {
		if len(v.Receipts) < shown && strings.Contains(found.Trace, strings.ToLower(v.Search)) {
			v.Receipts = append(v.Receipts, found)
		}
	}

	var html bytes.Buffer
	if err := page.Execute(&html, v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	_, _ = html.WriteTo(w) // a client that has left cannot be told
}

// A bar is an attempt in a waterfall, in percent of its request's duration.
type bar struct {
	Kind           string
	X, Held, Width float64 // Held is the part before any output
}

func newBar(r *receipt.Receipt, a *receipt.Attempt) bar {
	const thinnest = 0.8
	percent := func(d time.Duration) float64 { return 100 * float64(d) / float64(max(r.Duration, 1)) }
	b := bar{Kind: "bad", X: min(percent(a.Offset), 100-thinnest), Width: max(percent(a.Duration), thinnest)}
	switch {
	case a.IsRef() || a.Status == failure.StatusCancelled:
		b.Kind = "idle"
	case a.Reason == "":
		b.Kind = "good"
	}
	if b.Held = b.Width; a.FirstOutput > 0 {
		b.Held = min(percent(a.FirstOutput), b.Width-thinnest)
	}
	return b
}

// Streamed returns where the part after the first output starts, and its width.
func (b bar) Streamed() [2]float64 { return [2]float64{b.X + b.Held, b.Width - b.Held} }
