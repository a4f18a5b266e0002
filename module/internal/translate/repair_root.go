package translate

import (
	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/schema"
)

// A rootFix is for a target that speaks the client's protocol, and refuses an output schema
// whose root is no object. It has the request translated all the same, which wraps the schema.
type rootFix struct{}

func findRoot(_ *Prepared, r *failure.Refusal) []fix {
	if r.Says(failure.OfOutputFormat) && r.Says(failure.NeedsObjectRoot) {
		return []fix{rootFix{}}
	}
	return nil
}

func (rootFix) apply(p *Prepared) bool {
	if p.Exchange != nil || !schema.NeedsWrapping(p.request.Demands().Schema) {
		return false
	}
	target := p.target
	target.rewords = true
	return p.prepareAfresh(target)
}

func (rootFix) name() string { return "schema:root" }
