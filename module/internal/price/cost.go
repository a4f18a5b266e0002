package price

import (
	"cmp"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// Cost returns what the provider bills for the work of an attempt, or nil if that
// is not known. A cost that the provider reports comes before the table's, and
// after a declared price.
func (t *Tariff) Cost(now time.Time, order protocol.Order, work protocol.Work) *Money {
	if t.Free() {
		return new(Money)
	}
	var reported *Money
	if work.Bill.Dollars != nil && (t == nil || t.target.Declared == nil) {
		reported = new(Dollars(*work.Bill.Dollars))
	}
	if !t.Covers(now, order.Product) || reported != nil && !work.Estimated {
		return reported
	}
	cost := Dollars(t.dollars(now, order, work))
	if reported != nil {
		// A reply that was cut may have reported the cost of its start alone.
		cost = max(cost, *reported)
	}
	return &cost
}

func (t *Tariff) dollars(now time.Time, order protocol.Order, work protocol.Work) float64 {
	bill := work.Bill

	// A declared price is for whatever the target's name stands for, so only a
	// fallback takes a reply out of it.
	served := t
	if t.target.Declared == nil || bill.FellBack {
		served = t.forModel(bill.Model)
	}
	how := served.service(now, order, bill)
	rate := served.rate(now, work.Usage.Input, how)

	var sum float64
	if !bill.Waived {
		sum = rate.ofTokens(work.Usage, bill.Premium)
	}
	if work.Usage != (protocol.Usage{}) || work.Estimated {
		sum += served.fees(rate, order, bill)
	}
	for _, extra := range bill.Extras {
		other := t.forModel(extra.Model)
		otherHow := service{tier: extra.Tier, region: how.region}
		if otherHow.tier == "" && other == served {
			otherHow.tier = how.tier
		} else if otherHow.tier == "" && other == t {
			otherHow.tier = t.service(now, order, protocol.Bill{}).tier
		}
		sum += other.rate(now, extra.Usage.Input, otherHow).ofTokens(extra.Usage, extra.Premium)
	}
	if drawing := bill.Drawing; drawing != nil {
		painter := cmp.Or(t.another(order.ImageModel), t.another(defaultImageModel), t)
		sum += painter.Rate(now, 0).ofTokens(drawing.Usage, drawing.Premium)
	}
	return sum + rate.AudioHour*bill.AudioSeconds/3600
}

// service returns how the reply says that it was served. Where it does not say,
// the request is taken at its word, unless that would make it cheaper.
func (t *Tariff) service(now time.Time, order protocol.Order, bill protocol.Bill) service {
	how := service{tier: bill.Tier, region: bill.Region}
	if how.tier == "" && !isNeverDearer(order.Tier) {
		if _, _, known := t.tier(now, order.Tier); known {
			how.tier = order.Tier
		}
	}
	if how.region == "" && t.family.list == "anthropic" {
		how.region = order.Region
	}
	return how
}

// fees returns the dollars for what is billed by the call or by the character.
func (t *Tariff) fees(rate Rate, order protocol.Order, bill protocol.Bill) float64 {
	searches := bill.Calls.WebSearches
	isPreview := order.PreviewSearch
	if alwaysSearches(t.target.Model) {
		searches = max(searches, 1)
		isPreview = true
	}
	if isPreview && t.maker != nil && strings.HasPrefix(t.maker.ID, "gpt-4") {
		rate.WebSearches = previewSearchFee
	}
	if t.billsSearchByPrompt() {
		searches = min(searches, 1)
	}
	calls := rate.Requests + float64(searches)*rate.WebSearches + float64(bill.Calls.FileSearches)*rate.FileSearches
	return calls/1e3 + float64(order.Characters)*rate.Characters/1e6
}

// billsSearchByPrompt reports whether all the searches for one prompt have one fee.
// Google bills so for the models before Gemini 3.
func (t *Tariff) billsSearchByPrompt() bool {
	return t.maker != nil && (strings.HasPrefix(t.maker.ID, "gemini-1") || strings.HasPrefix(t.maker.ID, "gemini-2"))
}

// Covers reports whether the tariff has prices for a product. A price for tokens
// does not cover images or audio unless the table says that they are sold so.
func (t *Tariff) Covers(now time.Time, product protocol.Product) bool {
	if t == nil {
		return false
	}
	if t.listed == nil {
		return product == protocol.Tokens
	}
	rate := t.listed.rate(now, 0, nil)
	switch product {
	case protocol.Images:
		return rate.ImageOut > 0 || strings.Contains(t.listed.ID, "-image")
	case protocol.Speech:
		return rate.Characters > 0 || strings.Contains(t.listed.ID, "-tts")
	case protocol.Transcript:
		return rate.AudioHour > 0 || strings.Contains(t.listed.ID, "-transcribe")
	default:
		return rate.Characters == 0 && rate.AudioHour == 0 || rate.Input > 0 || t.target.Declared != nil
	}
}

// Expected returns what tokens cost in the tier and region that a request asks
// for, and never less than at the standard prices. Images and audio have no output
// limit, so they cost what they would if the provider reported nothing.
func (t *Tariff) Expected(now time.Time, order protocol.Order, usage protocol.Usage) Money {
	if order.Product != protocol.Tokens && !t.Free() && t.Covers(now, order.Product) {
		work := new(protocol.Progress).EstimatedWork(protocol.Clues{Order: order, Prompt: usage.Input})
		return Dollars(t.dollars(now, order, work))
	}
	rate := t.rate(now, usage.Input, t.service(now, order, protocol.Bill{}))
	return Dollars(rate.ofTokens(usage, protocol.Premium{}))
}
