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
	(&world{T: s.t}).eventually("the store", func() bool { return rig.Listens(s.Options().Addr) })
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
	one = newWorld(t)
	two = &world{T: t, Upstream: one.Upstream, providers: one.providers, client: one.client, Config: rig.NewConfig(t.TempDir(), "")}
	for _, w := range []*world{one, two} {
		w.spawn(config, "", "STORE_PASSWORD="+storePassword)
	}
	return one, two
}

func (s *store) config() string {
	return "state redis redis://:{env.STORE_PASSWORD}@" + s.Options().Addr + ";"
}

func (w *world) awaitStates(want string) {
	w.Helper()
	w.eventually("the states "+want, func() bool { return w.admin("/combos", "").get("combos.0.targets.#.state").Raw == want })
}

func TestNodesShareWaitsAndSuspects(t *testing.T) {
	s := startStore(t)
	one, two := twoNodes(t, s.config()+"max_fails 1; cooldown 10m; combo combo a/m b/m c/m")
	one.reply(toldToWait, "a")
	one.reply(down, "b")
	one.ask(chat, false)
	two.awaitStates(`["cooling_down","suspect","available"]`)
	two.ask(chat, false)
	one.equal("order", one.Order(), "abcc")

	one.equal("records", len(s.keys("health")), 2)
	for _, key := range s.keys("health") {
		one.lacks(key+s.Get(t.Context(), key).Val(), "key-of", "127.0.0.1")
		one.equal("it expires", s.TTL(t.Context(), key).Val() > 0, true)
	}

	two.admin("/combos/clear", `{"target":"a/m"}`)
	one.awaitStates(`["available","suspect","available"]`)
	one.Set(script.Healthy, "b")
	one.reply(script.Error(400, "", "no"), "a", "c")
	one.equal("a last resort", two.ask(chat, false).provider(), "b")
	one.awaitStates(`["available","available","available"]`)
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
	one.eventually("a session to stay with its target", func() bool {
		sessions++
		session := []string{"X-Session-Id", strings.Repeat("private", sessions)}
		stored := len(s.keys("pin"))
		one.Set(script.InTurn(script.Always(script.Error(400, "", "no")), script.Healthy), "a")
		one.equal("the first request", one.ask(chat, false, session...).provider(), "b")
		one.eventually("the pin", func() bool { return len(s.keys("pin")) > stored })
		return two.ask(chat, false, session...).provider() == "b"
	})
	for _, key := range s.keys("pin") {
		one.lacks(key+s.Get(t.Context(), key).Val(), "private", clientKey, "key-of")
		one.equal("it expires", s.TTL(t.Context(), key).Val() > 0, true)
	}
}

func TestNodesOutliveTheStore(t *testing.T) {
	s := startStore(t)
	s.stop()
	one, two := twoNodes(t, s.config()+"pin_sessions;"+pair)
	one.reply(toldToWait, "a")
	one.equal("with no store", one.ask(chat, false).provider(), "b")

	s.start()
	two.awaitStates(`["cooling_down","available"]`)
	one.eventually("a pin", func() bool { return one.ask(chat, false).provider() == "b" && len(s.keys("pin")) > 0 })

	for _, key := range append(s.keys("health"), s.keys("pin")...) {
		one.must(s.Set(t.Context(), key, "garbage", time.Minute).Err())
	}
	one.equal("with garbage", two.ask(chat, false).provider(), "b")
	one.eventually("a complaint", func() bool { return strings.Contains(one.Logged()+two.Logged(), "ignoring an unreadable value") })

	one.must(s.ClientPause(t.Context(), time.Hour).Err())
	one.equal("with a store that hangs", one.ask(chat, false).provider(), "b")
	one.has(one.Logged(), "state store unavailable", "state store is back")
	one.lacks(one.Logged(), "w:rd", "w%3Ard")
}
