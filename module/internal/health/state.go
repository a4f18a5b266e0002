package health

import (
	"sync"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/failure"
)

const (
	// MaxWait caps an upstream's retry hint.
	MaxWait = time.Hour

	// maxCooldown is where the doubling stops.
	maxCooldown = 5 * time.Minute
)

// Policy says when a target becomes suspect, and for how long at first.
type Policy struct {
	MaxFails int
	Cooldown time.Duration
}

// A State is the health of one key, or of one model under one key. Its zero
// value is healthy.
type State struct {
	mu      sync.Mutex
	record  Record
	fails   int  // in a row
	probing bool // a request has been let through to find out
}

// A Record is the part of a State that nodes share.
type Record struct {
	Wait      Wait      `json:"wait,omitzero"`
	Suspicion Suspicion `json:"suspicion,omitzero"`

	// Cleared is when an operator last voided the waits.
	Cleared time.Time `json:"cleared,omitzero"`
}

// A Wait is an upstream's word that it will not serve before some time.
type Wait struct {
	Until  time.Time      `json:"until"`
	Told   time.Time      `json:"told"`
	Reason failure.Reason `json:"reason"`
}

// A Suspicion is our guess that a target is down. It lasts until the target
// serves again; Until is when to probe it, and zero once it has.
type Suspicion struct {
	Until    time.Time      `json:"until,omitzero"`
	Changed  time.Time      `json:"changed"`
	Cooldown time.Duration  `json:"cooldown_ns,omitempty"`
	Reason   failure.Reason `json:"reason,omitempty"`
}

// Merge combines two nodes' knowledge; the order does not matter. Of two waits
// the later deadline wins, and of two suspicions the newer.
func (r Record) Merge(other Record) Record {
	if other.Cleared.After(r.Cleared) {
		r.Cleared = other.Cleared
	}
	if !r.Wait.Told.After(r.Cleared) {
		r.Wait = Wait{}
	}
	if other.Wait.Told.After(r.Cleared) && other.Wait.Until.After(r.Wait.Until) {
		r.Wait = other.Wait
	}
	if other.Suspicion.Changed.After(r.Suspicion.Changed) {
		r.Suspicion = other.Suspicion
	}
	return r
}

// Equal reports whether merging either record into the other would add nothing.
func (r Record) Equal(other Record) bool {
	return r.Cleared.Equal(other.Cleared) && r.Wait.Until.Equal(other.Wait.Until) &&
		r.Suspicion.Changed.Equal(other.Suspicion.Changed)
}

// Latest returns the last moment that the record speaks of.
func (r Record) Latest() time.Time {
	latest := r.Cleared
	for _, t := range [...]time.Time{r.Wait.Until, r.Suspicion.Until, r.Suspicion.Changed} {
		if t.After(latest) {
			latest = t
		}
	}
	return latest
}

// Merge adds another node's record to s and returns the result.
func (s *State) Merge(other Record) Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	if other.Suspicion.Changed.After(s.record.Suspicion.Changed) {
		s.fails = 0
	}
	s.record = s.record.Merge(other)
	return s.record
}

func (s *State) status(now time.Time) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.statusLocked(now)
}

func (s *State) statusLocked(now time.Time) Status {
	wait, suspicion := s.record.Wait, s.record.Suspicion
	switch {
	case wait.Until.After(now):
		return Status{Waiting, wait.Reason, wait.Until}
	case suspicion.Until.IsZero():
		return Status{}
	case suspicion.Until.After(now) || s.probing:
		return Status{Suspect, suspicion.Reason, suspicion.Until}
	}
	return Status{ProbeDue, suspicion.Reason, suspicion.Until}
}

// startProbe makes the caller the one probe, if one is due.
func (s *State) startProbe(now time.Time) (probe, usable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	condition := s.statusLocked(now).Condition
	s.probing = s.probing || condition == ProbeDue
	return condition == ProbeDue, condition <= ProbeDue
}

func (s *State) endProbe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.probing = false
}

func (s *State) wait(now time.Time, f *failure.Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if until := now.Add(min(f.Wait, MaxWait)); until.After(s.record.Wait.Until) {
		s.record.Wait = Wait{until, now, f.Reason}
	}
}

// fail counts a failure. Only a probe's lengthens a cooldown: the others that
// reach a suspect were already under way, or had nowhere else to go.
func (s *State) fail(now time.Time, reason failure.Reason, policy Policy, probe bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fails++
	old := s.record.Suspicion
	if suspect := !old.Until.IsZero(); suspect && !probe || !suspect && s.fails < policy.MaxFails {
		return
	}
	cooldown := max(policy.Cooldown, min(2*old.Cooldown, maxCooldown))
	s.record.Suspicion = Suspicion{now.Add(cooldown), now, cooldown, reason}
}

// suspect takes a failing server's word for how long it will be down.
func (s *State) suspect(now time.Time, f *failure.Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fails++
	if cooldown := min(f.Suspect, maxCooldown); now.Add(cooldown).After(s.record.Suspicion.Until) {
		s.record.Suspicion = Suspicion{now.Add(cooldown), now, cooldown, f.Reason}
	}
}

// serve lifts the suspicion. Unless the answer is whole the count stays, so a
// target that cuts every stream goes straight back under it.
func (s *State) serve(now time.Time, whole bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	suspicion := &s.record.Suspicion
	if !suspicion.Until.IsZero() {
		*suspicion = Suspicion{Changed: now, Cooldown: suspicion.Cooldown}
	}
	if whole {
		s.fails, suspicion.Cooldown = 0, 0
	}
}

func (s *State) clear(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fails, s.record = 0, Record{Cleared: now, Suspicion: Suspicion{Changed: now}}
}
