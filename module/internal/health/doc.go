// Package health is what is remembered of providers between requests.
//
// Everything is filed under an [ID], which is a hash and holds no secret. The one
// [Table] has an [Entry] for each upstream, for each model, and for each model at
// each upstream. An entry has two parts:
//
//   - Its [State] says whether it may be tried: a provider may have told us to wait,
//     or we may suspect that it is down. Nodes share states, as a [Record].
//   - Its [Meter] says how it has been doing, for strategies and the status page.
//
// An attempt concerns two states, the upstream's and the model's there. A [Pair]
// holds both, and an [Attempt] tells them how it went.
//
// [Pins] are apart from the table. They remember where sessions and responses belong.
// A [PinFile] keeps a table of them through a restart.
package health
