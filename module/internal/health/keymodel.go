package health

import (
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

// A Condition is how fit a target is to be tried. Larger is worse.
type Condition int

// The conditions.
const (
	Healthy  Condition = iota
	ProbeDue           // suspect, and the next request may find out
	Suspect            // tried only when the others have failed
	Waiting            // told to wait: not tried
)

// Status is a condition, why it holds, and until when.
type Status struct {
	Condition Condition
	Reason    failure.Reason
	Until     time.Time
}

// Fitter reports whether s is in a better condition, or will be sooner.
func (s Status) Fitter(than Status) bool {
	return s.Condition < than.Condition || s.Condition == than.Condition && s.Until.Before(than.Until)
}

// A KeyModel is one model under one key: what an attempt is sent to.
type KeyModel struct {
	ID, KeyID  ID
	Key, Model *State
}

// Status returns the worse of the key's status and the model's.
func (k KeyModel) Status(now time.Time) Status {
	key, model := k.Key.status(now), k.Model.status(now)
	if model.Fitter(key) {
		return key
	}
	return model
}

// Clear forgets every wait and suspicion.
func (k KeyModel) Clear(now time.Time) {
	k.Key.clear(now)
	k.Model.clear(now)
}

// An Attempt is one use of a KeyModel. It must be ended.
type Attempt struct {
	key, model           *State
	policy               Policy
	probeKey, probeModel bool
}

// Begin starts an attempt, as the probe if one is due. It reports false under
// suspicion, when the attempt is only good as a last resort.
func (k KeyModel) Begin(now time.Time, policy Policy) (Attempt, bool) {
	a := Attempt{key: k.Key, model: k.Model, policy: policy}
	var keyUsable, modelUsable bool
	a.probeKey, keyUsable = k.Key.startProbe(now)
	a.probeModel, modelUsable = k.Model.startProbe(now)
	return a, keyUsable && modelUsable
}

// Served notes that the attempt has shown output, or a whole answer.
func (a *Attempt) Served(now time.Time, whole bool) {
	a.key.serve(now, whole)
	a.model.serve(now, whole)
	a.End()
}

// Failed notes a failure that is the target's fault.
func (a *Attempt) Failed(now time.Time, f *failure.Failure) {
	defer a.End()
	state, policy, probe := a.model, a.policy, a.probeModel
	if f.SpoilsKey() {
		state, policy.MaxFails, probe = a.key, 1, a.probeKey
	}
	if f.Wait > 0 {
		state.wait(now, f)
	}
	switch {
	case f.Suspect > 0:
		state.suspect(now, f)
	case f.Wait == 0 || f.Reason != failure.RateLimited: // else there is nothing to guess
		state.fail(now, f.Reason, policy, probe)
	}
}

// End lets another request probe. It may be called again.
func (a *Attempt) End() {
	if a.probeKey {
		a.key.endProbe()
	}
	if a.probeModel {
		a.model.endProbe()
	}
	a.probeKey, a.probeModel = false, false
}
