package integration

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

// serviceAccount writes a key whose tokens come from the provider named d.
func serviceAccount(w *world, dir, token string) (file string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	w.Must(err)
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "me@p.test", "token_uri": w.Providers.URL + "/d/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	w.Must(err)
	file = filepath.Join(dir, "account.json")
	w.Must(os.WriteFile(file, account, 0o600))
	w.Reply(script.JSON(200, `{"access_token":"`+token+`","token_type":"Bearer","expires_in":3600}`), "d")
	return file
}

func TestVertexRequestsMatchTheSDKs(t *testing.T) {
	const model, token = "claude-sonnet-4-5@20250929", "google-token"
	w := live.New(t)
	w.Load("provider vertex http://UPSTREAM/v1/projects/p/locations/l {; vendor vertex; auth google {; credentials_file " +
		serviceAccount(w, t.TempDir(), token) + "; }; }; combo combo vertex/" + model)
	// The SDK allows no prefix to its paths, so their first segment is the provider.
	w.Set(func(h *script.Hit) script.Reply {
		return messages.Answer(strings.HasSuffix(h.URI, ":streamRawPredict"), "hello")
	}, "v1")

	direct, err := vertex.NewClient(w.Context(), vertex.ClientConfig{
		Region: "l", ProjectID: "p",
		Credentials: &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})},
	}, option.WithBaseURL(w.Providers.URL), option.WithHTTPClient(w.Client), option.WithMaxRetries(0))
	w.Must(err)
	for _, stream := range []bool{false, true} {
		ours, theirs := askClaude(w, anthropicClient(w).Messages, "combo", stream), askClaude(w, direct.Messages, model, stream)
		sameRequest(w, ours, theirs)
		w.Equal("Authorization", ours.Header["Authorization"], theirs.Header["Authorization"])
	}
	w.Equal("one token for all", w.Order(), "d"+strings.Repeat("v1", 4))
	w.Lacks(w.Logged(), token)
}
