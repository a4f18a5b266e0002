package module

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/tidwall/sjson"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/status"
	"github.com/caddycombo/caddy-combo/module/internal/telemetry"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// The defaults that Config documents.
const (
	defaultMaxBody      = 64 << 20
	defaultMaxFails     = 3
	defaultCooldown     = 10 * time.Second
	defaultMaxAttempts  = 30
	defaultRetryDelay   = 500 * time.Millisecond
	defaultStallTimeout = 3 * time.Minute
	defaultHedgeWhole   = 3 * time.Minute
	defaultTimeout      = 10 * time.Minute
	defaultQuorum       = 2
	defaultGrace        = 8 * time.Second

	// DefaultPinTime is how long pin_sessions pins when given no duration.
	DefaultPinTime = engine.DefaultPinTime
)

// Provision implements caddy.Provisioner.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if err := h.Check(); err != nil {
		return err
	}
	h.ctx, h.logger, h.site = ctx, ctx.Logger(), findSite(ctx)
	h.MaxBody = cmp.Or(h.MaxBody, defaultMaxBody)
	h.routes, h.loaded = h.endpoints(), time.Now()
	if h.memory, err = newMemory(); err != nil {
		return err
	}
	h.board = recall[status.Board](h.memory, h.site.id.Sub("board"))

	var known secrets
	if err := h.provisionClients(&known); err != nil {
		return err
	}
	if err := h.provisionProviders(&known); err != nil {
		return err
	}
	if err := h.provisionCombos(); err != nil {
		return err
	}
	h.warnOfUnusedFacts()
	h.engine = engine.Engine{
		Slots:     &h.memory.slots,
		Health:    health.Policy{MaxFails: cmp.Or(h.MaxFails, defaultMaxFails), Cooldown: durationOr(h.Cooldown, defaultCooldown)},
		Redact:    failure.NewRedactor(known.values),
		Sessions:  health.Pins{Table: h.memory.sessions},
		Responses: health.Pins{Table: h.memory.responses},
	}
	if h.engine.Announce, err = telemetry.Announcer(ctx); err != nil {
		return err
	}
	registry := ctx.GetMetricsRegistry()
	if err := h.memory.metrics.Register(registry, func() []status.Combo { return snapshot(handlersOf(registry)) }); err != nil {
		return err
	}
	if err := h.openStore(); err != nil {
		return fmt.Errorf("state redis: %w", err)
	}
	h.enlist()
	return nil
}

// Cleanup implements caddy.CleanerUpper. Requests that are still running keep
// all that they need, so it cuts none.
func (h *Handler) Cleanup() (err error) {
	h.delist()
	if h.store != nil {
		err = h.store.Close()
	}
	for _, p := range h.providers {
		if p.transport != nil {
			err = errors.Join(err, p.transport.Cleanup())
		}
	}
	if h.memory != nil {
		err = errors.Join(err, h.memory.release())
	}
	return err
}

func durationOr(d caddy.Duration, fallback time.Duration) time.Duration {
	return cmp.Or(time.Duration(d), fallback)
}

func (h *Handler) provisionCombos() error {
	// They all exist first, since a combo may name one declared after it.
	h.combos = make(map[string]*engine.Combo, len(h.Combos))
	for _, config := range h.Combos {
		h.combos[config.Name] = h.newCombo(config)
	}
	for _, step := range []func(Combo, *engine.Combo) error{h.provisionMembers, h.provisionStrategy} {
		for _, config := range h.Combos {
			if err := step(config, h.combos[config.Name]); err != nil {
				return fmt.Errorf("combo %q: %w", config.Name, err)
			}
		}
	}
	return nil
}

func (h *Handler) newCombo(config Combo) *engine.Combo {
	shared := h.Defaults
	hedge := cmp.Or(config.HedgeAfter, shared.HedgeAfter)
	return &engine.Combo{
		ID:            config.Name,
		MaxAttempts:   cmp.Or(config.MaxAttempts, shared.MaxAttempts, defaultMaxAttempts),
		Timeout:       durationOr(cmp.Or(config.Timeout, shared.Timeout), defaultTimeout),
		NestedTimeout: time.Duration(config.Timeout),
		Retries:       valueOr(cmp.Or(config.Retries, shared.Retries), 0),
		RetryDelay:    time.Duration(valueOr(cmp.Or(config.RetryDelay, shared.RetryDelay), caddy.Duration(defaultRetryDelay))),
		StallTimeout:  durationOr(cmp.Or(config.StallTimeout, shared.StallTimeout), defaultStallTimeout),
		HedgeStream:   max(0, time.Duration(hedge)),
		HedgeWhole:    max(0, durationOr(hedge, defaultHedgeWhole)),
		PinFor:        max(0, time.Duration(cmp.Or(config.PinSessions, shared.PinSessions))),
	}
}

func (h *Handler) provisionMembers(config Combo, combo *engine.Combo) error {
	listed := make(map[string]int)
	for _, t := range config.Targets {
		edits, err := t.edits()
		if err != nil {
			return err
		}
		listed[t.Target]++
		member := h.newMember(config, t.Target, strconv.Itoa(listed[t.Target]))
		member.Share, member.Edits, member.Prompt = valueOr(t.Weight, 1), edits, t.Prompt
		combo.Members = append(combo.Members, member)
	}
	return nil
}

// newMember makes one listing of a target; role tells it from the combo's others.
func (h *Handler) newMember(config Combo, target, role string) *engine.Member {
	member := &engine.Member{
		MaxConcurrent: cmp.Or(config.MaxConcurrent, h.Defaults.MaxConcurrent),
		Memory:        recall[engine.MemberMemory](h.memory, h.site.id.Sub("member", config.Name, target, role)),
	}
	if name, nested := strings.CutPrefix(target, engine.RefPrefix); nested {
		member.Target = h.combos[name]
	} else {
		provider, id, _ := strings.Cut(target, "/")
		member.Target = h.providers[provider].model(h.memory, id)
	}
	return member
}

func (h *Handler) provisionStrategy(config Combo, combo *engine.Combo) error {
	peeked, err := config.peekStrategy()
	if err != nil {
		return err
	}
	// Under its registered name, which the config may have spelt with hyphens.
	if config.StrategyRaw, err = sjson.SetBytes(config.StrategyRaw, "name", caddy.GetModuleName(peeked)); err != nil {
		return err
	}
	loaded, err := h.ctx.LoadModule(&config, "StrategyRaw")
	if err != nil {
		return err
	}
	combo.Strategy = loaded.(strategy.Strategy)

	if fusion, ok := loaded.(*strategy.Fusion); ok {
		combo.PinFor = 0 // the default for all combos would keep a stand-in judging
		combo.Panel = engine.Panel{
			Quorum: cmp.Or(fusion.Quorum, min(defaultQuorum, len(combo.Members))),
			Grace:  time.Duration(valueOr(fusion.Grace, caddy.Duration(defaultGrace))),
		}
		if fusion.Judge != "" {
			combo.Panel.Judge = h.judge(config, combo, fusion.Judge)
		}
	}
	if checker, ok := loaded.(strategy.Checker); ok {
		return checker.Check(combo.Targets())
	}
	return nil
}

// judge returns the member of that name, with its edits and limit, or a new one.
func (h *Handler) judge(config Combo, combo *engine.Combo, target string) *engine.Member {
	for _, member := range combo.Members {
		if member.Name() == target {
			return member
		}
	}
	return h.newMember(config, target, "judge")
}
