package balance

import (
	"container/list"
	"hash/maphash"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/largest"
)

const (
	// MaxPrefixes bounds a Table.
	MaxPrefixes = 400_000

	// idleTime is how long a client must have sent nothing before its prefixes are the
	// first to make room.
	idleTime = 15 * time.Minute
)

// A Table remembers which prefixes each replica was sent.
//
// When it is full, a client that has gone idle gives up its prefixes. If there is none,
// the client that has the most does. So a client that floods the table pushes out only
// its own prefixes, and those of clients that have even more.
type Table struct {
	// seed is random, so nobody can work out a hash or make two texts collide.
	seed  maphash.Seed
	limit int

	// mu also guards the table's replicas and their visits.
	mu      sync.Mutex
	entries map[place]*entry

	// These all have the clients that have any entry.
	clients    map[health.ID]*client
	bySize     largest.Heap[*client]
	byActivity list.List // of *client, with the longest idle in front

	// turns counts the visits that have begun.
	turns uint64
}

// A place is one prefix at one replica.
type place struct {
	hash    uint64
	replica *Replica
}

// An entry is a place in its client's ring, which is in the order of last use.
type entry struct {
	place
	client       *client
	older, newer *entry
}

// A client is the owner of some entries.
type client struct {
	id       health.ID
	lastSeen time.Time

	// ring closes the ring of entries. The oldest is ring.newer, and the newest ring.older.
	ring entry

	// These are where the client is in Table.bySize and Table.byActivity. The first counts its entries.
	share    *largest.Holder[*client]
	activity *list.Element
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{
		seed:    maphash.MakeSeed(),
		limit:   MaxPrefixes,
		entries: make(map[place]*entry),
		clients: make(map[health.ID]*client),
	}
}

// Len returns how many prefixes are remembered, over all replicas.
func (t *Table) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.entries)
}

// The methods below need the lock.

// match returns how many of a prompt's prefixes a replica was sent. A replica that has
// one prefix has all the shorter ones too, so a binary search finds the longest.
func (t *Table) match(p *Prompt, r *Replica) int {
	lacks := func(i int) bool { return t.entries[place{hash: p.prefixes[i].hash, replica: r}] == nil }
	if len(p.prefixes) == 0 || lacks(0) { // Most replicas have none of it.
		return 0
	}
	return sort.Search(len(p.prefixes), lacks)
}

// remember notes that a replica has been sent a prompt.
func (t *Table) remember(now time.Time, p *Prompt, r *Replica) {
	if len(p.prefixes) == 0 || r.gone {
		return
	}
	c := t.activeClient(now, p.client)
	before := len(t.entries)

	// The shortest prefix is made the newest, so a prompt is forgotten from its end.
	for _, prefix := range slices.Backward(p.prefixes) {
		at := place{hash: prefix.hash, replica: r}
		e := t.entries[at]
		if e == nil {
			e = &entry{place: at, client: c}
			t.entries[at] = e
			r.prefixes++
		} else {
			e.unlink()
		}
		e.linkAsNewest()
	}
	t.bySize.Grow(c.share, int64(len(t.entries)-before))

	for len(t.entries) > t.limit {
		t.remove(t.nextToGiveWay(now).ring.newer)
	}
}

// activeClient returns the client of that id, and notes that it has just been seen.
func (t *Table) activeClient(now time.Time, id health.ID) *client {
	c := t.clients[id]
	if c == nil {
		c = &client{id: id}
		c.ring.older = &c.ring
		c.ring.newer = &c.ring
		c.activity = t.byActivity.PushBack(c)
		c.share = t.bySize.Add(c)
		t.clients[id] = c
	}
	c.lastSeen = now
	t.byActivity.MoveToBack(c.activity)
	return c
}

// nextToGiveWay returns the client that is to lose an entry.
func (t *Table) nextToGiveWay(now time.Time) *client {
	longestIdle := t.byActivity.Front().Value.(*client)
	if now.Sub(longestIdle.lastSeen) >= idleTime {
		return longestIdle
	}
	return t.bySize.Top()
}

// remove takes out an entry, and its client too if that has no other.
func (t *Table) remove(e *entry) {
	delete(t.entries, e.place)
	e.unlink()
	e.replica.prefixes--

	c := e.client
	t.bySize.Grow(c.share, -1)
	if c.share.Size() > 0 {
		return
	}
	delete(t.clients, c.id)
	t.bySize.Remove(c.share)
	t.byActivity.Remove(c.activity)
}

func (e *entry) unlink() {
	e.older.newer = e.newer
	e.newer.older = e.older
}

func (e *entry) linkAsNewest() {
	ring := &e.client.ring
	e.older = ring.older
	e.newer = ring
	ring.older.newer = e
	ring.older = e
}
