package translate

import (
	"hash/maphash"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// A digest stands for a text of the client's, which is never kept in the clear. It
// means nothing outside this process.
type digest uint64

var digestSeed = maphash.MakeSeed()

func digestOf(text string) digest { return digest(maphash.String(digestSeed, text)) }

// A Shape is the same for requests that have the same options, flags and tools, whatever
// their conversations. A target that refused one is likely to refuse the others.
type Shape uint64

// perRequest are options whose values change from one request to the next, with no bearing
// on what a target takes. Only their being there is part of the shape.
var perRequest = []string{"user", "metadata", "client_metadata", "safety_identifier", "prompt_cache_key", "seed", "prediction"}

// Shape returns the shape of the request as it was before any repair. It costs a pass over the tools.
func (p *Prepared) Shape() Shape {
	if p.shape != 0 {
		return p.shape
	}
	layout := p.Protocol.Layout()

	// The parts are added up, so that their order does not matter.
	var sum uint64
	add := func(kind, value string) { sum += maphash.Comparable(digestSeed, [2]string{kind, value}) }
	add("", p.Path)
	for key, value := range p.Body.Fields() {
		switch {
		case key == layout.History || slices.Contains(layout.Instructions, key) || slices.Contains(layout.State, key):
			continue
		case slices.Contains(perRequest, key) || slices.Contains(layout.Limits, key):
			add(key, "")
		default:
			add(key, string(value))
		}
	}
	for _, tools := range protocol.ToolLists(p.Protocol, p.Body) {
		add(layout.ToolList, string(tools))
	}
	for _, flag := range p.flags() {
		add(layout.FlagsHeader, flag)
	}
	return Shape(sum)
}

// maxFixes bounds the memory that a Lesson takes.
const maxFixes = 32

// A Lesson is the repairs that got a request past its target. It holds nothing of the
// request, and is never changed.
type Lesson struct {
	// Shape is that of the requests which need the repairs.
	Shape Shape

	fixes []fix
}

// Lesson returns what has been learnt since the request was prepared. It reports false if
// that is nothing new, or nothing that would hold for another conversation.
func (p *Prepared) Lesson() (Lesson, bool) {
	// A relayed request has its input among its options, so no other would have its shape.
	if p.Repairs == 0 || p.request.Operation.Relayed {
		return Lesson{}, false
	}
	lasting := slices.DeleteFunc(slices.Clone(p.fixes), p.isOfHistory)
	isNew := slices.ContainsFunc(lasting, func(f fix) bool { return !slices.Contains(p.recalled, f) })
	return Lesson{Shape: p.shape, fixes: lasting}, isNew && len(lasting) <= maxFixes
}

// isOfHistory reports whether a fix answered a fault of this conversation. If it were
// remembered, one misplaced cache mark could turn caching off for every later request.
func (p *Prepared) isOfHistory(f fix) bool {
	switch f.(type) {
	case historyFix:
		return true
	case roleFix, turnsFix, protocolFix:
		// An error that causes these names a turn, but is about every turn of that kind.
		return false
	}
	return slices.Contains(p.passing, f)
}

// Recall repairs the request as an earlier one of its shape was, before it is first sent.
func (p *Prepared) Recall(lesson Lesson) {
	if p.request != nil && p.mend(lesson.fixes) {
		p.shape = lesson.Shape
		p.recalled = lesson.fixes
	}
}

// Names returns what the lesson gives up, in the words of receipts.
func (l Lesson) Names() []string {
	var names []string
	for _, f := range l.fixes {
		if !slices.Contains(names, f.name()) {
			names = append(names, f.name())
		}
	}
	return names
}
