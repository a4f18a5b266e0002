// Package route knows the directive's paths, however a request spells them.
package route

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
)

// An Endpoint is one of the paths that the directive serves.
type Endpoint struct {
	Method, Path string

	// Operation is nil for the list of models, and for the one that Model names.
	Operation *protocol.Operation
	Model     string
}

// A Table is the endpoints under one base path.
type Table struct {
	// Base has no trailing slash, so the root is empty.
	Base string

	prefix    string               // of the clean paths under Base
	endpoints map[string]*Endpoint // by clean path
}

// NewTable returns the endpoints under that base path, or the default one.
func NewTable(base string) Table {
	t := Table{Base: strings.TrimSuffix(path.Clean(cmp.Or(base, "/v1")), "/")}
	t.prefix = strings.ToLower(t.Base) + "/"
	t.endpoints = map[string]*Endpoint{t.prefix + "models": {Method: http.MethodGet, Path: "/models"}}
	for _, op := range protocols.Operations {
		t.endpoints[Clean(t.Base+op.Path)] = &Endpoint{Method: http.MethodPost, Path: op.Path, Operation: op}
	}
	return t
}

// Clean normalises a path as Caddy's matcher does.
func Clean(p string) string { return strings.ToLower(path.Clean(p)) }

// Find returns the endpoint at a path, or nil.
func (t Table) Find(p string) *Endpoint {
	p, models := path.Clean(p), t.prefix+"models/"
	if len(p) > len(models) && strings.EqualFold(p[:len(models)], models) {
		return &Endpoint{Method: http.MethodGet, Model: p[len(models):]}
	}
	return t.endpoints[strings.ToLower(p)]
}

// Contains reports whether a path is under the base, before or after cleaning.
func (t Table) Contains(p string) bool {
	return strings.HasPrefix(Clean(p)+"/", t.prefix) || strings.HasPrefix(strings.ToLower(p), t.prefix)
}

// Meant returns the endpoint that a request with the wrong base URL is for, or nil.
func (t Table) Meant(method, p string) *Endpoint {
	for p = Clean(p); p != ""; p = p[1+strings.IndexByte(p[1:]+"/", '/'):] { // the longest ending first
		if e := t.endpoints[Clean(t.Base+p)]; e != nil && e.Method == method {
			return e
		}
	}
	return nil
}

var parameters = regexp.MustCompile(`[;?#\x00][^/]*|[\s.]*\s(/|$)`)

// Lenient returns a path as the most forgiving of apps would read it: unescaped
// again, with backslashes for slashes and without path parameters.
func Lenient(p string) string {
	if unescaped, err := url.PathUnescape(p); err == nil {
		p = unescaped
	}
	return parameters.ReplaceAllString(strings.ReplaceAll(p, `\`, "/"), "$1")
}

var storedResponse = regexp.MustCompile(`(?i)^(.*)/responses/([^/]+)(/cancel|/input_items)?$`)

// Response returns the id of the stored response that a path may be taken to
// name, what follows the id, and whether it can mean nothing else.
func (t Table) Response(p string) (id, action string, exact bool) {
	lenient := path.Clean(Lenient(p))
	if found := storedResponse.FindStringSubmatch(lenient); found != nil {
		return found[2], found[3], lenient == p && found[1] == t.Base
	}
	return "", "", false
}

var continuing = regexp.MustCompile(`(?i)/responses(/[^/]+)?$`)

// MayContinue reports whether an app might let a POST to that path continue a response.
func MayContinue(p string) bool { return continuing.MatchString(path.Clean(Lenient(p))) }
