package module_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// firstTargetInAPI returns the first target as the admin API gives it.
func firstTargetInAPI(w *world) gjson.Result {
	encoded, err := json.Marshal(w.Handler.Snapshot()[0].Targets[0])
	w.Must(err)
	return gjson.ParseBytes(encoded)
}

func TestAStuckReplicasOwnRowSaysSo(t *testing.T) {
	harness.InMemory(t, withStatus+replicasAt("ab", "")+fleetThenD, func(w *world) {
		w.Reply(script.Hung, "b")
		answers := []*harness.Answer{w.Start(longText("x", 1)), w.Start(longText("y", 1))}
		time.Sleep(20 * time.Second)

		rows := strings.Split(statusPage(w, ""), `<tr class="replica">`)
		well, _, _ := strings.Cut(rows[1], "</tr>")
		stuck, _, _ := strings.Cut(rows[2], "</tr>")
		w.Has(well, ">available<")
		w.Has(stuck, ">in trouble<", "still tried in its turn")
		w.Lacks(stuck, "available")

		target := firstTargetInAPI(w)
		w.Equal("the well replica's trouble", target.Get("replicas.0.trouble").Raw, "")
		w.Has(target.Get("replicas.1.trouble.0").Str, "has shown no output for 20s")

		leaveAll(answers)
		w.Lacks(firstTargetInAPI(w).Raw, "trouble")
	})
}

func TestAStuckKeysOwnEntrySaysSo(t *testing.T) {
	harness.InMemory(t, pool+pair, func(w *world) {
		w.Set(script.InTurn(script.Healthy, script.Always(script.Hung)), "a")
		answers := []*harness.Answer{w.Start(question{}), w.Start(question{})}
		time.Sleep(20 * time.Second)
		w.Equal("the keys' trouble", firstTargetInAPI(w).Get("keys.#.trouble.0").Raw,
			`["has shown no output for 20s at key 2, with 1 stuck of 1 in flight"]`)
		leaveAll(answers)
	})
}
