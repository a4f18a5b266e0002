package engine

import (
	"sync/atomic"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

var errHedgeLost = failure.New(failure.HedgeLost, "")

// A hedgeTimer times one attempt for a hedge.
type hedgeTimer struct {
	parent  *hedgeTimer
	timer   *time.Timer
	working atomic.Int32
}

func (t *hedgeTimer) setWorking(working bool) {
	for ; t != nil; t = t.parent {
		if working {
			t.working.Add(1)
		} else {
			t.working.Add(-1)
		}
	}
}

func (l *loop) startTimer(worker *worker) *hedgeTimer {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &hedgeTimer{parent: l.call.hedge}
	t.timer = time.AfterFunc(l.hedgeAfter, func() { l.hedge(worker, t) })
	worker.timer = t
	return t
}

func (l *loop) stopTimer(worker *worker) {
	l.mu.Lock()
	defer l.mu.Unlock()
	worker.timer.timer.Stop()
	worker.timer = nil
}

// hedge carries on down the order, beside an attempt that is slow.
func (l *loop) hedge(slow *worker, t *hedgeTimer) {
	if worker := l.openHedge(slow, t); worker != nil {
		defer l.hedges.Done()
		l.call.exec.guard(func() { l.drive(worker) })
	}
}

func (l *loop) openHedge(slow *worker, t *hedgeTimer) *worker {
	const lookAgain = 100 * time.Millisecond
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case slow.timer != t || l.winner != nil:
		return nil
	case t.working.Load() > 0: // slow is not dead
		t.timer.Reset(max(l.hedgeAfter, lookAgain))
		return nil
	}
	l.hedges.Add(1)
	return l.addWorker()
}
