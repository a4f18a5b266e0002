package engine

import (
	"context"
	"sync/atomic"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// A provider that stores a response also stores its items, and shows any of them to a
// request that names its id. All clients share the provider's key, so we remember whose
// each item is and which upstream holds it, just as we do for the response itself.

// ItemBatch is how many ids are looked up at once. A body may have millions.
const ItemBatch = 256

// An ItemTable remembers which client got each stored item. It is apart from the table
// of responses, so that a response with many items pushes out no other response.
type ItemTable struct {
	pins *health.PinTable

	// firstOwner is the first client to have got an item, and hasSeveralOwners is whether
	// another has since. They spare most requests from being searched for items.
	firstOwner       atomic.Pointer[health.ID]
	hasSeveralOwners atomic.Bool
}

// NewItemTable returns an empty table.
func NewItemTable() *ItemTable { return &ItemTable{pins: health.NewPinTable()} }

func (t *ItemTable) noteOwner(owner health.ID) {
	if t.firstOwner.Load() == nil {
		t.firstOwner.CompareAndSwap(nil, new(owner))
	}
	if *t.firstOwner.Load() != owner {
		t.hasSeveralOwners.Store(true)
	}
}

// Load adds the items in a file that SaveTo has written.
func (t *ItemTable) Load(path string) error {
	err := t.pins.Load(path)
	for _, pin := range t.pins.All {
		t.noteOwner(pin.Owner)
	}
	return err
}

// SaveTo starts keeping a copy of the table at a path.
func (t *ItemTable) SaveTo(path string, report func(error)) *health.PinFile {
	return t.pins.SaveTo(path, report)
}

// Items is an ItemTable, and the store behind it if there is one. The zero value
// remembers nothing.
type Items struct {
	Table *ItemTable
	Store health.PinStore
}

func (s Items) pins() health.Pins { return health.Pins{Table: s.Table.pins, Store: s.Store} }

func itemKey(id string) health.ID { return health.NewID("item", id) }

// Remember notes that the pin's owner has got the items of those ids from its upstream.
func (s Items) Remember(pin health.Pin, ids ...string) {
	if s.Table == nil || len(ids) == 0 {
		return
	}
	s.Table.noteOwner(pin.Owner)
	for _, id := range ids {
		putOwned(s.pins(), itemKey(id), pin)
	}
}

// claim is Remember for a conversation, which has only one owner: the first to claim it.
func (s Items) claim(pin health.Pin, id string) {
	if s.Table != nil && !ownedByOther(s.pins().Local(itemKey(id)), pin.Owner) {
		s.Remember(pin, id)
	}
}

// maxRepeatedID is the length of the longest id that a server is taken to repeat, such
// as rs_0 or msg_123456. Longer ones are random, and would only crowd the table.
const maxRepeatedID = 24

// allow notes that a client has got an item which no provider stores. It is kept from
// nobody. But the client may send it back, even if another has an item of the same id.
func (s Items) allow(owner health.ID, id string) {
	if s.Table != nil && len(id) <= maxRepeatedID {
		s.pins().Put(ownKey(itemKey(id), owner), health.Pin{Owner: owner}, responseTime)
	}
}

// MayHaveForeign reports whether any item could be known as another client's.
func (s Items) MayHaveForeign(owner health.ID) bool {
	if s.Table == nil {
		return false
	}
	first := s.Table.firstOwner.Load()
	return s.Store != nil || s.Table.hasSeveralOwners.Load() || (first != nil && *first != owner)
}

// find returns the pin of each id, which is zero if the item is not known. Some servers
// repeat their ids, so several clients may have one. The owner's own pin is then returned.
func (s Items) find(ctx context.Context, owner health.ID, ids []string) []health.Pin {
	keys := make([]health.ID, len(ids))
	for i, id := range ids {
		keys[i] = itemKey(id)
	}
	pins := s.pins().GetFixed(ctx, keys, storeWait)

	var contested []int
	var ownKeys []health.ID
	for i, pin := range pins {
		if ownedByOther(pin, owner) {
			contested = append(contested, i)
			ownKeys = append(ownKeys, ownKey(keys[i], owner))
		}
	}
	for i, pin := range s.pins().GetFixed(ctx, ownKeys, storeWait) {
		if pin.Set != 0 {
			pins[contested[i]] = pin
		}
	}
	return pins
}

// Foreign returns those of the ids whose items only other clients got.
func (s Items) Foreign(ctx context.Context, owner health.ID, ids []string) []string {
	var foreign []string
	for i, pin := range s.find(ctx, owner, ids) {
		if ownedByOther(pin, owner) {
			foreign = append(foreign, ids[i])
		}
	}
	return foreign
}

// ItemHolder returns the upstream that holds a client's items. That is nil if none is
// known, or if they are known to be at several.
func (e *Engine) ItemHolder(ctx context.Context, owner health.ID, ids []string) *upstream.Upstream {
	if e.Items.Table == nil {
		return nil
	}
	var found *upstream.Upstream
	latest := ids[max(0, len(ids)-ItemBatch):]
	for _, pin := range e.Items.find(ctx, owner, latest) {
		holder := e.holderOf(pin).Upstream
		if holder == nil || pin.Owner != owner {
			continue
		}
		if found != nil && holder.OriginID != found.OriginID {
			return nil
		}
		found = holder
	}
	return found
}
