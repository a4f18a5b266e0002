package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Panel is the settings of a fusion.
type Panel struct {
	Judge  *Member // nil for the first member that answered
	Quorum int
	Grace  time.Duration
}

const judgePreface = "Other models were asked the same thing, and their answers follow, unnamed. " +
	"Weigh them, correct what is wrong, and give your own best reply to the conversation above, " +
	"without mentioning them."

// fusion asks every member, then a judge who is shown their answers.
func (c *Combo) fusion(ctx context.Context, call call) *Answer {
	call.waitlist = nil // the panel's work is not given up for a free stand-in

	// A panel cannot call tools: only one model's calls can be carried out.
	if call.request.OffersTools() {
		return c.judge(ctx, call, c.Members)
	}

	var answered []*Member
	var texts []string
	for i, text := range c.askPanel(ctx, call) {
		if text != "" {
			answered, texts = append(answered, c.Members[i]), append(texts, text)
		}
	}
	if len(answered) == 0 {
		return nil
	}
	call.request = call.request.Continued(quote(judgePreface, texts...))
	return c.judge(ctx, call, answered)
}

// judge asks the named judge, then the members that could stand in for it.
func (c *Combo) judge(ctx context.Context, call call, members []*Member) *Answer {
	if judge := c.Panel.Judge; judge != nil {
		others := slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return m.Target == judge.Target })
		members = append([]*Member{judge}, others...)
	}
	return c.failover(ctx, call, members, func() []*Member { return members })
}

// askPanel returns each member's text, or "" for one that gave none in time.
func (c *Combo) askPanel(ctx context.Context, call call) []string {
	ctx, dismiss := context.WithCancel(ctx)
	defer dismiss()
	call = call.forText()
	call.request = call.request.ForText()

	texts := make([]string, len(c.Members))
	var answers atomic.Int32
	var grace *time.Timer
	var panel sync.WaitGroup
	for i := range c.Members {
		// Each starts once the one before has, so the trace and the budget go
		// in declared order.
		started := make(chan struct{})
		member := call
		member.started = sync.OnceFunc(func() {
			close(started)
			call.start()
		})
		panel.Go(func() {
			defer member.start()
			call.guard(func() {
				answer := c.loop(ctx, member, c.Members[i:i+1])
				if answer == nil {
					return
				}
				texts[i] = answer.text(call.request.Protocol)
				if int(answers.Add(1)) == c.Panel.Quorum {
					grace = time.AfterFunc(c.Panel.Grace, dismiss)
				}
			})
		})
		<-started
	}
	panel.Wait()
	if grace != nil {
		grace.Stop()
	}
	return texts
}
