package engine

import (
	"context"
	"sync/atomic"

	"github.com/caddycombo/caddy-combo/module/internal/health"
)

// A provider that stores a response also stores its items, and shows any of them to a
// request that names its id. All clients share the provider's key, so we remember whose
// each item is, just as we do for the response itself.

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

// Items is an ItemTable, and the store behind it if there is one. The zero value
// remembers nothing.
type Items struct {
	Table *ItemTable
	Store health.PinStore
}

func (s Items) pins() health.Pins { return health.Pins{Table: s.Table.pins, Store: s.Store} }

func itemKey(id string) health.ID { return health.NewID("item", id) }

// Remember notes that a client has got the items of those ids from a provider.
func (s Items) Remember(owner health.ID, ids []string) {
	if s.Table == nil || len(ids) == 0 {
		return
	}
	if s.Table.firstOwner.Load() == nil {
		s.Table.firstOwner.CompareAndSwap(nil, new(owner))
	}
	if *s.Table.firstOwner.Load() != owner {
		s.Table.hasSeveralOwners.Store(true)
	}
	for _, id := range ids {
		putOwned(s.pins(), itemKey(id), health.Pin{Owner: owner})
	}
}

// maxRepeatedID is the length of the longest id that a server is taken to repeat, such
// as rs_0 or msg_123456. Longer ones are random, and would only crowd the table.
const maxRepeatedID = 24

// allow notes that a client has got items which no provider stores. They are kept from
// nobody. But the client may send them back, even if another has an item of the same id.
func (s Items) allow(owner health.ID, ids []string) {
	if s.Table == nil {
		return
	}
	for _, id := range ids {
		if len(id) <= maxRepeatedID {
			s.pins().Put(ownKey(itemKey(id), owner), health.Pin{Owner: owner}, responseTime)
		}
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

// Foreign returns those of the ids whose items only other clients got.
func (s Items) Foreign(ctx context.Context, owner health.ID, ids []string) []string {
	keys := make([]health.ID, len(ids))
	for i, id := range ids {
		keys[i] = itemKey(id)
	}

	// Some servers repeat their ids, so the client may have an item of the same id.
	var contested []string
	var ownKeys []health.ID
	for i, pin := range s.pins().GetFixed(ctx, keys, storeWait) {
		if ownedByOther(pin, owner) {
			contested = append(contested, ids[i])
			ownKeys = append(ownKeys, ownKey(keys[i], owner))
		}
	}

	var foreign []string
	for i, pin := range s.pins().GetFixed(ctx, ownKeys, storeWait) {
		if pin.Set == 0 {
			foreign = append(foreign, contested[i])
		}
	}
	return foreign
}

// rememberItems notes whose the items are that an attempt has shown the client.
func (x *execution) rememberItems(a *attempt) {
	ids := a.reply.Progress().ItemIDs
	if a.stored {
		x.engine.Items.Remember(x.job.Owner, ids)
	} else {
		x.engine.Items.allow(x.job.Owner, ids)
	}
}
