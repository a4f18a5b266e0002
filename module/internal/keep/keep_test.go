package keep

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

var alice, bob = health.NewID("alice"), health.NewID("bob")

// A node is a keeper with a file, which a test can restart.
type node struct {
	*testing.T
	*Keeper
	path   string
	limits Limits
}

// withNode runs a test under synctest, with a node that keeps that much for an hour.
func withNode(t *testing.T, size int64, test func(n *node)) {
	path := filepath.Join(t.TempDir(), "combos", "responses.db")
	synctest.Test(t, func(t *testing.T) {
		n := &node{T: t, path: path, limits: Limits{Size: size, Life: time.Hour}}
		n.start()
		defer n.stop()
		test(n)
	})
}

func (n *node) start() {
	n.Keeper = &Keeper{Store: NewStore(n.path), Life: n.limits.Life}
	n.Store.Start(n.limits, zap.NewNop())
	synctest.Wait()
}

func (n *node) stop() { _ = n.Store.Destruct() }

func (n *node) restart() {
	n.stop()
	n.start()
}

func anyRoom(int) bool { return true }

// listOf returns a JSON array of those strings.
func listOf(words ...string) rawjson.Value {
	return rawjson.Value(`["` + strings.Join(words, `","`) + `"]`)
}

// say keeps a response of that id, which continues the one named previous unless that is empty.
func (n *node) say(owner health.ID, previous, id string, input ...string) {
	n.Helper()
	var draft *Draft
	if previous == "" {
		draft = n.Begin(n.Context(), owner, listOf(input...))
	} else if kept := n.Response(n.Context(), owner, previous); kept != nil {
		n.Renew(n.Context(), kept)
		draft = n.Follow(kept, listOf(input...))
	} else {
		n.Fatalf("%s is not kept", previous)
	}
	n.Keep(n.Context(), draft, Answer{
		IDs:      []string{id},
		Response: rawjson.Value(`{"id":"` + id + `"}`),
		Items:    map[string]rawjson.Value{"item-" + id: listOf("answer-" + id)},
	})
}

// history returns the input that led to a response, or "" if it cannot be had.
func (n *node) history(owner health.ID, id string) rawjson.Value {
	kept := n.Response(n.Context(), owner, id)
	if kept == nil {
		return ""
	}
	history, err := n.History(n.Context(), kept, anyRoom)
	if err != nil {
		return ""
	}
	return rawjson.ValueOf(protocol.JoinLists(history.Lists...))
}

// has checks a response's history. With no words, the response must be gone.
func (n *node) has(owner health.ID, id string, words ...string) {
	n.Helper()
	var want rawjson.Value
	if len(words) > 0 {
		want = listOf(words...)
	}
	if got := n.history(owner, id); got != want {
		n.Errorf("the history of %s is %.80q, want %.80q", id, got, want)
	}
}

func (n *node) size() int64 {
	n.Store.mu.Lock()
	defer n.Store.mu.Unlock()
	return n.Store.index.size
}

func (n *node) file() []byte {
	data, err := os.ReadFile(n.path)
	if err != nil {
		n.Fatal(err)
	}
	return data
}

func TestConversationIsItsClientsAndUnreadableInTheFile(t *testing.T) {
	withNode(t, 1<<20, func(n *node) {
		n.say(alice, "", "resp-one", "first-question")
		n.say(alice, "resp-one", "resp-two", "second-question")
		n.say(alice, "resp-one", "resp-fork", "other-question")
		time.Sleep(time.Second)
		if len(n.file()) == 0 || len(n.Store.changed) > 0 {
			n.Error("the file lags by more than a second")
		}
		n.restart()

		n.has(alice, "resp-two", "first-question", "second-question")
		n.has(alice, "resp-fork", "first-question", "other-question")
		n.has(bob, "resp-two")
		for owner, want := range map[health.ID]int{alice: 1, bob: 0} {
			if items, _ := n.Items(n.Context(), owner, []string{"item-resp-one", "resp-one"}, anyRoom); len(items) != want {
				n.Errorf("found %d items, want %d", len(items), want)
			}
		}
		for _, secret := range []string{"question", "answer-", "resp-", string(alice[:])} {
			if bytes.Contains(n.file(), []byte(secret)) {
				n.Errorf("the file has %q", secret)
			}
		}
	})
}

func TestContinuingRenewsAllOfAConversation(t *testing.T) {
	withNode(t, 1<<20, func(n *node) {
		n.say(alice, "", "root", "a")
		n.say(alice, "root", "fork", "f")
		n.say(alice, "", "cited", "c")
		time.Sleep(50 * time.Minute)
		n.say(alice, "root", "tip", "b")
		_, _ = n.Items(n.Context(), alice, []string{"item-cited"}, anyRoom)
		n.restart()

		time.Sleep(50 * time.Minute)
		n.has(alice, "root", "a")
		n.has(alice, "tip", "a", "b")
		n.has(alice, "cited", "c")
		n.has(alice, "fork")

		time.Sleep(15 * time.Minute)
		n.has(alice, "tip")
		n.restart()
		if n.size() != 0 {
			n.Errorf("%d bytes have outlived their time", n.size())
		}
	})
}

func TestLowerLimitsApplyToWhatIsKept(t *testing.T) {
	withNode(t, 1<<20, func(n *node) {
		n.say(alice, "", "old", "a")
		time.Sleep(20 * time.Minute)
		n.say(alice, "", "new", "b")
		n.Store.Start(Limits{Size: 1 << 20, Life: 10 * time.Minute}, zap.NewNop())
		n.has(alice, "old")
		n.has(alice, "new", "b")

		n.Store.Start(Limits{}, zap.NewNop())
		n.restart()
		n.has(alice, "new")
	})
}

func TestTheClientThatHoldsMostLosesItsStalestConversation(t *testing.T) {
	withNode(t, 100_000, func(n *node) {
		long := strings.Repeat("x", 20_000)
		n.say(bob, "", "bobs", "hello")
		n.say(alice, "", "first", "1"+long)
		n.say(alice, "", "second", "2"+long)
		n.say(alice, "second", "second-more", "more")
		n.say(alice, "first", "first-more", "more")
		n.restart()
		n.say(alice, "", "third", "3"+long)
		n.say(alice, "", "fourth", "4"+long)
		n.say(alice, "", "fifth", "5"+long)
		n.has(alice, "second")
		n.has(alice, "second-more")
		n.has(alice, "first-more", "1"+long, "more")

		n.say(alice, "", "too-large", strings.Repeat(long, 6))
		n.has(alice, "too-large")
		n.has(alice, "third", "3"+long)

		for i := range 200 {
			n.say(alice, "", fmt.Sprint("flood-", i), "hello")
		}
		n.has(bob, "bobs", "hello")
		if n.size() > 100_000 {
			n.Errorf("%d bytes are kept", n.size())
		}
	})
}

// A turn of 1 KB is counted for less than 3 KB, and takes no more than that in the file
// beside what bbolt allocates ahead.
func TestAThousandTurnsTakeSpaceInProportion(t *testing.T) {
	const turns = 1000
	for _, resends := range []bool{false, true} {
		withNode(t, 1<<30, func(n *node) {
			var all []string
			previous := ""
			for i := range turns {
				id, question := fmt.Sprint("resp-", i), fmt.Sprintf("%01000d", i)
				all = append(all, question)
				if resends {
					n.say(alice, "", id, all...)
				} else {
					n.say(alice, previous, id, question)
				}
				previous = id
				time.Sleep(10 * time.Millisecond)
			}
			n.restart()
			n.has(alice, previous, all...)
			if n.size() > turns*3000 || len(n.file()) > 4<<20 {
				n.Errorf("resends %v: %d bytes are counted, and the file has %d", resends, n.size(), len(n.file()))
			}
		})
	}
}

func TestDeletingLeavesOtherResponsesWhole(t *testing.T) {
	withNode(t, 1<<20, func(n *node) {
		n.say(alice, "", "one", "a")
		n.say(alice, "one", "continued", "b")
		n.say(alice, "", "resent", "a", "c")
		time.Sleep(time.Second)
		if err := n.Delete(n.Context(), n.Response(n.Context(), alice, "one")); err != nil {
			n.Fatal(err)
		}
		for range 2 {
			n.has(alice, "one")
			n.has(alice, "continued", "a", "b")
			n.has(alice, "resent", "a", "c")
			if items, _ := n.Items(n.Context(), alice, []string{"item-one"}, anyRoom); len(items) > 0 {
				n.Error("the item of a deleted response is kept")
			}
			n.restart()
		}
	})
}

func TestARepeatedIDMeansTheLatestResponse(t *testing.T) {
	withNode(t, 1<<20, func(n *node) {
		n.say(alice, "", "same", "a")
		n.say(alice, "same", "same", "b")
		n.say(alice, "same", "same", "c")
		n.restart()
		n.has(alice, "same", "a", "b", "c")
	})
}

func TestDamageNeverGivesAWrongHistory(t *testing.T) {
	withNode(t, 1<<20, func(n *node) {
		var all []string
		previous := ""
		for i := range 20 {
			all = append(all, fmt.Sprintf("%0500d", i))
			n.say(alice, previous, fmt.Sprint(i), all[i])
			previous = fmt.Sprint(i)
		}
		n.restart()
		sound := n.file()

		random := rand.New(rand.NewPCG(1, 2))
		for round := range 60 {
			n.stop()
			damaged := bytes.Clone(sound)
			at := random.IntN(40 << 10)
			switch round % 3 {
			case 0:
				damaged = damaged[:at]
			case 1:
				damaged[at] ^= 1 << random.IntN(8)
			case 2:
				copy(damaged[at&^4095:], bytes.Repeat([]byte{byte(round)}, 64))
			}
			_ = os.Remove(n.path) // A file that bbolt panicked on may still be locked.
			if err := os.WriteFile(n.path, damaged, 0o600); err != nil {
				n.Fatal(err)
			}
			n.start()
			if got := n.history(alice, previous); got != "" && got != listOf(all...) {
				n.Fatalf("round %d gave a wrong history", round)
			}
			n.say(bob, "", "after", "x")
			n.restart()
			n.has(bob, "after", "x")
		}
	})
}

func TestAFileThatIsOverwrittenOrRemovedIsReplaced(t *testing.T) {
	for name, harm := range map[string]func(path string) error{
		"overwritten": func(path string) error { return os.WriteFile(path, []byte("nonsense"), 0o600) },
		"removed":     os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			withNode(t, 1<<20, func(n *node) {
				n.say(alice, "", "before", "a")
				time.Sleep(time.Second)
				synctest.Wait()
				if err := harm(n.path); err != nil {
					n.Fatal(err)
				}
				if got := n.history(alice, "before"); got != "" && got != listOf("a") {
					n.Errorf("the history is %q", got)
				}
				n.say(alice, "", "after", "b")
				n.restart()
				n.has(alice, "after", "b")
			})
		})
	}
}

func TestMemoryServesUntilTheFileCanBeWritten(t *testing.T) {
	withNode(t, 1<<30, func(n *node) {
		if err := os.WriteFile(filepath.Dir(n.path), nil, 0o600); err != nil { // Its directory cannot be made now.
			n.Fatal(err)
		}
		n.say(bob, "", "one", "a")
		time.Sleep(time.Second)
		n.say(bob, "one", "two", "b")
		large := strings.Repeat("x", 8<<20)
		for i := range 10 {
			n.say(alice, "", fmt.Sprint(i), large)
		}
		n.has(bob, "two", "a", "b")
		if n.size() > maxUnsaved {
			n.Errorf("%d bytes are in memory", n.size())
		}
		n.Store.Start(Limits{Size: 1 << 20, Life: time.Hour}, zap.NewNop()) // This spares the test's disk.

		_ = os.Remove(filepath.Dir(n.path))
		time.Sleep(2 * retryAfter)
		n.restart()
		n.has(bob, "two", "a", "b")
	})
}

func FuzzTurn(f *testing.F) {
	f.Add(newDraft(alice, "before", []string{"1"}).turn.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if decoded, err := decodeTurn(data); err == nil && !bytes.Equal(decoded.encode(), data) {
			t.Error("it is written in another way than it was read")
		}
	})
}
