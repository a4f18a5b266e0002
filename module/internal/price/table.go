package price

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

//go:generate node generate.mjs

// tableJSON is made from @pydantic/genai-prices, under the licence in NOTICE.
//
//go:embed table.json
var tableJSON []byte

// maxRemembered bounds the memory of searches, since clients can make up names.
const maxRemembered = 4096

// A Table holds the price lists of many providers. It is safe for concurrent use.
type Table struct {
	// lists has each provider's rows, under the publisher's name for the provider.
	lists map[string][]*row

	// searches spares each request a search through a list.
	searches *lru.Cache[search, *row]
}

// A row prices the models whose ids it matches.
type row struct {
	ID      string  `json:"id"`
	Match   clause  `json:"match"`
	Periods periods `json:"prices"`

	// Variants are prices that replace some of the standard ones, as in a tier.
	Variants []variant `json:"price_variants"`

	// list is the name of the list that the row is in.
	list string
}

// A period is the prices that hold under a constraint. Of a row's periods, the
// last whose constraint is met counts, or else the first.
type period struct {
	Constraint constraint `json:"constraint"`
	Prices     amounts    `json:"prices"`
}

type periods []period

// UnmarshalJSON reads a list of periods, or the prices of a row that has only one.
func (p *periods) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte("[")) {
		return json.Unmarshal(text, (*[]period)(p))
	}
	var only period
	err := json.Unmarshal(text, &only.Prices)
	*p = periods{only}
	return err
}

// A variant is like a period, but also depends on how the request was served.
type variant struct {
	Constraint constraint     `json:"constraint"`
	When       map[string]any `json:"when"`
	Prices     *amounts       `json:"prices"`
}

// amounts are the prices of the units that we count, under the publisher's names for
// them. Each is nil if it is not given.
type amounts struct {
	Input        *amount `json:"input_mtok"`
	InputText    *amount `json:"input_text_mtok"`
	Output       *amount `json:"output_mtok"`
	OutputText   *amount `json:"output_text_mtok"`
	CacheRead    *amount `json:"cache_read_mtok"`
	CacheWrite   *amount `json:"cache_write_mtok"`
	MinutesWrite *amount `json:"cache_write_5m_mtok"`
	HourWrite    *amount `json:"cache_write_1h_mtok"`
	AudioIn      *amount `json:"input_audio_mtok"`
	AudioOut     *amount `json:"output_audio_mtok"`
	ImageIn      *amount `json:"input_image_mtok"`
	ImageOut     *amount `json:"output_image_mtok"`
	WebSearches  *amount `json:"web_searches_kcount"`
	FileSearches *amount `json:"storage_searches_kcount"`
	Requests     *amount `json:"requests_kcount"`
	Characters   *amount `json:"input_mchars"`
	AudioInHour  *amount `json:"input_audio_hours"`
	AudioHour    *amount `json:"audio_hours"`
}

// An amount is the price of one unit, which may rise with the size of the prompt.
type amount struct {
	Base  float64 `json:"base"`
	Steps []step  `json:"tiers"`
}

// A step is the price for prompts of more than Start tokens.
type step struct {
	Start int64   `json:"start"`
	Price float64 `json:"price"`
}

// UnmarshalJSON reads a plain number, or a base price with steps.
func (a *amount) UnmarshalJSON(text []byte) error {
	type withSteps amount // The new type has no UnmarshalJSON to call again.
	var err error
	if bytes.HasPrefix(text, []byte("{")) {
		err = json.Unmarshal(text, (*withSteps)(a))
	} else {
		err = json.Unmarshal(text, &a.Base)
	}
	negative := a.Base < 0
	for _, s := range a.Steps {
		negative = negative || s.Price < 0
	}
	if negative {
		return errors.New("a price is negative")
	}
	return err
}

// A constraint says when prices hold: from a date on, or in some hours of each
// day. The zero value is always met.
type constraint struct {
	from time.Time

	// opens and closes are times since midnight, UTC. They are equal for all day.
	opens, closes time.Duration
}

// UnmarshalJSON reads a start_date, or a start_time and an end_time.
func (c *constraint) UnmarshalJSON(text []byte) error {
	var written struct {
		StartDate string `json:"start_date"`
		StartTime string `json:"start_time"`
		EndTime   string `json:"end_time"`
	}
	err := json.Unmarshal(text, &written)
	if err != nil || string(text) == "null" {
		return err
	}
	if written.StartDate != "" {
		c.from, err = time.Parse(time.DateOnly, written.StartDate)
		return err
	}
	opens, errOpens := time.Parse("15:04:05Z07:00", written.StartTime)
	closes, errCloses := time.Parse("15:04:05Z07:00", written.EndTime)
	if errOpens != nil || errCloses != nil {
		return fmt.Errorf("the constraint %s is neither a date nor hours of the day", text)
	}
	c.opens, c.closes = sinceMidnight(opens), sinceMidnight(closes)
	return nil
}

func sinceMidnight(t time.Time) time.Duration { return t.Sub(t.Truncate(24 * time.Hour)) }

func (c constraint) isMet(now time.Time) bool {
	if c.opens == c.closes {
		return !now.Before(c.from)
	}
	clock := sinceMidnight(now)
	switch {
	case now.Before(c.from):
		return false
	case c.opens < c.closes:
		return clock >= c.opens && clock < c.closes
	default: // The hours run through midnight.
		return clock >= c.opens || clock < c.closes
	}
}

// Builtin returns the table that is part of the program.
var Builtin = sync.OnceValue(func() *Table {
	table, err := Parse(tableJSON)
	if err != nil {
		panic(err) // The tests read the same bytes.
	}
	return table
})

// Parse reads a table in the format of genai-prices' data.json. It skips the
// lists of providers that are no vendor of ours.
func Parse(text []byte) (*Table, error) {
	var providers []struct {
		ID     string            `json:"id"`
		Models []json.RawMessage `json:"models"`
	}
	if err := json.Unmarshal(text, &providers); err != nil {
		return nil, fmt.Errorf("it is not a list of providers, as in the data.json of genai-prices: %w", err)
	}
	table := &Table{lists: make(map[string][]*row)}
	table.searches, _ = lru.New[search, *row](maxRemembered) // It fails only for a size below 1.
	for _, provider := range providers {
		if !isUsed(provider.ID) {
			continue
		}
		for i, model := range provider.Models {
			r, err := parseRow(provider.ID, model)
			if err != nil {
				return nil, fmt.Errorf("model %d of %s: %w", i+1, provider.ID, err)
			}
			table.lists[provider.ID] = append(table.lists[provider.ID], r)
		}
	}
	if len(table.lists) == 0 {
		return nil, errors.New("it has no prices for any known vendor")
	}
	return table, nil
}

func parseRow(list string, text []byte) (*row, error) {
	r := &row{list: list}
	if err := json.Unmarshal(text, r); err != nil {
		return nil, err
	}
	if len(r.Periods) == 0 {
		return nil, errors.New("it has no prices")
	}
	return r, r.Match.compile()
}
