package module_test

import (
	"flag"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/sessions"
	"github.com/caddycombo/caddy-combo/integration/strict"
	"github.com/caddycombo/caddy-combo/internal/property"
)

var sessionCount = flag.Int("sessions", 300, "how many random sessions to play")

func TestASessionSurvivesAnyChangeOfVendor(t *testing.T) {
	property.Check(t, *sessionCount, func(t *rapid.T) {
		session := sessions.Any.Draw(t, "session")
		rapid.SyncTest(t, func(t *rapid.T) {
			w := harness.NewMemory(t, sessions.Config())
			w.Must(session.Play(&w.World))
		})
	})
}

func TestEachClientAtEachVendor(t *testing.T) {
	for _, client := range sessions.Clients {
		for _, provider := range strict.Providers {
			for _, example := range sessions.Examples(client, provider) {
				t.Run(client.Name+"/"+provider.Name+"/"+example.Name, func(t *testing.T) {
					harness.InMemory(t, sessions.Config(), func(w *harness.Memory) { w.Must(example.Play(&w.World)) })
				})
			}
		}
	}
}
