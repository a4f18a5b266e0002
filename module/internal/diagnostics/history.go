package diagnostics

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// A Need is a history that a request refers to, and that only a provider could have.
type Need int

// The needs. The zero Need is that of a request which has its whole conversation.
const (
	NeedsResponse Need = iota + 1
	NeedsThread
	NeedsItems
)

// NeedOf returns what a request needs.
func NeedOf(r *protocol.Request) Need {
	switch {
	case r.ContinuesThread() != "":
		return NeedsThread
	case r.Continues() != "":
		return NeedsResponse
	case r.NeedsItems():
		return NeedsItems
	}
	return 0
}

// These are the code, and the details, on which Anthropic's SDKs send a whole
// conversation again.
const (
	threadNotFound = "thread_not_found"
	threadDetails  = `{"details":{"error_code":"` + threadNotFound + `"}}`
)

// aboutResponse finds a provider's complaint about the response that was to be continued.
var aboutResponse = regexp.MustCompile(`(?i)previous[_ ]response`)

// orNotFound returns the verdict that the request's history cannot be had, if that
// is why it failed. Otherwise it returns v. The same request would fail again, so the
// action is the one that tells a client to change it.
func (f Facts) orNotFound(v verdict) verdict {
	switch {
	case f.Need == NeedsResponse && f.nobodyHasResponse(v):
		return verdict{
			reason: "previous_response_not_found",
			status: http.StatusNotFound,
			err: protocol.Error{
				Message: "The previous response is not kept here, and no target has it",
				Param:   "previous_response_id",
			},
			hint: hint(switchCombo, "Send the whole conversation, without previous_response_id.", 0),
		}
	case f.Need == NeedsThread && f.wholeThreadMayHelp(v):
		return verdict{
			reason: threadNotFound,
			status: http.StatusNotFound,
			err:    protocol.Error{Message: "No target can continue this thread: " + f.story(), Extra: threadDetails},
			hint:   hint(switchCombo, "Send the whole conversation, in a new thread.", 0),
		}
	case f.Need != 0 && v.reason == requestRejected && f.holderMayBeAway():
		return f.everyTargetFailed() // A provider's "not found" would make the client give up.
	}
	return v
}

// nobodyHasResponse reports whether each target lacks the response or has said that it does.
func (f Facts) nobodyHasResponse(v verdict) bool {
	if v.reason != capabilityMismatch && v.reason != requestRejected && v.reason != allFailed {
		return false
	}
	aboutSomethingElse := func(x *failure.Failure) bool {
		said := x.Upstream
		if x.Reason != failure.RequestRejected {
			return true
		}
		return !aboutResponse.MatchString(said.Code+" "+said.Param+" "+said.Message) && x.Status != http.StatusNotFound
	}
	return !slices.ContainsFunc(f.failures(), aboutSomethingElse) && f.excludedOnly(receipt.ForeignState, receipt.Untranslatable)
}

// holderMayBeAway reports whether all who were asked lack the history, while one that
// could not be asked just now may have it.
func (f Facts) holderMayBeAway() bool {
	saysOtherwise := func(x *failure.Failure) bool { return !x.SaysNotFound() }
	isAway := func(e receipt.Exclusion) bool {
		return e.Reason == receipt.CoolingDown || e.Reason == receipt.Unhealthy || e.Reason == receipt.Saturated
	}
	return !slices.ContainsFunc(f.failures(), saysOtherwise) && slices.ContainsFunc(f.Receipt.Excluded, isAway)
}

// wholeThreadMayHelp reports whether a target could have served the request, had it come
// with its whole conversation. A provider's own refusal is passed on as it is.
func (f Facts) wholeThreadMayHelp(v verdict) bool {
	if f.ShuttingDown || v.reason == requestRejected || v.reason == contextExceeded {
		return false
	}
	lackedThread := func(e receipt.Exclusion) bool { return e.Reason == receipt.ForeignState }
	return f.OtherUpstreams || slices.ContainsFunc(f.Receipt.Excluded, lackedThread)
}
