package auth

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// An issuer is a cache whose credentials are the number of the fetch.
type issuer struct {
	cache[int32]
	fetches atomic.Int32
	down    atomic.Bool
}

func newIssuer(takes, life time.Duration) *issuer {
	i := new(issuer)
	i.logger = zap.NewNop()
	i.fetch = func(ctx context.Context) (n int32, expiry time.Time, err error) {
		n = i.fetches.Add(1)
		select {
		case <-time.After(takes):
		case <-ctx.Done():
			return 0, expiry, ctx.Err()
		}
		if i.down.Load() {
			return 0, expiry, errors.New("down")
		}
		if life != 0 {
			expiry = time.Now().Add(life)
		}
		return n, expiry, nil
	}
	return i
}

// ask returns what a request gets, and how long it waits.
func (i *issuer) ask(ctx context.Context) string {
	began := time.Now()
	n, err := i.get(ctx)
	return fmt.Sprint(n, err, time.Since(began))
}

func TestRenewalMakesNobodyWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(time.Second, time.Hour)
		equal(t, "the first", i.ask(t.Context()), "1 <nil> 1s")
		time.Sleep(29 * time.Minute)
		equal(t, "early in its life", i.ask(t.Context()), "1 <nil> 0s")
		time.Sleep(2 * time.Minute)
		equal(t, "past half", i.ask(t.Context()), "1 <nil> 0s")
		time.Sleep(2 * time.Second)
		equal(t, "renewed", i.ask(t.Context()), "2 <nil> 0s")
		time.Sleep(time.Hour - 10*time.Second)
		equal(t, "about to expire", i.ask(t.Context()), "3 <nil> 1s")
	})
}

func TestAFetchOutlivesItsFirstRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(5*time.Second, time.Hour)
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, "the first", i.ask(brief), "0 context deadline exceeded 1s")
		var others sync.WaitGroup
		for range 100 {
			others.Go(func() { equal(t, "another", i.ask(t.Context()), "1 <nil> 4s") })
		}
		others.Wait()
	})
}

func TestAFetchIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(time.Hour, time.Hour)
		equal(t, "the first", i.ask(t.Context()), "0 context deadline exceeded 15s")
		equal(t, "the next", i.ask(t.Context()), "0 context deadline exceeded 0s")
	})
}

func TestAnOutageIsNotHammered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(0, 10*time.Minute)
		i.ask(t.Context())
		i.down.Store(true)
		for range 5690 {
			time.Sleep(100 * time.Millisecond)
			equal(t, "while it is valid", i.ask(t.Context()), "1 <nil> 0s")
			synctest.Wait()
		}
		equal(t, "fetches: one, five pauses to 16s, then every 30s", i.fetches.Load(), 14)
		time.Sleep(time.Second)
		equal(t, "once it is not", i.ask(t.Context()), "0 down 0s")
		i.down.Store(false)
		time.Sleep(maxPause)
		equal(t, "after the outage", i.ask(t.Context()), "15 <nil> 0s")
	})
}

func TestOddLives(t *testing.T) {
	for life, kept := range map[time.Duration]time.Duration{0: 4 * time.Minute, -time.Hour: time.Second / 2, 4 * time.Second: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			i := newIssuer(0, life)
			equal(t, "the first", i.ask(t.Context()), "1 <nil> 0s")
			time.Sleep(kept)
			equal(t, "soon after", i.ask(t.Context()), "1 <nil> 0s")
			synctest.Wait()
			equal(t, "fetches", i.fetches.Load(), 1)
			time.Sleep(assumedLife)
			equal(t, "much later", i.ask(t.Context()), "2 <nil> 0s")
		})
	}
}
