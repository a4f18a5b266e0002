package integration

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// A nameServer on loopback answers every question for an A record with the same addresses.
type nameServer struct {
	address string
	records atomic.Pointer[[]string]
	broken  atomic.Bool
}

func newNameServer(t *testing.T, records ...string) *nameServer {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	s := &nameServer{address: conn.LocalAddr().String()}
	s.set(records...)
	go func() {
		buffer := make([]byte, 1500)
		for {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(s.answer(buffer[:n]), from)
		}
	}()
	return s
}

func (s *nameServer) set(records ...string) { s.records.Store(&records) }

func (s *nameServer) answer(question []byte) []byte {
	var m dnsmessage.Message
	if err := m.Unpack(question); err != nil {
		return nil
	}
	m.Response, m.Authoritative = true, true
	m.Additionals = nil
	records := *s.records.Load()
	if s.broken.Load() {
		m.RCode = dnsmessage.RCodeServerFailure
		records = nil
	}
	for _, record := range records {
		m.Answers = append(m.Answers, dnsmessage.Resource{
			Header: dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: netip.MustParseAddr(record).As4()},
		})
	}
	packed, _ := m.Pack() // The question has been unpacked, so it packs again.
	return packed
}

// A pod is a model server at one loopback address. It answers with the scripted providers.
type pod struct {
	sick   atomic.Bool
	served atomic.Int64
}

// startPods starts servers at 127.0.0.1, 127.0.0.2 and so on, which all have the same port.
func startPods(t *testing.T, providers http.Handler, count int) (pods []*pod, port string) {
	port = "0"
	for n := range count {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.%d:%s", n+1, port))
		if err != nil {
			t.Skipf("this system has only one loopback address: %v", err)
		}
		_, port, _ = net.SplitHostPort(listener.Addr().String())
		p := new(pod)
		pods = append(pods, p)
		serve := func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RequestURI() != "/health?deep=1" {
				p.served.Add(1)
				providers.ServeHTTP(w, r)
			} else if p.sick.Load() || r.Header.Get("Authorization") != "Bearer good-key" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(serve)}}
		server.Start()
		t.Cleanup(server.Close)
	}
	return pods, port
}

func TestReplicasComeAndGoByDNS(t *testing.T) {
	dns := newNameServer(t, "127.0.0.1")
	w := live.Run(t, "combo combo d/m", "")
	pods, port := startPods(t, w.Upstream, 2)
	config := fmt.Sprintf(`provider fleet http://unused.invalid/a/v1 {
		dynamic a fleet.test. %s {; resolvers %s; refresh 1ms; versions ipv4; }
		key revoked-key; key good-key
		health_uri /health?deep=1; health_interval 20ms
	}; combo combo fleet/m d/m`, port, dns.address)
	states := func() string {
		return w.Admin("/combos", "").Get("combos.0.targets.0.replicas.#.state").Raw
	}
	await := func(want string) { w.Eventually(want, func() bool { return states() == want }) }
	askTwice := func() {
		w.Ask(harness.Question{}).ServedBy("a")
		w.Ask(harness.Question{}).ServedBy("a")
	}
	served := func() []int64 { return []int64{pods[0].served.Load(), pods[1].served.Load()} }

	// The very first request finds the replica.
	w.Load(config)
	w.Ask(harness.Question{}).ServedBy("a")

	dns.set("127.0.0.1", "127.0.0.2")
	await(`["available","available"]`)
	askTwice()
	w.Equal("with two replicas", served(), []int64{2, 1})

	// A replica that fails its check gets nothing, even after a reload while DNS is broken.
	pods[1].sick.Store(true)
	await(`["available","down"]`)
	dns.broken.Store(true)
	w.Load(config + "; combo other d/m")
	w.Eventually("a failed lookup", func() bool { return strings.Contains(w.Logged(), "cannot look up replicas") })
	askTwice()
	w.Equal("with one down", served(), []int64{4, 1})
	second := `{provider="fleet",upstream="127.0.0.2:` + port + `"}`
	w.Has(w.Admin("/metrics", "").Body, "caddy_combos_replica_up"+second+" 0", "caddy_combos_replica_attempts_total"+second+" 1")

	pods[0].sick.Store(true)
	await(`["down","down"]`)
	w.Ask(harness.Question{}).ServedBy("d").Went("d/m")
	w.Eventually("the announcement", func() bool { return len(w.Entries("target unavailable")) == 1 })

	// A service with no pods has no replicas, and leaves no series.
	dns.set()
	dns.broken.Store(false)
	await("")
	w.Equal("why it is passed over", w.Ask(harness.Question{}).ServedBy("d").Receipt().Get("excluded.0.reason").Str, "unhealthy")
	w.Lacks(w.Admin("/metrics", "").Body, "caddy_combos_replica_")

	// A replica that comes back starts afresh.
	pods[1].sick.Store(false)
	dns.set("127.0.0.2")
	await(`["available"]`)
	w.Equal("attempts", w.Admin("/combos", "").Get("combos.0.targets.0.replicas.0.attempts").Num, 0.0)
	askTwice()
	w.Equal("at the end", served(), []int64{4, 3})
}

func TestEachSourceOfAMultiKeepsItsReplicasWhileItFails(t *testing.T) {
	east := newNameServer(t, "127.0.0.1")
	west := newNameServer(t, "127.0.0.2")
	w := live.Run(t, "combo combo d/m", "")
	_, port := startPods(t, w.Upstream, 3)
	w.Load(fmt.Sprintf(`provider fleet http://unused.invalid/a/v1 {
		dynamic multi {
			a east.test. %[1]s {; resolvers %[2]s; refresh 1ms; versions ipv4; }
			a west.test. %[1]s {; resolvers %[3]s; refresh 1ms; versions ipv4; }
		}
	}; combo combo fleet/m d/m`, port, east.address, west.address))
	replicas := func() string { return w.Admin("/combos", "").Get("combos.0.targets.0.replicas.#.upstream").Raw }
	w.Ask(harness.Question{}).ServedBy("a")

	east.broken.Store(true)
	w.Eventually("a failed lookup", func() bool { return strings.Contains(w.Logged(), "cannot look up replicas") })
	west.set("127.0.0.3")
	w.Eventually("the new replica", func() bool { return strings.Contains(replicas(), "127.0.0.3") })
	w.Equal("replicas", replicas(), fmt.Sprintf(`["127.0.0.1:%[1]s","127.0.0.3:%[1]s"]`, port))
}

// twoCheckedPods has two replicas with one slot each, at a port that is to be filled in.
// Its queue outlasts any test.
const twoCheckedPods = `provider fleet http://127.0.0.1:%[1]s/a/v1 http://127.0.0.2:%[1]s/b/v1 {
	key good-key; max_concurrent 1; queue 5 5m; health_uri /health?deep=1; health_interval 20ms
}; combo combo fleet/m`

// awaitFirstTarget waits until a field of the first target's status has that JSON.
func awaitFirstTarget(w *live.Caddy, path, want string) {
	w.Eventually(want, func() bool { return w.Admin("/combos", "").Get("combos.0.targets.0."+path).Raw == want })
}

func TestAQueuedRequestTakesAReplicaThatComesBack(t *testing.T) {
	w := live.Run(t, "combo combo d/m", "")
	pods, port := startPods(t, w.Upstream, 2)
	pods[1].sick.Store(true)
	w.Load(fmt.Sprintf(twoCheckedPods, port))
	awaitFirstTarget(w, "replicas.#.state", `["available","down"]`)

	w.Slow(time.Hour, "a")
	defer w.Start(harness.Question{}).Leave()
	w.Eventually("the first replica to be full", func() bool { return pods[0].served.Load() == 1 })
	queued := w.Start(harness.Question{})
	awaitFirstTarget(w, "queued", "1")

	pods[1].sick.Store(false)
	queued.Wait().ServedBy("b")
}

func TestAQueuedContinuationLeavesAHolderThatGoesDown(t *testing.T) {
	w := live.Run(t, "combo combo d/m", "")
	pods, port := startPods(t, w.Upstream, 2)
	w.Load(fmt.Sprintf(twoCheckedPods, port))
	id := w.Ask(harness.Question{Protocol: script.Responses}).ServedBy("a").Get("id").Str
	continuation := harness.Question{Protocol: script.Responses, Fields: []string{`"previous_response_id":"` + id + `"`}}

	w.Slow(time.Hour, "a")
	running := w.Start(continuation)
	w.Eventually("the holder to be full", func() bool { return pods[0].served.Load() == 2 })
	queued := w.Start(continuation)
	awaitFirstTarget(w, "queued", "1")

	pods[0].sick.Store(true)
	awaitFirstTarget(w, "replicas.#.state", `["down","available"]`)
	running.Leave()
	w.Eventually("the other replica to be asked", func() bool { return pods[1].served.Load() == 1 })
	queued.Wait().ServedBy("b")
}
