package translate

import (
	"cmp"
	"slices"
	"strings"
)

// toolKind is how the client knows a tool. The upstream is offered each as a
// plain function, the one kind that every server has.
type toolKind int

const (
	functionTool toolKind = iota
	freeformTool          // takes text rather than JSON, as Codex's apply_patch does
	searchTool            // Codex's tool_search, which loads more tools
)

// toolName is the client's name for a tool.
type toolName struct {
	kind      toolKind
	namespace string
	name      string
}

type tool struct {
	alias       string
	description text
	schema      value
	strict      bool
}

// toolNames gives each of the client's tools an alias that any upstream accepts.
type toolNames struct {
	aliases map[toolName]string
	byAlias map[string]toolName // outlives the request, so it holds only copies
	offered map[string]*tool
}

func newToolNames() toolNames {
	return toolNames{map[toolName]string{}, map[string]toolName{}, map[string]*tool{}}
}

// defaultNamespace holds the tools that prompts call by their bare names.
const defaultNamespace = "functions"

func (n toolNames) alias(name toolName) string {
	key := name
	if key.namespace == defaultNamespace {
		key.namespace = ""
	}
	if alias, ok := n.aliases[key]; ok {
		return alias
	}
	flat := key.name
	if key.namespace != "" {
		flat = strings.TrimSuffix(key.namespace, "__") + "__" + key.name
	}
	alias := strings.Clone(portable(flat, maxID))
	for attempt := len(n.byAlias); n.byAlias[alias] != (toolName{}); attempt++ {
		alias = respell(flat, attempt, maxID)
	}
	n.aliases[key] = alias
	n.byAlias[alias] = toolName{name.kind, strings.Clone(name.namespace), strings.Clone(name.name)}
	return alias
}

// offer adds a tool, or redefines one that was offered before.
func (r *request) offer(name toolName, t tool) {
	if name.name == "" {
		r.refuse("a tool without a name")
	}
	t.alias = r.names.alias(name)
	if !t.schema.isObject() || !t.schema.isSet() {
		t.schema = `{"type":"object","properties":{}}`
	}
	if earlier := r.names.offered[t.alias]; earlier != nil {
		*earlier = t
		return
	}
	r.names.offered[t.alias] = &t
	r.tools = append(r.tools, &t)
}

const freeformSchema = `{"type":"object","properties":{"input":{"type":"string",` +
	`"description":"The tool's whole input, as plain text."}},"required":["input"],"additionalProperties":false}`

// offerFreeform adds a freeform tool as a function of one string. Its grammar
// can no longer be enforced, but the model can still read it.
func (r *request) offerFreeform(name toolName, description text, grammar value) {
	if definition := grammar.get("definition").text(); definition != "" {
		description += `\n\nThe input must match this ` + grammar.get("syntax").text() + ` grammar:\n` + definition
		r.leaveOut("grammar")
	}
	r.offer(name, tool{description: description, schema: freeformSchema})
}

// freeformArguments wraps a freeform tool's input as its function's arguments.
func freeformArguments(input text) text { return escape(`{"input":"` + string(input) + `"}`) }

type choiceMode string

const (
	chooseAuto     choiceMode = "auto"
	chooseNone     choiceMode = "none"
	chooseRequired choiceMode = "required"
)

type toolChoice struct {
	mode  choiceMode // empty if the client did not say
	alias string     // the one tool that is required, if any
}

func (r *request) chooseMode(mode string) {
	r.choice.mode = choiceMode(mode)
	if !slices.Contains([]choiceMode{"", chooseAuto, chooseNone, chooseRequired}, r.choice.mode) {
		r.refuse("the tool_choice " + label(mode))
	}
}

func (r *request) chooseTool(name toolName) {
	r.choice = toolChoice{chooseRequired, r.names.alias(name)}
}

// allowOnly narrows the offer, which is what allowed_tools amounts to.
func (r *request) allowOnly(allowed value, nameOf func(value) toolName) {
	aliases := map[string]bool{}
	for t := range allowed.get("tools").items() {
		aliases[r.names.alias(nameOf(t))] = true
	}
	r.tools = slices.DeleteFunc(r.tools, func(t *tool) bool { return !aliases[t.alias] })
	r.chooseMode(cmp.Or(allowed.get("mode").str(), "auto"))
}

func (r *request) checkChoice() {
	missing := r.choice.alias != "" && r.names.offered[r.choice.alias] == nil
	if missing || r.choice.mode == chooseRequired && len(r.tools) == 0 {
		r.refuse("a tool_choice that forces a hosted or unknown tool")
	}
}
