package gateway

import (
	"errors"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/keep"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

// A conversation is what a request adds to the conversation that it continues.
type conversation struct {
	// previous is the kept response that it continues, if any. output is that response's.
	previous *keep.Kept
	output   rawjson.Value

	// input is the request's own, with items in place of the references to them. It
	// may point into the request's body.
	input rawjson.Value

	// compacts is whether the request ends in a trigger. Its input is then only what
	// outlasts the compaction.
	compacts bool
}

// A historyRoom counts the history that is added to a request. That takes memory, and
// goes to a provider, just as the request's own bytes do.
type historyRoom struct {
	share *slot.Share
	size  int64
	max   int64
}

func (x *exchange) newHistoryRoom(requestSize int) *historyRoom {
	return &historyRoom{share: &x.buffered, size: int64(requestSize), max: x.gateway.Bodies.MaxSize}
}

// take reports whether there is room for that many more bytes.
func (r *historyRoom) take(size int) bool {
	r.size += int64(size)
	return r.size <= r.max && r.share.Grow(r.size)
}

// refusal returns what the client is told of an error in reading its history.
func (r *historyRoom) refusal(err error) *refusal {
	switch {
	case !errors.Is(err, keep.ErrNoRoom):
		return &noResponse
	case r.size > r.max:
		return &refusal{http.StatusRequestEntityTooLarge, "request_too_large",
			"With its history, the request is larger than " + humanize.IBytes(uint64(r.max))}
	}
	return &refusal{http.StatusServiceUnavailable, "buffers_full", "The gateway has no room for this conversation now: max_buffered is reached"}
}

// recall gives the job's request the history that it refers to, as far as we have kept
// that, so that any target can take it. It returns nil unless the request's own
// response could be continued in the same way.
func (x *exchange) recall(job *engine.Job) (*conversation, *refusal) {
	g, asked := x.gateway, job.Request
	ctx := x.inbound.Request.Context()
	if id := asked.ContinuesThread(); id != "" {
		job.Continued = g.Engine.FindThread(ctx, x.client.ID, id)
		return nil, nil
	}
	if g.Keeper == nil || asked.Protocol != protocols.Storing.Protocol {
		job.Request = forHolder(job.Continued, asked, asked, health.Pin{})
		return nil, nil
	}

	room := x.newHistoryRoom(asked.Body.Len())
	whole, holder, err := x.resolveReferences(asked, room)
	if err != nil {
		return nil, room.refusal(err)
	}
	c := &conversation{input: whole.Input()}
	job.Request = whole

	id := asked.Continues()
	if id == "" {
		if holder.Key != (health.ID{}) {
			job.Continued = g.Engine.Held(holder)
			job.Continued.Short = asked
		}
		return c, nil
	}

	c.previous = g.Keeper.Response(ctx, x.client.ID, id)
	if c.previous == nil {
		job.Request = forHolder(job.Continued, asked, whole, holder)
		return nil, nil // Only a provider can have it.
	}
	job.Continued = g.Engine.Held(c.previous.Holder)
	short := forHolder(job.Continued, asked, whole, holder)
	history, err := g.Keeper.History(ctx, c.previous, room.take)
	defer history.Recycle() // The request gets a copy.
	c.output, _ = protocols.Portable(c.previous.JSON.Get("output"))
	c.output = protocols.WithoutSideCompaction(c.output)
	if err == nil && !room.take(len(c.output)) {
		err = keep.ErrNoRoom
	}

	isHeld := job.Continued.Holder.Provider != nil
	if err != nil && !isHeld {
		return nil, room.refusal(err)
	}
	if err != nil {
		job.Request = short
		return nil, nil
	}
	g.Keeper.Renew(ctx, c.previous)
	job.Request = whole.WithHistory(append(history.Lists, c.output), x.inbound.Buffer)
	job.Continued.ID = strings.Clone(id)
	if isHeld {
		job.Continued.Short = short
	}
	return c, nil
}

// forHolder returns the request as the holder of the continued response is to get it.
// It keeps its references only if their items are held there too.
func forHolder(continued engine.Response, asked, resolved *protocol.Request, itemHolder health.Pin) *protocol.Request {
	request := resolved
	if itemHolder.Key != (health.ID{}) && itemHolder.Key == continued.Holder.ID {
		request = asked
	}
	if continued.Alias != "" {
		return request.Continuing(continued.Alias)
	}
	return request
}

// resolveReferences returns the request with the items that we have kept in place of
// the references to them. It also returns who holds those items, if one upstream holds all.
func (x *exchange) resolveReferences(r *protocol.Request, room *historyRoom) (*protocol.Request, health.Pin, error) {
	ids := r.References()
	if len(ids) == 0 {
		return r, health.Pin{}, nil
	}
	kept, err := x.gateway.Keeper.Items(x.inbound.Request.Context(), x.client.ID, ids, room.take)
	if err != nil || len(kept) == 0 {
		return r, health.Pin{}, err
	}

	items := make(map[string]rawjson.Value, len(kept))
	holders := map[health.ID]bool{}
	var latest health.Pin
	for _, id := range ids {
		if item := kept[id]; item != nil {
			items[id] = item.JSON
			holders[item.Holder.Key] = true
			latest = item.Holder
		}
	}
	if len(holders) > 1 {
		latest = health.Pin{}
	}
	// These say what a continuation of the item's response would bring in, and a reference does not.
	latest.Tokens, latest.Alias = 0, ""
	return r.WithItems(items), latest, nil
}
