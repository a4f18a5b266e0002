package module_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness"
)

// BenchmarkLoading adapts, provisions and cleans up a Caddyfile that has many of
// one thing. Loading is linear if ns/item is the same at both sizes.
func BenchmarkLoading(b *testing.B) {
	for _, c := range []struct{ name, before, each, after string }{
		{"keys", "combo combo a/m;", "client_key secret-%d {; name client-%[1]d; combos combo; };", ""},
		{"combos", "combo backup b/m;", "combo combo-%d a/model-%[1]d combo:backup;", ""},
		{"targets", "combo combo {;", "target a/model-%d;", "}"},
	} {
		for _, n := range []int{1_000, 10_000} {
			b.Run(fmt.Sprint(c.name, "=", n), func(b *testing.B) {
				var items strings.Builder
				for i := range n {
					fmt.Fprintf(&items, c.each, i)
				}
				config := c.before + items.String() + c.after
				for b.Loop() {
					_, unload, err := harness.Provision(config)
					if err != nil {
						b.Fatal(err)
					}
					unload()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/item")
			})
		}
	}
}
