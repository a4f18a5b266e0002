package module

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/caddycombo/caddy-combo/module/internal/protocols"
)

// secrets resolves the config's placeholders, and keeps the values that must
// never be shown. Its errors quote no value.
type secrets struct{ values []string }

var loadTimePlaceholder = regexp.MustCompile(`\{(env|file)\.[^{}]+\}`)

// expand replaces the {env.*} and {file.*} placeholders in text by their values
// as use returns them. A placeholder that resolves to nothing is an error.
func expand(text string, use func(value string) string) (string, error) {
	var err error
	repl := caddy.NewReplacer()
	expanded := loadTimePlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
		value, _ := repl.GetString(strings.Trim(placeholder, "{}"))
		if value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")); value == "" {
			err = fmt.Errorf("%s is not set, or is empty", placeholder)
		}
		return use(value)
	})
	return expanded, err
}

func asIs(value string) string { return value }

// otherPlaceholder also finds mistyped ones, which would make a guessable key.
var otherPlaceholder = regexp.MustCompile(`^\$?\{|\{[a-z_]+\.|^(env|file)\..*\}$|^\$[A-Z_]*$`)

// key resolves an API key.
func (s *secrets) key(text string) (string, error) {
	if otherPlaceholder.MatchString(loadTimePlaceholder.ReplaceAllString(text, "")) {
		return "", errors.New("only {env.*} and {file.*} placeholders work in a key")
	}
	key, err := expand(text, asIs)
	switch {
	case err != nil:
		return "", err
	case key == "":
		return "", errors.New("the key is empty")
	case !httpguts.ValidHeaderFieldValue(key):
		return "", errors.New("the key holds a line break or a control character")
	}
	s.values = append(s.values, key)
	return key, nil
}

var (
	escapeBraces     = strings.NewReplacer("{", `\{`, "}", `\}`)
	credentialHeader = regexp.MustCompile(`(?i)auth|key|token|secret`)
)

// header resolves a header's value, leaving the placeholders of a request.
func (s *secrets) header(name, text string) (string, error) {
	if credentialHeader.MatchString(name) {
		s.values = append(s.values, strings.TrimPrefix(text, "Bearer "))
	}
	return expand(text, func(value string) string {
		s.values = append(s.values, value)
		return escapeBraces.Replace(value)
	})
}

// baseURL resolves a provider's URL.
func (s *secrets) baseURL(text string) (*url.URL, error) {
	text, err := expand(text, asIs)
	if err != nil {
		return nil, err
	}
	u, err := parseBaseURL(text)
	if err != nil {
		return nil, err
	}
	for name, values := range u.Query() {
		if credentialHeader.MatchString(name) {
			s.values = append(s.values, values...)
		}
	}
	return u, nil
}

func parseBaseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, "{"):
		return nil, errors.New("only {env.*} and {file.*} placeholders work in a URL")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("its URL must be http:// or https:// and a host, such as https://api.openai.com/v1")
	case len(u.Port()) > 5 || len(u.Port()) == 5 && u.Port() > "65535":
		return nil, errors.New("its URL's port is out of range")
	case u.User != nil:
		return nil, errors.New("its URL holds credentials; give them with key or header_up")
	}
	u.Path, u.RawPath, u.Fragment = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/"), ""
	for _, op := range protocols.Operations {
		if strings.HasSuffix(u.Path, op.Path) {
			return nil, fmt.Errorf("its URL ends in %s, which is added to it for each request; leave that out", op.Path)
		}
	}
	return u, nil
}
