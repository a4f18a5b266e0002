package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddycombo/caddy-combo/module/internal/keep"
)

const (
	// turnPrefix begins the key of a kept turn. idPrefix begins the key that says
	// which turn has a response or an item.
	turnPrefix = "caddy-combo:v1:turn:"
	idPrefix   = "caddy-combo:v1:id:"

	// deletedID is the value of an id whose response has been deleted.
	deletedID = "deleted"

	// maxBatch bounds the keys or turns of one exchange, which has only roundTime.
	maxBatch = 1024
)

var errUnreachable = errors.New("the state store cannot be reached")

// evictScript removes a turn, which is the first key, and the ids that still point to
// it. It leaves a turn that has more than ARGV[2] milliseconds to live.
const evictScript = `
if redis.call('PTTL', KEYS[1]) > tonumber(ARGV[2]) then return 0 end
for i = 2, #KEYS do
	if redis.call('GET', KEYS[i]) == ARGV[1] then redis.call('DEL', KEYS[i]) end
end
return redis.call('DEL', KEYS[1])`

// exchange sends the commands that queue adds, on a request's behalf.
func (c *Connection) exchange(ctx context.Context, queue func(context.Context, redis.Pipeliner)) error {
	if !c.reachable.Load() {
		return errUnreachable
	}
	// A client that leaves does not call off a write, and says nothing of the store.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), roundTime)
	defer cancel()
	commands := c.client.Pipeline()
	queue(ctx, commands)
	results, _ := commands.Exec(ctx) // Each result has its own error.
	for _, result := range results {
		err := result.Err()
		if err == nil || errors.Is(err, redis.Nil) {
			continue
		}
		if _, answered := errors.AsType[redis.Error](err); !answered {
			c.reachable.Store(false)
		}
		return err
	}
	return nil
}

// FindTurns implements keep.Shared.
func (c *Connection) FindTurns(ctx context.Context, ids []keep.Name) ([]keep.Name, error) {
	turns := make([]keep.Name, 0, len(ids))
	for batch := range slices.Chunk(ids, maxBatch) {
		var values *redis.SliceCmd
		err := c.exchange(ctx, func(ctx context.Context, p redis.Pipeliner) { values = p.MGet(ctx, idKeys(batch)...) })
		if err != nil {
			return nil, err
		}
		for _, value := range values.Val() {
			text, _ := value.(string)
			var name keep.Name
			if text == deletedID {
				name = keep.Deleted
			} else if name.UnmarshalText([]byte(text)) != nil {
				name = keep.Name{}
			}
			turns = append(turns, name)
		}
	}
	return turns, nil
}

func idKeys(ids []keep.Name) []string {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = idPrefix + id.String()
	}
	return keys
}

func turnKey(name keep.Name) string { return turnPrefix + name.String() }

// GetTurn implements keep.Shared.
func (c *Connection) GetTurn(ctx context.Context, name keep.Name) ([]byte, error) {
	var value *redis.StringCmd
	err := c.exchange(ctx, func(ctx context.Context, p redis.Pipeliner) { value = p.Get(ctx, turnKey(name)) })
	if err != nil {
		return nil, err
	}
	return []byte(value.Val()), nil
}

// PutTurns implements keep.Shared.
func (c *Connection) PutTurns(ctx context.Context, turns []keep.Copy, life time.Duration, fresh bool) error {
	how := redis.SetArgs{TTL: max(life, time.Millisecond)}
	if !fresh {
		how.Mode = "NX"
	}
	return c.exchange(ctx, func(ctx context.Context, p redis.Pipeliner) {
		for _, turn := range turns {
			p.SetArgs(ctx, turnKey(turn.Name), turn.Data, how)
			for _, key := range idKeys(turn.IDs) {
				p.SetArgs(ctx, key, turn.Name.String(), how)
			}
		}
	})
}

// RenewTurns implements keep.Shared.
func (c *Connection) RenewTurns(ctx context.Context, turns []keep.Copy, life time.Duration) (missing []keep.Copy, err error) {
	for batch := range slices.Chunk(turns, maxBatch) {
		found := make([]*redis.BoolCmd, len(batch))
		err := c.exchange(ctx, func(ctx context.Context, p redis.Pipeliner) {
			for i, turn := range batch {
				found[i] = p.PExpire(ctx, turnKey(turn.Name), life)
				for _, key := range idKeys(turn.IDs) {
					p.PExpire(ctx, key, life)
				}
			}
		})
		if err != nil {
			return nil, err
		}
		for i, turn := range batch {
			if !found[i].Val() {
				missing = append(missing, turn)
			}
		}
	}
	return missing, nil
}

// DeleteIDs implements keep.Shared.
func (c *Connection) DeleteIDs(ctx context.Context, turn keep.Copy, life time.Duration) error {
	life = max(life, time.Millisecond)
	return c.exchange(ctx, func(ctx context.Context, p redis.Pipeliner) {
		for _, key := range idKeys(turn.IDs) {
			p.Set(ctx, key, deletedID, life)
		}
		p.Set(ctx, turnKey(turn.Name), turn.Data, life)
	})
}

// EvictTurns implements keep.Shared.
func (c *Connection) EvictTurns(ctx context.Context, turns []keep.Copy) error {
	for batch := range slices.Chunk(turns, maxBatch) {
		err := c.exchange(ctx, func(ctx context.Context, p redis.Pipeliner) {
			for _, turn := range batch {
				keys := append([]string{turnKey(turn.Name)}, idKeys(turn.IDs)...)
				p.Eval(ctx, evictScript, keys, turn.Name.String(), turn.Left.Milliseconds())
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
