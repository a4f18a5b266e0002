// Package translate prepares a request for a target, and joins two protocols
// where the target speaks another. It knows no protocol by name: the one reads
// into the intermediate form, and the other writes from it.
package translate

import (
	"cmp"
	"fmt"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/ir"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/vendors"
)

// defaultLimit is sent to a protocol that needs a limit, when neither the client
// nor the config gives one.
const defaultLimit = 8192

// An Exchange is the means to translate a reply. It holds nothing of the request.
type Exchange struct {
	client protocol.Protocol
	terms  ir.Terms
}

// translate rewrites the request for another protocol, or names the feature
// that cannot be carried without changing its meaning.
func (p *Prepared) translate(upstream protocol.Protocol, t Target) (err error) {
	client, quirks := p.Protocol, vendors.QuirksOf(t.Vendor, t.Model)
	if upstream.Layout().NoSystemRole {
		quirks &^= vendors.SystemAnywhere
	}
	r := ir.NewRequest(p.Body, ir.Options{
		Model:        t.Model,
		Quirks:       quirks,
		DefaultLimit: int64(cmp.Or(t.MaxOutputTokens, defaultLimit)),
		Source:       upstream.Name() + ":" + t.Origin,
		Words:        client.Layout().Words,
	})
	client.DecodeRequest(r)
	var w *rawjson.Writer
	if r.Finish(client.Layout().Binding); r.Err() == nil {
		w = r.NewWriter()
		upstream.EncodeRequest(w, r)
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("%w to %s", err, upstream.Name())
	}
	p.Protocol, p.Path, p.LeftOut, p.Exchange = upstream, upstream.Layout().Path, r.LeftOut, &Exchange{client, r.Terms()}
	p.Body, err = rawjson.Parse(w.Bytes())
	return err
}

// Stream has the client's events written to w as progress observes the upstream's.
func (x *Exchange) Stream(progress *protocol.Progress, w *rawjson.Writer) {
	progress.Keep(x.terms, x.client.NewEncoder(w, progress))
}

// Whole has progress observe a whole reply, and returns the client's if it is an answer.
func (x *Exchange) Whole(progress *protocol.Progress, reply []byte) []byte {
	progress.Keep(x.terms, nil)
	if progress.ObserveWhole(reply); progress.Failure != nil {
		return nil
	}
	w := rawjson.NewWriter(min(len(reply), 16<<10) + 512) // long text is copied only by Bytes
	x.client.NewEncoder(w, progress).Whole()
	return w.Bytes()
}
