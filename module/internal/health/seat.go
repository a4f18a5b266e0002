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

// A Seat is one model under one key: what an attempt is sent to.
type Seat struct {
	ID         ID
	Key, Model *State
}

// Status returns the worse of the key's status and the model's.
func (s Seat) Status(now time.Time) Status {
	key, model := s.Key.status(now), s.Model.status(now)
	if model.Fitter(key) {
		return key
	}
	return model
}

// Clear forgets every wait and suspicion.
func (s Seat) Clear(now time.Time) {
	s.Key.clear(now)
	s.Model.clear(now)
}

// A Visit is one attempt's use of a seat. It must be ended.
type Visit struct {
	seat                 Seat
	policy               Policy
	probeKey, probeModel bool
}

// Visit starts an attempt, as the probe if one is due. It reports false if the
// seat is suspect, in which case the visit is only good as a last resort.
func (s Seat) Visit(now time.Time, policy Policy) (Visit, bool) {
	v := Visit{seat: s, policy: policy}
	var keyUsable, modelUsable bool
	v.probeKey, keyUsable = s.Key.startProbe(now)
	v.probeModel, modelUsable = s.Model.startProbe(now)
	return v, keyUsable && modelUsable
}

// Served notes that the attempt has shown output, or a whole answer.
func (v *Visit) Served(now time.Time, whole bool) {
	v.seat.Key.serve(now, whole)
	v.seat.Model.serve(now, whole)
	v.End()
}

// Failed notes the attempt's failure, if it is the target's fault.
func (v *Visit) Failed(now time.Time, f *failure.Failure) {
	defer v.End()
	if !f.BlamesTarget() {
		return
	}
	state, policy, probe := v.seat.Model, v.policy, v.probeModel
	if f.SpoilsKey() {
		state, policy.MaxFails, probe = v.seat.Key, 1, v.probeKey
	}
	if f.Wait > 0 {
		state.wait(now, f)
	}
	if f.Wait == 0 || f.Reason != failure.RateLimited { // else there is nothing to guess
		state.fail(now, f.Reason, policy, probe)
	}
}

// End lets another request probe. It may be called again.
func (v *Visit) End() {
	if v.probeKey {
		v.seat.Key.endProbe()
	}
	if v.probeModel {
		v.seat.Model.endProbe()
	}
	v.probeKey, v.probeModel = false, false
}
