package keep

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/largest"
)

// partOverhead is counted for each part beside its bytes. It stands for the index's
// memory and the file's bookkeeping, so that the limit on space bounds those too.
const partOverhead = 512

// An entry is what memory knows of a turn.
type entry struct {
	name     Name
	previous Name
	idNames  []Name
	account  Name

	// size is the space that the turn is counted for.
	size int64

	// used is when its conversation was last continued, in Unix nanoseconds. Turns
	// that were renewed together have the same value, and no others do.
	used int64

	// added is the value that used first had, unless the turn was read from the file.
	added int64

	// life is how long it is kept after that.
	life time.Duration

	// place is where it is in its account's order.
	place *list.Element

	// unsaved is the encoded turn until the file has it, and serial is its key there.
	unsaved []byte
	serial  uint64

	// shared is when this node last wrote or renewed it in the shared store.
	shared int64
}

func newEntry(t turn, life time.Duration) *entry {
	return &entry{
		name:     t.name(),
		previous: t.previous,
		idNames:  t.idNames(),
		account:  t.account,
		size:     int64(t.size() + partOverhead*len(t.parts)),
		life:     life,
	}
}

// An account is the turns of one client.
type account struct {
	// space is how much the turns take.
	space *largest.Holder[*account]

	// order has the entries, the least recently continued first.
	order list.List
}

// An index lists the turns that are kept. It does no locking of its own.
type index struct {
	// turns has the entries by their own names, and ids by the names of their other parts.
	turns map[Name]*entry
	ids   map[Name]*entry

	accounts map[Name]*account
	bySize   largest.Heap[*account]
	size     int64

	// lastStamp is the latest value of any entry's used.
	lastStamp int64
}

func newIndex() index {
	return index{turns: map[Name]*entry{}, ids: map[Name]*entry{}, accounts: map[Name]*account{}}
}

// stamp returns the time as a value that no entry has yet.
func (x *index) stamp() int64 {
	x.lastStamp = max(x.lastStamp+1, time.Now().UnixNano())
	return x.lastStamp
}

// add lists an entry as its account's most recent. Some providers repeat their ids,
// and takesIDs says whether the entry is then the one that such an id means.
func (x *index) add(e *entry, takesIDs bool) {
	x.turns[e.name] = e
	for _, name := range e.idNames {
		if takesIDs || x.ids[name] == nil {
			x.ids[name] = e
		}
	}
	a := x.accounts[e.account]
	if a == nil {
		a = new(account)
		x.accounts[e.account] = a
		a.space = x.bySize.Add(a)
	}
	e.place = a.order.PushBack(e)
	x.grow(a, e.size)
}

func (x *index) remove(e *entry) {
	delete(x.turns, e.name)
	for _, name := range e.idNames {
		if x.ids[name] == e {
			delete(x.ids, name)
		}
	}
	a := x.accounts[e.account]
	a.order.Remove(e.place)
	x.grow(a, -e.size)
	if a.order.Len() == 0 {
		x.bySize.Remove(a.space)
		delete(x.accounts, e.account)
	}
}

// shrink makes an entry stand for its turn without the parts that have ids.
func (x *index) shrink(e *entry, size int64) {
	for _, name := range e.idNames {
		if x.ids[name] == e {
			delete(x.ids, name)
		}
	}
	x.grow(x.accounts[e.account], size-e.size)
	e.idNames = nil
	e.size = size
}

func (x *index) grow(a *account, by int64) {
	x.size += by
	x.bySize.Grow(a.space, by)
}

// renew marks an entry and all the turns before it as used at that stamp. It returns
// those that did not have the stamp already.
func (x *index) renew(e *entry, stamp int64, life time.Duration) (renewed []*entry) {
	for ; e != nil && e.used != stamp; e = x.turns[e.previous] {
		e.used = stamp
		e.life = max(e.life, life)
		x.accounts[e.account].order.MoveToBack(e.place)
		renewed = append(renewed, e)
	}
	return renewed
}

// stalest returns the least recently continued conversation of the client that
// holds most. No other turn depends on it, since a turn is renewed with any later one.
func (x *index) stalest() (conversation []*entry) {
	place := x.bySize.Top().order.Front()
	used := place.Value.(*entry).used
	for ; place != nil && place.Value.(*entry).used == used; place = place.Next() {
		conversation = append(conversation, place.Value.(*entry))
	}
	return conversation
}

// merge adds the entries of a file, which are in the order in which they were written.
func (x *index) merge(saved []*entry) {
	for _, e := range slices.Backward(saved) {
		if x.turns[e.name] == nil {
			x.add(e, false)
			x.lastStamp = max(x.lastStamp, e.used)
		}
	}

	// The file has the time only of the turn that was continued, and not of those before it.
	byUse := func(a, b *entry) int { return cmp.Compare(a.used, b.used) }
	all := slices.SortedFunc(maps.Values(x.turns), byUse)
	for _, e := range slices.Backward(all) {
		for before := x.turns[e.previous]; before != nil && before.used < e.used; before = x.turns[before.previous] {
			before.used = e.used
			before.life = max(before.life, e.life)
		}
	}
	slices.SortFunc(all, byUse)
	for _, e := range all {
		x.accounts[e.account].order.MoveToBack(e.place)
	}
}
