package protocol

import (
	"cmp"
	"time"
)

const (
	// tokensPerSecond is about how many tokens a large model writes in a second.
	tokensPerSecond = 50

	// spokenPerCharacter is the audio tokens that a character takes when read aloud.
	spokenPerCharacter = 1.5

	// slowestSpeech is the lowest speed at which a text can be read aloud.
	slowestSpeech = 0.25

	// A recording is taken to be compressed to 64 kbit/s, and to last ten seconds
	// at least. Each second is so many tokens heard, and so many written.
	audioBytesPerSecond = 8000
	shortestRecording   = 10
	heardPerSecond      = 17
	writtenPerSecond    = 4
)

// Work is what a provider did for one attempt.
type Work struct {
	Usage Usage
	Bill  Bill

	// Estimated is whether any of it is our guess, and not the provider's word.
	Estimated bool
}

// Total returns the usage with that of the calls that it leaves out.
func (w Work) Total() Usage {
	total := w.Usage
	for _, extra := range w.Bill.Extras {
		total = total.Plus(extra.Usage)
	}
	return total
}

// Clues are what is known of an attempt besides its reply, to estimate from.
type Clues struct {
	Order Order

	// Prompt is the estimated tokens of the request, and Upload its size in bytes.
	Prompt int64
	Upload int64

	// Sent is when the request was sent.
	Sent time.Time

	// HidesReasoning is whether the model is known to reason without showing it.
	HidesReasoning bool

	// Abandoned is whether the client left while a whole answer was being written.
	Abandoned bool
}

// ReportedWork returns what the reply has said of the work, however little.
func (p *Progress) ReportedWork(order Order) Work {
	work := Work{Usage: p.Usage, Bill: p.Bill}
	bill := &work.Bill
	if order.Product == Images && bill.Premium.ImageOut == 0 {
		bill.Premium.ImageOut = work.Usage.Output
	}
	if order.Product == Transcript && bill.AudioSeconds == 0 {
		bill.AudioSeconds = float64(work.Usage.Input) / heardPerSecond
	}
	if bill.Drawing != nil || bill.Calls.Images > 0 {
		work.completeDrawing(order)
	}
	return work
}

// completeDrawing fills in what the reply has not said of a hosted image tool's work.
func (w *Work) completeDrawing(order Order) {
	var drawing Extra
	if w.Bill.Drawing != nil {
		drawing = *w.Bill.Drawing // The reply's own must stay as it was reported.
	}
	if w.Bill.Calls.Images > 0 && drawing.Usage.Output == 0 {
		drawing.Usage.Output = w.Bill.Calls.imageTokens(order.ImageQuality)
		w.Estimated = true
	}
	drawing.Premium.ImageOut = cmp.Or(drawing.Premium.ImageOut, drawing.Usage.Output)
	w.Bill.Drawing = &drawing
}

// UsageIsFinal reports whether the reply has come to its end, with counts of both
// its input and any output. Proxies give 0 for what they do not know.
func (p *Progress) UsageIsFinal() bool {
	over := p.Ended || p.Ending != NoReason
	if !over || p.Bill.Provisional {
		return false
	}
	counted := p.Usage.Input > 0 && (p.Usage.Output > 0 || p.Written == 0)

	// A compaction may be all that there was, and a recording may be billed by its length.
	return counted || p.Bill.Extras != nil || p.Bill.AudioSeconds > 0
}

// EstimatedWork is ReportedWork, with estimates for what the reply has not said.
func (p *Progress) EstimatedWork(clues Clues) Work {
	order := clues.Order
	work := p.ReportedWork(order)
	work.Estimated = true
	usage, bill := &work.Usage, &work.Bill
	usage.Input = cmp.Or(usage.Input, clues.Prompt)

	switch order.Product {
	case Tokens:
		p.addToolRounds(usage)
		hidden := p.hiddenReasoning(clues)
		usage.Output = max(usage.Output, p.EstimatedTokens()+hidden, abandonedOutput(clues))
		usage.Reasoning = max(usage.Reasoning, hidden)
	case Images:
		usage.Output = max(usage.Output, order.Answers*drawnTokens(order.ImageQuality))
		bill.Premium.ImageOut = usage.Output
	case Speech:
		speed := min(max(order.Speed, slowestSpeech), 1)
		usage.Input = max(usage.Input, order.Characters/bytesPerToken)
		usage.Output = max(usage.Output, int64(float64(order.Characters)*spokenPerCharacter/speed))
	case Transcript:
		seconds := max(clues.Upload/audioBytesPerSecond, shortestRecording)
		bill.AudioSeconds = cmp.Or(bill.AudioSeconds, float64(seconds))
		usage.Input = max(usage.Input, seconds*heardPerSecond)
		usage.Output = max(usage.Output, p.EstimatedTokens(), seconds*writtenPerSecond)
		bill.Premium.AudioIn = usage.Input
	}
	return work
}

// isCounted reports whether the reply has given a count since the model began to write.
func (p *Progress) isCounted() bool { return p.Usage.Output > 0 && !p.Bill.Provisional }

// writtenIn returns how many tokens a model writes for the order in that time. Several
// answers are written side by side.
func (o Order) writtenIn(d time.Duration) int64 {
	return int64(d.Seconds()*tokensPerSecond) * max(o.Answers, 1)
}

// hiddenReasoning estimates the tokens that a model wrote while it showed none.
func (p *Progress) hiddenReasoning(clues Clues) int64 {
	mayReason := clues.Order.Reasoning == On || clues.HidesReasoning && clues.Order.Reasoning != Off
	if !p.hasThought() && !mayReason || p.isCounted() {
		return 0
	}

	// It reasoned until its first output, or until its last reasoning ended.
	until := p.firstOutput
	if p.Thinking || until.IsZero() {
		until = time.Now()
	} else if p.thoughtEnded.After(until) {
		until = p.thoughtEnded
	}
	tokens := clues.Order.writtenIn(until.Sub(clues.Sent))

	shown := p.EstimatedTokens()
	if p.isWhole { // The answer was written during the same silence.
		tokens -= shown
	}
	if limit := clues.Order.Limit; limit > 0 {
		tokens = min(tokens, limit-shown)
	}
	return max(tokens, 0)
}

// drawnTokens returns the tokens of one large image from OpenAI's first image model.
func drawnTokens(quality string) int64 {
	switch quality {
	case "low":
		return 408
	case "medium":
		return 1584
	default:
		return 6240
	}
}
