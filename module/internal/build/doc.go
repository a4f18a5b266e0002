// Package build turns a config into gateways, and keeps what outlives them.
//
// There are four lifetimes, from the longest to the shortest.
//
//   - The process. Caddy makes its apps anew on a reload, so what must survive one
//     is in the one UsagePool, in memory.go. That is health, receipts, counters
//     and the tables in [process]. A new table that all sites share goes there.
//   - The [App], which lasts as long as one config. It has the global providers
//     and client keys, the ledger, the connections to the store and the list of
//     sites. Work in the background starts in [App.Start] and ends in [App.Close].
//   - A [Site], which is one handler. It has the global declarations and its own,
//     with their modules and secrets loaded.
//   - A gateway, which never changes. A site builds a new one when a secret's file
//     changes, when dynamic replicas do, or when a later site lowers the limits of
//     one of its clients.
//
// What is remembered is filed under an id that stays the same across reloads.
// scope.go says which ids are one site's, and which are shared by all.
package build
