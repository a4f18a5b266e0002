package status

import (
	"math"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// SetProviderLimit shows that a model is passed over for a limit that the config puts
// on its provider. Health knows nothing of such limits, and would call it available.
// The limit is nil if none has been reached.
func (t *Target) SetProviderLimit(limit *ledger.Refusal, now time.Time) {
	if limit == nil {
		return
	}
	capped := Standing{State: CoolingDown}
	if limit.Cause == ledger.BudgetSpent {
		capped.Reason = string(receipt.BudgetExhausted)
		t.addTrouble("has spent its provider's budget of %s", limit.Budget)
	} else {
		capped.Reason = string(receipt.RateLimited)
		t.addTrouble("has reached its provider's limit of %s", limit.Rate.Phrase())
	}
	if !limit.Final() {
		capped.Cooldown = max(1, int(math.Ceil(limit.Until.Sub(now).Seconds())))
	}

	// Something else may keep the model out for longer.
	waitsLonger := t.State == CoolingDown && t.Cooldown > capped.Cooldown && !limit.Final()
	if t.State != Down && !waitsLonger {
		capped.Trouble = t.Trouble
		t.Standing = capped
	}
}
