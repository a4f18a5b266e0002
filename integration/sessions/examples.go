package sessions

import (
	"slices"

	"github.com/caddycombo/caddy-combo/integration/strict"
)

// An Example is a short session that tries one thing.
type Example struct {
	Name string
	Session
}

// Examples returns sessions of that client which begin and end at the provider.
func Examples(client *Client, provider *strict.Provider) []Example {
	calls := func(uses ...Use) Turn { return Turn{Calls: uses} }
	loop := []Turn{calls(Read), {Calls: []Use{Read, Patch, Spawn}, Silent: true}, {}, {}}
	examples := []Example{
		{"loop", Session{Turns: loop}},
		{"whole", Session{Turns: loop, Whole: true}},
		{"effort", Session{Turns: loop, Effort: "medium"}},
		{"top effort", Session{Turns: loop, Effort: "xhigh"}},
		{"temperature", Session{Turns: loop, Temperature: true}},
		{"text beside results", Session{Turns: []Turn{calls(Read), {Speak: true}, {}}}},
		{"reported interrupt", Session{Turns: []Turn{calls(Read, Read), {Interrupt: Reported}, {}}}},
		{"dropped call", Session{Turns: []Turn{calls(Read, Read), {Interrupt: Dropped, Calls: []Use{Read}}, {Interrupt: Dropped}, {}}}},
		{"instructions", Session{Turns: []Turn{calls(Read), {Instruct: true}, {Instruct: true}, {}}}},
		{"added tool", Session{Turns: []Turn{{}, {AddTool: true, Calls: []Use{Newest}}, {}, {}}}},
		{"tool search", Session{Turns: []Turn{calls(Search), calls(Newest), {}, {}}}},
	}
	if !provider.TextOnly {
		examples = append(examples, Example{"images", Session{Turns: []Turn{{Show: true, Calls: []Use{Look, Look}}, {}, {}}}})
	}
	for _, other := range strict.Providers {
		if other != provider {
			away := Turn{Provider: other, Calls: []Use{Read, Read}}
			examples = append(examples, Example{"by way of " + other.Name, Session{Effort: "high", Turns: []Turn{calls(Read), away, calls(Read), {Provider: other}, {}}}})
		}
	}
	for i := range examples {
		s := &examples[i].Session
		s.Client, s.Turns = client, slices.Clone(s.Turns)
		for j := range s.Turns {
			if s.Turns[j].Provider == nil {
				s.Turns[j].Provider = provider
			}
		}
	}
	return examples
}
