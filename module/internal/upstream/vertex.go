package upstream

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

const (
	vertexClaude = "/publishers/anthropic/models/"
	vertexCount  = vertexClaude + "count-tokens:rawPredict"
)

// VertexPath returns where Vertex has an endpoint for a model, below a location.
func VertexPath(path, model string, stream bool) string {
	switch {
	case path == "/messages/count_tokens":
		return vertexCount
	case path != "/messages":
		return "/endpoints/openapi" + path
	case stream:
		return vertexClaude + url.PathEscape(model) + ":streamRawPredict"
	}
	return vertexClaude + url.PathEscape(model) + ":rawPredict"
}

func (a Attempt) isRawPredict() bool { return strings.HasPrefix(a.Path, vertexClaude) }

// rawPredictBody moves the version into the body, and leaves the model to the path.
func rawPredictBody(a Attempt, client http.Header) rawjson.Object {
	body := a.Body
	if a.Path != vertexCount {
		body = body.Without("model")
	}
	if body.Get("anthropic_version") != "" {
		return body
	}
	version := client.Get("Anthropic-Version")
	if a.Translated || version == "" || version == "2023-06-01" { // which Vertex knows by another name
		version = "vertex-2023-10-16"
	}
	return body.With("anthropic_version", rawjson.Quote(version))
}
