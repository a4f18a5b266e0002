// Package cluster shares what a node has learned with other nodes, through Redis or
// Valkey. The store only ever adds to what a node knows by itself, so a node carries
// on alone when the store is down.
//
// A [Store] shares health and pins. Five times a second it merges its upstreams'
// waits and suspicions with the stored ones (health.go). It looks a pin up when a
// request needs it, and writes pins in the background (pins.go). What it reads is
// checked before it is believed (format.go).
//
// Each config has its own Store, but a reload keeps the [Connection] beneath it
// (cluster.go). Kept turns are read and written over that too (turns.go).
//
// A [Spend] shares a ledger's counts (spend.go). It outlives a reload too, and has a
// client of its own.
//
// docs/cluster.md and docs/spend.md describe the keys and values.
package cluster
