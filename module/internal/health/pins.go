package health

import (
	"context"
	"math"
	"sync/atomic"
	"time"
	"unique"

	lru "github.com/hashicorp/golang-lru/v2"
)

// MaxPins bounds a PinTable.
const MaxPins = 200_000

// A Pin ties a session or a response to the model and upstream that served it.
type Pin struct {
	// Target is the id of the model at that upstream. A pin is cleared by making
	// this zero. It then stays in the table, to outrank an older copy on another node.
	Target ID `json:"seat"`

	// These are set for a response. Origin is its provider, Key its upstream, and
	// Owner the client that got it. If Owner is zero, any client may use it.
	Origin ID `json:"origin,omitzero"`
	Key    ID `json:"key,omitzero"`
	Owner  ID `json:"owner,omitzero"`

	// Alias is the id by which the provider knows a response, if that is another.
	Alias string `json:"alias,omitempty"`

	// Tokens is the size of a response's conversation, or zero if that is not known.
	Tokens int64 `json:"tokens,omitempty"`

	// Fails counts the session's failed requests in a row.
	Fails int `json:"fails,omitempty"`

	// Set and Expires are Unix nanoseconds, a third the size of a time.Time.
	Set     int64 `json:"set"`
	Expires int64 `json:"expires"`
}

// TTL returns how long the pin has left.
func (p Pin) TTL() time.Duration { return time.Until(time.Unix(0, p.Expires)) }

// A PinTable is a bounded table. When full, it forgets the pin that was set
// longest ago.
type PinTable struct {
	cache *lru.Cache[ID, packedPin]

	// file is nil unless the table is being copied to one.
	file atomic.Pointer[PinFile]
}

// A packedPin is a Pin in less memory. Many pins have the same four ids, so they
// share one copy.
type packedPin struct {
	ids           unique.Handle[[4]ID]
	alias         string
	fails, tokens int32
	set, expires  int64
}

func (t *PinTable) add(id ID, p Pin) {
	t.cache.Add(id, packedPin{
		ids:     unique.Make([4]ID{p.Target, p.Origin, p.Key, p.Owner}),
		alias:   p.Alias,
		fails:   int32(p.Fails),
		tokens:  int32(min(p.Tokens, math.MaxInt32)),
		set:     p.Set,
		expires: p.Expires,
	})
}

func (t *PinTable) peek(id ID) (Pin, bool) {
	p, ok := t.cache.Peek(id)
	if !ok {
		return Pin{}, false
	}
	ids := p.ids.Value()
	return Pin{
		Target: ids[0], Origin: ids[1], Key: ids[2], Owner: ids[3],
		Alias: p.alias, Tokens: int64(p.tokens), Fails: int(p.fails), Set: p.set, Expires: p.expires,
	}, true
}

// NewPinTable returns an empty table.
func NewPinTable() *PinTable {
	cache, _ := lru.New[ID, packedPin](MaxPins) // it fails only for a size below 1
	return &PinTable{cache: cache}
}

// Len returns how many pins there are, lapsed ones included.
func (t *PinTable) Len() int { return t.cache.Len() }

// All yields the pins that have not lapsed, the oldest first.
func (t *PinTable) All(yield func(ID, Pin) bool) {
	for _, id := range t.cache.Keys() {
		if pin, ok := t.peek(id); ok && pin.TTL() > 0 && !yield(id, pin) {
			return
		}
	}
}

// Forget removes a pin.
func (t *PinTable) Forget(id ID) { t.cache.Remove(id) }

// A PinStore shares pins with other nodes, as far as it can.
type PinStore interface {
	// GetPin returns the zero Pin if there is none, or once ctx ends.
	GetPin(ctx context.Context, id ID) Pin

	// GetPins is GetPin for many ids at once. It returns one pin for each.
	GetPins(ctx context.Context, ids []ID) []Pin

	// PutPin does not block.
	PutPin(id ID, pin Pin)
}

// Pins is a table, and the store behind it if there is one.
type Pins struct {
	Table *PinTable
	Store PinStore
}

// Local returns this node's pin for id, or the zero Pin.
func (p Pins) Local(id ID) Pin {
	if pin, ok := p.Table.peek(id); ok && pin.TTL() > 0 {
		return pin
	}
	return Pin{}
}

// Get returns the newest pin for id that it can learn of within patience.
func (p Pins) Get(ctx context.Context, id ID, patience time.Duration) Pin {
	pin := p.Local(id)
	if p.Store == nil || patience <= 0 {
		return pin
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if shared := p.Store.GetPin(ctx, id); shared.Set > pin.Set && shared.TTL() > 0 {
		p.Table.add(id, shared)
		return shared
	}
	return pin
}

// GetFixed returns the pin of each id, for pins that never change. So the store is
// asked only for those that this node lacks, and is given that much patience.
func (p Pins) GetFixed(ctx context.Context, ids []ID, patience time.Duration) []Pin {
	pins := make([]Pin, len(ids))
	var missing []ID
	var places []int
	for i, id := range ids {
		pins[i] = p.Local(id)
		if pins[i].Set == 0 && p.Store != nil {
			missing = append(missing, id)
			places = append(places, i)
		}
	}
	if len(missing) == 0 {
		return pins
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, shared := range p.Store.GetPins(ctx, missing) {
		if shared.TTL() > 0 {
			p.Table.add(missing[i], shared)
			pins[places[i]] = shared
		}
	}
	return pins
}

// Put sets the pin of id for ttl.
func (p Pins) Put(id ID, pin Pin, ttl time.Duration) {
	now := time.Now()
	pin.Set, pin.Expires = now.UnixNano(), now.Add(ttl).UnixNano()
	p.Table.add(id, pin)
	if file := p.Table.file.Load(); file != nil {
		file.note(id, pin)
	}
	if p.Store != nil {
		p.Store.PutPin(id, pin)
	}
}
