package keep

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/content"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// These are the reasons why a history cannot be had.
var (
	ErrMissing = errors.New("a part of the conversation is no longer kept")
	ErrNoRoom  = errors.New("there is no room for the conversation")
)

// A Keeper keeps and finds the responses of one site. It is safe for concurrent use.
type Keeper struct {
	Store *Store

	// Shared is nil if the site shares nothing with other nodes.
	Shared Shared

	// Life is how long a conversation is kept after it was last continued.
	Life time.Duration
}

// A Kept is a response or an item that has been found.
type Kept struct {
	// JSON is the response object or the item. It is empty for an item that is of no
	// use to any but its holder.
	JSON rawjson.Value

	// Holder says which provider key holds it too. Its Key is zero if none does.
	Holder health.Pin

	owner health.ID
	turn  Name

	// segment is the id of the last segment of a response's input.
	segment string
}

// about is the first line of a response's part, or of an item's.
type about struct {
	Holder  health.Pin `json:"holder"`
	Segment string     `json:"segment,omitempty"`
}

// Response returns the client's response of that id, or nil.
func (k *Keeper) Response(ctx context.Context, owner health.ID, id string) *Kept {
	secret := Secret{Owner: owner, Kind: responseKind, ID: id}
	return k.open(ctx, k.findTurns(ctx, []Name{secret.name()})[0], secret)
}

// Items returns those of the client's items that are kept, by id, and renews their
// conversations. It calls hasRoom with the size of each before it goes on.
func (k *Keeper) Items(ctx context.Context, owner health.ID, ids []string, hasRoom func(size int) bool) (map[string]*Kept, error) {
	names := make([]Name, len(ids))
	for i, id := range ids {
		names[i] = Secret{Owner: owner, Kind: itemKind, ID: id}.name()
	}
	turns := k.findTurns(ctx, names)

	items := map[string]*Kept{}
	var used []Name
	for i, id := range slices.Backward(ids) { // Renewing the latest turn renews most of the others.
		item := items[id]
		if item == nil {
			item = k.open(ctx, turns[i], Secret{Owner: owner, Kind: itemKind, ID: id})
		}
		if item == nil {
			continue
		}
		if !hasRoom(len(item.JSON)) { // An item takes room each time that it is named.
			return nil, ErrNoRoom
		}
		items[id] = item
		used = append(used, item.turn)
	}
	k.renew(ctx, used...)
	return items, nil
}

// open returns a response or an item of that turn, or nil.
func (k *Keeper) open(ctx context.Context, turnName Name, secret Secret) *Kept {
	if turnName == (Name{}) {
		return nil
	}
	first, rest := splitLines(k.readPart(ctx, turnName, secret.name(), secret))
	var facts about
	if json.Unmarshal(first, &facts) != nil {
		return nil
	}
	return &Kept{JSON: rawjson.ValueOf(rest), Holder: facts.Holder, owner: secret.Owner, turn: turnName, segment: facts.Segment}
}

// readPart returns the plain text of a turn's part, or nil. The part's name is the secret's.
func (k *Keeper) readPart(ctx context.Context, turnName, partName Name, secret Secret) (plain []byte) {
	var err error
	k.read(ctx, turnName, func(t turn) {
		if sealed := t.find(partName); sealed != nil {
			plain, err = secret.Open(content.NewBuffer(int64(len(sealed))), sealed)
		}
	})
	if err != nil {
		k.Store.forget(turnName) // No new turn may build on it, and the shared store may have a good copy.
	}
	return plain
}

// A History is all the conversation that led to a response.
type History struct {
	// Lists are JSON arrays of items, with the oldest first.
	Lists []rawjson.Value

	buffers [][]byte
}

// Recycle offers the history's memory for reuse. Nothing may refer to its lists any more.
func (h History) Recycle() {
	for _, buffer := range h.buffers {
		content.Recycle(buffer)
	}
}

// History returns a response's. It calls hasRoom with the size of each list before it goes on.
func (k *Keeper) History(ctx context.Context, response *Kept, hasRoom func(size int) bool) (History, error) {
	var h History
	for id := response.segment; id != ""; {
		secret := Secret{Owner: response.owner, Kind: segmentKind, ID: id}
		name := secret.name() // A segment's name is also its turn's.
		plain := k.readPart(ctx, name, name, secret)
		if plain == nil {
			return History{}, ErrMissing
		}
		previous, items := splitLines(plain)
		if !hasRoom(len(items)) {
			return History{}, ErrNoRoom
		}
		h.buffers = append(h.buffers, plain)
		h.Lists = append(h.Lists, rawjson.ValueOf(items))
		id = string(previous)
	}
	slices.Reverse(h.Lists)
	return h, nil
}

// Renew notes that a response is being continued, which renews all of its conversation.
func (k *Keeper) Renew(ctx context.Context, response *Kept) { k.renew(ctx, response.turn) }

// Delete deletes a response and its items. Responses that continued it stay whole.
// If the shared store cannot be told, nothing is deleted, so that the client can try again.
func (k *Keeper) Delete(ctx context.Context, response *Kept) error {
	var bare turn
	var ids []Name
	found := k.read(ctx, response.turn, func(t turn) {
		bare = t.bare()
		ids = t.idNames()
	})
	if !found {
		return nil
	}
	if k.Shared != nil {
		err := k.Shared.DeleteIDs(ctx, Copy{Name: bare.name(), IDs: ids, Data: bare.encode()}, k.sharedLife())
		if err != nil {
			return err
		}
	}
	k.Store.replace(bare)
	return nil
}
