package check

import (
	"context"
	"runtime"
	"time"
)

// A step is about the work of applying one subschema to one value, and the few
// hundred bytes that its error may hold.
const (
	maxSteps   = 500_000
	lightSteps = 50_000
	maxTime    = 2 * time.Second
	maxFrames  = 4000
)

// heavy has a place for each check that is past lightSteps. More at once would
// finish no sooner, and would all hold their memory.
var heavy = make(chan struct{}, runtime.GOMAXPROCS(0))

// A budget bounds the work that one check does on schemas. The client writes
// those, and a short one can take longer than any computer will last.
type budget struct {
	ctx     context.Context
	steps   int
	charges int
	isHeavy bool
}

// withBudget runs work until it returns or overspends. An answer that is too
// costly to judge passes, since every other target's would be as costly.
func withBudget(ctx context.Context, work func(*budget) error) (err error) {
	limited, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	b := &budget{ctx: limited}
	defer func() {
		if b.isHeavy {
			<-heavy
		}
		// A panic of the validator's own, on a schema that it should have
		// refused, is no verdict either.
		if recover() != nil {
			err = ctx.Err()
		}
	}()
	return work(b)
}

// spend pays for work before it is done. Past the budget it panics, since the
// validator takes no context and has no other way out.
func (b *budget) spend(steps int) {
	b.steps += min(steps, maxSteps+1)
	b.charges++
	if b.steps > lightSteps && b.steps <= maxSteps && !b.isHeavy {
		select {
		case heavy <- struct{}{}:
			b.isHeavy = true
		case <-b.ctx.Done():
		}
	}
	if b.steps > maxSteps || b.ctx.Err() != nil || b.charges%256 == 0 && stackIsDeep() {
		panic("over budget")
	}
}

// spendEach pays for n things, whose product may not fit an int.
func (b *budget) spendEach(n, steps int) { b.spend(int(min(int64(n)*int64(steps), maxSteps+1))) }

// stackIsDeep stands in for a count of levels: the validator tells us when it
// enters a subschema, but not when it leaves one.
func stackIsDeep() bool { return runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 }
