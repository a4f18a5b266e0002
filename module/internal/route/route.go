package route

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
)

// An Endpoint is one of the paths that the directive serves.
type Endpoint struct {
	Method string

	// Base is the base path that it is under, and Path is below that.
	Base string
	Path string

	// Operation is nil for the list of models, one model's description, and KeyPath.
	Operation *protocol.Operation

	// Model is the name that the request's path had in place of protocol.ModelInPath.
	Model string
}

// A Table is the endpoints under one base path.
type Table struct {
	// Base has no trailing slash, so the root is empty.
	Base string

	// second has the protocol that is served under each further base path.
	second map[string]protocol.Protocol

	fixed     map[string]*Endpoint // by clean path
	withModel []*Endpoint          // those whose path names a model
}

// NewTable returns the endpoints under that base path, or the default one.
func NewTable(base string) Table {
	t := Table{Base: strings.TrimSuffix(path.Clean(cmp.Or(base, "/v1")), "/"), fixed: make(map[string]*Endpoint)}
	t.second = make(map[string]protocol.Protocol)
	for _, op := range protocols.Operations {
		t.add(&Endpoint{Method: http.MethodPost, Base: t.Base, Path: op.Path, Operation: op})
		if suffix := op.Protocol.Layout().BaseSuffix; suffix != "" {
			base := cmp.Or(t.Base, "/") + suffix
			t.second[base] = op.Protocol
			t.add(&Endpoint{Method: http.MethodPost, Base: base, Path: op.Path, Operation: op})
		}
	}
	t.add(&Endpoint{Method: http.MethodGet, Base: t.Base, Path: KeyPath})
	for _, base := range t.Bases() {
		t.add(&Endpoint{Method: http.MethodGet, Base: base, Path: modelsPath})
		t.add(&Endpoint{Method: http.MethodGet, Base: base, Path: modelsPath + "/" + protocol.ModelInPath})
	}
	return t
}

const modelsPath = "/models"

// KeyPath is where a client is told of its own key and budgets.
const KeyPath = "/key"

// Bases returns the base path, and then any further ones.
func (t Table) Bases() []string {
	return append([]string{t.Base}, slices.Sorted(maps.Keys(t.second))...)
}

func (t *Table) add(e *Endpoint) {
	if strings.Contains(e.Path, protocol.ModelInPath) {
		t.withModel = append(t.withModel, e)
	} else {
		t.fixed[Clean(e.Base+e.Path)] = e
	}
}

// Clean normalises a path as Caddy's matcher does.
func Clean(p string) string { return strings.ToLower(path.Clean(p)) }

// Find returns the endpoint at a path, or nil.
func (t Table) Find(p string) *Endpoint {
	if e := t.fixed[Clean(p)]; e != nil {
		return e
	}
	p = path.Clean(p) // A model's name keeps its letter case.
	for _, e := range t.withModel {
		before, after, _ := strings.Cut(e.Base+e.Path, protocol.ModelInPath)
		start, end := len(before), len(p)-len(after)
		if start < end && strings.EqualFold(p[:start], before) && strings.EqualFold(p[end:], after) {
			found := *e
			found.Model = p[start:end]
			found.Path = strings.Replace(e.Path, protocol.ModelInPath, found.Model, 1)
			return &found
		}
	}
	return nil
}

// Contains reports whether a path is under a base path.
func (t Table) Contains(p string) bool { return isUnder(p, t.Base) || t.underSecond(p) != nil }

// isUnder reports whether a path is under that base, before or after cleaning.
func isUnder(p, base string) bool {
	prefix := strings.ToLower(base) + "/"
	return strings.HasPrefix(Clean(p)+"/", prefix) || strings.HasPrefix(strings.ToLower(p), prefix)
}

// underSecond returns the protocol whose own base path a path is under, or nil.
func (t Table) underSecond(p string) protocol.Protocol {
	for base, owner := range t.second {
		if isUnder(p, base) {
			return owner
		}
	}
	return nil
}

// Speaker returns the protocol that a request's path shows its client to speak, or nil.
// The path need not be that of an operation.
func (t Table) Speaker(method, p string) protocol.Protocol {
	if owner := t.underSecond(p); owner != nil || method != http.MethodPost {
		return owner
	}
	// The action may be unknown or the base wrong, but few protocols post to a model's path.
	clean := Clean(p)
	for _, e := range t.withModel {
		before, _, _ := strings.Cut(e.Path, protocol.ModelInPath)
		if _, rest, _ := strings.Cut(clean, before); e.Operation != nil && strings.Contains(rest, ":") {
			return e.Operation.Protocol
		}
	}
	return nil
}

// Meant returns the endpoint that a request with the wrong base URL is for, or nil.
func (t Table) Meant(method, p string) *Endpoint {
	clean := Clean(p)
	var meant *Endpoint
	for _, e := range t.fixed {
		fits := e.Method == method && e.Base == t.Base && strings.HasSuffix(clean, e.Path)
		if e.Path == KeyPath { // The word is too common to show that a request was meant for us.
			continue
		}
		if fits && (meant == nil || len(e.Path) > len(meant.Path)) {
			meant = e
		}
	}
	if meant != nil || method != http.MethodPost {
		return meant
	}

	// The path may name a model. It keeps its base if that is one of ours.
	before, rest, found := strings.Cut(path.Clean(p), modelsPath+"/")
	base := t.Base
	for second := range t.second {
		if strings.HasSuffix(before, second) {
			base = second
		}
	}
	if e := t.Find(base + modelsPath + "/" + rest); found && e != nil && e.Method == method {
		return e
	}
	return nil
}

// parameters finds what some servers ignore in a segment of a path: all from a
// semicolon or the like, and white space at its end.
var parameters = regexp.MustCompile(`[;?#\x00][^/]*|[\s.]*\s(/|$)`)

// Lenient returns a path as the most forgiving of apps would read it: unescaped
// again, with backslashes for slashes and without path parameters.
func Lenient(p string) string {
	if unescaped, err := url.PathUnescape(p); err == nil {
		p = unescaped
	}
	return parameters.ReplaceAllString(strings.ReplaceAll(p, `\`, "/"), "$1")
}

// storedResponse finds a base path, a response's id, and what is to be done with it.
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

// storedConversation finds a conversation's id, in its own path or in that of its items.
var storedConversation = regexp.MustCompile(`(?i)/conversations/([^/]+)(?:/items(?:/[^/]+)?)?$`)

// Conversation returns the id of the stored conversation that a path may be taken to name.
func Conversation(p string) string {
	if found := storedConversation.FindStringSubmatch(path.Clean(Lenient(p))); found != nil {
		return found[1]
	}
	return ""
}

// continuing finds /responses, and paths just below it such as /responses/compact.
var continuing = regexp.MustCompile(`(?i)/responses(/[^/]+)?$`)

// MayContinue reports whether an app might let a POST to that path continue a response.
func MayContinue(p string) bool { return continuing.MatchString(path.Clean(Lenient(p))) }
