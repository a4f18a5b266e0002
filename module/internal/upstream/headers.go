package upstream

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

// sessionHeaders name an agent's conversation, the most telling first.
var sessionHeaders = []string{
	"X-Claude-Code-Session-Id", "Session-Id", "Session_id", "Thread-Id", "Thread_id", "Conversation_id", "X-Session-Id",
}

// Session returns the session that a request's headers name, if any.
func Session(header http.Header) string {
	for _, name := range sessionHeaders {
		if values := header[name]; len(values) > 0 && values[0] != "" {
			return values[0]
		}
	}
	return ""
}

// isProtocolHeader reports whether a header means something to one protocol only.
func isProtocolHeader(name string) bool {
	return name == "Openai-Beta" || hasAnyPrefix(name, "Anthropic-", "X-Openai-", "X-Codex-")
}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// allowedHeaders returns the client's headers that a URL provider may see.
func allowedHeaders(client http.Header) http.Header {
	header := make(http.Header, 8)
	for name, values := range client {
		switch name {
		case "Content-Type", "Accept", "User-Agent", "Traceparent", "Tracestate", "Originator":
		default:
			if !isProtocolHeader(name) && !slices.Contains(sessionHeaders, name) {
				continue
			}
		}
		header[name] = slices.Clone(values)
	}
	return header
}

// finishHeaders makes the headers describe the attempt rather than the
// client's request, and adds the provider's key.
func (p *Provider) finishHeaders(r *http.Request, in *Inbound, a Attempt) {
	header := r.Header
	if in.Form != nil {
		header.Set("Content-Type", in.Form.ContentType)
	} else if !strings.HasPrefix(header.Get("Content-Type"), "application/json") { // curl -d says it is a form
		header.Set("Content-Type", "application/json")
	}
	if !a.Stream && header.Get("Accept") == "text/event-stream" { // a pipeline's or a panel's
		header.Set("Accept", "application/json")
	}
	for name := range header {
		if a.Translated && isProtocolHeader(name) || choosesAccount(name) {
			delete(header, name)
		}
	}
	if a.isRawPredict() {
		header.Del("Anthropic-Version") // it is in the body
	} else if a.Translated {
		a.Protocol.Declare(header)
	}
	switch {
	case len(p.Keys) == 0:
	case p.BearerOnly || a.isRawPredict():
		header.Set("Authorization", "Bearer "+p.Keys[a.Key])
	default:
		a.Protocol.Authorize(header, p.Keys[a.Key])
	}
}

func applyHeaderUp(ops *headers.HeaderOps, r *http.Request) {
	ops.ApplyTo(r.Header, r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer))
	if host := r.Header.Get("Host"); host != "" { // net/http keeps it apart
		r.Host = host
		r.Header.Del("Host")
	}
}

// CopyHeaders gives the client an answer's end-to-end headers. Those that Caddy
// has already set are kept, and one that echoes a key is not sent.
func CopyHeaders(client, answer http.Header, redact failure.Redactor) {
	for name, values := range answer {
		if isPrivate(name) || namedBy(answer["Connection"], name) || redact.Finds(name) || slices.ContainsFunc(values, redact.Finds) {
			continue
		}
		if client[name] == nil || name == "Content-Type" {
			client[name] = values
		} else if name == "Vary" {
			client[name] = append(slices.Clip(client[name]), values...)
		}
	}
}

// isPrivate reports whether an answer's header is between us and the provider.
func isPrivate(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
		// The server gives its own, since an answer may have been held.
		"Date",
		// We may have decoded or translated the body.
		"Content-Length", "Content-Encoding", "Content-Digest", "Content-Md5", "Etag",
		// These would bind our host name.
		"Set-Cookie", "Set-Cookie2", "Alt-Svc", "Strict-Transport-Security", "Nel", "Report-To":
		return true
	}
	return hasAnyPrefix(name, "Access-Control-", diagnostics.HeaderPrefix) ||
		namesAccount(name) && !strings.Contains(name, "Ratelimit")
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
	switch name {
	case "Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Anthropic-Api-Key", "X-Openai-Actor-Authorization",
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
		if name != "" && err == nil && !own.Query().Has(name) && !NamesCredential(name) && !namesAccount(name) {
			query += "&" + pair
		}
	}
	return strings.TrimPrefix(query, "&")
}

// namedBy reports whether a Connection header makes name hop-by-hop.
func namedBy(connection []string, name string) bool {
	for _, list := range connection {
		for item := range strings.SplitSeq(list, ",") {
			if strings.EqualFold(strings.TrimSpace(item), name) {
				return true
			}
		}
	}
	return false
}
