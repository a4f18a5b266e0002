package gateway

import (
	"net/http"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/sse"
)

// A replyWatcher reads a holder's reply about a stored response as it is relayed.
//
// It remembers whose the items are, since that reply is where a client first sees the
// output of a response that ran in the background. It also notes whether a stream is whole.
type replyWatcher struct {
	exchange *exchange
	pin      health.Pin // of each item
	isStream bool
	splitter sse.Splitter

	// hasEnded is whether a stream has had the event that ends its response.
	hasEnded bool

	// whole is a reply that is not streamed, so far. isTooLarge is whether it was given up.
	whole      []byte
	isTooLarge bool
}

func (x *exchange) watchReply(holder engine.Holder, reply *http.Response) *replyWatcher {
	return &replyWatcher{
		exchange: x,
		pin:      health.Pin{Key: holder.ID, Origin: holder.Upstream.OriginID, Owner: x.owner()},
		isStream: strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream"),
	}
}

// read takes the reply's next bytes.
func (w *replyWatcher) read(p []byte) {
	if w.isStream {
		for event := range w.splitter.Feed(p) {
			w.readEvent(event)
		}
		return
	}
	x := w.exchange
	size := int64(len(w.whole) + len(p))
	if w.isTooLarge || size > x.gateway.Bodies.MaxSize || !x.buffered.Grow(size) {
		w.isTooLarge = true
		w.whole = nil
		return
	}
	w.whole = append(w.whole, p...)
}

func (w *replyWatcher) readEvent(event sse.Event) {
	w.remember(event.Data)
	w.hasEnded = w.hasEnded || protocols.EndsResponse(event.Data)
}

// lacksLastEvent reports whether a reply that has been read to its end is a stream
// which stopped before its response did.
func (w *replyWatcher) lacksLastEvent() bool {
	if !w.isStream {
		return false
	}
	for event := range w.splitter.FeedLast(nil) {
		w.readEvent(event)
	}
	return !w.hasEnded
}

// close ends the reply, and gives back the watcher's memory.
func (w *replyWatcher) close() {
	w.remember(w.whole)
	w.splitter.Close()
	w.exchange.buffered.Release()
}

func (w *replyWatcher) remember(shown []byte) {
	w.exchange.gateway.Engine.Items.Remember(w.pin, protocols.ItemIDs(shown)...)
}
