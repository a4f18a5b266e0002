package telemetry

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

const (
	// maxClients bounds the series, since a site's own sign-in may name clients.
	maxClients   = 1000
	otherClients = "(other)"
)

// clients counts spend by client.
type clients struct {
	tokens, cost *prometheus.CounterVec

	mu     sync.Mutex
	byName map[string]clientCounters
}

type clientCounters struct{ input, output, cost prometheus.Counter }

func (c *clients) count(r *receipt.Receipt) {
	if len(r.Attempts) == 0 {
		return
	}
	counters, usage := c.named(r.Client), r.Usage()
	cost, _ := r.Cost()
	counters.input.Add(float64(usage.Input))
	counters.output.Add(float64(usage.Output))
	counters.cost.Add(cost.Dollars())
}

func (c *clients) named(name string) clientCounters {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.byName[name]; !known && len(c.byName) >= maxClients {
		name = otherClients
	}
	counters, known := c.byName[name]
	if !known {
		counters = clientCounters{c.tokens.WithLabelValues(name, "input"), c.tokens.WithLabelValues(name, "output"), c.cost.WithLabelValues(name)}
		c.byName[name] = counters
	}
	return counters
}
