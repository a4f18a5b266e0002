package relayed

import (
	"cmp"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// CountDocuments returns how many documents a request asks to have ranked.
func CountDocuments(r *protocol.Request) int {
	return length(cmp.Or(r.Body.Get("documents"), r.Body.Get("texts")))
}

// wholeRanking finds the list under results, under data at Voyage, or at the
// root for llama.cpp's "texts".
func wholeRanking(d *decoder, r *protocol.Request, reply *rawjson.Members) string {
	results := cmp.Or(reply.Get("results"), reply.Get("data"), reply.Value)
	documents := CountDocuments(r)
	if !results.IsArray() || results.First() == "" && documents > 0 {
		return "the reply ranks no document"
	}
	scored := func(result *rawjson.Members) bool {
		return isNumber(cmp.Or(result.Get("relevance_score"), result.Get("score")))
	}
	if _, ok := eachOnce(results, cmp.Or(documents, length(results)), scored); !ok {
		return "the reply has a result with no score, or that is for no document of its own"
	}
	return d.good()
}

// eachOnce reports whether every entry is good, and no two are for the same one of
// n inputs. An entry with no index is for the input at its own place in the list.
// It also returns how many entries there are.
func eachOnce(list rawjson.Value, n int, good func(*rawjson.Members) bool) (count int, ok bool) {
	seen := make([]bool, n)
	all := true
	list.Skim("", nil, func(entry *rawjson.Members) {
		index := float64(count)
		if given := entry.Get("index"); given != "" {
			index = given.Float()
		}
		count++
		all = all && index >= 0 && index < float64(n) && !seen[int(index)] && good(entry)
		if all {
			seen[int(index)] = true
		}
	})
	return count, all
}

// wholeModerations wants a verdict for each text. A list of parts is one input,
// and Mistral gives only the categories.
func wholeModerations(d *decoder, r *protocol.Request, reply *rawjson.Members) string {
	inputs := 1
	if input := r.Body.Get("input"); input.First().IsString() {
		inputs = length(input)
	}
	lacksVerdict := func(result rawjson.Value) bool {
		return result.Get("flagged") == "" && !result.Get("categories").IsSet()
	}
	results := reply.Get("results")
	if length(results) < inputs || results.Any(lacksVerdict) {
		return "the reply does not have a verdict for each input"
	}
	return d.good()
}
