package module

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

const defaultMaxDepth = 3

func (c *Config) checkCombo(i int) error {
	combo := c.Combos[i]
	switch {
	case combo.Name == "":
		return errors.New("it needs a name")
	case c.combo(combo.Name) != i:
		return errors.New("duplicate name")
	case len(combo.Targets) == 0:
		return errors.New("it has no targets")
	}
	s, err := combo.peekStrategy()
	if err == nil {
		err = c.checkStrategy(combo, s)
	}
	if err != nil {
		return &Mistake{"strategy", err}
	}
	for j, t := range combo.Targets {
		if err := at("targets", j, fmt.Sprintf("target %q", t.Target), c.checkTarget(t, s)); err != nil {
			return err
		}
	}
	return combo.check()
}

// peekStrategy returns the combo's strategy, configured but not provisioned.
func (c Combo) peekStrategy() (caddy.Module, error) {
	if c.StrategyRaw == nil {
		return new(strategy.Priority), nil
	}
	var named struct{ Name string }
	if err := json.Unmarshal(c.StrategyRaw, &named); err != nil {
		return nil, err
	}
	s, err := NewStrategy(named.Name)
	if err != nil {
		return nil, err
	}
	return s, json.Unmarshal(c.StrategyRaw, s)
}

// NewStrategy returns an empty strategy module of that name, in which a hyphen
// may stand for an underscore.
func NewStrategy(name string) (caddy.Module, error) {
	var names []string
	for _, info := range caddy.GetModules(strategy.Namespace) {
		if known := info.ID.Name(); known != name && known != strings.ReplaceAll(name, "-", "_") {
			names = append(names, known)
			continue
		}
		s := info.New()
		if _, ok := s.(strategy.Strategy); !ok {
			return nil, fmt.Errorf("module %s does not implement strategy.Strategy", info.ID)
		}
		return s, nil
	}
	return nil, fmt.Errorf("unknown strategy %q; there are %s", name, strings.Join(names, ", "))
}

func doesNothing(option string, s caddy.Module) error {
	return fmt.Errorf("%s does nothing for strategy %s", option, caddy.GetModuleName(s))
}

func (c *Config) checkStrategy(combo Combo, s caddy.Module) error {
	fusion, isFusion := s.(*strategy.Fusion)
	_, isPipeline := s.(*strategy.Pipeline)
	switch {
	case (isFusion || isPipeline) && combo.PinSessions > 0:
		return doesNothing("pin_sessions", s)
	case isPipeline && combo.HedgeAfter > 0:
		return doesNothing("hedge_after", s)
	case isFusion && fusion.Quorum > len(combo.Targets):
		return fmt.Errorf("quorum %d is more than the panel's %d members", fusion.Quorum, len(combo.Targets))
	case isFusion && fusion.Judge != "":
		if err := c.checkReference(fusion.Judge); err != nil {
			return fmt.Errorf("judge %q: %w", fusion.Judge, err)
		}
	}
	return nil
}

func (c *Config) checkTarget(t Target, s caddy.Module) error {
	_, weighs := s.(strategy.Weigher)
	_, isPipeline := s.(*strategy.Pipeline)
	switch {
	case t.Weight != nil && !weighs:
		return doesNothing("weight", s)
	case t.Weight != nil && *t.Weight < 0:
		return errors.New("weight must not be negative")
	case t.Prompt != "" && !isPipeline:
		return fmt.Errorf("%w: it is for the steps of a pipeline", doesNothing("prompt", s))
	}
	if _, err := t.edits(); err != nil {
		return err
	}
	return c.checkReference(t.Target)
}

func (c *Config) checkReference(target string) error {
	if name, ok := strings.CutPrefix(target, engine.RefPrefix); ok {
		if c.combo(name) < 0 {
			return fmt.Errorf("unknown combo %q", name)
		}
		return nil
	}
	provider, model, _ := strings.Cut(target, "/")
	if provider == "" || model == "" {
		return errors.New("a target is provider/model or combo:NAME")
	}
	if c.provider(provider) < 0 {
		return fmt.Errorf("unknown provider %q", provider)
	}
	return nil
}

// edits returns the removals, then the settings with each path before those
// below it.
func (t Target) edits() ([]rawjson.Edit, error) {
	var edits []rawjson.Edit
	for i, path := range slices.Concat(t.Unset, slices.Sorted(maps.Keys(t.Set))) {
		verb, value := "unset", []byte(nil)
		if i >= len(t.Unset) {
			verb, value = "set", t.Set[path]
		}
		edit, err := rawjson.NewEdit(path, value)
		if err == nil && (strings.EqualFold(edit.Key, "model") || edit.Key == "stream") {
			err = errors.New("the target decides the model, and the client whether to stream")
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", verb, path, err)
		}
		edits = append(edits, edit)
	}
	return edits, nil
}

func (o Options) check() error {
	return notNegative(map[string]int64{
		"max_attempts": int64(o.MaxAttempts), "retries": int64(valueOr(o.Retries, 0)),
		"retry_delay": int64(valueOr(o.RetryDelay, 0)), "stall_timeout": int64(o.StallTimeout),
		"timeout": int64(o.Timeout), "max_concurrent": int64(o.MaxConcurrent),
	})
}

func valueOr[T any](optional *T, fallback T) T {
	if optional == nil {
		return fallback
	}
	return *optional
}

// nested returns the names of the combos that a combo enters, its judge included.
func (c Combo) nested() (names []string) {
	targets := []string{}
	for _, t := range c.Targets {
		targets = append(targets, t.Target)
	}
	if s, _ := c.peekStrategy(); s != nil {
		if fusion, ok := s.(*strategy.Fusion); ok {
			targets = append(targets, fusion.Judge)
		}
	}
	for _, target := range targets {
		if name, ok := strings.CutPrefix(target, engine.RefPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// checkNesting refuses cycles, then nests that are too deep.
//
//nolint:staticcheck // users search for these two messages as they are spelt
func (c *Config) checkNesting() error {
	deepest := make(map[string][]string) // the longest path down from each combo
	var descend func(path []string) error
	descend = func(path []string) error {
		name := path[len(path)-1]
		if slices.Index(path, name) < len(path)-1 {
			return fmt.Errorf("Circular combo reference detected: %s", strings.Join(path, " -> "))
		}
		if deepest[name] != nil {
			return nil
		}
		var below []string
		for _, inner := range c.Combos[c.combo(name)].nested() {
			if err := descend(append(slices.Clip(path), inner)); err != nil {
				return err
			}
			if len(deepest[inner]) > len(below) {
				below = deepest[inner]
			}
		}
		deepest[name] = append([]string{name}, below...)
		return nil
	}
	for i, combo := range c.Combos {
		if err := descend([]string{combo.Name}); err != nil {
			return &Mistake{fmt.Sprintf("combos/%d", i), err}
		}
	}
	for i, combo := range c.Combos {
		if path, most := deepest[combo.Name], cmp.Or(c.MaxDepth, defaultMaxDepth); len(path) > most {
			return &Mistake{fmt.Sprintf("combos/%d", i),
				fmt.Errorf("Max combo nesting depth exceeded: %s (max_depth is %d)", strings.Join(path, " -> "), most)}
		}
	}
	return nil
}
