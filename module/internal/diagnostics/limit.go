package diagnostics

import (
	"fmt"
	"net/http"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

const budgetExhausted = "budget_exhausted"

// limited is the verdict on a request that its client's limits kept out.
func limited(r *ledger.Refusal) verdict {
	switch r.Cause {
	case ledger.Spent:
		message := fmt.Sprintf("This client has spent its budget of $%s a %s, which resets at %s", r.Budget.Amount, r.Budget.Period, r.Until.Format(time.RFC3339))
		return verdict{budgetExhausted, http.StatusTooManyRequests,
			protocol.Error{Message: message, Type: "insufficient_quota", Code: "insufficient_quota"},
			hint(wait, "Wait until the budget resets, or ask the gateway's operator to raise it.", time.Until(r.Until))}

	case ledger.TooFast:
		// Retry-After is capped, so only this tells of a long wait.
		opens := r.Until.Add(time.Second - 1).UTC().Format(time.RFC3339)
		message := fmt.Sprintf("This client has reached its limit of %d %s in %s, and may ask again at %s", r.Rate.Max, r.Rate.Unit, r.Rate.Window, opens)
		return verdict{"client_rate_limited", http.StatusTooManyRequests, protocol.Error{Message: message},
			hint(wait, "Wait, then send the request again.", max(time.Until(r.Until), time.Second))}

	case ledger.Reserved:
		return laneFull("This client's requests in flight may use all that is left of its limit")
	}
	return verdict{"ledger_unavailable", http.StatusServiceUnavailable,
		protocol.Error{Message: "The gateway cannot read what this client has spent; its log says why"},
		hint(wait, "Send the request again shortly; if it keeps failing, tell the gateway's operator.", time.Second)}
}

func laneFull(message string) verdict {
	return verdict{"admission_lane_full", http.StatusTooManyRequests, protocol.Error{Message: message},
		hint(wait, "Wait for one of your requests to end, then send this one again.", time.Second)}
}
