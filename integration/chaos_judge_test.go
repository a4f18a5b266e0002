package integration

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// judge checks every exchange against the promise, its receipt and what the
// providers did. It returns how many ended in each way.
func judge(w *world, exchanges []exchange) map[string]int {
	// The access log ties each request to its trace, even if its client left.
	receipts, traces := make(map[string]gjson.Result), make(map[int64]string)
	for line := range strings.Lines(w.Logged()) {
		switch entry := gjson.Parse(line); entry.Get("msg").Str {
		case "receipt":
			trace := entry.Get("trace").Str
			if receipts[trace].Exists() {
				w.Errorf("%s has two receipts", trace)
			}
			receipts[trace] = entry
		case "handled request":
			if trace := entry.Get("trace").Str; trace != "" && !strings.HasPrefix(trace, "{") {
				traces[entry.Get("request.headers.X-Chaos.0").Int()] = trace
			}
		case "request ended by a panic":
			w.Error(line)
		}
	}
	w.Equal("receipts, against requests that reached a combo", len(receipts), len(traces))

	endings := make(map[string]int)
	for id := range exchanges {
		x := &exchanges[id]
		x.mu.Lock()
		receipt := receipts[traces[int64(id)]]
		ending, err := x.judge(receipt)
		if endings[ending]++; err != nil {
			w.Errorf("request %d: %v\nclient: %d %s %+v %v\nproviders: %+v\nreceipt: %s", id, err, x.status, x.winner, x.read, x.err, x.calls, receipt)
			if endings["wrong"]++; endings["wrong"] > 5 {
				w.FailNow()
			}
		}
		x.mu.Unlock()
	}
	for _, ending := range []string{"whole", "error", "loud cut", "client left"} {
		if endings[ending] == 0 {
			w.Errorf("no request ended as %q, so that was not tested", ending)
		}
	}
	return endings
}

func (x *exchange) judge(receipt gjson.Result) (ending string, err error) {
	attempts := receipt.Get(`attempts.#(provider!="combo-ref")#`).Array()
	if !explains(attempts, x.calls) {
		return "", errors.New("the receipt is not what the providers saw")
	}
	status := int(receipt.Get("status").Int())
	wrote := func(test func(text string) bool) bool {
		return slices.ContainsFunc(x.calls, func(c call) bool { return c.target == x.winner && test(c.text) })
	}

	switch {
	case x.err != nil && x.leaves:
		return "client left", nil
	case x.status == 0 && !receipt.Exists(): // a reload closed the idle connection that it was sent on
		return "never arrived", nil
	case x.err != nil || x.trace != receipt.Get("trace").Str:
		return "", errors.New("the response broke, or is not the receipt's")

	case x.status != 200:
		const fields = "#.[model,status,reason]"
		d := gjson.Parse(x.diagnostics)
		if status != x.status || d.Get("terminalReason").Str == "" || d.Get("terminalReason").Str != receipt.Get("terminal_reason").Str ||
			d.Get("attemptOrder."+fields).Raw != receipt.Get("attempts."+fields).Raw {
			err = fmt.Errorf("the diagnostics are not the receipt's: %s", x.diagnostics)
		}
		return "error", err

	case len(x.read.Errors) == 0:
		if !x.read.Ended || !wrote(func(text string) bool { return text == x.read.Text }) || status != 200 && !x.leaves {
			err = errors.New("it looks whole, and is not one target's whole answer")
		}
		return "whole", err
	}
	if len(x.read.Errors) > 1 || status != 502 || !wrote(func(text string) bool { return strings.HasPrefix(text, x.read.Text) }) {
		err = errors.New("it is not the start of one target's answer and then one error")
	}
	return "loud cut", err
}

// explains reports whether every call is one attempt that gives it a true
// reason, and every other attempt could have ended before it arrived.
func explains(attempts []gjson.Result, calls []call) bool {
	if len(attempts) == 0 {
		return len(calls) == 0
	}
	// We may cancel any attempt, and on a busy machine any may stall.
	reason := cmp.Or(attempts[0].Get("reason").Str, "ok")
	anyCall := slices.Contains([]string{"cancelled", "hedge_lost", "upstream_stall_timeout", "connect_failed"}, reason)
	for i, c := range calls {
		if c.target == attempts[0].Get("model").Str && (anyCall || slices.Contains(strings.Fields(c.outcomes), reason)) &&
			explains(attempts[1:], slices.Delete(slices.Clone(calls), i, i+1)) {
			return true
		}
	}
	return anyCall && explains(attempts[1:], calls)
}
