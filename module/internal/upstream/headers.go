package upstream

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"

	"github.com/caddycombo/caddy-combo/module/internal/protocols"
)

// sessionHeaders name an agent's conversation, the most telling first.
var sessionHeaders = []string{
	"X-Claude-Code-Session-Id", "Session-Id", "Session_id", "Thread-Id", "Thread_id", "Conversation_id", "X-Session-Id",
}

// Session returns the session that the client's headers name, if any.
func (in *Inbound) Session() string {
	header := in.Request.Header
	for _, name := range sessionHeaders {
		if values := header[name]; len(values) > 0 && values[0] != "" {
			return values[0]
		}
	}
	return ""
}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// plainHeaders mean the same to every provider, and tell it nothing of who asks.
var plainHeaders = []string{"Content-Type", "Accept", "User-Agent", "Traceparent", "Tracestate", "Originator"}

// allowedHeaders returns the client's headers that a provider at a URL may see. Their
// values are still the client's, and must not be changed in place.
func allowedHeaders(client http.Header) http.Header {
	header := make(http.Header, 8)
	for name, values := range client {
		if slices.Contains(plainHeaders, name) || protocols.OwnHeader(name) || slices.Contains(sessionHeaders, name) {
			header[name] = slices.Clip(values)
		}
	}
	return header
}

// describeAttempt changes the client's headers so that they are true of the attempt,
// and takes out those that would choose a key or an account.
func (in *Inbound) describeAttempt(header http.Header, a Attempt) {
	if in.Form != nil {
		header.Set("Content-Type", in.Form.ContentType)
	} else if !strings.HasPrefix(header.Get("Content-Type"), "application/json") {
		header.Set("Content-Type", "application/json") // curl -d labels JSON as a form.
	}
	// The steps of a pipeline and the members of a panel are not streamed, even
	// though the client's answer is.
	if !a.Stream && header.Get("Accept") == "text/event-stream" {
		header.Set("Accept", "application/json")
	}
	for name, values := range a.Header {
		delete(header, name)
		if len(values) > 0 {
			header[name] = slices.Clone(values)
		}
	}
	for name := range header {
		if a.Translated && protocols.OwnHeader(name) || choosesAccount(name) {
			delete(header, name)
		}
	}
}

// applyHeaderUp makes the operator's changes to a request's headers.
func applyHeaderUp(ops *headers.HeaderOps, r *http.Request) {
	ops.ApplyTo(r.Header, r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer))
	if host := r.Header.Get("Host"); host != "" { // net/http sends r.Host, and ignores the header.
		r.Host = host
		r.Header.Del("Host")
	}
}

// namesAccount finds names such as openai-organization and anthropic-workspace-id.
func namesAccount(name string) bool {
	for word := range strings.FieldsFuncSeq(name, func(c rune) bool { return c == '-' || c == '_' }) {
		if slices.ContainsFunc(accountWords, func(known string) bool { return strings.EqualFold(known, word) }) {
			return true
		}
	}
	return false
}

var accountWords = []string{"account", "org", "organization", "profile", "project", "tenant", "workspace"}

// choosesAccount finds the headers by which a vendor lets a request say whose key
// is used, or on whose behalf. That is for the operator to say, with header_up.
func choosesAccount(name string) bool {
	if slices.Contains(protocols.KeyHeaders, name) {
		return true
	}
	switch name {
	case "Authorization", "Anthropic-Api-Key", "X-Openai-Actor-Authorization",
		"X-Litellm-Api-Key", "X-Portkey-Api-Key", "X-Portkey-Virtual-Key", "X-Hf-Bill-To":
		return true
	}
	return hasAnyPrefix(name, "Anthropic-", "Openai-", "X-Openai-", "X-Codex-", "Chatgpt-", "X-Goog-") && namesAccount(name)
}

var credentialName = regexp.MustCompile(`(?i)auth|key|token|secret`)

// NamesCredential reports whether a header or a query parameter is likely to hold one.
func NamesCredential(name string) bool { return credentialName.MatchString(name) }

// withQuery adds the client's query to a URL's own, less what would override
// that or choose another account.
func withQuery(own *url.URL, client string) string {
	query := own.RawQuery
	for pair := range strings.SplitSeq(client, "&") {
		escaped, _, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(escaped)
		if name == "" || err != nil {
			continue
		}
		if !own.Query().Has(name) && !NamesCredential(name) && !namesAccount(name) {
			query += "&" + pair
		}
	}
	return strings.TrimPrefix(query, "&")
}
