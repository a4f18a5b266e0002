package integration

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

var names = flag.Int("names", 3000, "how many more made-up names to ask for, once every table is full")

// askNames asks once for each name in a range, two in three for embeddings.
func askNames(w *world, from, to int) {
	var group errgroup.Group
	group.SetLimit(16)
	for i := from; i < to; i++ {
		q := question{Model: fmt.Sprintf("m%d-%d", i%2, i)}
		if i%3 != 0 {
			q.Path = "/v1/embeddings"
		}
		r := w.Request(w.Context(), q)
		group.Go(func() error {
			response, err := w.Client.Do(r)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			if served := response.StatusCode == http.StatusOK; served != (i%2 == 0) {
				return fmt.Errorf("%s: %s", q.Model, response.Status)
			}
			_, err = io.Copy(io.Discard, response.Body)
			return err
		})
	}
	w.Must(group.Wait())
}

func TestMadeUpNamesLeaveEverythingBounded(t *testing.T) {
	// The largest table is health's. It has room for 8,192 models that answer and as
	// many that do not, and every second name is of each kind.
	const warmUp = 2 * 8192
	s, w := startStore(t), live.New(t)
	w.Forgetful, w.Config.Global = true, "log receipts {\n output discard\n include http.handlers.combos\n}"
	w.Set(func(h *script.Hit) script.Reply {
		switch {
		case strings.HasPrefix(h.Get("model").Str, "m1"):
			return script.Error(404, "model_not_found", "no such model")
		case strings.HasSuffix(h.URI, "/embeddings"):
			return script.JSON(200, oneVector)
		}
		return script.Healthy(h)
	}, "a")
	// With no ledger file there is no history, which takes 100,000 failures to fill.
	// Its own tests show that it is bounded.
	w.Spawn(s.config()+"ledger off; combo * a/*", "STORE_PASSWORD="+storePassword)

	measure := func() (heap int64, series, rows, keys int) {
		w.Admin("/debug/pprof/heap?gc=1", "")
		w.Admin("/debug/pprof/heap?gc=1", "") // The second collection empties the pools.
		return memory(w, "HeapAlloc"), strings.Count(w.Admin("/metrics", "").Body, "\ncaddy_combos_"),
			int(w.Admin("/combos/usage?by=combo,model", "").Get("rows.#").Int()), int(s.DBSize(w.Context()).Val())
	}
	askNames(w, 0, warmUp)
	before, seriesBefore, _, _ := measure()
	askNames(w, warmUp, warmUp+*names)
	heap, series, rows, keys := measure()
	t.Logf("heap %d -> %d, %d -> %d series, %d ledger rows, %d keys in the store", before, heap, seriesBefore, series, rows, keys)
	w.Equal("bounded heap, series, rows and keys", []bool{heap-before < 4<<20, series > 0 && series <= seriesBefore+50, rows > 0 && rows <= 257, keys < 20},
		[]bool{true, true, true, true})
}
