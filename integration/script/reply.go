// Package script plays LLM providers that say and do what they are told, for
// the tests, the benchmark and the demo.
package script

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Reply is a response, step by step. With no status, no headers are sent.
type Reply struct {
	Delay  time.Duration // before the headers
	Status int
	Header http.Header
	Steps  []Step
}

// A Step is one thing that a provider does.
type Step struct {
	text  string
	pause time.Duration
	until <-chan struct{}
	reset bool
}

// Say writes and flushes the texts as one.
func Say(texts ...string) Step { return Step{text: strings.Join(texts, "")} }

// Pause is a silence.
func Pause(d time.Duration) Step { return Step{pause: d} }

// Until is a silence that ends when the channel closes.
func Until(done <-chan struct{}) Step { return Step{until: done} }

var (
	// Reset breaks the connection.
	Reset = Step{reset: true}

	// Hang is a silence that outlasts every timeout.
	Hang = Pause(24 * time.Hour)
)

// Stream returns a 200 event stream.
func Stream(steps ...Step) Reply {
	return Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Steps: steps}
}

// JSON returns a whole reply.
func JSON(status int, body string) Reply {
	return Reply{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Steps: []Step{Say(body)}}
}

// Error returns an error in OpenAI's shape.
func Error(status int, code, message string) Reply {
	return JSON(status, fmt.Sprintf(`{"error":{"message":%s,"type":"server_error","code":%s}}`, quote(message), quote(code)))
}

// With returns the reply with a header set.
func (r Reply) With(name, value string) Reply {
	r.Header = r.Header.Clone()
	r.Header.Set(name, value)
	return r
}

// After returns the reply with its headers delayed.
func (r Reply) After(d time.Duration) Reply {
	r.Delay = d
	return r
}

// Then returns the reply with more steps.
func (r Reply) Then(steps ...Step) Reply {
	r.Steps = slices.Concat(r.Steps, steps)
	return r
}

// Body returns all that the reply says.
func (r Reply) Body() string {
	var body strings.Builder
	for _, step := range r.Steps {
		body.WriteString(step.text)
	}
	return body.String()
}

var errReset = errors.New("connection reset by the script")

// play performs the reply, and returns why it stopped short.
func (r Reply) play(ctx context.Context, start func(), say func(string) error) error {
	if err := Pause(r.Delay).wait(ctx); err != nil {
		return err
	}
	if r.Status != 0 {
		start()
	}
	for _, step := range r.Steps {
		err := step.wait(ctx)
		if step.reset {
			return errReset
		}
		if err == nil && step.text != "" {
			err = say(step.text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Step) wait(ctx context.Context) error {
	var elapsed <-chan time.Time
	switch {
	case s.pause > 0:
		elapsed = time.After(s.pause)
	case s.until == nil:
		return nil
	}
	select {
	case <-elapsed:
	case <-s.until:
	case <-ctx.Done():
	}
	return ctx.Err()
}
