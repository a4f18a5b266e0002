package build

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// checkTimeout bounds one health check. It is reverse_proxy's default.
const checkTimeout = 5 * time.Second

// A checker has what a provider's health checks need.
type checker struct {
	uri      *url.URL
	interval time.Duration

	// upstreams are the provider's, in the gateway that was built last.
	upstreams atomic.Pointer[[]*upstream.Upstream]

	// changed has a value if a gateway has been built since the last round, so that a new
	// replica is checked at once.
	changed chan struct{}

	// running has the verdict of each replica whose check is under way, as a key.
	running sync.Map
}

// newChecker returns nil if the provider has no health check.
func newChecker(c config.Provider) *checker {
	if c.HealthURI == "" {
		return nil
	}
	uri, _ := config.ParseHealthURI(c.HealthURI) // The config has been checked.
	return &checker{uri: uri, interval: time.Duration(c.HealthInterval), changed: make(chan struct{}, 1)}
}

// follow has the checks go to those upstreams from now on.
func (c *checker) follow(upstreams []*upstream.Upstream) {
	c.upstreams.Store(&upstreams)
	select {
	case c.changed <- struct{}{}:
	default: // A round is due already.
	}
}

// watchHealth checks a provider's replicas until ctx ends. Each check has its own
// goroutine, so a replica that hangs does not hold up the others.
func (a *App) watchHealth(ctx context.Context, p *provider) {
	c := p.checker
	var checks sync.WaitGroup
	defer checks.Wait()
	tick := time.Tick(c.interval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-c.changed:
		}
		for replica, upstreams := range c.replicas() {
			if _, underWay := c.running.LoadOrStore(replica.Failing, true); underWay {
				continue
			}
			checks.Go(func() {
				defer c.running.Delete(replica.Failing)
				err := c.check(ctx, upstreams)
				if ctx.Err() == nil {
					a.noteHealth(p, replica, err)
				}
			})
		}
	}
}

// replicas returns the replicas to check, each with its upstreams.
func (c *checker) replicas() map[*upstream.Replica][]*upstream.Upstream {
	upstreams := c.upstreams.Load()
	if upstreams == nil { // The provider is global, and there is no site.
		return nil
	}
	replicas := make(map[*upstream.Replica][]*upstream.Upstream)
	for _, u := range *upstreams {
		if !u.Replica.Absent {
			replicas[u.Replica] = append(replicas[u.Replica], u)
		}
	}
	return replicas
}

// check returns why a replica is not healthy, or nil. It asks with the next provider key
// if one is refused, since a revoked key says nothing of the server.
func (c *checker) check(ctx context.Context, upstreams []*upstream.Upstream) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var status int
	for _, u := range upstreams {
		var err error
		status, err = u.CheckHealth(ctx, c.uri)
		if err != nil {
			return err
		}
		if status != http.StatusUnauthorized && status != http.StatusForbidden {
			break
		}
	}
	if status/100 != 2 {
		return fmt.Errorf("it answered %d", status)
	}
	return nil
}

// noteHealth keeps the result of a check, and tells operators if it is news.
func (a *App) noteHealth(p *provider, replica *upstream.Replica, err error) {
	failing := err != nil
	if replica.Failing.Swap(failing) == failing {
		return
	}
	logger := a.logger.With(zap.String("provider", p.config.Name), zap.String("upstream", replica.Name))
	if failing {
		logger.Warn("replica failed its health check", zap.Error(err))
	} else {
		logger.Info("replica passed its health check")
		a.memory.process.slots.Reconsider() // Queued requests may be waiting for it.
	}
	for _, site := range a.sites {
		if slices.Contains(site.providers, p) {
			site.reassess(p)
		}
	}
}

// reassess announces the provider's models that have lost their last replica, or have one again.
func (s *Site) reassess(p *provider) {
	b := s.built.Load()
	for _, model := range b.models {
		if model.Provider.Name == p.config.Name {
			b.gateway.Engine.Reassess(model)
		}
	}
}
