package rawjson

// maxRemembered is how many members a Members holds. The protocols' objects have fewer.
const maxRemembered = 16

// Members is an object that has been gone through once, for a reader that wants
// several of its keys. It allocates nothing. A wider object than it can hold is
// searched again for each key.
type Members struct {
	// Value is the whole object.
	Value Value

	// count is how many members have been seen. It may be more than are held.
	count  int
	keys   [maxRemembered]string
	values [maxRemembered]Value
}

// Members goes through an object once.
func (v Value) Members() (m Members) {
	m.Value = v
	for key, member := range v.Fields() {
		m.add(key, member)
		if m.count > maxRemembered {
			break
		}
	}
	return m
}

func (m *Members) add(key string, value Value) {
	if m.count < maxRemembered {
		m.keys[m.count] = key
		m.values[m.count] = value
	}
	m.count++
}

// Get returns a member, as Value.Get does.
func (m *Members) Get(key string) Value {
	if m.count > maxRemembered {
		return m.Value.Get(key)
	}
	// Of a repeated key, the last counts.
	for i := m.count - 1; i >= 0; i-- {
		if m.keys[i] == key {
			return m.values[i]
		}
	}
	return ""
}

// Each calls visit for each member in order, repeated keys included.
func (m *Members) Each(visit func(key string, value Value)) {
	if m.count > maxRemembered {
		for key, value := range m.Value.Fields() {
			visit(key, value)
		}
		return
	}
	for i := range m.count {
		visit(m.keys[i], m.values[i])
	}
}

// Text returns a member that is a string, still escaped.
func (m *Members) Text(key string) Text {
	return m.Get(key).Text()
}

// Str returns the content of a member that is a string.
func (m *Members) Str(key string) string {
	return m.Get(key).Str()
}
