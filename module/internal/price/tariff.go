package price

import (
	"cmp"
	"strings"
	"time"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
)

// A Target is what the config says of a model that bears on its price.
type Target struct {
	// Vendor is empty if it is not known.
	Vendor string

	// Model is the model's id at the provider, and SameAs another id of it.
	Model  string
	SameAs string

	// Regional is whether the endpoint keeps requests in one region of a cloud.
	Regional bool

	// Declared is nil if the config gives no price.
	Declared *Declared
}

// Declared is a price from the config, in dollars for a million tokens.
type Declared struct {
	Input  float64
	Output float64

	// These are nil where they are left to follow from Input.
	CacheRead  *float64
	CacheWrite *float64
}

// A Tariff is how one target is priced. A nil Tariff is a target with no price.
type Tariff struct {
	table  *Table
	target Target

	// listed is the row that gives the prices, or only their ratios if a price is
	// declared. It is nil for a declared model that the table does not know.
	listed *row

	// maker is the model's row in its maker's list, or nil.
	maker *row

	// family is the model's, by either of its ids.
	family family

	// cache has the ratios that a declared model has if listed is nil.
	cache cacheRatios
}

// Tariff returns how a target is priced, or nil if it has no price.
func (t *Table) Tariff(target Target) *Tariff {
	tariff := t.newTariff(target)
	tariff.listed = t.vendorRow(target.Vendor, target.Model)
	tariff.maker = t.makerRow(target.Model)

	// A deployment can have any name, even that of another model.
	sameAs := t.makerRow(target.SameAs)
	if tariff.listed == nil || sameAs != nil && sameAs != tariff.maker {
		tariff.listed = t.vendorRow(target.Vendor, target.SameAs)
		tariff.maker = cmp.Or(sameAs, tariff.maker)
	}

	switch {
	case tariff.listed.isPriced() && (target.Declared == nil || !tariff.listed.isFree()):
		return tariff
	case target.Declared == nil:
		return nil
	case tariff.maker.isPriced():
		tariff.listed = tariff.maker
	default:
		tariff.listed = nil
		tariff.cache = t.usualCacheRatios(tariff.family)
	}
	return tariff
}

// newTariff returns a tariff that has no rows yet.
func (t *Table) newTariff(target Target) *Tariff {
	return &Tariff{table: t, target: target, family: cmp.Or(familyOf(target.SameAs), familyOf(target.Model))}
}

// Free reports whether the model is known to cost nothing.
func (t *Tariff) Free() bool {
	if t == nil {
		return false
	}
	declared := t.target.Declared
	if declared == nil {
		return t.listed.isFree()
	}
	costs := func(price *float64) bool { return price != nil && *price > 0 }
	return declared.Input == 0 && declared.Output == 0 && !costs(declared.CacheRead) && !costs(declared.CacheWrite)
}

// Rate returns the standard prices for a prompt of that many tokens.
func (t *Tariff) Rate(now time.Time, prompt int64) Rate { return t.rate(now, prompt, service{}) }

// Of returns what tokens cost at the standard prices.
func (t *Tariff) Of(now time.Time, usage protocol.Usage, premium protocol.Premium) Money {
	return Dollars(t.Rate(now, usage.Input).ofTokens(usage, premium))
}

// A service is the way in which a call was served. The zero value is the standard one.
type service struct {
	tier   string
	region string
}

func (t *Tariff) rate(now time.Time, prompt int64, s service) Rate {
	replaced, multiple, _ := t.tier(now, s.tier)
	if s.region == protocol.USRegion || t.paysForRegion() {
		multiple *= regionalMultiple
	}

	// With no row, the ratios of a declared price are those of a model that costs 1.
	rate := Rate{Input: 1, Output: 1, CacheRead: t.cache.read, CacheWrite: t.cache.write}
	base := rate
	if t.listed != nil {
		rate = t.listed.rate(now, prompt, replaced)
	}
	if t.target.Declared != nil {
		if t.listed != nil {
			base = t.listed.rate(now, 0, nil)
		}
		rate = t.target.Declared.inPlaceOf(base, rate)
	}
	t.addToolFees(&rate)
	return rate.scaled(multiple, multiple)
}

// tier says how a tier changes the standard prices: it replaces some, or it
// multiplies all. If it is not known, the multiple is a guess.
func (t *Tariff) tier(now time.Time, name string) (replaced *amounts, multiple float64, known bool) {
	if name == "" || name == protocol.StandardTier {
		return nil, 1, true
	}
	if t.listed != nil {
		if replaced := t.listed.inTier(now, name); replaced != nil {
			return replaced, 1, true
		}
	}
	if name == "fast" && t.maker != nil && fastMultiples[t.maker.ID] > 0 {
		return nil, fastMultiples[t.maker.ID], true
	}
	if t.listed == nil && vendorLists[t.target.Vendor] == nil {
		return nil, 1, false // Nothing says that this provider sells tiers at all.
	}
	return nil, cmp.Or(usualMultiples[name], 1), false
}

// paysForRegion reports whether the endpoint costs more than the row says.
// Bedrock's list has regional rows of its own, and a declared price is already
// that of its endpoint.
func (t *Tariff) paysForRegion() bool {
	if !t.target.Regional || t.target.Declared != nil || t.listed.list == "aws" {
		return false
	}
	return t.maker != nil && t.maker.list == "anthropic" && !earlyClaude.MatchString(t.maker.ID)
}

// addToolFees gives a rate its maker's fees for hosted tools, where it has none.
func (t *Tariff) addToolFees(rate *Rate) {
	maker := cmp.Or(t.family.list, t.target.Vendor)
	if maker == "anthropic" || maker == "openai" {
		rate.WebSearches = cmp.Or(rate.WebSearches, webSearchFee)
	}
	if maker == "openai" {
		rate.FileSearches = cmp.Or(rate.FileSearches, fileSearchFee)
	}
}

// inPlaceOf returns the declared price, raised or lowered as much as the table's
// rate for the call is from its base rate.
func (d *Declared) inPlaceOf(base, rate Rate) Rate {
	follow := func(declared, base, actual float64) float64 {
		if base == 0 {
			return declared
		}
		return declared * (actual / base)
	}
	own := rate.scaled(d.Input/cmp.Or(base.Input, 1), d.Output/cmp.Or(base.Output, 1))
	own.Input = follow(d.Input, base.Input, rate.Input)
	own.Output = follow(d.Output, base.Output, rate.Output)
	if d.CacheRead != nil {
		own.CacheRead = follow(*d.CacheRead, base.CacheRead, rate.CacheRead)
	}
	if d.CacheWrite != nil {
		own.CacheWrite = follow(*d.CacheWrite, base.CacheWrite, rate.CacheWrite)
	}
	return own
}

// another returns the list price of a model that the provider may use beside the
// target's, or nil if the table has none.
func (t *Tariff) another(model string) *Tariff {
	target := Target{Vendor: t.target.Vendor, Model: model, Regional: t.target.Regional}
	if target.Vendor == "bedrock" && !target.Regional {
		target.Vendor = "" // Bedrock's list takes a bare id for a regional one.
	}
	if listed := t.table.Tariff(target); listed != nil {
		return listed
	}
	if maker := t.table.makerRow(model); maker.isPriced() {
		other := t.table.newTariff(target)
		other.listed, other.maker = maker, maker
		return other
	}
	return nil
}

// forModel returns the tariff of a model that a reply names. That is the target's
// own if it is another spelling of the target, or if the table does not know it.
func (t *Tariff) forModel(model string) *Tariff {
	if model == "" || model == t.target.Model || model == t.target.SameAs {
		return t
	}
	if t.maker != nil && t.table.makerRow(model) == t.maker {
		return t
	}
	other := t.another(model)
	if other == nil || other.listed == t.listed {
		return t
	}
	return other
}

// cacheRatios are the prices of cache reads and writes, as multiples of the input price.
type cacheRatios struct{ read, write float64 }

// usualCacheRatios returns the ratios that most of a family's models have. For a
// model of no family, the cache costs what other input does.
func (t *Table) usualCacheRatios(f family) cacheRatios {
	usual := cacheRatios{read: 1, write: 1}
	counts := make(map[cacheRatios]int)
	for _, r := range t.lists[f.list] {
		rate := r.rate(time.Now(), 0, nil)
		if !strings.HasPrefix(r.ID, f.word) || rate.CacheRead >= rate.Input {
			continue
		}
		// The ratios are rounded, so that equal ones compare equal.
		ratios := cacheRatios{
			read:  Dollars(rate.CacheRead / rate.Input).Dollars(),
			write: Dollars(rate.CacheWrite / rate.Input).Dollars(),
		}
		counts[ratios]++
		if counts[ratios] > counts[usual] {
			usual = ratios
		}
	}
	return usual
}
