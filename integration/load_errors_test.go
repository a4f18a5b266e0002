package integration

import (
	"fmt"
	"strings"
	"testing"
)

func TestMistakeAtLoadNamesItsSite(t *testing.T) {
	w := twoSites(t, sharedG+"client_key everywhere", "client_key {env.NOT_SET}")
	w.Configure("")
	w.Has(fmt.Sprint(w.Reload()), `site "127.0.0.1 `+w.Config.Address, "client_key 1: {env.NOT_SET} is not set")
}

func TestEveryMissingPriceIsReportedOnce(t *testing.T) {
	const combos = "combo one g/x g/m g/y; combo two g/x g/z;"
	for _, budget := range []string{
		"provider g http://UPSTREAM/g/v1 {; model m {; price 1 1; }; }; client_key k {; name ann; budget 1 day; }",
		"provider g http://UPSTREAM/g/v1 {; model m {; price 1 1; }; }; client_key k; all_clients {; budget 1 day; }",
		"provider g http://UPSTREAM/g/v1 {; model m {; price 1 1; }; budget 1 day; }; client_key k",
	} {
		w := twoSites(t, combos+budget, "")
		w.Configure("")
		report := fmt.Sprint(w.Reload())
		for model, want := range map[string]int{"g/x": 1, "g/y": 1, "g/z": 1, "g/m": 0} {
			w.Equal("mentions of "+model, strings.Count(report, model), want)
		}
	}
}
