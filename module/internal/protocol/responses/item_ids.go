package responses

import "github.com/caddycombo/caddy-combo/module/internal/rawjson"

// ItemIDs returns the ids of the items in a response, in one of its events, or in a page
// of its input. They refer to the bytes.
func ItemIDs(shown []byte) []string {
	if !rawjson.Valid(shown) {
		return nil
	}
	var ids []string
	add := func(item rawjson.Value) {
		if id := item.Get("id").Str(); id != "" {
			ids = append(ids, id)
		}
	}
	root := rawjson.ValueOf(shown).Members()
	add(root.Get("item"))
	for _, items := range [...]rawjson.Value{root.Get("output"), root.Get("response").Get("output"), root.Get("data")} {
		for item := range items.Items() {
			add(item)
		}
	}
	return ids
}
