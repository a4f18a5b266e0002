// Package largest finds which of several holders has most of something.
//
// A bounded memory that clients share makes room at the cost of the client that holds
// most, so that no client can push out another's small share. A [Heap] finds that client.
package largest
