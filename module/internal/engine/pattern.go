package engine

import (
	"slices"
	"strings"
	"sync"
)

// IsPattern reports whether the combo stands for every name that starts as its own does.
func (c *Combo) IsPattern() bool { return strings.HasSuffix(c.ID, "*") }

// Requested returns the name that the client asked for.
func (c *Combo) Requested() string { return strings.TrimSuffix(c.ID, "*") + c.matched }

// For returns a pattern as it serves one request, with the text that matched in
// place of each * in its targets. It shares the pattern's strategy and limits.
func (c *Combo) For(matched string) *Combo {
	if !c.IsPattern() {
		return c
	}
	member := func(pattern *Member) *Member {
		m := *pattern
		switch target := m.Target.(type) {
		case *Combo:
			m.Target = target.For(matched)
		case *Model:
			if target.Match != nil {
				m.Target = target.Match(strings.ReplaceAll(target.ID, "*", matched))
			}
		}
		return &m
	}
	combo := *c
	combo.matched, combo.Members = matched, make([]*Member, len(c.Members))
	for i, m := range c.Members {
		combo.Members[i] = member(m)
	}
	if fusion, ok := c.Runner.(Fusion); ok && fusion.Judge != nil {
		fusion.Judge = member(fusion.Judge)
		combo.Runner = fusion
	}
	return &combo
}

// maxProven bounds the series that clients can add to the metrics.
const maxProven = 256

// Proven is the models that patterns have matched and that have answered, which
// shows that their names are not made up. Its zero value is ready to use.
type Proven struct {
	mu     sync.Mutex
	models []provenModel
}

type provenModel struct{ provider, pattern, id string }

// label returns the name under which an attempt at m is counted.
func (p *Proven) label(m *Model, answered bool) string {
	if m.Pattern == nil {
		return m.Name()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if model := (provenModel{m.Provider.Name, m.Pattern.ID, m.ID}); !slices.Contains(p.models, model) {
		if !answered || len(p.models) == maxProven {
			return m.Pattern.Name()
		}
		p.models = append(p.models, model)
	}
	return m.Name()
}

// Matches returns the proven models of a pattern.
func (p *Proven) Matches(pattern *Model) (models []*Model) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.models {
		if m.provider == pattern.Provider.Name && m.pattern == pattern.ID {
			models = append(models, pattern.Match(m.id))
		}
	}
	return models
}
