package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

const (
	// syncEvery is the time between rounds. News needs one round to reach the store
	// and one to reach another node, which is well within a second.
	syncEvery = 200 * time.Millisecond

	// roundTime bounds one exchange with the store off the request's path.
	roundTime = time.Second
)

// A Connection is the way to the shared store for requests. It outlives a reload, since
// a request that began before one may still have a turn or a pin to store.
type Connection struct {
	client *redis.Client

	// reachable is false after a failure, until a round succeeds. Requests do not ask
	// a store that is down or slow.
	reachable atomic.Bool

	// unsentPins are the pins that are waiting to be written.
	unsentPins chan pinWrite

	// stopSending ends the goroutine that writes the pins, and sending waits for it.
	stopSending context.CancelFunc
	sending     sync.WaitGroup
}

// Connect returns a connection, which lasts until Destruct is called. It does not wait
// for the store, which may well be down.
func Connect(options *redis.Options) *Connection {
	ctx, stop := context.WithCancel(context.Background())
	c := &Connection{
		client:      newClient(options),
		unsentPins:  make(chan pinWrite, maxUnsentPins),
		stopSending: stop,
	}
	c.reachable.Store(true)
	c.sending.Go(func() { c.sendPins(ctx) })
	return c
}

// Destruct implements caddy.Destructor. To requests that still hold the connection,
// the store is down from then on.
func (c *Connection) Destruct() error {
	c.stopSending()
	err := c.client.Close()
	c.sending.Wait()
	c.reachable.Store(false)
	return err
}

// A Store is one config's use of a connection. It must be closed.
type Store struct {
	*Connection
	logger *zap.Logger

	// stopSyncing ends the goroutine that syncs health, and syncing waits for it.
	stopSyncing context.CancelFunc
	syncing     sync.WaitGroup

	tracked atomic.Pointer[trackedStates]

	// Only the goroutine that syncs health uses the fields below.

	// failing is whether the last round failed.
	failing bool

	// unreadable has, by key, the last value that was logged as unreadable.
	unreadable map[string]string
}

// Open starts to share health over a connection.
func Open(connection *Connection, logger *zap.Logger) *Store {
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		Connection:  connection,
		logger:      logger,
		stopSyncing: stop,
		unreadable:  make(map[string]string),
	}
	s.Track(nil)
	s.syncing.Go(func() { s.syncStates(ctx) })
	return s
}

// Close stops sharing health. Requests that still hold the Store may go on using it.
func (s *Store) Close() {
	s.stopSyncing()
	s.syncing.Wait()
}

func logUnreadable(logger *zap.Logger, key string, err error) {
	logger.Warn("ignoring an unreadable value in the state store", zap.String("key", key), zap.Error(err))
}
