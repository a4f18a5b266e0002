package keep

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"hash/maphash"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

const (
	// maxInputs bounds the inputs that are remembered in case a request repeats one.
	maxInputs = 50_000

	// maxItems bounds the items of one response that can be referred to.
	maxItems = 1024

	// maxLookBack is how many items a request may add to an input that it repeats.
	maxLookBack = 256
)

// inputSeed is secret, so no client can make two inputs that have one hash.
var inputSeed = maphash.MakeSeed()

// An inputKey identifies the items with which one of a client's requests began.
type inputKey struct {
	owner health.ID
	size  int
	hash  uint64
}

// A Draft is a turn whose response has not finished. It does not refer to the request's bytes.
type Draft struct {
	owner health.ID

	// segment is the id of its segment, which is the only part that the turn has yet.
	segment string
	turn    turn

	// input is zero unless the request held its whole conversation.
	input inputKey
}

// Size returns the memory that the draft holds.
func (d *Draft) Size() int { return d.turn.size() }

// Follow returns the draft of a turn that continues a response. The lists are JSON
// arrays of what follows that response's input: its output, then the request's input.
func (k *Keeper) Follow(response *Kept, lists ...rawjson.Value) *Draft {
	var runs []string
	for _, list := range lists {
		runs = append(runs, list.Inside())
	}
	return newDraft(response.owner, response.segment, runs)
}

// Begin returns the draft of a turn whose input is its whole conversation.
//
// Many clients send the conversation again with each request. If the input begins
// with that of an earlier turn, the new turn follows that one and holds only the rest.
func (k *Keeper) Begin(ctx context.Context, owner health.ID, input rawjson.Value) *Draft {
	// Only the latest items are remembered, in a ring, since there may be millions.
	// Each key identifies the input up to and including its item.
	var items [maxLookBack]string
	var keys [maxLookBack]inputKey
	count := 0
	key := inputKey{owner: owner}
	for item := range input.Items() {
		key.size += len(item)
		key.hash = maphash.Comparable(inputSeed, [2]uint64{key.hash, maphash.String(inputSeed, string(item))})
		items[count%maxLookBack] = cmp.Or(string(item), "null")
		keys[count%maxLookBack] = key
		count++
	}

	// An input that is repeated whole is a new conversation, which must not renew the old one.
	previous, rest := "", []string{input.Inside()}
	for i := count - 2; i >= max(0, count-maxLookBack); i-- {
		segment, known := k.Store.inputs.Get(keys[i%maxLookBack])
		if known && k.renew(ctx, Secret{Owner: owner, Kind: segmentKind, ID: segment}.name()) {
			previous, rest = segment, nil
			for later := i + 1; later < count; later++ {
				rest = append(rest, items[later%maxLookBack])
			}
			break
		}
	}
	d := newDraft(owner, previous, rest)
	d.input = key
	return d
}

// newDraft returns a draft whose items follow the segment of that id. Each run has
// any number of items, with commas between them.
func newDraft(owner health.ID, previous string, runs []string) *Draft {
	d := &Draft{owner: owner, segment: rand.Text()}
	d.turn.account = owner.Sub("kept account")
	if previous != "" {
		d.turn.previous = Secret{Owner: owner, Kind: segmentKind, ID: previous}.name()
	}

	pieces := []string{"["}
	for _, run := range runs {
		if run == "" {
			continue
		}
		if len(pieces) > 1 {
			pieces = append(pieces, ",")
		}
		pieces = append(pieces, run)
	}
	pieces = append(pieces, "]")
	d.add(segmentKind, d.segment, joinLines([]byte(previous), pieces...))
	return d
}

// add encrypts a part in place, and adds it to the turn.
func (d *Draft) add(kind, id string, plain []byte) {
	secret := Secret{Owner: d.owner, Kind: kind, ID: id}
	sealed := secret.Seal(plain[:0], plain)
	d.turn.parts = append(d.turn.parts, part{name: secret.name(), sealed: sealed})
}

// An Answer is the finished response of a turn.
type Answer struct {
	// IDs are all those by which the client knows the response.
	IDs []string

	// Response is the response object.
	Response rawjson.Value

	// Items has each item of its output by id, as any target may be sent it.
	Items map[string]rawjson.Value

	// Holder says which provider key holds it too. Its Key is zero if none does.
	Holder health.Pin
}

// Keep stores a draft's turn with its answer. When it returns, any node can continue
// the response. It cannot fail: at worst the response is not found later.
func (k *Keeper) Keep(ctx context.Context, d *Draft, answer Answer) {
	// Neither value can fail to be written.
	aboutResponse, _ := json.Marshal(about{Holder: answer.Holder, Segment: d.segment})
	aboutItem, _ := json.Marshal(about{Holder: answer.Holder})

	for _, id := range answer.IDs {
		d.add(responseKind, id, joinLines(aboutResponse, string(answer.Response)))
	}
	if len(answer.Items) <= maxItems {
		for id, item := range answer.Items {
			d.add(itemKind, id, joinLines(aboutItem, string(item)))
		}
	}

	data := d.turn.encode()
	evicted, fits := k.Store.put(d.turn, data, k.Life, true)
	if fits {
		k.share(ctx, d.turn, data)
	}
	k.evictShared(ctx, evicted)
	if d.input.size > 0 {
		k.Store.inputs.Add(d.input, d.segment)
	}
}
