package integration

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// judge returns how a request ended, and counts what it met on the way.
func (x *exchange) judge(id int, seen map[string]int) (ending string, err error) {
	receipt := gjson.Parse(x.receipt)
	attempts := receipt.Get(`attempts.#(provider!="combo-ref")#`).Array()
	x.countWhatItMet(attempts, seen)
	for _, c := range x.calls {
		if c.breach != "" {
			return "", fmt.Errorf("%s was sent %s", c.target, c.breach)
		}
	}

	switch {
	case x.talk != nil && strings.Contains(x.body, "previous_response_not_found"):
		return "", errors.New("a finished response was lost")
	case hasKey(x.body) || hasForeignText(x.body, id):
		return "", errors.New("the response has a key, or another request's text")
	case !explains(attempts, x.calls):
		return "", errors.New("the receipt is not what the providers saw, or not what they bill")
	case receipt.Exists() && receipt.Get("client").Str != x.client:
		return "", errors.New("the receipt is another client's")
	case x.abuse != nil && !x.abuse.dispatched && len(attempts) > 0:
		return "", fmt.Errorf("%s reached a provider", x.abuse.name)
	case x.err != nil && x.leaves:
		return "client left", nil
	case x.leaves && receipt.Get("status").Int() == 499 && strings.Contains(x.body, "The request was cancelled"):
		// TLS says that it is closing before the connection closes, so the error may still arrive.
		return "client left", nil
	case x.abuse != nil && x.status != 200 && slices.Contains(x.abuse.statuses, x.status):
		return "refused", nil
	case x.status == 0 && !x.logged: // a reload closed the idle connection or socket that it was sent on
		return "never arrived", nil
	case x.abuse != nil && !slices.Contains(x.abuse.statuses, x.status):
		return "", fmt.Errorf("%s should get one of %v", x.abuse.name, x.abuse.statuses)
	case x.isSpeech() && x.err != nil:
		if receipt.Get("status").Int() != 502 || !x.began(x.body) {
			err = errors.New("broken audio is not the start of one target's")
		}
		return "loud cut", err
	case x.err != nil || !receipt.Exists() || x.header.Get("X-Omniroute-Combo-Trace") != receipt.Get("trace").Str:
		return "", errors.New("the response broke, or is not the receipt's")
	}

	ending, err = x.judgeResponse(receipt, attempts, seen)
	if ending == "whole" {
		x.countWhole(seen)
	}
	if x.Model != "steady" || err != nil {
		return ending, err
	}
	if ending != "whole" || len(attempts) != 1 || x.calls[0].target != "s/m" {
		err = errors.New("a healthy first target did not serve an honest request")
	}
	return "steady", err
}

// judgeResponse checks a response that arrived unbroken.
func (x *exchange) judgeResponse(receipt gjson.Result, attempts []gjson.Result, seen map[string]int) (ending string, err error) {
	status := int(receipt.Get("status").Int())
	if x.status != 200 {
		if status != x.status {
			return "", errors.New("the status is not the receipt's")
		}
		return "error", sameStory(gjson.Get(x.body, "diagnostics"), receipt)
	}
	if x.endpoint != nil {
		if x.endpoint.path == "/embeddings" && x.header.Get("X-Omniroute-Model") != "m" {
			return "", errors.New("the vectors are another model's")
		}
		return "whole", x.isOneAnswer(x.body, status, attempts)
	}

	read, opened := x.Protocol.Read(x.Stream, x.body), x.header.Get("X-Omniroute-Provider") == ""
	text := read.Text + strings.Join(read.Calls, "")
	if opened {
		seen["opened"]++
	}
	if len(read.Errors) == 0 {
		if x.Model == "continued" && !strings.HasPrefix(text, lastWord(text)) {
			seen["continued"]++
		}
		switch {
		case !read.Ended:
			err = errors.New("it has no end and no error")
		case x.Model == "checked" && !gjson.Get(text, "said").Exists():
			err = errors.New("it does not fit its schema")
		case !opened && strings.Contains(x.receipt, `"took_over"`):
			err = x.Protocol.WellFormed(x.body)
		}
		return "whole", cmp.Or(err, x.isOneAnswer(text, status, attempts))
	}

	switch _, diagnostics, told := strings.Cut(x.body, `"diagnostics":`); {
	case len(read.Errors) > 1:
		err = errors.New("it has several errors")
	case told && opened && text+read.Thought == "":
		return "error in an opened stream", sameStory(gjson.Parse(diagnostics), receipt)
	case x.Model == "held" || x.Model == "checked":
		err = errors.New("a held answer was cut")
	case status != 502 && !x.leaves || !x.began(text):
		err = errors.New("it is not the start of one answer and then an error")
	}
	return "loud cut", err
}

// lastWord returns the word before an answer's "end", which names its finisher.
func lastWord(text string) string {
	text = strings.TrimSuffix(text, " end")
	return text[strings.LastIndex(text, " ")+1:]
}

// isOneAnswer checks that text is all that one good attempt wrote, after
// any start that it was given to continue.
func (x *exchange) isOneAnswer(text string, status int, attempts []gjson.Result) error {
	i := slices.IndexFunc(x.calls, func(c call) bool { return c.text == text })
	if i < 0 || text == "" {
		return errors.New("it looks whole, and is not one target's whole answer")
	}
	named := x.header.Get("X-Omniroute-Provider") + "/" + x.header.Get("X-Omniroute-Model")
	won := func(a gjson.Result) bool { return a.Get("model").Str == x.calls[i].target && !a.Get("reason").Exists() }
	if named != "/" && named != x.calls[i].target && !strings.Contains(x.receipt, `"took_over"`) {
		return errors.New("the headers name another target")
	}
	if !x.leaves && (status != 200 || !slices.ContainsFunc(attempts, won)) {
		return errors.New("the receipt does not say who answered")
	}
	return nil
}

func sameStory(diagnostics, receipt gjson.Result) error {
	const fields = "#.[model,status,reason]"
	if reason := diagnostics.Get("terminalReason").Str; reason == "" || reason != receipt.Get("terminal_reason").Str ||
		diagnostics.Get("attemptOrder."+fields).Raw != receipt.Get("attempts."+fields).Raw {
		return errors.New("the diagnostics are not the receipt's")
	}
	return nil
}
