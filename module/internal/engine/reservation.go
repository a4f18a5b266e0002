package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/ledger"
	"github.com/caddycombo/caddy-combo/module/internal/price"
	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

const (
	// assumedModelSize stands for a model's largest output, or for its context
	// window, where the config does not give it.
	assumedModelSize = 128_000

	// maxReservedTokens is far above any real count. It keeps the sum of an account's
	// reservations from overflowing.
	maxReservedTokens = 1 << 40

	// maxReservationWait is how long a request may wait for its client's other
	// requests to give back their reservations.
	maxReservationWait = 30 * time.Second
)

// Admission returns what the ledger must know in order to admit a client's request
// for the combo. continued is the response that the request continues, if any.
func (c *Combo) Admission(client *ledger.Client, r *protocol.Request, continued Response) ledger.Request {
	admission := ledger.Request{Client: client, Combo: c.ID}
	if !client.Metered() {
		return admission
	}

	// The wait is part of the combo's timeout, so it must leave time to answer.
	admission.MaxWait = maxReservationWait
	if c.Timeout > 0 {
		admission.MaxWait = min(maxReservationWait, c.Timeout/2)
	}

	prompt, history := r.EstimatedTokens(), continued.Tokens
	if continued.Short != nil {
		// The prompt has our copy of the history. Its holder may have more, such as reasoning.
		history = max(0, history+continued.Short.EstimatedTokens()-prompt)
	}
	most := c.mostUse(demand{
		request: r,
		body:    r.Body,
		prompt:  prompt,
		history: min(history, maxReservedTokens),
	})
	admission.Reserve.Tokens = min(most.tokens, maxReservedTokens)
	if client.Budgeted() {
		admission.Reserve.Cost = min(most.cost, price.Dollars(price.MaxDollars))
		admission.Free = c.freeTargets()
	}
	return admission
}

// A demand is what a request would ask of one target.
type demand struct {
	request *protocol.Request

	// body is the request's, with the options that the combos on the way have set.
	body rawjson.Object

	// prompt is the tokens that are sent. history is those of the stored response
	// that the request continues, and is zero if that is not known.
	prompt  int64
	history int64
}

// A use is the most that a target is expected to use in answering a demand.
type use struct {
	cost   price.Money
	tokens int64

	// answer is the length of its answer in tokens, which another model may have to read.
	answer int64
}

// or returns the most that either of two targets would use.
func (u use) or(other use) use {
	return use{
		cost:   max(u.cost, other.cost),
		tokens: max(u.tokens, other.tokens),
		answer: max(u.answer, other.answer),
	}
}

// then returns what two targets use if both answer, and the second has the last word.
func (u use) then(next use) use {
	return use{cost: u.cost.Plus(next.cost), tokens: u.tokens + next.tokens, answer: next.answer}
}

// mostUse returns the most that the combo would use if no attempt failed.
func (c *Combo) mostUse(d demand) use {
	if !d.request.Operation.Generates { // Only one member is asked, whatever the strategy.
		return dearest(c.Members, d)
	}
	switch runner := c.Runner.(type) {
	case Pipeline:
		var total use
		for _, step := range c.Members {
			// Each step reads the answer of the one before.
			total = total.then(step.mostUse(d.reading(total.answer)))
		}
		return total

	case Fusion:
		// Any member may stand in for the judge.
		judges := c.Members
		if runner.Judge != nil {
			judges = append(slices.Clip(judges), runner.Judge)
		}
		if d.request.OffersTools() { // There is no panel.
			return dearest(judges, d)
		}
		var panel use
		var opinions int64
		for _, member := range c.Members {
			panel = panel.then(member.mostUse(d))
			opinions += panel.answer
		}
		return panel.then(dearest(judges, d.reading(opinions)))
	}
	return dearest(c.Members, d)
}

// dearest returns the most that any one of the members would use.
func dearest(members []*Member, d demand) (most use) {
	for _, member := range members {
		most = most.or(member.mostUse(d))
	}
	return most
}

// reading returns the demand with that many more tokens in its prompt.
func (d demand) reading(tokens int64) demand {
	d.prompt += tokens
	return d
}

// edited returns a demand as the member passes it on.
func (m *Member) edited(d demand) demand {
	// A member's own options, such as an output limit, take the place of the client's.
	// The conversation is left alone, since an edit of it would copy it.
	for _, edit := range m.Edits {
		if edit.Key == d.request.Protocol.Layout().History {
			continue
		}
		if edited, err := edit.Apply(d.body); err == nil {
			d.body = edited
		}
	}
	return d
}

// mostUse returns the most that the member's target would use.
func (m *Member) mostUse(d demand) use {
	d = m.edited(d)
	switch target := m.Target.(type) {
	case *Combo:
		return target.mostUse(d)
	case *Model:
		return target.mostUse(d)
	}
	return use{}
}

// mostUse returns what the model would use if each answer ran to its limit.
func (m *Model) mostUse(d demand) use {
	usage := protocol.Usage{Input: d.prompt + d.history}
	if d.history == 0 && d.namesState() {
		// A history of unknown size may fill the context window.
		usage.Input += int64(cmp.Or(m.Traits.Facts.ContextWindow, assumedModelSize))
	}
	answer := m.longestAnswer(d)
	usage.Output = answer * protocol.BilledAnswers(d.request.Operation, d.request.Protocol, d.body)
	return use{cost: m.reservedCost(d, usage), tokens: usage.Input + usage.Output, answer: answer}
}

// namesState reports whether the request goes on from something that the provider
// keeps, such as a response or a conversation.
func (d demand) namesState() bool {
	isSet := func(key string) bool { return d.body.Get(key).IsSet() }
	return d.request.Continues() != "" || slices.ContainsFunc(d.request.Protocol.Layout().State, isSet)
}

// reservedCost returns the price of that usage, or zero if the model has none.
func (m *Model) reservedCost(d demand, usage protocol.Usage) price.Money {
	if m.Traits.Price == nil {
		return 0
	}
	order := protocol.ReadOrder(d.request.Operation, d.request.Protocol, d.body)
	return m.Traits.Price.Expected(time.Now(), order, usage)
}

// longestAnswer returns how many tokens one answer of the model's may have.
func (m *Model) longestAnswer(d demand) int64 {
	limitKeys := d.request.Protocol.Layout().Limits
	if limitKeys == nil { // The endpoint has no output that is counted in tokens.
		return 0
	}

	// If a request gives its limit in two ways, the provider may follow either.
	var limit int64
	for _, key := range limitKeys {
		limit = max(limit, protocol.CountAt(d.body, key))
	}
	if m.Traits.ReasoningBuffer && limit >= protocol.MinRealLimit {
		limit += max(1000, limit/2) // as package translate will raise it
	}
	largest := int64(cmp.Or(m.Traits.Facts.MaxOutputTokens, assumedModelSize))
	return min(cmp.Or(limit, protocol.AssumedOutput), largest)
}

// freeTargets returns how much of the combo costs nothing.
func (c *Combo) freeTargets() ledger.FreeTargets {
	allFree := true
	c.EachModel(func(m *Model) { allFree = allFree && m.Traits.Price.Free() })
	switch {
	case allFree:
		return ledger.AllFree
	case answersForFree(c):
		return ledger.SomeFree
	}
	return ledger.NoneFree
}

// answersForFree reports whether a target can answer with its free models alone.
func answersForFree(target Target) bool {
	combo, isCombo := target.(*Combo)
	if !isCombo {
		model, isModel := target.(*Model)
		return isModel && model.Traits.Price.Free()
	}
	free := 0
	for _, member := range combo.Members {
		if answersForFree(member.Target) {
			free++
		}
	}
	if _, needsAll := combo.Runner.(Pipeline); needsAll {
		return free == len(combo.Members)
	}
	return free > 0
}

// budgetExclusion returns why the client's budget keeps it from the model, or "".
func (m *Model) budgetExclusion(ticket *ledger.Ticket) receipt.Why {
	refusal := ticket.FreeOnly()
	switch {
	case refusal == nil || m.Traits.Price.Free():
		return ""
	case refusal.Cause == ledger.Reserved:
		return receipt.BudgetReserved
	}
	return receipt.BudgetExhausted
}
