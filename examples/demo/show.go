package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/rig"
	"github.com/caddycombo/caddy-combo/integration/script"
)

func ask(caddy rig.Config, p script.Protocol, combo string) (*http.Response, string, error) {
	r, err := http.NewRequest(http.MethodPost, "http://"+caddy.Address+p.Path(), strings.NewReader(p.Request(combo, true, "Hello")))
	if err != nil {
		return nil, "", err
	}
	r.Header.Set("Authorization", "Bearer demo-key")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return nil, "", err
	}
	body, err := io.ReadAll(response.Body)
	return response, string(body), errors.Join(err, response.Body.Close())
}

// showRescue tells of a stream whose first provider fails.
func showRescue(caddy rig.Config, combo, story string) error {
	fmt.Println(story)
	response, body, err := ask(caddy, script.Chat, combo)
	if err != nil {
		return err
	}
	read := script.Chat.Read(true, body)
	fmt.Printf("   The client sees: %s, ", response.Status)
	if read.Thought != "" {
		fmt.Printf("the thought %q, then ", read.Thought)
	}
	fmt.Printf("%q\n", read.Text)
	for _, receipt := range caddy.Entries("receipt") {
		for _, a := range receipt.Get("attempts").Array() {
			if receipt.Get("combo").Str == combo {
				fmt.Printf("     %-13s %s %-12s %3d ms\n", a.Get("model"), a.Get("status"), a.Get("reason"), a.Get("durationMs").Int())
			}
		}
	}
	fmt.Println()
	return nil
}

func showFailure(caddy rig.Config) error {
	fmt.Println("3. The combo \"doomed\" may make two attempts. One provider has no credit, the next is down.")
	response, body, err := ask(caddy, script.Chat, "doomed")
	if err != nil {
		return err
	}
	fmt.Printf("   %s\n", response.Status)
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		if strings.HasPrefix(name, "X-Omniroute-") {
			fmt.Printf("   %s: %s\n", strings.ToLower(name), response.Header.Get(name))
		}
	}
	for key, value := range gjson.Parse(body).ForEach {
		// One line a field, and one an attempt, to fit a screen.
		text := strings.NewReplacer(`"attemptOrder":[`, "\n     \"attemptOrder\":[\n       ", `},{"provider"`, "},\n       {\"provider\"",
			`"terminalReason"`, "\n     \"terminalReason\"", `"recovery":`, "\n     \"recovery\":").Replace(value.Raw)
		fmt.Printf("   %s: %s\n", key.Raw, text)
	}
	return nil
}

// sendTraffic gives the status page something to show, for half an hour.
func sendTraffic(ctx context.Context, caddy rig.Config) {
	for i := range 1200 {
		combo := "smart"
		switch i % 7 {
		case 3:
			combo = "deep"
		case 6:
			combo = "doomed"
		}
		if _, _, err := ask(caddy, script.Protocols[i%len(script.Protocols)], combo); err != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
