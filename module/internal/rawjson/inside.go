package rawjson

import "strings"

// Inside returns what is between an array's brackets, or nothing for another value.
func (v Value) Inside() string {
	if !v.IsArray() || len(v) < len("[]") {
		return ""
	}
	return strings.TrimSpace(string(v[1 : len(v)-1]))
}

// InsideBytes is Inside as bytes. They are not a copy, and must not be changed.
func (v Value) InsideBytes() []byte { return readOnly(v.Inside()) }
