package ir

import (
	"regexp"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// These bound the work that a stop sequence adds to each delta.
const (
	maxStops = 64
	maxStop  = 256
)

// AddStops adds a stop sequence, or a list of them.
func (r *Request) AddStops(stops rawjson.Value) {
	add := func(stop rawjson.Value) {
		if stop.Text() != "" && r.Spend(EntryCost) {
			r.Stops = append(r.Stops, stop.Text())
		}
	}
	add(stops)
	for stop := range r.Items(stops) {
		add(stop)
	}
}

// WriteStops writes the stop sequences, if the upstream takes them. Otherwise they
// are applied to its answer.
func (r *Request) WriteStops(w *rawjson.Writer, key string, taken bool) {
	switch {
	case len(r.Stops) == 0:
	case taken:
		w.Array(key)
		for _, stop := range r.Stops {
			w.Text("", stop)
		}
		w.EndArray()
	case r.applicableStops() == nil:
		r.Refuse("so many or such long stop sequences")
	default:
		r.appliesStops = true
	}
}

// applicableStops returns a copy of the stop sequences, or nil if they are past the bounds.
func (r *Request) applicableStops() (stops []string) {
	if len(r.Stops) > maxStops || slices.ContainsFunc(r.Stops, func(stop rawjson.Text) bool { return len(stop) > maxStop }) {
		return nil
	}
	for _, stop := range r.Stops {
		stops = append(stops, strings.Clone(stop.Decode()))
	}
	return stops
}

// ApplyStops has the stop sequences applied to the answer, and reports whether they can be.
func (t *Terms) ApplyStops() bool {
	t.appliesStops = t.stops != nil
	return t.appliesStops
}

var halfPair = regexp.MustCompile(`(?i)^\\ud[89ab]..$`)

// beforeStop returns the text that is now known to come before any stop sequence.
// What may be the start of one is withheld.
func (a *Answer) beforeStop(t rawjson.Text) rawjson.Text {
	t, a.withheld = a.withheld+t, ""
	if i := len(t) - len(`\ud800`); i >= 0 && halfPair.MatchString(string(t[i:])) && (i-len(strings.TrimRight(string(t[:i]), `\`)))%2 == 0 {
		t, a.withheld = t[:i], t[i:] // its other half is in the next delta
	}
	text := t.Decode()
	start, end := len(text), len(text)+1
	for _, stop := range a.stops { // the first to be complete counts, however the text is split
		if i := strings.Index(text, stop); i >= 0 && (i+len(stop) < end || i+len(stop) == end && i < start) {
			start, end, a.StoppedAt = i, i+len(stop), stop
		}
	}
	if a.StoppedAt != "" {
		a.withheld = ""
		return rawjson.Escape(text[:start])
	}
	for _, stop := range a.stops {
		for i := max(0, len(text)-len(stop)+1); i < start; i++ {
			if text[i] == stop[0] && strings.HasPrefix(stop, text[i:]) {
				start = i
			}
		}
	}
	a.withheld = rawjson.Text(strings.Clone(string(rawjson.Escape(text[start:]) + a.withheld)))
	return rawjson.Escape(text[:start])
}

// release passes on the withheld text, once no more of its block can come.
func (a *Answer) release() {
	if a.withheld != "" {
		a.write(a.last, a.withheld)
		a.withheld = ""
	}
}
