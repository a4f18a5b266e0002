package health

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"
)

// MaxPins bounds a PinTable.
const MaxPins = 200_000

// A Pin ties a session or a response to the seat that served it.
type Pin struct {
	// Seat is zero once the pin is cleared. It stays in the table, to outrank
	// an older copy on another node.
	Seat ID `json:"seat"`

	// Fails counts the session's failed requests in a row.
	Fails int `json:"fails,omitempty"`

	// Set and Expires are Unix nanoseconds, a third the size of a time.Time.
	Set     int64 `json:"set"`
	Expires int64 `json:"expires"`
}

// TTL returns how long the pin has left.
func (p Pin) TTL() time.Duration { return time.Until(time.Unix(0, p.Expires)) }

// A PinTable is a bounded table of pins. It must be closed.
type PinTable struct{ cache *otter.Cache[ID, Pin] }

// NewPinTable returns an empty table.
func NewPinTable() *PinTable {
	return &PinTable{otter.Must(&otter.Options[ID, Pin]{
		MaximumSize:      MaxPins,
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[ID, Pin]) time.Duration { return e.Value.TTL() }),
	})}
}

// Close stops the table's upkeep.
func (t *PinTable) Close() { t.cache.StopAllGoroutines() }

// A PinStore shares pins with other nodes, as far as it can.
type PinStore interface {
	// GetPin returns the zero Pin if there is none, or once ctx ends.
	GetPin(ctx context.Context, id ID) Pin

	// PutPin does not block.
	PutPin(id ID, pin Pin)
}

// Pins is a table, and the store behind it if there is one.
type Pins struct {
	Table *PinTable
	Store PinStore
}

// Local returns this node's pin for id, or the zero Pin.
func (p Pins) Local(id ID) Pin {
	if pin, ok := p.Table.cache.GetIfPresent(id); ok && pin.TTL() > 0 {
		return pin
	}
	return Pin{}
}

// Get returns the newest pin for id that it can learn of within patience.
func (p Pins) Get(ctx context.Context, id ID, patience time.Duration) Pin {
	pin := p.Local(id)
	if p.Store == nil || patience <= 0 {
		return pin
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if shared := p.Store.GetPin(ctx, id); shared.Set > pin.Set && shared.TTL() > 0 {
		p.Table.cache.Set(id, shared)
		return shared
	}
	return pin
}

// Put pins id to a seat for ttl.
func (p Pins) Put(id, seat ID, fails int, ttl time.Duration) {
	now := time.Now()
	pin := Pin{Seat: seat, Fails: fails, Set: now.UnixNano(), Expires: now.Add(ttl).UnixNano()}
	p.Table.cache.Set(id, pin)
	if p.Store != nil {
		p.Store.PutPin(id, pin)
	}
}
