package translate

import (
	"cmp"
	"fmt"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

const (
	// defaultLimit is sent to a protocol that needs an output limit, when neither the
	// client, the config nor the model's rules give one.
	defaultLimit = 8192

	// maxWholeLimit caps a model's default limit for a reply that is not streamed.
	// A longer reply could take so long that its connection is closed as idle.
	maxWholeLimit = 32000

	// askForJSON is the instruction to a model that cannot be made to answer in JSON without a schema.
	askForJSON = "Answer with one JSON object and nothing else. Put no text and no Markdown code fence around it."

	// askForSearch is the instruction to a model that cannot be made to search.
	askForSearch = "In this turn you must search the web before you answer."
)

// translate rewrites the request in the first of the protocols that can carry it.
// If none can, the error names the feature that the first one lacks.
func (p *Prepared) translate(upstreams []protocol.Protocol, t Target, rules vendors.Rules) error {
	// The loop overwrites these fields, and may then go on to another protocol.
	client := p.Protocol
	body := p.Body

	var firstErr error
	for i, upstream := range upstreams {
		r := decode(body, client, upstream, t, rules)
		if err := r.Err(); err != nil {
			// What cannot be read cannot be written in any protocol.
			return fmt.Errorf("%w to %s", err, upstream.Name())
		}
		jsonInWords := r.Format != nil && r.Format.Schema == "" && upstream.Layout().FormatNeedsSchema
		if jsonInWords {
			r.Format = nil
		}
		if !upstream.Layout().FormatTakesAnyRoot {
			r.WrapFormat()
		}
		r.FitSearch(t.searchIn(upstream))
		fit, err := encode(r, upstream, rules, t.writer(r.EncodedSize()))
		if err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("%w to %s", err, upstream.Name()))
			continue
		}
		if jsonInWords {
			fit.Instruct(upstream, askForJSON)
			fit.LeaveOut("json_object")
		}
		searchInWords := r.WebSearch != nil && r.WebSearch.InWords
		if searchInWords {
			fit.Instruct(upstream, askForSearch)
		}
		p.InWords = InWords{JSON: jsonInWords, Search: searchInWords}
		p.Protocol = upstream
		p.Path = upstream.Layout().Path
		p.Body = fit.Body
		p.LeftOut = fit.LeftOut
		p.Exchange = &Exchange{client: client, terms: r.Terms()}
		searchesInAnother := r.LostSearch && len(t.searching(upstreams[i+1:])) > 0

		// Another protocol may be able to enforce what this one can only ask for.
		if !jsonInWords && !searchesInAnother && !t.shouldTryOtherProtocols(fit) {
			break
		}
	}
	if p.Exchange == nil {
		return firstErr
	}
	return nil
}

// decode reads the client's body into the intermediate form. The result depends on
// the upstream's protocol, which decides such things as where instructions may stand.
func decode(body rawjson.Object, client, upstream protocol.Protocol, t Target, rules vendors.Rules) *ir.Request {
	quirks := rules.Quirks
	if upstream.Layout().NoSystemRole {
		quirks &^= vendors.SystemAnywhere
	}
	sameSource := ""
	if other := upstream.Layout().TakesSealsOf; other != nil {
		sameSource = other.Name() + ":" + t.Origin
	}
	r := ir.NewRequest(body, ir.Options{
		Model:        t.Model,
		Quirks:       quirks,
		DefaultLimit: int64(cmp.Or(rules.Limit, t.MaxOutputTokens, defaultLimit)),
		Source:       upstream.Name() + ":" + t.Origin,
		SameSource:   sameSource,
		Words:        client.Layout().Words,
	})
	client.DecodeRequest(r)
	r.Finish(client.Layout().Binding)
	return r
}

// writer returns one with room for a translated request of that size.
func (t Target) writer(size int) *rawjson.Writer {
	if t.Buffer == nil {
		return rawjson.NewWriter(size)
	}
	return rawjson.NewWriterIn(t.Buffer(size))
}

// encode writes the request in the upstream's protocol, and applies the vendor's rules to it.
func encode(r *ir.Request, upstream protocol.Protocol, rules vendors.Rules, w *rawjson.Writer) (*protocol.Fit, error) {
	upstream.EncodeRequest(w, r)
	if err := r.Err(); err != nil {
		return nil, err
	}
	body, err := w.Parsed()
	if err != nil {
		return nil, err
	}
	fit := &protocol.Fit{Rules: rules, Body: body, Translated: true, LeftOut: r.LeftOut}
	upstream.Conform(fit)
	return fit, fit.Err
}
