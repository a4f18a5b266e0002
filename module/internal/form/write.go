package form

import (
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Pieces returns slices that, end to end, are the form with these fields in place
// of its own. The parts of those that are the same are the client's bytes.
func (f *Form) Pieces(fields rawjson.Object) (pieces [][]byte) {
	written := make(map[string]bool)
	for _, p := range f.parts {
		switch value := fields.Get(p.name); {
		case value == f.Fields.Get(p.name):
			pieces = append(pieces, p.raw)
		case written[p.name]:
		case p.plain:
			pieces = appendField(pieces, p.raw[:p.head], value)
		default:
			pieces = appendField(pieces, f.head(p.name), value)
		}
		written[p.name] = true
	}
	for name, value := range fields.Fields() {
		if !written[name] {
			pieces = appendField(pieces, f.head(name), value)
		}
	}
	return append(pieces, f.closing)
}

var escapeName = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A")

func (f *Form) head(name string) []byte {
	return []byte(f.delimiter + "\r\nContent-Disposition: form-data; name=\"" + escapeName.Replace(name) + "\"\r\n\r\n")
}

// appendField appends a part for a value, or one for each item of an array.
func appendField(pieces [][]byte, head []byte, value rawjson.Value) [][]byte {
	add := func(v rawjson.Value) {
		text := string(v)
		if v.IsString() {
			text = v.Str()
		}
		pieces = append(pieces, head, []byte(text+"\r\n"))
	}
	for item := range value.Items() {
		add(item)
	}
	if value != "" && !value.IsArray() {
		add(value)
	}
	return pieces
}
