package engine

import (
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// maxTrials bounds what is remembered of names that clients may have made up.
const maxTrials = 4096

// Trials keeps apart the health of models at endpoints where they have yet to
// answer. A provider may lack the endpoint, a key the right to it, or the model
// be of another kind, and no status or wording tells those from an outage. Its
// zero value is ready to use.
type Trials struct {
	once  sync.Once
	table *lru.Cache[trialID, *trial]
}

type trialID struct {
	model     *health.Meter
	operation *protocol.Operation
}

type trial struct {
	keys, models []health.State
	meter        health.Meter
	passed       atomic.Bool
}

// At returns the combo as it serves one request for that operation.
func (t *Trials) At(op *protocol.Operation, c *Combo) *Combo {
	if !op.Relayed {
		return c
	}
	combo := *c
	combo.Members = make([]*Member, len(c.Members))
	for i, declared := range c.Members {
		member := *declared
		switch target := member.Target.(type) {
		case *Combo:
			member.Target = t.At(op, target)
		case *Model:
			member.Target = t.find(op, target).stand(target)
		}
		combo.Members[i] = &member
	}
	return &combo
}

func (t *Trials) find(op *protocol.Operation, m *Model) *trial {
	t.once.Do(func() { t.table, _ = lru.New[trialID, *trial](maxTrials) }) // it fails only for a size below 1
	id := trialID{m.Meter, op}
	found, known := t.table.Get(id)
	if !known {
		found = &trial{keys: make([]health.State, len(m.Keys)), models: make([]health.State, len(m.Keys))}
		if earlier, raced, _ := t.table.PeekOrAdd(id, found); raced {
			return earlier
		}
	}
	return found
}

// stand returns the model itself once it has answered. Until then it returns a
// stand-in, which learns of the model's health and teaches it nothing.
func (t *trial) stand(m *Model) *Model {
	if r := t.meter.Read(); t.passed.Load() || r.Counted && r.SuccessRate > 0 {
		t.passed.Store(true)
		return m
	}
	standIn := *m
	standIn.Meter, standIn.Keys = &t.meter, slices.Clone(m.Keys)
	for i, k := range m.Keys {
		t.keys[i].Merge(k.Key.Merge(health.Record{}))
		t.models[i].Merge(k.Model.Merge(health.Record{}))
		standIn.Keys[i].Key, standIn.Keys[i].Model = &t.keys[i], &t.models[i]
	}
	return &standIn
}
