package relayed

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// wholeRanking finds the list under results, under data at Voyage, or at the
// root for llama.cpp's "texts".
func wholeRanking(d *decoder, r *protocol.Request, reply *rawjson.Members) string {
	results := cmp.Or(reply.Get("results"), reply.Get("data"), reply.Value)
	documents := length(cmp.Or(r.Body.Get("documents"), r.Body.Get("texts")))
	if !results.IsArray() || results.First() == "" && documents > 0 {
		return "the reply ranks no document"
	}
	scored := func(m *rawjson.Members) bool { return isNumber(cmp.Or(m.Get("relevance_score"), m.Get("score"))) }
	if !eachOnce(results, cmp.Or(documents, length(results)), scored) {
		return "the reply has a result with no score, or that is for no document of its own"
	}
	return d.good()
}

// eachOnce reports whether every entry is good, and is for another of n inputs.
// One with no index is taken to be in its place.
func eachOnce(list rawjson.Value, n int, good func(*rawjson.Members) bool) bool {
	seen, place := make([]bool, n), 0
	for item := range list.Items() {
		entry, index := item.Members(), float64(place)
		if given := entry.Get("index"); given != "" {
			index = given.Float()
		}
		if index < 0 || index >= float64(n) || seen[int(index)] || !good(&entry) {
			return false
		}
		seen[int(index)] = true
		place++
	}
	return true
}

// wholeModerations wants a verdict for each text. A list of parts is one input,
// and Mistral gives only the categories.
func wholeModerations(d *decoder, r *protocol.Request, reply *rawjson.Members) string {
	results, input, inputs := reply.Get("results"), r.Body.Get("input"), 1
	if input.First().IsString() {
		inputs = length(input)
	}
	if length(results) < inputs || results.Any(func(v rawjson.Value) bool { return v.Get("flagged") == "" && !v.Get("categories").IsSet() }) {
		return "the reply does not have a verdict for each input"
	}
	return d.good()
}
