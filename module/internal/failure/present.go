package failure

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Present reports whether a reply or an event is an error.
func Present(root gjson.Result) bool {
	if root.IsArray() {
		root = root.Get("0")
	}
	if e := root.Get("error"); rawjson.Filled(e) || e.Type == gjson.True {
		return true
	}
	kind := root.Get("type").Str
	if kind == "error" || root.Get("object").Str == "error" {
		return true
	}
	// With its fields at the root, only its shape tells an error from an event.
	return root.Get("message").Str != "" && !root.Get("choices").Exists() && !root.Get("output").Exists() &&
		(kind == "" || strings.HasSuffix(kind, "_error"))
}
