package build

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/module/check"
	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/handover"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

func (s *Site) loadCombos(ctx caddy.Context) error {
	for _, combo := range s.config.Combos {
		loaded, err := loadStrategy(ctx, combo)
		if err != nil {
			return fmt.Errorf("combo %q: %w", combo.Name, err)
		}
		checks, err := loadChecks(ctx, combo.Or(s.config.Defaults))
		if err != nil {
			return fmt.Errorf("combo %q: %w", combo.Name, err)
		}
		s.strategies, s.checks = append(s.strategies, loaded), append(s.checks, checks)
	}
	return nil
}

func loadChecks(ctx caddy.Context, o config.Options) (checks []check.Check, err error) {
	if o.ChecksRaw == nil {
		return nil, nil
	}
	loaded, err := ctx.LoadModule(&o, "ChecksRaw")
	if err != nil {
		return nil, err
	}
	for _, module := range loaded.([]any) {
		c, ok := module.(check.Check)
		if !ok {
			return nil, fmt.Errorf("module %s does not implement check.Check", caddy.GetModuleID(module))
		}
		checks = append(checks, c)
	}
	return checks, nil
}

// loadStrategy goes by the module's own id, which the config may have spelt with hyphens.
func loadStrategy(ctx caddy.Context, combo config.Combo) (caddy.Module, error) {
	named, err := combo.Strategy()
	var options map[string]json.RawMessage
	if err != nil || combo.StrategyRaw == nil {
		return named, err
	}
	if err := json.Unmarshal(combo.StrategyRaw, &options); err != nil {
		return nil, err
	}
	delete(options, "name")
	raw, _ := json.Marshal(options) // it has just been read
	loaded, err := ctx.LoadModuleByID(caddy.GetModuleID(named), raw)
	module, _ := loaded.(caddy.Module)
	return module, err
}

func (s *Site) buildCombos(m *memory, models *models) (declared []*engine.Combo) {
	// They all exist first, since a combo may name one declared after it.
	combos := make(map[string]*engine.Combo, len(s.config.Combos))
	for _, c := range s.config.Combos {
		combos[c.Name] = newCombo(c, c.Or(s.config.Defaults))
		declared = append(declared, combos[c.Name])
	}
	for i, c := range s.config.Combos {
		// role tells one listing of a target from the combo's others.
		newMember := func(target, role string) *engine.Member {
			member := &engine.Member{
				MaxConcurrent: c.Or(s.config.Defaults).MaxConcurrent,
				Memory:        recall[engine.MemberMemory](m, s.place.id.Sub("member", c.Name, target, role)),
			}
			if name, nested := strings.CutPrefix(target, receipt.RefPrefix); nested {
				member.Target = combos[name]
			} else {
				member.Target = models.named(target)
			}
			return member
		}
		combo, listed := combos[c.Name], make(map[string]int)
		for _, t := range c.Targets {
			listed[t.Target]++
			member := newMember(t.Target, strconv.Itoa(listed[t.Target]))
			member.Share, member.Prompt = *cmp.Or(t.Weight, new(1.0)), t.Prompt
			member.Edits, _ = t.Edits() // the config has been checked
			combo.Members = append(combo.Members, member)
		}

		combo.Strategy, combo.Checks = caddy.GetModuleName(s.strategies[i]), s.checks[i]
		switch module := s.strategies[i].(type) {
		case strategy.Strategy:
			combo.Runner = engine.Failover{Strategy: module}
		case *strategy.Pipeline:
			combo.Runner = engine.Pipeline{}
		case *strategy.Fusion:
			combo.Runner = newFusion(module, combo.Members, newMember)
			combo.PinFor = 0 // the default for all combos would keep a stand-in judging
		}
	}
	return declared
}

var handoverModes = map[string]handover.Mode{"off": handover.Off, "reasoning": handover.Reasoning, "text": handover.Text}

func newCombo(c config.Combo, o config.Options) *engine.Combo {
	combo := &engine.Combo{
		ID:             c.Name,
		MaxAttempts:    o.MaxAttempts,
		Timeout:        time.Duration(o.Timeout),
		NestedTimeout:  time.Duration(c.Timeout),
		Retries:        *o.Retries,
		RetryDelay:     time.Duration(*o.RetryDelay),
		StallTimeout:   time.Duration(o.StallTimeout),
		PinFor:         max(0, time.Duration(o.PinSessions)),
		KeepAlive:      max(0, time.Duration(o.KeepAlive)),
		Handover:       handoverModes[o.Handover],
		NestedHandover: handoverModes[c.Handover],
		HoldAnswer:     o.Hold == "answer" || o.ChecksRaw != nil,
	}
	combo.HedgeStream, combo.HedgeWhole = o.Hedge()
	return combo
}

func newFusion(c *strategy.Fusion, members []*engine.Member, newMember func(target, role string) *engine.Member) engine.Fusion {
	f := engine.Fusion{
		Quorum: cmp.Or(c.Quorum, min(2, len(members))),
		Grace:  time.Duration(*cmp.Or(c.Grace, new(caddy.Duration(8*time.Second)))),
	}
	for _, member := range members { // which brings its edits and its limit
		if f.Judge == nil && member.Name() == c.Judge {
			f.Judge = member
		}
	}
	if f.Judge == nil && c.Judge != "" {
		f.Judge = newMember(c.Judge, "judge")
	}
	return f
}

// checkCombos asks the strategies about their targets. A pattern's are not yet known.
func (s *Site) checkCombos() error {
	for i, c := range s.config.Combos {
		if checker, ok := s.strategies[i].(strategy.Checker); ok && !s.Gateway().Combos.All[i].IsPattern() {
			if err := checker.Check(s.Gateway().Combos.All[i].Targets()); err != nil {
				return fmt.Errorf("combo %q: %w", c.Name, err)
			}
		}
	}
	return nil
}
