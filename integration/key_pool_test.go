package integration

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// A key is not suspect until its first requests have failed, and is probed again after
// each cooldown. None of those requests may be lost while the pool has a good key.
func TestOneGoodKeyServesEveryRequestOfItsPool(t *testing.T) {
	const clients, requests = 8, 25
	for _, version := range []string{"1.1", "2"} {
		t.Run(version, func(t *testing.T) {
			w := live.New(t)
			secure := w.UseTLS()
			address := rig.Address()
			server, err := secure.Serve(address, w.Upstream)
			w.Must(err)
			defer func() { _ = server.Close() }()

			transport := strings.Replace(secure.Trust, "{;", "{; versions "+version+";", 1)
			w.Load(fmt.Sprintf("cooldown 10ms; provider pool https://%s/a/v1 {; key refused; key dropped; key good; %s; }; combo combo pool/m", address, transport))
			w.Set(func(h *script.Hit) script.Reply {
				switch h.Header.Get("Authorization") {
				case "Bearer refused":
					return script.Error(http.StatusUnauthorized, "", "bad key")
				case "Bearer dropped":
					return script.Dead.After(10 * time.Millisecond)
				}
				return script.Healthy(h)
			}, "a")

			var failed atomic.Int64
			var running sync.WaitGroup
			for range clients {
				running.Go(func() {
					for i := range requests {
						if w.Ask(question{Stream: i%2 == 0}).Status != http.StatusOK {
							failed.Add(1)
						}
					}
				})
			}
			running.Wait()
			w.Equal("requests that failed", failed.Load(), int64(0))
		})
	}
}
