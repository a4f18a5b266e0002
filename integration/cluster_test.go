package integration

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

const storePassword = "p@ss/w:rd #%1"

// A store is a Redis or Valkey server that keeps nothing when it stops.
type store struct {
	*redis.Client
	t       *testing.T
	command []string
	cmd     *exec.Cmd
}

func startStore(t *testing.T, more ...string) *store {
	address := rig.Address()
	_, port, _ := strings.Cut(address, ":")
	s := &store{t: t, command: append([]string{need(t, "redis-server", "valkey-server"),
		"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir(), "--requirepass", storePassword}, more...)}
	s.Client = redis.NewClient(&redis.Options{Addr: address, Password: storePassword})
	s.start()
	t.Cleanup(func() {
		_ = s.Close()
		s.stop()
	})
	return s
}

func (s *store) start() {
	s.cmd = exec.Command(s.command[0], s.command[1:]...)
	if err := s.cmd.Start(); err != nil {
		s.t.Error(err)
	}
	checks(s.t).Eventually("the store", func() bool { return rig.Listens(s.Options().Addr) })
}

func (s *store) stop() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait() // it reports the kill
}

func (s *store) keys(kind string) []string {
	return s.Keys(context.Background(), "caddy-combo:v1:"+kind+":*").Val()
}

// twoNodes starts two Caddy processes with the same config and providers.
func twoNodes(t *testing.T, config string) (one, two *world) {
	one, two = live.New(t), live.New(t)
	two.Upstream, two.Providers = one.Upstream, one.Providers
	for _, w := range []*world{one, two} {
		w.Spawn(config, "STORE_PASSWORD="+storePassword)
	}
	return one, two
}

func (s *store) config() string {
	return "state redis redis://:{env.STORE_PASSWORD}@" + s.Options().Addr + ";"
}

func awaitStates(w *world, want string) {
	w.Helper()
	w.Eventually("the states "+want, func() bool { return w.Admin("/combos", "").Get("combos.0.targets.#.state").Raw == want })
}

func TestNodesShareWaitsAndSuspects(t *testing.T) {
	s := startStore(t)
	one, two := twoNodes(t, s.config()+"max_fails 1; cooldown 10m; combo combo a/m b/m c/m")
	one.Reply(toldToWait, "a")
	one.Reply(script.Down, "b")
	one.Ask(question{})
	awaitStates(two, `["cooling_down","suspect","available"]`)
	two.Ask(question{})
	one.Equal("order", one.Order(), "abcc")

	one.Equal("records", len(s.keys("health")), 2)
	for _, key := range s.keys("health") {
		one.Lacks(key+s.Get(t.Context(), key).Val(), "key-of", "127.0.0.1")
		one.Equal("it expires", s.TTL(t.Context(), key).Val() > 0, true)
	}

	two.Admin("/combos/clear", `{"target":"a/m"}`)
	awaitStates(one, `["available","suspect","available"]`)
	one.Set(script.Healthy, "b")
	one.Reply(script.Error(400, "", "no"), "a", "c")
	one.Equal("a last resort", two.Ask(question{}).Provider(), "b")
	awaitStates(one, `["available","available","available"]`)
}

func TestNodesSharePinsOverTLS(t *testing.T) {
	// The certificate that httptest has for loopback.
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	file := filepath.Join(t.TempDir(), "store.pem")
	if err != nil || os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600) != nil {
		t.Fatal("cannot write the certificate", err)
	}
	secure := rig.Address()
	_, port, _ := strings.Cut(secure, ":")
	s := startStore(t, "--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no")
	one, two := twoNodes(t, "state redis rediss://:{env.STORE_PASSWORD}@"+secure+" {; ca_file "+file+"; }; pin_sessions;"+pair)

	// A lookup may always run out of time on a busy machine, so try until one does not.
	sessions := 0
	one.Eventually("a session to stay with its target", func() bool {
		sessions++
		session := []string{"X-Session-Id", strings.Repeat("private", sessions)}
		stored := len(s.keys("pin"))
		one.Set(script.InTurn(script.Always(script.Error(400, "", "no")), script.Healthy), "a")
		one.Equal("the first request", one.Ask(question{Header: session}).Provider(), "b")
		one.Eventually("the pin", func() bool { return len(s.keys("pin")) > stored })
		return two.Ask(question{Header: session}).Provider() == "b"
	})
	for _, key := range s.keys("pin") {
		one.Lacks(key+s.Get(t.Context(), key).Val(), "private", harness.ClientKey, "key-of")
		one.Equal("it expires", s.TTL(t.Context(), key).Val() > 0, true)
	}
}

func TestNodesOutliveTheStore(t *testing.T) {
	s := startStore(t)
	s.stop()
	one, two := twoNodes(t, s.config()+"pin_sessions;"+pair)
	one.Reply(toldToWait, "a")
	one.Equal("with no store", one.Ask(question{}).Provider(), "b")

	s.start()
	awaitStates(two, `["cooling_down","available"]`)
	one.Eventually("a pin", func() bool { return one.Ask(question{}).Provider() == "b" && len(s.keys("pin")) > 0 })

	for _, key := range append(s.keys("health"), s.keys("pin")...) {
		one.Must(s.Set(t.Context(), key, "garbage", time.Minute).Err())
	}
	one.Equal("with garbage", two.Ask(question{}).Provider(), "b")
	one.Eventually("a complaint", func() bool { return strings.Contains(one.Logged()+two.Logged(), "ignoring an unreadable value") })

	one.Must(s.ClientPause(t.Context(), time.Hour).Err())
	one.Equal("with a store that hangs", one.Ask(question{}).Provider(), "b")
	one.Has(one.Logged(), "state store unavailable", "state store is back")
	one.Lacks(one.Logged(), "w:rd", "w%3Ard")
}
