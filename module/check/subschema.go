package check

import (
	"errors"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A subschema is one object of a schema.
type subschema struct {
	*jsonschema.Schema
	whole    *schema
	keywords map[string]any

	// These are the steps that it costs for a value, and for each part of one.
	perValue, perPart int

	enum, constant set
	unique         bool
}

// inPlace returns the subschemas that s applies to its own value.
func inPlace(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat([]*jsonschema.Schema{s.Ref, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
	all = slices.AppendSeq(all, maps.Values(s.DependentSchemas))
	for _, dependency := range s.Dependencies {
		dependent, _ := dependency.(*jsonschema.Schema)
		all = append(all, dependent)
	}
	return slices.DeleteFunc(all, func(s *jsonschema.Schema) bool { return s == nil })
}

// adapt makes the validator call enter for each value of the right type. The
// place of the format keyword serves, since we assert no formats.
func (s *subschema) adapt() {
	s.Format = &jsonschema.Format{Validate: s.enter}
	s.RecursiveRef, s.DynamicRef = nil, nil // loops cannot tell where these lead
	s.price()

	if s.Enum != nil {
		s.enum = newSet(s.whole.budget, s.Enum.Values...)
	}
	if s.Const != nil {
		s.constant = newSet(s.whole.budget, *s.Const)
	}
	s.unique = s.UniqueItems
	s.Enum, s.Const, s.UniqueItems = nil, nil, false

	if s.keywords["nullable"] == true {
		s.allowNull()
	}
}

// price includes the subschemas that s applies, since one that is a boolean or
// wants another type never reaches enter.
func (s *subschema) price() {
	names := len(s.Required) + len(s.Dependencies) + len(s.DependentRequired)
	for _, required := range s.DependentRequired {
		names += len(required)
	}
	for _, dependency := range s.Dependencies {
		required, _ := dependency.([]string)
		names += len(required)
	}
	applied := len(inPlace(s.Schema))
	s.perValue, s.perPart = 1+applied+names/4, 1+len(s.PatternProperties)
	if s.whole.unevaluated { // each then lists the value's parts
		s.perPart += applied
	}
}

// allowNull gives OpenAPI's nullable its widest reading, whatever stands beside it.
func (s *subschema) allowNull() {
	null := &jsonschema.Schema{DraftVersion: 2020, Types: new(jsonschema.Types)}
	null.Types.Add("null")
	null.Format = &jsonschema.Format{Validate: func(any) error {
		s.whole.guessed = true
		return nil
	}}
	otherwise := *s.Schema
	*s.Schema = jsonschema.Schema{DraftVersion: 2020, If: null, Else: &otherwise}
	s.Schema = &otherwise
}

var (
	errEnum        = errors.New("enum")
	errConst       = errors.New("const")
	errUniqueItems = errors.New("uniqueItems")
)

// enter pays for applying s to a value, and applies the keywords that we took
// from the validator.
func (s *subschema) enter(value any) error {
	b, parts := s.whole.budget, 0
	switch v := value.(type) {
	case map[string]any:
		parts = len(v)
	case []any:
		parts = len(v)
	case string:
		b.spend(len(v) / 256)
		s.whole.guessed = s.whole.guessed || s.keywords["format"] != nil
	}
	if s.keywords["$dynamicRef"] != nil || s.keywords["$recursiveRef"] != nil {
		s.whole.guessed = true
	}
	perError := 1 + s.whole.depth/16 // each holds the path to its value
	b.spendEach(s.perValue, perError)
	b.spendEach(parts, s.perPart*perError)

	items, _ := value.([]any)
	switch {
	case s.enum.lacks(b, value):
		return errEnum
	case s.constant.lacks(b, value):
		return errConst
	case s.unique && len(newSet(b, items...)) < len(items):
		return errUniqueItems
	}
	return nil
}

// relax drops the keywords under which a rule that was only guessed to hold
// could fail a good value. What is still broken then is broken for certain.
func (s *subschema) relax() {
	if s.OneOf != nil {
		s.AllOf = append(s.AllOf, &jsonschema.Schema{DraftVersion: 2020, AnyOf: s.OneOf})
	}
	if s.Not != nil && s.Not.Bool == nil {
		s.Not = nil
	}
	if s.PatternProperties != nil {
		s.PatternProperties, s.AdditionalProperties = nil, nil
	}
	s.OneOf, s.If, s.MaxContains, s.UnevaluatedProperties, s.UnevaluatedItems = nil, nil, nil, nil, nil
}
