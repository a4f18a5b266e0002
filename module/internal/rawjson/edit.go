package rawjson

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/sjson"
)

// An Edit sets or removes the value at a dotted path.
type Edit struct {
	// Key is the top-level key that the path starts with.
	Key string

	rest  string // the path below Key
	value []byte // nil removes
}

// A path is keys joined by dots; a backslash escapes what sjson reserves.
const pathKey = `(?:[^.\\*?#@|]|\\.)+`

var (
	pathPattern = regexp.MustCompile(`^(` + pathKey + `)(?:\.(` + pathKey + `(?:\.` + pathKey + `)*))?$`)
	unescape    = strings.NewReplacer(`\\`, `\`, `\`, ``)
)

// NewEdit returns the edit that sets path to the JSON value, or removes it if
// value is nil.
func NewEdit(path string, value []byte) (Edit, error) {
	parts := pathPattern.FindStringSubmatch(path)
	if parts == nil {
		return Edit{}, errors.New("a path is keys joined by dots, such as reasoning.effort")
	}
	if value != nil && !Valid(value) {
		return Edit{}, errSyntax
	}
	return Edit{Key: unescape.Replace(parts[1]), rest: parts[2], value: value}, nil
}

// Removes reports whether the edit is a removal.
func (e Edit) Removes() bool { return e.value == nil }

// Apply returns o with the edit made. It fails where the path runs into an
// array by something other than an index.
func (e Edit) Apply(o Object) (Object, error) {
	old, value, err := o.Raw(e.Key), e.value, error(nil)
	switch {
	case value == nil && (e.rest == "" || old == nil):
		return o.Without(e.Key), nil
	case value == nil:
		value, err = sjson.DeleteBytes(old, e.rest)
	case e.rest != "":
		value, err = sjson.SetRawBytes(old, e.rest, value)
	}
	if err != nil {
		return o, fmt.Errorf("editing %s: %w", e.Key, err)
	}
	return o.With(e.Key, value), nil
}
