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

// startHeldTurn begins a streamed response, which provider a gives in Chat and leaves
// unfinished. The function that it returns lets the response end, and returns its id.
func startHeldTurn(w *world) (finish func() string) {
	release := make(chan struct{})
	held := script.Stream(script.Say(chat.Preamble(), chat.Text("first-answer")), script.Until(release), script.Say(chat.Ending("")))
	w.Set(script.InTurn(script.Always(held), script.Healthy), "a")
	running := w.Start(question{Protocol: responses, Stream: true, Prompt: "first-question"})
	w.Eventually("the first word", func() bool { return strings.Contains(running.SoFar(), "first-answer") })
	return func() string {
		close(release)
		return finalResponse(running.Wait(), true).Get("id").Str
	}
}

// pricedOnChat has the prices of pricedA, and a provider that stores nothing.
const pricedOnChat = "provider a {; protocol chat; model m {; price 0 1000000; }; }; combo combo a/m;"

func TestATurnThatOutlastsAReloadReachesTheOtherNode(t *testing.T) {
	config := startStore(t).config() + pricedOnChat
	one, two := twoNodes(t, config)
	finish := startHeldTurn(one)
	one.Load(config)
	id := finish()

	awaitCost(two, "7")
	two.Ask(continues(id, "second-question")).ServedBy("a")
	two.Has(two.LastHit().Body, "first-question", "first-answer", "second-question")
}

// A request may spend the whole of a reload in an earlier handler, and so reach the
// directive only after its config has been unloaded.
func TestARequestThatComesLateToItsConfigReadsTheStore(t *testing.T) {
	config := startStore(t).config() + keptOnChat
	one, two := twoNodes(t, config)
	id := two.Ask(question{Protocol: responses, Prompt: "first-question"}).ServedBy("a").Get("id").Str

	one.Site = "forward_auth UPSTREAM {; uri /auth/check; }"
	one.Load(config)
	arrived, release := make(chan struct{}), make(chan struct{})
	one.Set(func(*script.Hit) script.Reply {
		close(arrived)
		<-release
		return script.JSON(200, "")
	}, "auth")
	late := one.Start(continues(id, "second-question"))
	<-arrived
	one.Load(config)
	close(release)

	late.Wait().ServedBy("a")
	one.Has(one.LastHit().Body, "first-question", "second-question")
}

func TestARequestOutlastsAConfigWithNoCombos(t *testing.T) {
	config := pricedOnChat + alice("budget 100000000 total")
	w := live.Run(t, config, "")
	finish := startHeldTurn(w)
	w.Config.Site = "respond maintenance"
	w.Must(w.Reload())
	w.Load(config)

	w.Ask(question{}).ServedBy("a")
	finish()
	awaitCost(w, "14")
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
