package module

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

func init() { caddy.RegisterModule(AdminAPI{}) }

// AdminAPI shows the state of combos and their recent receipts on Caddy's admin
// endpoint, under /combos, and clears cooldowns.
type AdminAPI struct{}

// CaddyModule returns the Caddy module information.
func (AdminAPI) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.combos", New: func() caddy.Module { return new(AdminAPI) }}
}

// Routes implements caddy.AdminRouter.
func (AdminAPI) Routes() []caddy.AdminRoute {
	route := func(method, pattern string, serve func(*http.Request, []*Handler) (any, error)) caddy.AdminRoute {
		return caddy.AdminRoute{Pattern: pattern, Handler: caddy.AdminHandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
			if r.Method != method {
				return caddy.APIError{HTTPStatus: http.StatusMethodNotAllowed, Err: errors.New("use " + method)}
			}
			active := caddy.ActiveContext()
			reply, err := serve(r, handlersOf(active.GetMetricsRegistry()))
			if err == nil {
				writeJSON(w, http.StatusOK, reply)
			}
			return err
		})}
	}
	return []caddy.AdminRoute{
		route(http.MethodGet, "/combos", adminCombos),
		route(http.MethodGet, "/combos/{$}", adminCombos),
		route(http.MethodGet, "/combos/receipts", adminReceipts),
		route(http.MethodGet, "/combos/receipts/{trace}", adminReceipt),
		route(http.MethodPost, "/combos/clear", adminClear),
	}
}

func adminCombos(_ *http.Request, handlers []*Handler) (any, error) {
	return status.Report{Combos: snapshot(handlers)}, nil
}

func snapshot(handlers []*Handler) []status.Combo {
	combos, now := []status.Combo{}, time.Now()
	for _, h := range handlers {
		for _, config := range h.Combos {
			combo := h.combos[config.Name]
			described := status.Describe(combo, &h.memory.slots, now)
			described.Site, described.Strategy = h.site.name, caddy.GetModuleName(combo.Strategy)
			described.Requests = h.board.Totals(config.Name)
			combos = append(combos, described)
		}
	}
	return combos
}

func recentReceipts(handlers []*Handler) []*receipt.Receipt {
	recent := []*receipt.Receipt{}
	for _, h := range handlers {
		recent = append(recent, h.board.Recent()...)
	}
	return recent
}

func adminReceipts(_ *http.Request, handlers []*Handler) (any, error) {
	recent := recentReceipts(handlers)
	slices.SortStableFunc(recent, func(a, b *receipt.Receipt) int { return b.Start.Compare(a.Start) })
	return recent, nil
}

func adminReceipt(r *http.Request, handlers []*Handler) (any, error) {
	trace := r.PathValue("trace")
	for _, found := range recentReceipts(handlers) {
		if found.Trace == trace {
			return found, nil
		}
	}
	return nil, caddy.APIError{HTTPStatus: http.StatusNotFound,
		Err: fmt.Errorf("trace %q is not among the last %d requests; the log has older receipts", trace, status.Kept)}
}

// adminClear forgets a target's waits and suspicions, on every key and site.
func adminClear(r *http.Request, handlers []*Handler) (any, error) {
	const maxBody = 64 << 10
	var order struct {
		Target string `json:"target"`
	}
	err := json.NewDecoder(io.LimitReader(r.Body, maxBody)).Decode(&order)
	if order.Target = cmp.Or(order.Target, r.URL.Query().Get("target")); order.Target == "" {
		return nil, caddy.APIError{HTTPStatus: http.StatusBadRequest,
			Err: errors.Join(errors.New(`name a target, as {"target": "provider/model"}`), err)}
	}
	found := false
	for _, h := range handlers {
		for _, model := range h.models() {
			if model.Name() == order.Target {
				found = true
				h.engine.Clear(model)
			}
		}
	}
	if !found {
		return nil, caddy.APIError{HTTPStatus: http.StatusNotFound, Err: fmt.Errorf("no combo has the target %q", order.Target)}
	}
	return order, nil
}

func (h *Handler) serveStatusPage(w http.ResponseWriter, r *http.Request) {
	switch {
	case !h.isAdmin(r):
		w.Header().Set("WWW-Authenticate", `Basic realm="combos", charset="UTF-8"`)
		http.Error(w, "This page needs an admin client key, as a bearer token or as the password.", http.StatusUnauthorized)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "This page is read-only.", http.StatusMethodNotAllowed)
	default:
		status.ServePage(w, r, snapshot([]*Handler{h}), h.board.Recent())
	}
}

var _ caddy.AdminRouter = AdminAPI{}
