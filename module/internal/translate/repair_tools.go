package translate

import (
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/schema"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// These keywords constrain or annotate a schema, and can be said in words. The keywords
// that give it its shape, such as "type" and "properties", are never moved.
var (
	keywords = []string{
		"pattern", "format", "minLength", "maxLength", "contentEncoding", "contentMediaType",
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minItems", "maxItems", "uniqueItems", "prefixItems", "additionalItems", "minContains", "maxContains", "unevaluatedItems",
		"minProperties", "maxProperties", "propertyNames", "patternProperties", "additionalProperties", "unevaluatedProperties",
		"dependentRequired", "dependentSchemas", "oneOf", "anyOf", "allOf", "const", "enum",
		"examples", "nullable", "readOnly", "writeOnly", "discriminator", "$comment",
	}

	// An error is likely to have these as ordinary words.
	commonKeywords = []string{
		"not", "if", "then", "else", "contains", "default", "title", "example", "deprecated", "dependencies", "$schema", "$id",
	}
)

// maxValues is how many values of one keyword are given up one by one. After that the
// keyword goes wherever it is, so that a request with many is still served in time.
const maxValues = 3

// A keywordFix moves a keyword of the tools' schemas to the description beside it.
type keywordFix struct {
	keyword string

	// value is set if only one value of the keyword was refused.
	value digest

	// onlyAtRoot is set if the keyword was refused only at the top of a schema.
	onlyAtRoot bool
}

func findKeywords(p *Prepared, r *failure.Refusal) []fix {
	isRefusal := r.Says(failure.Unsupported) || r.Says(failure.BadSchema)
	if !isRefusal || !r.Says(failure.OfTools) || r.Says(failure.OfOutputFormat) || r.Says(failure.Lacking) {
		return nil
	}
	if r.Says(failure.OfGeneration) {
		return nil
	}
	refused := r.Keywords(keywords, commonKeywords)
	if r.Says(failure.BadRegex) && !slices.Contains(refused, "pattern") {
		refused = append(refused, "pattern")
	}
	var fixes []fix
	for _, keyword := range refused {
		fixes = append(fixes, p.keywordFixes(keyword, r)...)
	}
	return fixes
}

// keywordFixes returns the fixes for the values of a keyword that the error quotes, or
// for the whole keyword if it quotes none.
func (p *Prepared) keywordFixes(keyword string, r *failure.Refusal) []fix {
	whole := keywordFix{keyword: keyword, onlyAtRoot: r.Says(failure.AtTopLevel)}
	earlier := 0
	for _, f := range p.fixes {
		if f.name() == whole.name() {
			earlier++
		}
	}
	// Only these two have values that a provider may know some of.
	if earlier >= maxValues || (keyword != "pattern" && keyword != "format") {
		return []fix{whole}
	}

	var fixes []fix
	describeSchemas(p.fit(), p.Protocol, func(key string, value rawjson.Value, _ int) bool {
		if key != keyword || !value.IsString() || len(fixes) == maxValues {
			return false
		}
		one := keywordFix{keyword: keyword, value: digestOf(string(value))}
		if !slices.Contains(fixes, fix(one)) && refusesValue(r, value.Str()) {
			fixes = append(fixes, one)
		}
		return false
	})
	if len(fixes) == 0 {
		return []fix{whole}
	}
	return fixes
}

// refusesValue reports whether the error quotes a value, or lists those that are taken without it.
func refusesValue(r *failure.Refusal, value string) bool {
	if hasList, isListed := r.AllowsOnly(value); hasList {
		return !isListed
	}
	return r.Quotes(value)
}

// describeSchemas moves the picked keywords of every tool's schema to their descriptions.
func describeSchemas(fit *protocol.Fit, in protocol.Protocol, pick schema.Picker) (changed bool) {
	return fit.RewriteTools(in, func(dst []byte, key string, v rawjson.Value) []byte {
		if protocol.IsSchemaKey(key) {
			return schema.Describe(dst, v, pick)
		}
		return append(dst, v...)
	})
}

func (f keywordFix) apply(p *Prepared) bool {
	return p.edit(func(fit *protocol.Fit) bool { return describeSchemas(fit, p.Protocol, f.picks) })
}

func (f keywordFix) picks(keyword string, value rawjson.Value, depth int) bool {
	if keyword != f.keyword || (f.onlyAtRoot && depth > 0) {
		return false
	}
	return f.value == 0 || f.value == digestOf(string(value))
}

func (f keywordFix) name() string { return "schema:" + f.keyword }

// toolHints are the fields of a tool without which it is the same tool.
var toolHints = []string{"strict", "eager_input_streaming", "input_examples", "defer_loading", "output_schema"}

// A toolHintFix takes the field of that name out of every tool.
type toolHintFix string

func findToolHints(_ *Prepared, r *failure.Refusal) []fix {
	if !r.Says(failure.Unsupported) || !r.Says(failure.OfTools) || r.Says(failure.OfOutputFormat) {
		return nil
	}
	var fixes []fix
	for _, field := range keep(toolHints, r.Mentions) {
		fixes = append(fixes, toolHintFix(field))
	}
	return fixes
}

func (f toolHintFix) apply(p *Prepared) bool {
	return p.edit(func(fit *protocol.Fit) bool {
		return fit.RewriteTools(p.Protocol, func(dst []byte, key string, v rawjson.Value) []byte {
			if key == string(f) {
				return dst
			}
			return append(dst, v...)
		})
	})
}

func (f toolHintFix) name() string { return string(f) }

// A callFix asks in words for a call that the request forces.
type callFix struct{}

// forcedCallWords are how an error may name a forced call, other than by its key.
var forcedCallWords = []string{"forced tool", "forcing tool", "forced function", "function calling mode", "function calling config"}

func findForcedCall(p *Prepared, r *failure.Refusal) []fix {
	isNamed := r.Blames(protocol.ToolChoice) || slices.ContainsFunc(forcedCallWords, r.Mentions)

	// A choice that is only invalid, such as one of a tool that is not offered, is the client's to mend.
	takesOnlyAuto := r.Allows("auto") && !r.Allows("required") && !r.Allows("any")
	takesOnlyWords := r.Allows("auto") && r.Mentions("object") && p.Body.Get(protocol.ToolChoice).IsObject()
	if isNamed && (r.Says(failure.Unsupported) || takesOnlyAuto || takesOnlyWords) {
		return []fix{callFix{}}
	}
	return nil
}

func (callFix) apply(p *Prepared) bool {
	return p.edit(func(fit *protocol.Fit) bool {
		if p.Protocol.Layout().CallOptions != "" {
			asked := fit.AskForCallByOptions(p.Protocol)
			p.InWords.Call = p.InWords.Call || asked
			return asked
		}
		if !fit.ForcesCall() {
			return false
		}
		p.InWords.Search = fit.ForcesSearch()
		p.InWords.Call = fit.AskForCall(p.Protocol)
		return true
	})
}

func (callFix) name() string { return protocol.ToolChoice }

// A protocolFix prepares the request afresh, in any of the target's protocols but this one.
type protocolFix struct{ refused protocol.Protocol }

// findAdvisedProtocol acts on an error that sends the request to another endpoint.
func findAdvisedProtocol(p *Prepared, r *failure.Refusal) []fix {
	if r.Says(failure.OtherEndpoint) {
		return []fix{protocolFix{refused: p.Protocol}}
	}
	return nil
}

// findToolsProtocol acts on an error that refuses tools, or their results, as such, or so many of them.
func findToolsProtocol(p *Prepared, r *failure.Refusal) []fix {
	names := []string{"tools", "tool use", "tool calling", "tool calls", "function calling", "role tool", "tool role"}
	isRefusal := r.Says(failure.Unsupported) || r.Says(failure.TooMany)
	if isRefusal && slices.ContainsFunc(names, r.Mentions) && p.request.OffersTools() {
		return []fix{protocolFix{refused: p.Protocol}}
	}
	return nil
}

func (f protocolFix) apply(p *Prepared) bool {
	target := p.target
	target.Protocols = slices.DeleteFunc(slices.Clone(target.Protocols), func(other protocol.Protocol) bool {
		return other == f.refused
	})
	// The operator wrote any edits for the protocol that the target has been getting.
	if len(target.Protocols) == 0 || len(target.Edits) > 0 {
		return false
	}
	return p.prepareAfresh(target)
}

// prepareAfresh prepares the client's request again for a target that a fix has changed,
// and reports whether that can take it.
func (p *Prepared) prepareAfresh(target Target) bool {
	next, err := Prepare(p.request, target)
	if err != nil {
		return false
	}

	// The other fixes so far were edits of the old body, so only those that change the target stay.
	next.fixes = slices.DeleteFunc(slices.Clone(p.fixes), func(earlier fix) bool {
		switch earlier.(type) {
		case protocolFix, rootFix:
			return false
		}
		return true
	})
	next.Repairs = p.Repairs
	*p = *next
	return true
}

func (f protocolFix) name() string { return "protocol:" + f.refused.Name() }
