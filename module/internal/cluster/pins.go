package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddycombo/caddy-combo/module/internal/health"
)

const (
	// pinPrefix begins the key of a pin. Its version is that of the value's format.
	pinPrefix = "caddy-combo:v1:pin:"

	// maxUnsentPins bounds the pins that wait for a slow store.
	maxUnsentPins = 4096
)

// A pinWrite is a pin that is waiting to be stored.
type pinWrite struct {
	id  health.ID
	pin health.Pin
}

// GetPin implements health.PinStore. It returns an empty pin if the store has none,
// or cannot say.
func (s *Store) GetPin(ctx context.Context, id health.ID) health.Pin {
	if !s.reachable.Load() {
		return health.Pin{}
	}
	key := pinPrefix + id.String()
	text, err := s.client.Get(ctx, key).Result()
	if errors.Is(err, redis.Nil) || errors.Is(err, context.Canceled) {
		// There is no such pin, or the client has left. Neither is the store's fault.
		return health.Pin{}
	}
	if redis.HasErrorPrefix(err, "WRONGTYPE") {
		logUnreadable(s.logger, key, err)
		return health.Pin{}
	}
	if err != nil {
		s.reachable.Store(false)
		return health.Pin{}
	}
	pin, err := decodePin(text, time.Now())
	if err != nil {
		logUnreadable(s.logger, key, err)
	}
	return pin
}

// GetPins implements health.PinStore.
func (s *Store) GetPins(ctx context.Context, ids []health.ID) []health.Pin {
	pins := make([]health.Pin, len(ids))
	if !s.reachable.Load() {
		return pins
	}
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = pinPrefix + id.String()
	}
	values, err := s.client.MGet(ctx, keys...).Result()
	if err != nil && !errors.Is(err, context.Canceled) {
		s.reachable.Store(false)
	}
	for i, value := range values {
		text, found := value.(string)
		if !found {
			continue
		}
		pins[i], err = decodePin(text, time.Now())
		if err != nil {
			logUnreadable(s.logger, keys[i], err)
		}
	}
	return pins
}

// PutPin implements health.PinStore. It never waits.
func (c *Connection) PutPin(id health.ID, pin health.Pin) {
	select {
	case c.unsentPins <- pinWrite{id: id, pin: pin}:
	default: // The queue is full. The session's next request will write its pin again.
	}
}

// sendPins stores the pins as they come, until ctx ends. Those that have come
// together are sent together.
func (c *Connection) sendPins(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-c.unsentPins:
			batch := []pinWrite{first}
			for range len(c.unsentPins) {
				batch = append(batch, <-c.unsentPins)
			}
			c.sendBatch(ctx, batch)
		}
	}
}

func (c *Connection) sendBatch(ctx context.Context, batch []pinWrite) {
	ctx, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	writes := c.client.Pipeline()
	for _, w := range batch {
		// The store counts in milliseconds, and takes no time at all to mean forever.
		if life := w.pin.TTL(); life >= time.Millisecond {
			writes.Set(ctx, pinPrefix+w.id.String(), encode(w.pin), life)
		}
	}
	_, _ = writes.Exec(ctx) // syncStates notices and logs an outage.
}
