package failure

import (
	"cmp"
	"iter"
	"net/http"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A Request is all that an upstream could quote.
type Request struct {
	Body   rawjson.Object // as the upstream got it
	Header http.Header    // the client's
	Query  string
}

func (r *Request) texts() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, text := range rawjson.Strings(r.Body.Bytes()) {
			if !yield(text) {
				return
			}
		}
	}
}

// Account words a failure for the receipt. The upstream's words may quote the
// request, so without one to check them against, its code stands in.
func (f *Failure) Account(redact Redactor, request *Request) string {
	if f.Upstream.Message != "" && request != nil {
		return Message(redact.Text(f.Upstream.Message), request.texts())
	}
	return strings.Clone(Clamp(redact.Text(cmp.Or(f.Note, f.Upstream.Code)), MaxMessage))
}
