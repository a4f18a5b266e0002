package protocol

import (
	"cmp"
	"time"
)

// AssumedOutput is the longest that an answer is taken to be, if its request has no
// output limit.
const AssumedOutput = 4096

// AsksForWholeAnswer reports whether a model is to write an answer of which nothing
// is sent until it is finished.
func (r *Request) AsksForWholeAnswer() bool {
	writes := r.Protocol.Layout().Limits != nil && !r.wantsNoOutput()
	return writes && !r.Stream
}

// abandonedOutput estimates the tokens of a whole answer that its client did not wait
// for. A provider bills for them, though nobody gets to see them.
func abandonedOutput(clues Clues) int64 {
	if !clues.Abandoned {
		return 0
	}
	// The target may have hung, so a long wait must not cost more than a long answer.
	order := clues.Order
	longest := cmp.Or(order.Limit, AssumedOutput*order.Answers)
	return min(order.writtenIn(time.Since(clues.Sent)), longest)
}
