package admin

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

// The most clients that the page lists, and models for each.
const shownSpenders, shownModels = 20, 5

var (
	//go:embed *.html
	templates embed.FS
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string

	page = template.Must(template.New("page.html").Funcs(template.FuncMap{
		"css":  func() template.CSS { return template.CSS(pageCSS) },
		"js":   func() template.JS { return template.JS(pageJS) },
		"join": strings.Join, "percent": func(p float64) string { return fmt.Sprintf("%.2f%%", min(p, 100)) },
		"span": status.Span, "moment": status.Moment, "count": status.Count[int], "compact": status.Compact, "dollars": status.Dollars,
		"state": status.StateWords, "who": status.Who, "result": status.Result, "role": status.Role,
		"requests": status.Requests, "passedOver": status.PassedOver, "ending": status.Ending, "bar": newBar,
	}).ParseFS(templates, "*.html"))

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
	Troubled []status.Target
	Totals   receipt.Totals
	Charts   []chart
	Spend    spendView
	Requests requestsView
}

type spendView struct {
	Spenders []*status.Spender
	Partial  bool // some clients or models are left off
	Err      error
}

func newSpendView(site status.Site, now time.Time) spendView {
	all, err := status.Spenders(site, now)
	v := spendView{Spenders: all[:min(len(all), shownSpenders)], Partial: len(all) > shownSpenders, Err: err}
	for _, s := range v.Spenders {
		if len(s.Models) > shownModels {
			s.Models, v.Partial = s.Models[:shownModels], true
		}
	}
	return v
}

// ServePage writes the status page. The query is the filter of its requests.
func ServePage(w http.ResponseWriter, r *http.Request, site status.Site) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "This page is read-only.", http.StatusMethodNotAllowed)
		return
	}
	now, combos, store := time.Now(), status.Combos([]status.Site{site}), site.Receipts()
	hour := store.LastHour(now)
	v := view{
		Now: now, Combos: combos, Troubled: status.Troubled(combos), Totals: store.GrandTotals(),
		Charts:   []chart{outcomesChart(hour), toOutputChart(hour)},
		Spend:    newSpendView(site, now),
		Requests: newRequestsView(r, receipt.Entries(now, store), combos),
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
