package engine

import (
	"cmp"
	"context"
	"encoding/base64"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/keep"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/upstream"
)

// responseTime is how long a response is remembered.
const responseTime = 24 * time.Hour

// A Response is what is known of one that a provider has stored.
type Response struct {
	// Own is whether the client got it, and Foreign whether only others did.
	Own, Foreign bool

	// Holder has no provider unless it is one of this engine's.
	Holder Holder

	// Alias is the id by which its provider knows it, if that is another.
	Alias string

	// Tokens is the size of its conversation, input and output, or zero if that is
	// not known. A request that continues it is billed for all of them again.
	Tokens int64

	// ID is set if the job's request has been given the response's conversation in place of its id.
	ID string

	// Short is set if the job's request has been given the whole conversation, and a
	// provider holds that too. It is the request as that holder is to get it.
	Short *protocol.Request

	servedBy   health.ID     // the seat's id
	lookUpTime time.Duration // spent waiting for the shared store
}

// noHolder is the holder of a response that no provider has, or is to be asked for.
var noHolder = health.NewID("nobody")

// IsGone reports whether the response is known, and no provider is to be asked for it.
func (r Response) IsGone() bool { return r.Holder.ID == noHolder }

// A Holder is the upstream at which a response is stored.
type Holder struct {
	// ID is the upstream's, or zero if the holder is not known.
	ID health.ID

	// These are nil if the config has no such upstream any more.
	Provider *Provider
	Upstream *upstream.Upstream
}

// FindResponse returns what is known of a response's id, for that client.
func (e *Engine) FindResponse(ctx context.Context, owner health.ID, id string) (found Response) {
	began := time.Now()
	get := func(key health.ID) health.Pin {
		if known := e.Responses.Local(key); known.Set != 0 {
			return known // A response never moves, so the store has nothing newer.
		}
		return e.Responses.Get(ctx, key, storeWait-time.Since(began))
	}

	key := responseKey(id)
	pin := get(key)
	if ownedByOther(pin, owner) { // The client may have one of the same id.
		pin = get(ownKey(key, owner))
		found.Foreign = pin.Set == 0
	}
	found.Own = pin.Owner == owner && owner != health.ID{}
	found.Holder = e.holderOf(pin)
	found.Alias, found.Tokens = openAlias(pin, id), pin.Tokens
	found.servedBy, found.lookUpTime = pin.Target, time.Since(began)
	return found
}

// FindThread is FindResponse for the id of a thread's last message. Another client's
// thread is one that nobody holds.
func (e *Engine) FindThread(ctx context.Context, owner health.ID, id string) Response {
	found := e.FindResponse(ctx, owner, id)
	if found.Foreign {
		return Response{Holder: Holder{ID: noHolder}}
	}
	return found
}

// Held returns what the pin of a kept response says of it. The result has no holder
// unless that is one of this engine's upstreams.
func (e *Engine) Held(pin health.Pin) Response {
	holder := e.holderOf(pin)
	if holder.Provider == nil {
		return Response{Own: true}
	}
	return Response{Own: true, Holder: holder, Alias: pin.Alias, Tokens: pin.Tokens, servedBy: pin.Target}
}

func responseKey(id string) health.ID { return health.NewID("response", id) }

// holderOf returns the upstream that got a response or, if its key has been replaced,
// the first at the same URL. With neither, it returns one that no target has.
func (e *Engine) holderOf(pin health.Pin) Holder {
	return cmp.Or(e.Holders[pin.Key], e.Holders[pin.Target], e.Holders[pin.Origin], Holder{ID: pin.Key})
}

func ownedByOther(pin health.Pin, owner health.ID) bool {
	return pin.Owner != health.ID{} && pin.Owner != owner
}

// A Holding says who may keep the answer that a client is getting.
type Holding struct {
	// MayKeep is whether the client and the config allow us to.
	MayKeep bool

	// Pin says where the provider holds the client's conversation, and ID under what
	// id. The pin has only its Tokens if no provider does.
	Pin health.Pin
	ID  string
}

// pin returns the pin of what the attempt's upstream stores for its client.
func (a *attempt) pin() health.Pin {
	u := a.seat.Upstream
	return health.Pin{Target: a.seat.ID(), Key: u.ID(), Origin: u.OriginID, Owner: a.exec.job.Owner}
}

// rememberResponse notes who holds and who owns a response that can be continued.
func (x *execution) rememberResponse(a *attempt) {
	id, pin := a.reply.Progress().ID, a.pin()
	// The provider counts the whole conversation as input, continued or not.
	pin.Tokens = a.entry.Usage.Input + a.entry.Usage.Output

	// Some servers store nothing, and would answer a continuation without its history.
	notHeld := a.translated || a.notContinued || a.reply.Progress().NotStored
	if x.job.OnHolding != nil {
		holding := Holding{MayKeep: a.mayKeep, Pin: health.Pin{Tokens: pin.Tokens}}
		if a.stored && a.asAsked && !notHeld {
			holding.Pin, holding.ID = pin, id
		}
		x.job.OnHolding(holding)
	}
	if id == "" || !a.stored {
		return
	}

	// A thread whose stream is cut or taken over is not the one that the client has.
	mayBeCut := x.stream != nil && !a.reply.Progress().Ended
	if notHeld || (a.thread && (mayBeCut || a.entry.TookOver || !a.asAsked)) {
		pin = health.Pin{Key: noHolder, Owner: pin.Owner, Tokens: pin.Tokens}
	}
	x.engine.putResponse(id, pin)

	// After a takeover, the client has also been shown the ids of responses that were cut.
	if x.stream != nil {
		for _, shown := range x.stream.Aliases(id) {
			pin.Alias = sealAlias(pin.Owner, shown, id)
			x.engine.putResponse(shown, pin)
		}
	}
}

// ForgetResponse notes that a client has deleted its response, so that no provider is asked for it again.
func (e *Engine) ForgetResponse(owner health.ID, id string) {
	e.putResponse(id, health.Pin{Key: noHolder, Owner: owner})
}

func (e *Engine) putResponse(id string, pin health.Pin) {
	putOwned(e.Responses, responseKey(id), pin)
}

// putOwned remembers a pin that has an owner. Some servers repeat their ids, so if
// another client has the key already, the pin goes under its owner's own key.
func putOwned(pins health.Pins, key health.ID, pin health.Pin) {
	if ownedByOther(pins.Local(key), pin.Owner) {
		key = ownKey(key, pin.Owner)
	}
	pins.Put(key, pin, responseTime)
}

func ownKey(key, owner health.ID) health.ID { return key.Sub(owner.String()) }

// sealedAlias begins an alias that is encrypted. A response's id opens what we have kept
// of it, so no id may reach the shared store in the clear.
const sealedAlias = "~sealed."

// sealAlias returns the alias of a response's id as it is stored.
func sealAlias(owner health.ID, id, alias string) string {
	sealed := keep.Secret{Owner: owner, Kind: "alias", ID: id}.Seal(nil, []byte(alias))
	return sealedAlias + base64.RawURLEncoding.EncodeToString(sealed)
}

// openAlias returns the alias in the pin of that id. One that is damaged is empty.
func openAlias(pin health.Pin, id string) string {
	text, isSealed := strings.CutPrefix(pin.Alias, sealedAlias)
	if !isSealed {
		return pin.Alias
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(text)
	alias, _ := keep.Secret{Owner: pin.Owner, Kind: "alias", ID: id}.Open(nil, sealed)
	return string(alias)
}

// holder returns the id of the upstream that has the response which the call continues,
// and whether the call is bound to it. No other upstream can read that response.
func (c call) holder() (id health.ID, bound bool) {
	id = c.exec.job.Continued.Holder.ID
	return id, id != health.ID{} && (c.short || c.request.Continues() != "")
}
