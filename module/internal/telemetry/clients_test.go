package telemetry

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddycombo/caddy-combo/module/internal/price"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/status"
)

func TestMadeUpNamesAddBoundedSeries(t *testing.T) {
	m, registry := NewMetrics(), prometheus.NewRegistry()
	if err := m.Register(registry, func() []status.Combo { return nil }); err != nil {
		t.Fatal(err)
	}
	const names = 3 * maxClients
	for i := range names {
		m.End(&receipt.Receipt{Measured: true, Client: fmt.Sprint("user", i), Attempts: []*receipt.Attempt{
			{Provider: "a", Model: fmt.Sprint("a/m", i), Label: "a/*", Cost: new(price.Dollars(1))},
		}})
	}
	families, err := registry.Gather()
	got := make(map[string]string)
	for _, family := range families {
		sum := 0.0
		for _, series := range family.Metric {
			sum += series.GetCounter().GetValue()
		}
		got[family.GetName()] = fmt.Sprint(len(family.Metric), sum)
	}
	for name, series := range map[string]int{"client_cost_total": maxClients + 1, "cost_total": 1, "attempts_total": 1} {
		if want := fmt.Sprint(series, names); got[prefix+name] != want || err != nil {
			t.Errorf("%s: series and sum are %s, want %s (%v)", name, got[prefix+name], want, err)
		}
	}
}
