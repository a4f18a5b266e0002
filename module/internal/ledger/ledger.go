package ledger

import (
	"context"
	"crypto/rand"
	"maps"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/price"
)

const (
	// keptDays is how long the file and the store keep a day's rows.
	keptDays = 400

	// recentDays is how long they stay in memory. It covers any budget's period.
	recentDays = 31

	// maxStoreWait is how long after a store is connected requests may wait for
	// its counts.
	maxStoreWait = 2 * time.Second

	// maxStartWait is how long a request waits for a ledger that has not been started.
	maxStartWait = 5 * time.Second
)

// A Ledger is the counts of one file. Requests touch only its memory.
type Ledger struct {
	// path is where the file is. It is empty if the ledger has no file.
	path string

	// writer is the random name under which this run makes its counts.
	writer string

	logger atomic.Pointer[zap.Logger]

	// announcer is given the notices of budgets. It is nil if nobody listens.
	announcer atomic.Pointer[func(Notice)]

	// pool is where the ledger came from. The pool's lock guards users, which
	// counts the configs and the requests that hold the ledger open.
	pool  *Pool
	users int

	file file

	// wake tells the goroutine that keeps the file that a count has changed.
	wake chan struct{}

	// keeping is done when that goroutine has returned.
	keeping sync.WaitGroup

	// fileTried is closed once the file has been read, or has failed to open.
	fileTried chan struct{}

	// known is whether earlier spend has been read from the file or the store.
	// Until then no budget can be judged.
	known atomic.Bool

	// mu guards all the fields below.
	mu sync.Mutex

	// stopKeeping ends the goroutine. It is nil until the ledger is started.
	stopKeeping context.CancelFunc

	// storeTried is closed once the store has been read, or has taken too long. It
	// is nil if there is no store.
	storeTried <-chan struct{}

	// serial is that of the last change to any count.
	serial uint64

	// charged is all that this run has charged.
	charged charges

	days     map[Day]*day
	spent    map[Holder]*recentSpend
	windows  map[windowKey]*window
	reserved map[string]reservations // by account
	inFlight map[string]int          // by account, where that has a MaxConcurrent
	waiting  map[string][]*admission // by the client's own account, the first to come first

	// lifetime is all that each account has ever spent. recounted is the day on
	// which it was last summed from the counts, or zero if that is due at once.
	lifetime  map[Holder]price.Money
	recounted Day

	// closed has the sums of the closed quarters, and closedChanged is the latest of
	// their changed.
	closed        map[closedKey]closedSum
	closedChanged uint64
}

// charges counts some attempts that were charged, and what they cost.
type charges struct {
	count int64
	cost  price.Money
}

func newLedger(path string) *Ledger {
	return &Ledger{
		path:      path,
		writer:    strings.ToLower(rand.Text()[:12]),
		wake:      make(chan struct{}, 1),
		fileTried: make(chan struct{}),
		days:      make(map[Day]*day),
		spent:     make(map[Holder]*recentSpend),
		windows:   make(map[windowKey]*window),
		reserved:  make(map[string]reservations),
		inFlight:  make(map[string]int),
		lifetime:  make(map[Holder]price.Money),
		closed:    make(map[closedKey]closedSum),
		waiting:   make(map[string][]*admission),
	}
}

// Path returns where the file is, or "" if the ledger has none.
func (l *Ledger) Path() string { return l.path }

// Start begins to read and write the file. A later call only changes the logger.
func (l *Ledger) Start(logger *zap.Logger) {
	l.logger.Store(logger)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopKeeping != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	l.stopKeeping = stop
	l.keeping.Go(func() { l.keep(ctx) })
}

// Close gives up one use of the ledger. It saves at once, because the process may
// be about to exit while requests still hold the ledger open.
func (l *Ledger) Close() {
	if l.HasFile() {
		_ = l.save() // which logs its errors
	}
	l.pool.release(l)
	if caddy.Exiting() {
		l.reportLoss()
	}
}

// shutDown saves and closes the file. The pool calls it when nobody uses the ledger.
func (l *Ledger) shutDown() {
	l.mu.Lock()
	stop := l.stopKeeping
	l.mu.Unlock()
	if stop != nil {
		stop()
		l.keeping.Wait()
	}
}

// ExpectStore says that a shared store has counts that this ledger may lack.
// Clients whose limits depend on earlier use then wait, for two seconds at most,
// until the caller has merged those counts and called haveRead.
func (l *Ledger) ExpectStore() (haveRead func()) {
	wait, endWait := context.WithTimeout(context.Background(), maxStoreWait)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.storeTried = wait.Done()
	return func() {
		l.known.Store(true)
		endWait()
	}
}

// awaitHistory waits until the file and the store have had their chance to say
// what was used before this run, or until ctx ends.
func (l *Ledger) awaitHistory(ctx context.Context) {
	l.mu.Lock()
	started := l.stopKeeping != nil
	l.mu.Unlock()
	if !started {
		// A request can come a moment before the start. But if the config then fails
		// to load, the start never comes.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, maxStartWait)
		defer cancel()
	}
	select {
	case <-l.fileTried:
	case <-ctx.Done():
	}

	l.mu.Lock()
	storeTried := l.storeTried
	l.mu.Unlock()
	if storeTried != nil {
		select {
		case <-storeTried:
		case <-ctx.Done():
		}
	}
}

// Charges returns how many attempts this run has charged.
func (l *Ledger) Charges() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.charged.count
}

// noteChange returns the serial of a new change, and sees that the change is
// saved. The caller holds the lock.
func (l *Ledger) noteChange() uint64 {
	l.wakeKeeper()
	l.serial++
	return l.serial
}

// wakeKeeper tells the goroutine that keeps the file that there is something to save.
func (l *Ledger) wakeKeeper() {
	select {
	case l.wake <- struct{}{}:
	default: // It has been told already.
	}
}

// forget drops from memory what no limit needs. A day that has changed after the
// serial saved is not yet in the file, so it stays for as long as a file would keep it.
func (l *Ledger) forget(now time.Time, saved uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	today := DayOf(now)
	maps.DeleteFunc(l.days, func(on Day, d *day) bool {
		if d.changed > saved {
			return on <= today-keptDays
		}
		return on <= today-recentDays
	})
	maps.DeleteFunc(l.spent, func(_ Holder, s *recentSpend) bool {
		return s.between(today-recentDays, math.MaxInt32) == 0
	})
	maps.DeleteFunc(l.windows, func(key windowKey, w *window) bool {
		return w.last <= key.start(now)
	})
}
