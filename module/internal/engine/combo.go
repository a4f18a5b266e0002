package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
	"github.com/caddycombo/caddy-combo/module/strategy"
)

// RefPrefix makes a combo's name a target's.
const RefPrefix = "combo:"

// A Combo is a set of targets and the way to use them.
type Combo struct {
	ID      string // the name that clients ask for
	Members []*Member

	// Strategy orders the members, unless it is a Pipeline or a Fusion.
	Strategy strategy.Strategy
	Panel    Panel

	// MaxAttempts and Timeout apply when the combo is the one requested.
	MaxAttempts int
	Timeout     time.Duration

	// NestedTimeout, if set, applies when it is entered from another.
	NestedTimeout time.Duration

	Retries      int
	RetryDelay   time.Duration
	StallTimeout time.Duration

	// HedgeStream and HedgeWhole are zero for no hedging.
	HedgeStream, HedgeWhole time.Duration

	// PinFor is how long sessions stay pinned; zero if they are not.
	PinFor time.Duration
}

// A Member is a target as one combo lists it. It implements strategy.Target.
type Member struct {
	Target
	Share  float64
	Edits  []rawjson.Edit
	Prompt string

	// MaxConcurrent limits the attempts in flight through this member.
	MaxConcurrent int
	Memory        *MemberMemory
}

// MemberMemory is the part of a Member that outlives a reload.
type MemberMemory struct {
	Gate   slot.Gate
	served atomic.Int64 // Unix nanoseconds
}

// Weight implements strategy.Target.
func (m *Member) Weight() float64 { return m.Share }

// Figures implements strategy.Target.
func (m *Member) Figures() strategy.Figures {
	figures := m.Target.Figures()
	if served := m.Memory.served.Load(); served != 0 {
		figures.LastServed = time.Unix(0, served)
	}
	return figures
}

// Name implements Target.
func (c *Combo) Name() string { return RefPrefix + c.ID }

// attempt enters the combo from another.
func (c *Combo) attempt(ctx context.Context, t *turn) *Answer {
	now := time.Now()
	if !t.lastResort && c.Status(now).Condition == health.Suspect && !c.holds(t.home) {
		t.postpone()
		return nil
	}
	entry := &receipt.Attempt{Provider: receipt.RefProvider, Model: c.Name()}
	if _, ok := t.spend(entry); !ok {
		return nil
	}
	defer func() { entry.Duration = time.Since(now) }()
	if c.NestedTimeout == 0 {
		return c.run(ctx, t.call)
	}
	return t.within(ctx, c.NestedTimeout, func(ctx context.Context) *Answer { return c.run(ctx, t.call) })
}

func (c *Combo) run(ctx context.Context, call call) *Answer {
	if call.counting() {
		// A count must not move a strategy on, and only a pipeline's first step
		// is shown the conversation.
		if _, ok := c.Strategy.(*strategy.Pipeline); ok {
			return c.loop(ctx, call, c.Members[:1])
		}
		return c.loop(ctx, call, c.Members)
	}
	switch c.Strategy.(type) {
	case *strategy.Pipeline:
		return c.pipeline(ctx, call)
	case *strategy.Fusion:
		return c.fusion(ctx, call)
	}
	return c.failover(ctx, call, c.Members, func() []*Member { return c.order(call.request) })
}

// failover tries the member that the session or a response is tied to, then the
// others in order. The order is asked for only when needed, so that pinned
// requests do not move a strategy on.
func (c *Combo) failover(ctx context.Context, call call, members []*Member, order func() []*Member) *Answer {
	c.keepPin(ctx, &call)
	lead := -1
	if call.lead != (health.ID{}) {
		lead = slices.IndexFunc(members, func(m *Member) bool { return m.holds(call.lead) })
	}
	if lead < 0 || len(members) == 1 {
		return c.loop(ctx, call, order())
	}
	l := c.newLoop(ctx, call, members[lead:lead+1])
	l.more = func() []*Member {
		return slices.DeleteFunc(slices.Clone(order()), func(m *Member) bool { return m == members[lead] })
	}
	return l.run()
}

// order returns the members as the strategy would have them.
func (c *Combo) order(request strategy.Request) []*Member {
	targets := c.Targets()
	c.Strategy.Order(request, targets)
	members := make([]*Member, len(targets))
	for i, target := range targets {
		members[i] = target.(*Member)
	}
	return members
}

// Targets returns the members as a strategy sees them, in declared order.
func (c *Combo) Targets() []strategy.Target {
	targets := make([]strategy.Target, len(c.Members))
	for i, m := range c.Members {
		targets[i] = m
	}
	return targets
}

func (c *Combo) holds(seat health.ID) bool {
	return slices.ContainsFunc(c.Members, func(m *Member) bool { return m.holds(seat) }) ||
		c.Panel.Judge != nil && c.Panel.Judge.holds(seat)
}

// Status implements Target. A pipeline is only as fit as its weakest step.
func (c *Combo) Status(now time.Time) health.Status {
	_, needsAll := c.Strategy.(*strategy.Pipeline)
	status := c.Members[0].Status(now)
	for _, m := range c.Members[1:] {
		if !needsAll && status.Condition == health.Healthy {
			break
		}
		if other := m.Status(now); other.Fitter(status) != needsAll {
			status = other
		}
	}
	return status
}

// Facts implements Target with the best of its members' facts.
func (c *Combo) Facts() (best strategy.Facts) {
	for _, m := range c.Members {
		f := m.Facts()
		best.ContextWindow = max(best.ContextWindow, f.ContextWindow)
		best.MaxOutputTokens = max(best.MaxOutputTokens, f.MaxOutputTokens)
		if f.Price != nil && (best.Price == nil || f.Price.Of(1, 1) < best.Price.Of(1, 1)) {
			best.Price = f.Price
		}
	}
	return best
}

// Figures implements Target with the best of its measured members' figures.
func (c *Combo) Figures() (best strategy.Figures) {
	for _, m := range c.Members {
		f := m.Target.Figures()
		best.InFlight += f.InFlight
		if f.Measured.IsZero() {
			continue
		}
		best.SuccessRate, best.Headroom = max(best.SuccessRate, f.SuccessRate), max(best.Headroom, f.Headroom)
		best.Reset = health.Sooner(best.Reset, f.Reset)
		if best.TimeToOutput == 0 || f.TimeToOutput > 0 && f.TimeToOutput < best.TimeToOutput {
			best.TimeToOutput = f.TimeToOutput
		}
		if f.Measured.After(best.Measured) {
			best.Measured = f.Measured
		}
	}
	if best.Measured.IsZero() {
		best.SuccessRate, best.Headroom = 1, 1
	}
	return best
}
