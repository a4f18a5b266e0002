package slot

// A Group has a counter for each name that holds a slot, so names that come and
// go leave nothing behind. Its zero value is ready to use.
type Group struct{ counters map[string]*Counter }

// TakeIn returns a slot under a name, or nil if the name already holds the most that
// it may.
func (p *Pool) TakeIn(g *Group, name string, most int) *Slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if g.counters == nil {
		g.counters = make(map[string]*Counter)
	}
	counter := g.counters[name]
	if counter == nil {
		counter = new(Counter)
		g.counters[name] = counter
	}
	s := p.take([]Limit{{Counter: counter, Max: most}})
	if s != nil {
		s.group, s.name = g, name
	}
	return s
}

// HeldIn returns how many names hold slots in a group.
func (p *Pool) HeldIn(g *Group) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(g.counters)
}
