package keyring

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/certmagic"
)

// A Ring has the keys that were last read from one storage. It outlives a reload,
// while the storage's module does not, so each method that needs that is given it.
// The zero Ring has no keys.
type Ring struct {
	// changing is held for the whole of a change, and is taken before syncing.
	changing sync.Mutex

	// syncing is held to read or write the storage. It guards the next two fields.
	syncing sync.Mutex

	// index is the last one that was read. It is nil until the storage has had one.
	index *index

	// shards has what was last read of each shard, by the shard's name.
	shards map[string]shard

	// mu guards byHash and byName, which requests read.
	mu     sync.RWMutex
	byHash map[Hash]*Key
	byName map[string]*Key
}

// A shard is the keys of one file of the storage.
type shard struct {
	version string
	keys    []*Key
}

// Find returns the key that has a hash, or nil.
func (r *Ring) Find(hash Hash) *Key {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byHash[hash]
}

// Named returns the key of a client, or nil.
func (r *Ring) Named(name string) *Key {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byName[name]
}

// Keys returns all the keys, in the order of their names.
func (r *Ring) Keys() []*Key {
	r.mu.RLock()
	keys := slices.Collect(maps.Values(r.byHash))
	r.mu.RUnlock()
	slices.SortFunc(keys, func(a, b *Key) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

// Refresh reads what has changed in the storage. The ring keeps what it had of any
// part that cannot be read.
func (r *Ring) Refresh(ctx context.Context, storage certmagic.Storage) error {
	r.syncing.Lock()
	defer r.syncing.Unlock()
	if err := r.refreshIndex(ctx, storage); err != nil {
		return err
	}
	if r.refreshShards(ctx, storage) == nil {
		return nil
	}

	// Another node may have replaced a shard since the index was read.
	if err := r.refreshIndex(ctx, storage); err != nil {
		return err
	}
	return r.refreshShards(ctx, storage)
}

// errVanished is for a storage that had keys and now has no trace of them. A volume
// that is not mounted looks just so, and revoking the last key does not.
var errVanished = errors.New(indexPath + " has gone from the storage; put it back, or restart Caddy to begin with no stored keys")

func (r *Ring) refreshIndex(ctx context.Context, storage certmagic.Storage) error {
	read, err := readIndex(ctx, storage)
	if err != nil {
		return err
	}
	if read == nil && r.index != nil {
		return errVanished
	}
	r.index = read
	return nil
}

// refreshShards reads each shard that the index has another version of. It returns
// the first error, and goes on to the other shards all the same.
func (r *Ring) refreshShards(ctx context.Context, storage certmagic.Storage) (first error) {
	if r.index == nil {
		return nil
	}
	for name := range r.shards {
		if r.index.Shards[name] == "" {
			r.replace(name, shard{})
		}
	}
	for name, version := range r.index.Shards {
		if r.isCurrent(name) {
			continue
		}
		keys, err := readShard(ctx, storage, name, version)
		if err == nil {
			r.replace(name, shard{version: version, keys: keys})
		} else if first == nil {
			first = err
		}
	}
	return first
}

// isCurrent reports whether the ring has the version of a shard that the index names.
func (r *Ring) isCurrent(name string) bool {
	return r.index == nil || r.shards[name].version == r.index.Shards[name]
}

// replace puts a shard's keys in place of those that it had.
func (r *Ring) replace(name string, s shard) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shards == nil {
		r.shards = make(map[string]shard)
		r.byHash = make(map[Hash]*Key)
		r.byName = make(map[string]*Key)
	}
	for _, key := range r.shards[name].keys {
		delete(r.byHash, key.Hash)
		delete(r.byName, key.Name)
	}
	for _, key := range s.keys {
		r.byHash[key.Hash] = key
		r.byName[key.Name] = key
	}
	if s.version == "" {
		delete(r.shards, name)
	} else {
		r.shards[name] = s
	}
}
