package sse

import (
	"bytes"
	"iter"
)

// Feed adds p to the stream, and yields the events that are then whole. None is
// valid after the next.
func (s *Splitter) Feed(p []byte) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for r := bytes.NewReader(p); r.Len() > 0 && s.Fill(r) == nil; s.Take() {
			for event, ok := s.Next(); ok; event, ok = s.Next() {
				if !yield(event) {
					return
				}
			}
		}
	}
}

// FeedLast is Feed for the end of a stream, whose last event may lack its blank line.
func (s *Splitter) FeedLast(p []byte) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for event := range s.Feed(p) {
			if !yield(event) {
				return
			}
		}
		if len(s.Pending()) > 0 {
			yield(s.Rest())
		}
	}
}
