package auth

import (
	"cmp"
	"crypto"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/tidwall/gjson"
)

// TestMain keeps the credential chains from this machine's own credentials, and
// from any metadata address.
func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "GOOGLE_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "GOOGLE_APPLICATION_CREDENTIALS": os.DevNull,
	} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, content string) string {
	path = cmp.Or(path, filepath.Join(t.TempDir(), "file"))
	equal(t, "writing", os.WriteFile(path, []byte(content), 0o600), nil)
	return path
}

// load provisions a module from Caddyfile text in which a semicolon ends a line.
func load(text string) (Authenticator, error) {
	module := must(caddy.GetModule(Namespace + "." + strings.Fields(text)[0])).New()
	if err := module.(caddyfile.Unmarshaler).UnmarshalCaddyfile(caddyfile.NewTestDispenser(strings.ReplaceAll(text, ";", "\n"))); err != nil {
		return nil, err
	}
	return module.(Authenticator), module.(caddy.Provisioner).Provision(caddy.Context{})
}

func authenticated(t *testing.T, a Authenticator, url string) (*http.Request, error) {
	r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(`{"model":"m"}`)))
	return r, a.Authenticate(r)
}

// age waits for any fetch, and then makes it seem that d has passed.
func (c *cache[T]) age(d time.Duration) {
	c.mu.Lock()
	if fetching := c.fetching; fetching != nil {
		c.mu.Unlock()
		<-fetching
		c.mu.Lock()
	}
	defer c.mu.Unlock()
	c.nextFetch, c.usableUntil = c.nextFetch.Add(-d), c.usableUntil.Add(-d)
}

// A tokenServer issues token-1, token-2 and so on, each for an hour.
type tokenServer struct {
	*httptest.Server
	issued, refused atomic.Int32
	down            atomic.Bool
}

func newTokenServer(t *testing.T, issue func(w http.ResponseWriter, r *http.Request, token string)) *tokenServer {
	s := new(tokenServer)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if s.down.Load() {
			s.refused.Add(1)
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, `{"error":"invalid_client","error_description":"AADSTS7000215: the-secret is wrong"}`)
			return
		}
		issue(w, r, fmt.Sprint("token-", s.issued.Add(1)))
	}))
	t.Cleanup(s.Close)
	return s
}

func issueBearer(w http.ResponseWriter, token string) {
	_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
}

// lifecycle takes a module through a crowd, a renewal, an outage and a recovery.
func lifecycle(t *testing.T, a Authenticator, age func(time.Duration), s *tokenServer, header, outage string) {
	gets := func(when, want string) {
		r, err := authenticated(t, a, "http://provider.test/v1")
		got := strings.TrimPrefix(r.Header.Get(header), "Bearer ")
		if err != nil {
			got += err.Error()
		}
		equal(t, when, got, want)
	}
	crowd := func(when, want string) {
		var all sync.WaitGroup
		for range 100 {
			all.Go(func() { gets(when, want) })
		}
		all.Wait()
	}
	equal(t, "fetches at load", s.issued.Load(), 0)
	crowd("at first", "token-1")
	age(31 * time.Minute)
	gets("during renewal", "token-1")
	age(0)
	crowd("after renewal", "token-2")

	s.down.Store(true)
	age(31 * time.Minute)
	crowd("in an outage", "token-2")
	age(30 * time.Minute)
	crowd("expired in an outage", outage)
	if n := s.refused.Load(); n < 2 || n > 6 {
		t.Errorf("the server was asked %d times in its outage", n)
	}
	s.down.Store(false)
	age(maxPause)
	gets("after the outage", "token-3")
}

func TestOAuth2(t *testing.T) {
	file := write(t, "", "the-secret\r\n")
	s := newTokenServer(t, func(w http.ResponseWriter, r *http.Request, token string) {
		id, secret, _ := r.BasicAuth()
		equal(t, "the grant", []string{id, r.PostFormValue("grant_type"), r.PostFormValue("scope")}, "[me client_credentials a b c]")
		if token == "token-1" {
			equal(t, "the secret", secret, "the-secret")
			write(t, file, "rotated")
		} else {
			equal(t, "the secret, read again and then kept", secret, "rotated")
			write(t, file, "")
		}
		issueBearer(w, token)
	})
	t.Setenv("CLIENT_ID", "me")
	o := must(load("oauth2 {; token_url " + s.URL + "; client_id {env.CLIENT_ID}; client_secret {file." + file + "}; scope a b; scope c; }")).(*OAuth2)
	lifecycle(t, o, o.token.age, s, "Authorization", "getting OAuth credentials: the server answered 403 invalid_client AADSTS7000215")
}

func TestOAuth2Faults(t *testing.T) {
	for want, reply := range map[string]http.HandlerFunc{
		"the server answered 307": func(w http.ResponseWriter, r *http.Request) {
			equal(t, "the path", r.URL.Path, "/token")
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
		"the server answered 400": func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprintf(w, `{"error":%q}`, r.PostFormValue("client_secret"))
		},
		"nothing usable":     func(w http.ResponseWriter, _ *http.Request) { issueBearer(w, "") },
		"connection refused": nil,
	} {
		s := httptest.NewServer(reply)
		defer s.Close()
		if reply == nil {
			s.Close()
		}
		_, err := authenticated(t, must(load("oauth2 {; token_url "+s.URL+"/token?key=the-secret; client_id me; client_secret the-secret; }")), "http://provider.test")
		if got := fmt.Sprint(err); !strings.HasSuffix(got, want) || strings.Contains(got, "the-secret") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestGoogle(t *testing.T) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	for _, how := range []string{"credentials_file", "default credentials"} {
		t.Run(how, func(t *testing.T) {
			s := newTokenServer(t, func(w http.ResponseWriter, r *http.Request, token string) {
				parts := strings.Split(r.PostFormValue("assertion"), ".")
				digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
				equal(t, "the signature", rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest[:], must(base64.RawURLEncoding.DecodeString(parts[2]))), nil)
				equal(t, "the claims", gjson.GetBytes(must(base64.RawURLEncoding.DecodeString(parts[1])), "[iss,scope,aud]"),
					`["me@p.test","https://www.googleapis.com/auth/cloud-platform","http://`+r.Host+`"]`)
				issueBearer(w, token)
			})
			file := write(t, "", string(must(json.Marshal(map[string]string{
				"type": "service_account", "client_email": "me@p.test", "token_uri": s.URL,
				"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
			}))))
			text := "google {; credentials_file " + file + "; }"
			if how != "credentials_file" {
				text = "google"
				t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
			}
			t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "payer")
			g := must(load(text)).(*Google)
			lifecycle(t, g, g.token.age, s, "Authorization", "getting Google credentials: the server answered 403 invalid_client AADSTS7000215")
			equal(t, "the quota project", must(authenticated(t, g, "http://provider.test")).Header.Get("X-Goog-User-Project"), "payer")
		})
	}
}

// The role comes from an endpoint that is given whole. A role from STS would have
// the SDK dial AWS whenever it overlooked the test's override.
func TestAWSRole(t *testing.T) {
	s := newTokenServer(t, func(w http.ResponseWriter, r *http.Request, token string) {
		equal(t, "the request", r.Header.Get("Authorization"), "the-secret")
		_, _ = fmt.Fprintf(w, `{"AccessKeyId":"AKID","SecretAccessKey":"s","Token":%q,"Expiration":%q}`,
			token, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	})
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", s.URL)
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "the-secret")
	t.Setenv("AWS_REGION", "eu-west-1")
	a := must(load("aws")).(*AWS)
	lifecycle(t, a, a.credentials.age, s, "X-Amz-Security-Token", "getting AWS credentials: the server answered 403")
}

// verifySignature follows AWS's description of Signature Version 4, without its SDK.
func verifySignature(t *testing.T, r *http.Request, secret string) (scope, names string) {
	found := regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=AKID/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`).FindStringSubmatch(r.Header.Get("Authorization"))
	scope, names = found[1], found[2]
	r.Header.Set("Host", r.Host)
	canonical := fmt.Sprintf("%s\n%s\n%s\n", r.Method, strings.ReplaceAll(r.URL.EscapedPath(), "%", "%25"), r.URL.Query().Encode())
	for name := range strings.SplitSeq(names, ";") {
		canonical += name + ":" + strings.Join(r.Header.Values(name), ",") + "\n"
	}
	canonical += fmt.Sprintf("\n%s\n%x", names, sha256.Sum256(must(io.ReadAll(r.Body))))
	key := []byte("AWS4" + secret)
	for _, part := range append(strings.Split(scope, "/"),
		fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(canonical)))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	equal(t, "the signature", found[3], fmt.Sprintf("%x", key))
	return scope[len("20060102/"):], names
}

func TestAWSSignature(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "AKID")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "the-secret")
	t.Setenv("AWS_SESSION_TOKEN", "session")
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scope, names := verifySignature(t, r, "the-secret")
		equal(t, "signed headers", names, "anthropic-beta;content-length;content-type;host;x-amz-date;x-amz-security-token")
		equal(t, "an unsigned header", r.Header.Get("Traceparent"), "00")
		w.Header().Set("Scope", scope)
	}))
	defer s.Close()
	for _, c := range []struct{ option, host, service string }{
		{"", "", "bedrock"},
		{"", "bedrock-runtime.us-east-1.amazonaws.com:80", "bedrock"},
		{"", "bedrock-mantle.us-east-1.api.aws", "bedrock-mantle"},
		{"service other", "bedrock-mantle.us-east-1.api.aws", "other"},
	} {
		r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/v1/a%2Fb?z=1&beta=true", strings.NewReader(strings.Repeat("body", 1<<15))))
		r.Host = c.host // only the header: the request goes to the mock
		r.Header = http.Header{"Content-Type": {"application/json"}, "Anthropic-Beta": {"a", "b"}, "Traceparent": {"00"}}
		equal(t, "signing", must(load("aws {; region us-east-1; "+c.option+"; }")).Authenticate(r), nil)
		response := must(s.Client().Do(r))
		_ = response.Body.Close()
		equal(t, "the scope", response.Header.Get("Scope"), "us-east-1/"+c.service+"/aws4_request")
	}

	t.Setenv("AWS_REGION", "eu-west-1")
	for _, c := range []struct{ config, host, region string }{
		{"aws", "bedrock-runtime.us-east-1.amazonaws.com:443", "us-east-1"},
		{"aws", "bedrock-mantle.us-gov-west-1.api.aws", "us-gov-west-1"},
		{"aws", "vpce-1-us-east-2a.bedrock-runtime.us-east-2.vpce.amazonaws.com", "us-east-2"},
		{"aws", "proxy.us-east-1.test", "eu-west-1"},
		{"aws {; region us-west-2; }", "bedrock-runtime.us-east-1.amazonaws.com", "us-west-2"},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+c.host, nil) // it is never sent
		equal(t, "signing", must(load(c.config)).Authenticate(r), nil)
		equal(t, "the region for "+c.host, strings.Split(r.Header.Get("Authorization"), "/")[2], c.region)
	}
}

func TestAWSProgramOutputIsNotQuoted(t *testing.T) {
	t.Setenv("AWS_CONFIG_FILE", write(t, "", "[default]\ncredential_process = echo the-secret\n"))
	_, err := authenticated(t, must(load("aws {; region us-east-1; }")), "http://provider.test")
	equal(t, "the error", err, "getting AWS credentials: their source gave nothing usable")
}

func TestConfigErrors(t *testing.T) {
	const client = "oauth2 {; token_url http://127.0.0.1/token; client_id me; "
	for text, want := range map[string]string{
		"oauth2": "token_url is required",
		"oauth2 {; token_url login.test/token; }": "token_url must be an https:// or http:// URL",
		"oauth2 {; token_url http://127.0.0.1; }": "client_id is required",
		client + "}": "client_secret is required",
		client + "client_secret {env.NOT_SET}; }":   "client_secret: evaluated placeholder {env.NOT_SET} is empty",
		client + "client_secret {file./no/such}; }": "client_secret: evaluated placeholder {file./no/such} is empty",
		client + "client_secret {evn.SECRET}; }":    "client_secret: unrecognized placeholder {evn.SECRET}",
		client + "client_secret a{b}c; }":           "<nil>",
		client + "scope; }":                         "scope needs a value",
		"aws":                                       "region is required",
		"aws us-east-1":                             `unexpected argument "us-east-1"`,
		"aws {; region US/East; }":                  "region and service take only",
		"aws {; profile p; }":                       `unknown option "profile"; this block takes region, service`,
		"google {; credentials_file /no/such; }":    "credentials_file: reading a file: no such file",
		"google {; credentials_file " + write(t, "", `{"type":"service_account"}`) + "; }": "not a complete Google credentials file",
	} {
		if _, err := load(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
