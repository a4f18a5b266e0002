//go:build unix

package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// workloads returns those whose CPU is compared, in the order in which they are
// printed.
func workloads() []workload {
	all := []workload{small(), smallGemini(), hosted()}
	for _, p := range script.AllProtocols {
		all = append(all, stream(p, 200))
	}
	all = append(all, agent(script.Chat, 400<<10), agent(script.Responses, 400<<10), ruledAgent(script.Chat, 400<<10), paced())
	all = append(all, replicatedAgent(script.Chat, 400<<10))
	all = append(all, keptAgent(400<<10))
	all = append(all, agent(script.Gemini, 400<<10), ruledAgent(script.Gemini, 400<<10))
	for _, from := range script.AllProtocols {
		for _, to := range script.AllProtocols {
			if from != to {
				all = append(all, translated(from, to), translatedAgent(from, to, 400<<10))
			}
		}
	}
	return append(all,
		heldAgent(400<<10),
		afterManyTurns(heldAgent(400<<10)),
		continuedAgent(script.Chat, 400<<10),
		afterManyTurns(continuedAgent(script.Chat, 400<<10)),
		socketAgent(400<<10),
		embeddings(1<<20),
	)
}

// compareCPU prints the gateway's cost of each workload against the proxy's.
func (b *bench) compareCPU() error {
	chosen := slices.DeleteFunc(workloads(), func(w workload) bool { return !b.chosen.MatchString(w.name) })
	if len(chosen) > 0 {
		fmt.Printf("\n%-46s %10s %10s %6s %13s %6s %8s\n",
			"CPU a request", "gateway", "proxy", "ratio", "middle half", "limit", "latency")
	}
	for _, w := range chosen {
		if err := b.compareWorkload(w); err != nil {
			return err
		}
		if *profile == "" {
			continue
		}
		samples, err := b.profile(b.gateway, w, func() error { return nil })
		if err != nil {
			return err
		}
		if err := os.WriteFile(*profile, samples, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// compareWorkload prints one workload's line. Each ratio is of two rounds that ran one
// after the other, so a change in the machine's load affects both sides alike.
func (b *bench) compareWorkload(w workload) error {
	var gatewayCPU, proxyCPU, cpuRatios, latencyRatios []float64
	for round := range *rounds + 1 {
		// The servers take turns to go first.
		order := []*server{b.gateway, b.proxy}
		if round%2 == 1 {
			slices.Reverse(order)
		}
		costs := make(map[*server]cost)
		for _, s := range order {
			c, err := b.round(s, w)
			if err != nil {
				return err
			}
			costs[s] = c
		}
		if round == 0 {
			continue // The first round only warms up.
		}
		gateway, proxy := costs[b.gateway], costs[b.proxy]
		gatewayCPU = append(gatewayCPU, gateway.cpu)
		proxyCPU = append(proxyCPU, proxy.cpu)
		cpuRatios = append(cpuRatios, gateway.cpu/proxy.cpu)
		latencyRatios = append(latencyRatios, gateway.latency/proxy.latency)
	}
	fmt.Printf("%-46s %7.0f µs %7.0f µs %5.2fx %5.2f to %4.2f %6s %7.2fx\n",
		w.name, median(gatewayCPU), median(proxyCPU),
		median(cpuRatios), quantile(cpuRatios, .25), quantile(cpuRatios, .75),
		times(cmp.Or(w.limit, math.NaN())), median(latencyRatios))
	return nil
}

// profile returns a 20-second CPU profile of the server under the workload. It calls
// between after each round.
func (b *bench) profile(s *server, w workload, between func() error) ([]byte, error) {
	var samples []byte
	profiled := make(chan error, 1)
	go func() {
		var err error
		samples, err = s.admin("/debug/pprof/profile?seconds=20")
		profiled <- err
	}()
	for len(profiled) == 0 {
		if _, err := b.round(s, w); err != nil {
			return nil, err
		}
		if err := between(); err != nil {
			return nil, err
		}
	}
	err := <-profiled
	return samples, err
}

// showScaling prints the gateway's cost of ten times the work.
func (b *bench) showScaling() error {
	if !b.chosen.MatchString("scaling") {
		return nil
	}
	fmt.Println("\nScaling: the gateway's CPU for ten times the work")
	for _, pair := range [][2]workload{
		{agent(script.Chat, 4<<20), agent(script.Chat, 40<<20)},
		{stream(script.Chat, 2000), stream(script.Chat, 20000)},
	} {
		var costs [2][]float64
		for range *rounds {
			for i, w := range pair {
				w.clients = 2
				c, err := b.round(b.gateway, w)
				if err != nil {
					return err
				}
				costs[i] = append(costs[i], c.cpu/1000)
			}
		}
		less := median(costs[0])
		more := median(costs[1])
		fmt.Printf("%s: %.1f ms; %s: %.1f ms; %.1fx\n", pair[0].name, less, pair[1].name, more, more/less)
	}
	return nil
}
