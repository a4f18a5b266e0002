package route

import (
	"path"
	"strings"
	"testing"
)

// FuzzPath checks that a path which names an endpoint, or exactly a response, is
// one that needs a key.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"V1//chat/./completions", "v1/models/a/b", "x/../v1/responses/id/cancel", "v1/responses/a%2fb;c", "chat/completions"} {
		f.Add(seed)
	}
	table := NewTable("")
	f.Fuzz(func(t *testing.T, p string) {
		p = "/" + p
		id, action, exact := table.Response(p)
		if (table.Find(p) != nil || exact) && !table.Contains(p) {
			t.Fatal("it is not under the base")
		}
		if exact && (strings.ContainsAny(id, `/\?#;`) || !strings.EqualFold(path.Clean(p), "/v1/responses/"+id+action)) {
			t.Fatalf("it names %q and %q", id, action)
		}
		if e := table.Meant("POST", p); e != nil && !strings.HasSuffix(Clean(p), e.Path) {
			t.Fatalf("it is taken for %s", e.Path)
		}
	})
}
