package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

func (c *checker) checkCombo(i int) error {
	combo := c.Combos[i]
	var found mistakes.List
	switch {
	case combo.Name == "":
		found.Addf("it needs a name")
	case repeats(i, c.combos[combo.Name], len(c.Global().Combos)):
		found.Addf("duplicate name")
	case strings.Contains(strings.TrimSuffix(combo.Name, "*"), "*"):
		found.Addf("a * can stand only at the end of its name")
	}
	found.Add(checkNoPlaceholder(combo.Name))
	if len(combo.Targets) == 0 {
		found.Addf("it has no targets")
	}

	s, strategyErr := combo.Strategy()
	found.Add(at("strategy", strategyErr))
	if strategyErr == nil {
		found.Add(c.checkStrategy(combo, s))
	}
	for j, t := range combo.Targets {
		var inTarget mistakes.List
		inTarget.Add(c.checkReference(combo, t.Target))
		if strategyErr == nil {
			inTarget.Add(t.checkFor(s))
		}
		_, err := t.Edits()
		inTarget.Add(err)
		found.Add(within(fmt.Sprintf("targets/%d", j), fmt.Sprintf("target %q", t.Target), inTarget.Err()))
	}

	options := combo.Options
	if options.Hold == "output" {
		// The checks that are given for all combos conflict with this too.
		options.ChecksRaw = combo.Or(c.Defaults).ChecksRaw
	}
	found.Add(options.check())
	return found.Err()
}

// Strategy returns the combo's strategy, configured but not provisioned.
func (c Combo) Strategy() (caddy.Module, error) {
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

// references returns all that a combo may send a request to: its targets, and
// its judge if it has one.
func (c Combo) references() []string {
	var targets []string
	for _, t := range c.Targets {
		targets = append(targets, t.Target)
	}
	s, _ := c.Strategy() // checkCombo reports a strategy that cannot be read.
	if fusion, ok := s.(*strategy.Fusion); ok && fusion.Judge != "" {
		targets = append(targets, fusion.Judge)
	}
	return targets
}

// doesNothing refuses an option that the combo's strategy would ignore.
func doesNothing(option string, s caddy.Module) error {
	return errorAt(option, "%s does nothing for strategy %s", option, caddy.GetModuleName(s))
}

func (c *checker) checkStrategy(combo Combo, s caddy.Module) error {
	fusion, isFusion := s.(*strategy.Fusion)
	_, isPipeline := s.(*strategy.Pipeline)
	var found mistakes.List
	if (isFusion || isPipeline) && combo.PinSessions > 0 {
		found.Add(doesNothing("pin_sessions", s))
	}
	if isPipeline && combo.HedgeAfter > 0 {
		found.Add(doesNothing("hedge_after", s))
	}
	if isFusion && fusion.Quorum > len(combo.Targets) {
		found.Add(errorAt("strategy", "quorum %d is more than the panel's %d members", fusion.Quorum, len(combo.Targets)))
	}
	if isFusion && fusion.Judge != "" {
		found.Add(within("strategy", fmt.Sprintf("judge %q", fusion.Judge), c.checkReference(combo, fusion.Judge)))
	}
	return found.Err()
}

// checkFor checks those of a target's options that only some strategies take.
func (t Target) checkFor(s caddy.Module) error {
	_, weighs := s.(strategy.Weigher)
	_, isPipeline := s.(*strategy.Pipeline)
	var found mistakes.List
	switch {
	case t.Weight != nil && !weighs:
		found.Add(doesNothing("weight", s))
	case t.Weight != nil && *t.Weight < 0:
		found.Add(errorAt("weight", "weight must not be negative"))
	}
	if t.Prompt != "" && !isPipeline {
		found.Addf("%w: it is for the steps of a pipeline", doesNothing("prompt", s))
	}
	return found.Err()
}

// checkReference checks that a target or a judge names something that exists.
func (c *checker) checkReference(combo Combo, target string) error {
	if err := checkNoPlaceholder(target); err != nil {
		return err
	}
	if strings.Contains(target, "*") && !strings.HasSuffix(combo.Name, "*") {
		return errors.New("a * stands for the text that the combo's name matched, and this name has no *")
	}
	if name, ok := strings.CutPrefix(target, receipt.RefPrefix); ok {
		if _, known := c.combos[name]; !known && !c.partial {
			return fmt.Errorf("unknown combo %q", name)
		}
		return nil
	}
	provider, model, _ := strings.Cut(target, "/")
	if provider == "" || model == "" {
		return errors.New("a target is provider/model or combo:NAME")
	}
	if _, known := c.providers[provider]; !known && !c.partial {
		return fmt.Errorf("unknown provider %q", provider)
	}
	return nil
}

// checkFactsAreUsed refuses facts about a model that no target can be, since its
// id is likely a typo.
func (c *checker) checkFactsAreUsed(p Provider) error {
	var found mistakes.List
	for _, id := range slices.Sorted(maps.Keys(p.Models)) {
		if c.used[p.Name+"/"+id] {
			continue
		}
		matched := slices.ContainsFunc(c.patterns[p.Name], func(pattern string) bool { return Covers(pattern, id) })
		if !matched || strings.Contains(id, "*") {
			found.Add(errorAt("models/"+id, "model %q: no target can use it, so its facts would do nothing", id))
		}
	}
	return found.Err()
}

// Covers reports whether a target's model, in which each * stands for the same
// text, can be that id.
func Covers(model, id string) bool {
	stars := strings.Count(model, "*")
	if stars == 0 || len(id) < len(model) {
		return model == id
	}

	// The stars share equally what the fixed text leaves of the id.
	fixed := len(model) - stars
	length := (len(id) - fixed) / stars
	start := strings.IndexByte(model, '*')
	return strings.ReplaceAll(model, "*", id[start:start+length]) == id
}

// Edits returns the target's changes to a body in the order in which they apply.
// Removals come first. A path is set before the paths below it.
func (t Target) Edits() ([]rawjson.Edit, error) {
	var edits []rawjson.Edit
	var found mistakes.List
	for _, path := range t.Unset {
		edit, err := newEdit(path, nil)
		found.Add(within("unset", "unset "+path, err))
		edits = append(edits, edit)
	}
	for _, path := range slices.Sorted(maps.Keys(t.Set)) {
		edit, err := newEdit(path, t.Set[path])
		found.Add(within("set/"+path, "set "+path, err))
		edits = append(edits, edit)
	}
	return edits, found.Err()
}

// newEdit returns an edit that sets a path, or removes it if the value is nil.
func newEdit(path string, value []byte) (rawjson.Edit, error) {
	edit, err := rawjson.NewEdit(path, value)
	if err != nil {
		return edit, err
	}
	if strings.EqualFold(edit.Key, "model") || edit.Key == "stream" {
		return edit, errors.New("the target decides the model, and the client whether to stream")
	}
	return edit, nil
}

func (o Options) check() error {
	var found mistakes.List
	if !slices.Contains([]string{"", "off", "reasoning", "text"}, o.Handover) {
		found.Add(errorAt("handover", "handover takes off, reasoning or text, not %q", o.Handover))
	}
	if !slices.Contains([]string{"", "output", "answer"}, o.Hold) {
		found.Add(errorAt("hold", "hold takes output or answer, not %q", o.Hold))
	}
	if o.Hold == "output" && o.ChecksRaw != nil {
		found.Add(errorAt("hold", "a check needs the whole answer, so it cannot go with hold output"))
	}
	amounts := map[string]int64{
		"max_attempts":   int64(o.MaxAttempts),
		"stall_timeout":  int64(o.StallTimeout),
		"timeout":        int64(o.Timeout),
		"max_concurrent": int64(o.MaxConcurrent),
	}
	if o.Retries != nil {
		amounts["retries"] = int64(*o.Retries)
	}
	if o.RetryDelay != nil {
		amounts["retry_delay"] = int64(*o.RetryDelay)
	}
	found.Add(notNegative(amounts))
	return found.Err()
}
