package check

import "encoding/json"

// payToCompile pays ahead for what the compiler does between its calls to us.
// Much of that grows with the square of a schema's size.
func payToCompile(b *budget, document any) {
	c := compileCost{budget: b}
	c.pay(document, 0)
	b.spend(50)
	b.spendEach(c.subschemas, 10+c.subschemas/100) // each is looked for among the others
}

type compileCost struct {
	budget     *budget
	subschemas int // at most
}

// pay pays for a value whose location is that long, and returns the relative
// cost of comparing it with another.
func (c *compileCost) pay(value any, location int) (comparison int) {
	c.budget.spend(2 + location/8)
	switch v := value.(type) {
	case json.Number, float64:
		return 20
	case bool:
		c.subschemas++
	case map[string]any:
		c.subschemas++
		c.budget.spendEach(len(v), len(v)/200)
		for _, keyword := range []string{"$id", "id"} {
			id, _ := v[keyword].(string)
			location += len(id)
		}
		for name, member := range v {
			comparison += c.pay(member, location+1+len(name))
		}
	case []any:
		c.budget.spendEach(len(v), len(v)/200)
		nested := 0
		for _, item := range v {
			comparison += c.pay(item, location+4)
			switch item.(type) {
			case map[string]any, []any:
				nested++
			}
		}
		// The metaschema wants some lists unique, and such items can share a hash.
		c.budget.spendEach(nested, comparison/8)
	}
	return comparison + 1
}
