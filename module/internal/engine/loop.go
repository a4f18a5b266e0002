package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

// A loop tries targets until one has an answer: those in order, then the
// suspect ones, then whichever full one frees a slot.
//
// It runs on its caller's goroutine, as one lane. A hedge opens another lane,
// which becomes the driver: only the driver starts attempts, so a slow attempt
// that fails at last does not add to those running.
type loop struct {
	ctx        context.Context
	combo      *Combo
	hedgeAfter time.Duration

	mu        sync.Mutex
	call      call
	members   []*Member        // not yet tried
	more      func() []*Member // to try after those, if set
	postponed []*turn
	waitlist  waitlist // in use only in the outermost loop
	lanes     []*lane
	driver    *lane
	winner    *Answer
	hedges    sync.WaitGroup
}

type lane struct {
	ctx    context.Context
	cancel context.CancelCauseFunc // nil if there can be no other lane
	watch  *watch                  // of the running attempt
}

// A turn is one member's chance at a call, over all its keys and retries.
type turn struct {
	call
	combo  *Combo
	member *Member
	loop   *loop // the one running it

	// lastResort allows seats that are suspect.
	lastResort bool

	progress // of a model
}

// A watch times one attempt for a hedge.
type watch struct {
	parent   *watch
	timer    *time.Timer
	thinking atomic.Int32
}

func (w *watch) setThinking(thinking bool) {
	for ; w != nil; w = w.parent {
		if thinking {
			w.thinking.Add(1)
		} else {
			w.thinking.Add(-1)
		}
	}
}

var errHedgeLost = failure.New(failure.HedgeLost, "")

// loop returns the first answer from those members, or nil.
func (c *Combo) loop(ctx context.Context, call call, members []*Member) *Answer {
	return c.newLoop(ctx, call, members).run()
}

func (c *Combo) newLoop(ctx context.Context, call call, members []*Member) *loop {
	l := &loop{ctx: ctx, combo: c, call: call, members: members, hedgeAfter: c.HedgeWhole}
	if call.waitlist == nil {
		l.call.waitlist = &l.waitlist
	}
	if call.request.Stream {
		l.hedgeAfter = c.HedgeStream
	}
	return l
}

func (l *loop) run() *Answer {
	if len(l.members) == 1 && l.more == nil {
		l.hedgeAfter = 0
	}
	l.call.guard(func() { l.drive(l.openLane()) })
	l.hedges.Wait()

	// A stopped timer may keep l alive for a while, but not the request too.
	l.call.request, l.more, l.postponed, l.waitlist.turns = nil, nil, nil, nil
	return l.winner
}

func (l *loop) openLane() *lane {
	l.driver = &lane{ctx: l.ctx}
	if l.hedgeAfter > 0 {
		l.driver.ctx, l.driver.cancel = context.WithCancelCause(l.ctx)
		l.lanes = append(l.lanes, l.driver)
	}
	return l.driver
}

func (l *loop) drive(lane *lane) {
	for {
		t, parked := l.next(lane)
		if t == nil && parked == nil {
			return
		}
		if t == nil {
			if t = l.waitlist.await(lane.ctx, parked); t == nil {
				continue
			}
		}
		if answer := l.try(lane, t); answer != nil {
			l.win(lane, answer)
			return
		}
	}
}

// next returns the turn to try, or else the parked ones to queue for. With
// neither, the lane is done.
func (l *loop) next(lane *lane) (t *turn, parked []*turn) {
	_, refused := l.call.budget()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.driver != nil && l.driver != lane {
		return nil, nil
	}
	if l.driver = lane; len(l.members) == 0 && l.more != nil {
		l.members, l.more = l.more(), nil
	}
	switch {
	case refused || l.winner != nil || lane.ctx.Err() != nil:
	case len(l.members) > 0:
		t, l.members = l.newTurn(l.members[0]), l.members[1:]
	case len(l.postponed) > 0:
		t, l.postponed = l.postponed[0], l.postponed[1:]
	default:
		parked = l.waitlist.take()
	}
	if t == nil && parked == nil {
		l.driver = nil
	}
	return t, parked
}

func (l *loop) newTurn(m *Member) *turn {
	t := &turn{call: l.call, combo: l.combo, member: m}
	t.path = append(slices.Clip(t.path), m)
	return t
}

func (l *loop) try(lane *lane, t *turn) *Answer {
	t.loop, t.watch = l, l.call.watch
	if l.hedgeAfter > 0 {
		t.watch = l.startWatch(lane)
		defer l.stopWatch(lane)
	}
	return t.member.attempt(lane.ctx, t)
}

// postpone sends the turn to the back of the order, as a last resort. The
// caller must then leave it alone: another lane may take it at once.
func (t *turn) postpone() {
	l := t.loop
	l.mu.Lock()
	defer l.mu.Unlock()
	t.lastResort = true
	l.postponed = append(l.postponed, t)
}

func (l *loop) startWatch(lane *lane) *watch {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := &watch{parent: l.call.watch}
	w.timer = time.AfterFunc(l.hedgeAfter, func() { l.hedge(lane, w) })
	lane.watch = w
	return w
}

func (l *loop) stopWatch(lane *lane) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lane.watch.timer.Stop()
	lane.watch = nil
}

// hedge carries on down the order, beside an attempt that is slow.
func (l *loop) hedge(slow *lane, w *watch) {
	if lane := l.openHedge(slow, w); lane != nil {
		defer l.hedges.Done()
		l.call.guard(func() { l.drive(lane) })
	}
}

func (l *loop) openHedge(slow *lane, w *watch) *lane {
	const lookAgain = 100 * time.Millisecond
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case slow.watch != w || l.winner != nil:
		return nil
	case w.thinking.Load() > 0: // slow is not dead
		w.timer.Reset(max(l.hedgeAfter, lookAgain))
		return nil
	}
	l.hedges.Add(1)
	return l.openLane()
}

// win keeps the first answer and calls off the other lanes.
func (l *loop) win(winner *lane, answer *Answer) {
	l.mu.Lock()
	first := l.winner == nil
	if first {
		l.winner = answer
		for _, lane := range l.lanes {
			if lane != winner {
				lane.cancel(errHedgeLost)
			}
		}
	}
	l.mu.Unlock()
	if !first {
		answer.discard(winner.ctx)
	}
}
