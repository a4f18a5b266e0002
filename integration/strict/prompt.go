package strict

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// A Prompt is a request as a model reads it, whatever the protocol: its tools,
// then its parts. Spelling that makes no tokens is gone, such as whether a text
// was a string or a list of one block.
type Prompt struct {
	Protocol script.Protocol
	Body     string
	Tools    []Tool
	Parts    []Part

	// Remembers is whether earlier reasoning is part of what the model reads.
	Remembers bool

	header   http.Header
	fields   map[string]gjson.Result
	messages []gjson.Result // or input items
}

// A Tool is one that the model may call.
type Tool struct {
	Type, Namespace, Name, Description string

	// InPlace is whether a part of the conversation brings it in. Other tools are
	// read ahead of all parts.
	InPlace bool

	schema gjson.Result
	strict bool
}

// A Kind is what a part is.
type Kind string

// The kinds. What a result holds follows it, as parts whose role is "tool".
const (
	Text      Kind = "text"
	Image     Kind = "image"
	Reasoning Kind = "reasoning"
	ToolCall  Kind = "call"
	Result    Kind = "result"
	Reference Kind = "reference" // to a deferred tool, by its name
	Other     Kind = "other"
)

// A Part is a block, an item or a piece of a message.
type Part struct {
	Role string
	Kind Kind
	ID   string // of a call, in all its parts and its result's
	Name string

	// Text is the words, the arguments, an image's data, or the JSON of another kind.
	Text string

	Proof, Phase string

	// Marked is whether it has a cache mark.
	Marked bool

	message, block int // the message is -1 for leading instructions
}

func (p Part) String() string {
	return strings.Join(slices.DeleteFunc([]string{p.Role, p.Phase, string(p.Kind), p.ID, p.Name, p.Text, p.Proof},
		func(field string) bool { return field == "" }), " ")
}

func (t Tool) String() string {
	return strings.Join([]string{t.Type, t.Namespace, t.Name, t.Description, t.schema.Raw}, " ")
}

// Tool returns the first tool whose description has those words. A gateway may
// have had to change its name.
func (p *Prompt) Tool(words string) (Tool, bool) {
	for _, tool := range p.Tools {
		if strings.Contains(tool.Description, words) {
			return tool, true
		}
	}
	return Tool{}, false
}

// Cached is whether Claude would cache it past the last answer.
func (p *Prompt) Cached() bool {
	for _, part := range slices.Backward(p.Parts) {
		if part.Marked {
			return true
		}
		if part.Role == "assistant" || part.message < 0 {
			break
		}
	}
	return p.has("cache_control")
}

// has is whether a member of the body is there and not null.
func (p *Prompt) has(field string) bool { return p.fields[field].Type != gjson.Null }

func (p *Prompt) model() string { return p.fields["model"].Str }

// head returns the tools that are read ahead of the parts.
func (p *Prompt) head() (lines []string) {
	for _, tool := range p.Tools {
		if !tool.InPlace {
			lines = append(lines, tool.String())
		}
	}
	return lines
}

// lines returns a line for each part, which also says whether it opens a message.
func (p *Prompt) lines(reasoning bool) (lines []string) {
	last := -2
	for _, part := range p.Parts {
		if part.Kind == Reasoning && !reasoning {
			continue
		}
		line := part.String()
		if part.message == last || p.Protocol == script.Messages { // Claude joins a role's messages
			line = "+ " + line
		}
		lines, last = append(lines, line), part.message
	}
	return lines
}

// Excuses are the ways in which a prompt may differ from the start of an earlier one.
type Excuses struct {
	// AddedTools lets tools come in among the earlier ones, which stay as they were.
	AddedTools bool

	// Reasoning lets reasoning come or go.
	Reasoning bool
}

// Extends returns an error unless a prompt cache that holds the earlier prompt
// would serve all of it to this one. Both must have the same tools in the same
// order, and this one's parts must begin with the other's, in the same messages.
// Cache marks and parameters do not count.
func (p *Prompt) Extends(earlier *Prompt, but Excuses) error {
	if p.Protocol != earlier.Protocol {
		return fmt.Errorf("the protocol was %s and is %s", earlier.Protocol, p.Protocol)
	}
	was, is := earlier.head(), p.head()
	if but.AddedTools {
		is = slices.DeleteFunc(is, func(tool string) bool { return !slices.Contains(was, tool) })
	}
	if len(is) > len(was) {
		was = append(was, "nothing")
	}
	if err := begins("tool", is, was); err != nil {
		return err
	}
	reasoning := p.Remembers && !but.Reasoning
	return begins("part", p.lines(reasoning), earlier.lines(reasoning))
}

func begins(what string, is, was []string) error {
	is = append(is, "gone")
	for i, line := range was {
		if is[i] != line {
			same := 0
			for same < min(len(line), len(is[i])) && line[same] == is[i][same] {
				same++
			}
			from := max(0, same-80)
			return fmt.Errorf("%s %d was `%.160s` and is `%.160s`", what, i, line[from:], is[i][from:])
		}
	}
	return nil
}
