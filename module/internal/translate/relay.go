package translate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Relay is Prepare for an operation that holds no conversation. Only the model,
// the operator's edits and our asking for a stream's usage change its request.
func Relay(r *protocol.Request, t Target) (*Prepared, error) {
	relays := func(p protocol.Protocol) bool { return p.Layout().Relays }
	if len(t.Protocols) > 0 && !slices.ContainsFunc(t.Protocols, relays) {
		return nil, fmt.Errorf("it speaks only %s, which has no %s", t.Protocols[0].Name(), r.Operation.Path)
	}
	p := &Prepared{
		Protocol: r.Protocol,
		Path:     r.Operation.Path,
		Body:     r.Body.With("model", rawjson.Quote(t.Model)),
		quirks:   t.Rules.Quirks,
		target:   t,
	}
	if err := p.applyEdits(t.Edits, nil); err != nil {
		return nil, err
	}
	// The client could not read a reply of another form, though the provider would bill it.
	if len(t.Edits) > 0 && r.Operation.NewRequest(p.Body).Returns() != r.Returns() {
		return nil, errors.New("its set or unset would change the format of the reply")
	}
	if !r.Stream || !t.AskUsage {
		return p, nil
	}
	err := p.askForUsage(t.Edits)
	if p.HideUsage {
		p.request = r
	}
	return p, err
}

// findRelayed finds the only repair of a relayed request: it stops asking a server
// for usage that the server cannot report. The refusal may be of an option that the
// client put beside ours, so those go first.
func findRelayed(p *Prepared, r *failure.Refusal) []fix {
	fixes := findUsageOption(p, r)
	if beside := (besideUsageFix{}); fixes != nil && p.wouldChange(beside) {
		return []fix{beside}
	}
	return fixes
}
