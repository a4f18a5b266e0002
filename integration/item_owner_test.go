package integration

import (
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestNodesShareWhoseEachItemIs(t *testing.T) {
	s := startStore(t)
	one, two := twoNodes(t, s.config()+"client_key "+harness.ClientKey+"; client_key other-secret; combo combo a/m")
	one.Set(script.InTurn(script.Always(script.JSON(200, script.Output(script.OsloItem))), script.Healthy), "a")
	one.Ask(question{Protocol: script.Responses})
	awaitOwnerOfOsloItem(two)
}

// awaitOwnerOfOsloItem waits until a node lets only the usual client name that item.
// The node that served the item writes to the store in the background.
func awaitOwnerOfOsloItem(w *world) {
	const reference = `{"model":"combo","store":false,"input":[{"type":"item_reference","id":"fc_1"}]}`
	w.Eventually("the other client to be refused", func() bool {
		return w.Post("/v1/responses", reference, "Authorization", "Bearer other-secret").Get("error.code").Str == "item_not_found"
	})
	w.Equal("its owner", w.Post("/v1/responses", reference).Status, 200)
}
