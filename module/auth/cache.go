package auth

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	fetchTimeout = 15 * time.Second

	// Between fetches there is a pause, which doubles with each failure.
	minPause = time.Second
	maxPause = 30 * time.Second

	// assumedLife is for credentials that name no expiry.
	assumedLife = 10 * time.Minute
)

// A cache holds credentials that expire. The libraries have their own, but each
// makes requests wait while valid ones are renewed, or fetches once for every
// request during an outage.
type cache[T any] struct {
	// fetch is never called twice at once. Its error must hold no secret.
	fetch  func(context.Context) (credentials T, expiry time.Time, err error)
	logger *zap.Logger

	mu          sync.Mutex
	credentials T
	usableUntil time.Time
	nextFetch   time.Time
	fetching    chan struct{} // closed when the fetch ends; nil if there is none
	err         error         // of the last fetch
	pause       time.Duration
}

// get waits only if there are no usable credentials, and some are on their way.
func (c *cache[T]) get(ctx context.Context) (none T, err error) {
	c.mu.Lock()
	now := time.Now()
	if c.fetching == nil && !now.Before(c.nextFetch) {
		c.fetching = make(chan struct{})
		go c.renew()
	}
	usable := now.Before(c.usableUntil)
	if fetching := c.fetching; fetching != nil && !usable {
		c.mu.Unlock()
		select {
		case <-fetching:
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
		c.mu.Lock()
	}
	defer c.mu.Unlock()
	if !usable && c.err != nil {
		return none, c.err
	}
	return c.credentials, nil
}

// renew belongs to no request, nor to the config, whose requests outlive it.
func (c *cache[T]) renew() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	credentials, expiry, err := c.fetch(ctx)
	if err != nil {
		c.logger.Warn("getting credentials failed", zap.Error(err))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.fetching)
	c.fetching, c.err = nil, err
	now := time.Now().Round(0) // by the wall clock, which goes on while a machine sleeps
	if err != nil {
		c.pause = min(max(2*c.pause, minPause), maxPause)
		c.nextFetch = now.Add(c.pause)
		return
	}
	life := assumedLife
	if !expiry.IsZero() {
		life = max(expiry.Sub(now), 2*minPause) // if it looks expired, our clock may be what is wrong
	}
	inTransit := min(life/10, 30*time.Second)
	c.credentials, c.pause = credentials, 0
	c.nextFetch, c.usableUntil = now.Add(life/2), now.Add(life-inTransit)
}
