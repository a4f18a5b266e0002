package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycombo/caddy-combo/module/internal/content"
)

// An app that is slow or long-winded must not cost a client the list of combos.
const (
	modelsTime    = 5 * time.Second
	maxModelsSize = 16 << 20
)

// modelList and modelEntry have the fields of both OpenAI's and Anthropic's.
type modelList struct {
	Object  string            `json:"object"`
	Data    []json.RawMessage `json:"data"`
	HasMore bool              `json:"has_more"`
	FirstID string            `json:"first_id"`
	LastID  string            `json:"last_id"`
}

type modelEntry struct {
	ID          string `json:"id"`
	Object      string `json:"object"`
	Created     int64  `json:"created"`
	OwnedBy     string `json:"owned_by"`
	Type        string `json:"type"`
	DisplayName string `json:"display_name"`
	CreatedAt   string `json:"created_at"`
}

// listModels lists the client's combos, then whatever the next handler lists.
func (x *exchange) listModels() {
	names := x.offered()
	list := modelList{Object: "list", FirstID: names[0], LastID: names[len(names)-1]}
	for _, name := range names {
		entry, _ := json.Marshal(modelEntry{ // strings and a number cannot fail
			ID: name, Object: "model", Created: x.gateway.Loaded.Unix(), OwnedBy: "combo",
			Type: "model", DisplayName: name, CreatedAt: x.gateway.Loaded.UTC().Format(time.RFC3339),
		})
		list.Data = append(list.Data, entry)
	}
	var next struct{ Data []json.RawMessage }
	if !x.client.limited() {
		_ = json.Unmarshal(x.nextModels(), &next) // what is no list adds nothing
	}
	for _, raw := range next.Data {
		var model struct{ ID string }
		if json.Unmarshal(raw, &model) == nil && model.ID != "" && x.gateway.Combos[model.ID] == nil {
			list.Data, list.LastID = append(list.Data, raw), model.ID
		}
	}
	writeJSON(x.w, http.StatusOK, list)
}

// nextModels returns the next handler's list, or nil.
func (x *exchange) nextModels() []byte {
	ctx, cancel := context.WithTimeout(x.inbound.Request.Context(), modelsTime)
	defer cancel()
	r := x.inbound.Request.Clone(ctx)
	r.Body, r.ContentLength = http.NoBody, 0
	r.Header.Del("Accept-Encoding")
	response, err := x.inbound.Fetch(r, func(*http.Request, *caddy.Replacer) {})
	if err != nil {
		return nil
	}
	defer func() { _ = response.Body.Close() }()
	body, err := content.Read(response.Body, -1, maxModelsSize)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil
	}
	return body
}
