package protocol

import (
	"cmp"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// A Product is what an endpoint sells.
type Product int

// The products. Tokens is text in, and text or numbers out.
const (
	Tokens Product = iota
	Images
	Speech
	Transcript
)

// products has the operations that sell anything but Tokens, by name.
var products = map[string]Product{
	"image_generation": Images,
	"image_edit":       Images,
	"speech":           Speech,
	"transcription":    Transcript,
	"translation":      Transcript,
}

// ProductOf returns what an operation sells.
func ProductOf(op *Operation) Product { return products[op.Name] }

// An Order is what a request asks for that bears on its price. It is kept until
// the attempt is charged, which may be long after the request has been let go.
// So it shares no memory with the request.
type Order struct {
	Product Product

	// Tier and Region are as in Bill.
	Tier   string
	Region string

	// Limit is the most tokens that all its answers can have, or 0 if it sets none.
	Limit int64

	// Answers is how many answers or images it asks for.
	Answers int64

	// Reasoning says whether it turns the model's reasoning on or off.
	Reasoning Switch

	// PreviewSearch is whether it offers OpenAI's older search tool.
	PreviewSearch bool

	// ImageModel and ImageQuality are those of the images, if it names them.
	ImageModel   string
	ImageQuality string

	// Characters is the length of a text to be read aloud, and Speed how fast it
	// is read. The usual speed is 1.
	Characters int64
	Speed      float64

	// Format is the response_format of a transcript.
	Format string
}

// A Switch is a setting that a request may leave to the model.
type Switch int

// The positions of a Switch.
const (
	Unset Switch = iota
	On
	Off
)

// maxAnswers is the highest n that OpenAI allows.
const maxAnswers = 128

// ReadOrder reads the body of a request as it is sent to a provider.
func ReadOrder(op *Operation, upstream Protocol, body rawjson.Object) Order {
	tier, reasoning := upstream.Layout().shape().Service(body)
	order := Order{
		Product:   ProductOf(op),
		Tier:      tierOf(tier),
		Region:    keptName(body.Get("inference_geo")),
		Answers:   BilledAnswers(op, upstream, body),
		Reasoning: reasoning,
	}

	// If a request gives its limit in two ways, the provider may follow either.
	for _, key := range upstream.Layout().Limits {
		order.Limit = max(order.Limit, CountAt(body, key)*order.Answers)
	}

	switch order.Product {
	case Tokens:
		if upstream.Layout().ToolList != "" { // The tools below are those of Responses.
			order.readTools(body.Get("tools"))
		}
	case Images:
		order.ImageQuality = keptName(body.Get("quality"))
	case Speech:
		order.Speed = cmp.Or(body.Get("speed").Float(), 1)
		for range body.Get("input").Text().Runes() {
			order.Characters++
		}
	case Transcript:
		order.Format = keptName(body.Get("response_format"))
	}
	return order
}

// BilledAnswers returns how many answers a provider writes and bills for a body.
func BilledAnswers(op *Operation, p Protocol, body rawjson.Object) int64 {
	asked := max(p.Layout().AnswersIn(body), 1)
	each := min(max(asked, body.Get("best_of").Count()), maxAnswers)
	if op.Choices == nil {
		return each
	}

	// The endpoint takes a list of prompts, and gives each of them n answers.
	choices := int64(op.Choices(op.NewRequest(body)))
	return each * max(choices/asked, 1)
}

// readTools notes what the price of a hosted tool depends on, and a reply does not say.
func (o *Order) readTools(tools rawjson.Value) {
	for tool := range tools.Items() {
		kind := tool.Kind()
		o.PreviewSearch = o.PreviewSearch || strings.HasPrefix(kind, "web_search_preview")
		if kind == "image_generation" {
			o.ImageModel = keptName(tool.Get("model"))
			o.ImageQuality = keptName(tool.Get("quality"))
		}
	}
}

func (usualShape) Service(body rawjson.Object) (tier rawjson.Value, reasoning Switch) {
	tier = body.Get("speed")
	if speed := tierOf(tier); speed == "" || speed == StandardTier {
		tier = body.Get("service_tier")
	}
	return tier, reasoningOf(body)
}

// reasoningOf returns Off only if no setting turns reasoning on, since a provider
// reads its own setting and may ignore the others.
func reasoningOf(body rawjson.Object) Switch {
	reasoning := body.Get("reasoning")
	position := Unset
	for _, setting := range [...]string{body.Get("thinking").Kind(), body.Get("reasoning_effort").Str(), reasoning.Get("effort").Str()} {
		if setting == "none" || setting == "disabled" {
			position = Off
		} else if setting != "" {
			return On
		}
	}
	if position == Unset && reasoning.IsSet() {
		return On
	}
	return position
}
