package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
)

func init() { caddy.RegisterModule(Tools{}) }

// Tools requires that each call names an offered tool, with arguments that fit
// its schema, and that a call which the client forced was made or refused.
type Tools struct{}

// CaddyModule returns the Caddy module information.
func (Tools) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: Namespace + ".tools", New: func() caddy.Module { return new(Tools) }}
}

// Check implements Check.
func (Tools) Check(ctx context.Context, req Request, answer Answer) error {
	switch {
	case answer.Refusal:
	case req.ForcedTool != "" && !slices.ContainsFunc(answer.Calls, func(c Call) bool { return c.Name == req.ForcedTool }):
		return errors.New("the forced tool was not called")
	case req.MustCall && len(answer.Calls) == 0:
		return errors.New("a tool call was required, and none was made")
	}
	if len(answer.Calls) == 0 {
		return nil
	}

	// What is cheap comes first, so that it holds however costly a schema is.
	offered := schemasByName(req.Tools)
	for _, call := range answer.Calls {
		if source, ok := offered[call.Name]; !ok {
			return errors.New("a call names a tool that was not offered")
		} else if source != nil && !json.Valid(arguments(call)) {
			return errors.New("a call's arguments are not JSON")
		}
	}
	return withBudget(ctx, func(b *budget) error {
		compiled := make(map[string]*schema)
		for _, call := range answer.Calls {
			if _, ok := compiled[call.Name]; !ok {
				compiled[call.Name] = compile(b, offered[call.Name])
			}
			if broken := compiled[call.Name].validate(arguments(call)); broken != "" {
				return fmt.Errorf("a call's arguments do not fit the tool's schema (%s)", broken)
			}
		}
		return nil
	})
}

// schemasByName gives no schema for a name that two tools share, as they may in
// different namespaces.
func schemasByName(tools []Tool) map[string]json.RawMessage {
	schemas := make(map[string]json.RawMessage, len(tools))
	for _, tool := range tools {
		if _, shared := schemas[tool.Name]; shared {
			tool.Schema = nil
		}
		schemas[tool.Name] = tool.Schema
	}
	return schemas
}

// arguments reads none as an empty object, which is how streams send one.
func arguments(c Call) []byte { return []byte(cmp.Or(strings.TrimSpace(c.Arguments), "{}")) }

var _ Check = (*Tools)(nil)
