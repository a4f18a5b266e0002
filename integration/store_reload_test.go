package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func TestATurnThatOutlastsAReloadIsContinuedAtAnotherNode(t *testing.T) {
	config := startStore(t).config() + keptOnChat
	one, two := twoNodes(t, config)
	release := make(chan struct{})
	held := script.Stream(script.Say(chat.Preamble(), chat.Text("first-answer")), script.Until(release), script.Say(chat.Ending("")))
	one.Set(script.InTurn(script.Always(held), script.Healthy), "a")
	running := one.Start(question{Protocol: responses, Stream: true, Prompt: "first-question"})
	one.Eventually("the first word", func() bool { return strings.Contains(running.SoFar(), "first-answer") })
	one.Load(config)
	close(release)

	id := finalResponse(running.Wait(), true).Get("id").Str
	two.Ask(continues(id, "second-question")).ServedBy("a")
	two.Has(two.LastHit().Body, "first-question", "first-answer", "second-question")
}

func TestAnItemThatOutlastsAReloadHasItsOwnerAtAnotherNode(t *testing.T) {
	config := startStore(t).config() + "client_key " + harness.ClientKey + "; client_key other-secret; combo combo a/m"
	one, two := twoNodes(t, config)
	release := make(chan struct{})
	held := script.JSON(200, "").Then(script.Until(release), script.Say(script.Output(script.OsloItem)))
	one.Set(script.InTurn(script.Always(held), script.Healthy), "a")
	running := one.Start(question{Protocol: responses})
	one.Eventually("the attempt", func() bool { return len(one.Hits()) == 1 })
	one.Load(config)
	close(release)
	one.Equal("status", running.Wait().Status, 200)
	awaitOwnerOfOsloItem(two)
}

func TestAReloadReadsTheStoresAuthoritiesAgain(t *testing.T) {
	// Each of these worlds is here only to make a certificate.
	right, wrong := live.New(t), live.New(t)
	right.UseTLS()
	wrong.UseTLS()
	secure := rig.Address()
	_, port, _ := strings.Cut(secure, ":")
	s := startStore(t, "--tls-port", port, "--tls-auth-clients", "no",
		"--tls-cert-file", right.Config.CertificateFile, "--tls-key-file", right.Config.KeyFile)

	file := wrong.Config.CertificateFile
	config := "state redis rediss://:{env.STORE_PASSWORD}@" + secure + " {; ca_file " + file + "; }; pin_sessions;" + pricedA
	w := live.New(t)
	w.Spawn(config, "STORE_PASSWORD="+storePassword)
	w.Eventually("the complaint", func() bool { return strings.Contains(w.Logged(), "state store unavailable") })

	renewed, err := os.ReadFile(right.Config.CertificateFile)
	w.Must(err)
	w.Must(os.WriteFile(file, renewed, 0o600))
	w.Load(config)
	w.Eventually("a pin in the store", func() bool { return w.Ask(question{}).Status == 200 && len(s.keys("pin")) > 0 })
	w.Eventually("spend in the store", func() bool { return len(s.keys("usage")) > 0 })
}
