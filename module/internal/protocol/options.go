package protocol

import (
	"iter"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// An Option is something in a request that may cost more than its tokens do at
// the standard price.
type Option struct {
	Kind OptionKind

	// Name is the request's own word for it. It refers to the request's memory.
	Name string
}

// An OptionKind is a kind of Option. Its text leads the option's name in a message.
type OptionKind string

// The kinds of option.
const (
	TierOption   OptionKind = "the tier"
	RegionOption OptionKind = "the region"
	OutputOption OptionKind = "output of the kind"

	// ModelOption is a further model that the provider may call, such as an advisor.
	ModelOption OptionKind = "the further model"

	// These are hosted tools whose calls a reply counts. An image tool's name is its model.
	WebSearchOption  OptionKind = "the web search tool"
	FileSearchOption OptionKind = "the file search tool"
	ImageToolOption  OptionKind = "the image tool's model"

	// UncountedSearchOption is a web search that a reply does not count.
	UncountedSearchOption OptionKind = "the search option"

	// ServiceOption is anything else that the provider runs, such as a container for code.
	ServiceOption OptionKind = "the hosted service"
)

// tokenOnlyTools begin the types of the tools that cost only tokens. Most are run
// by the client. A tool of any other type is taken to have a fee.
var tokenOnlyTools = []string{
	"function", "custom", "namespace", "mcp", "tool_search", "computer", "browser_toolset", "local_shell",
	"apply_patch", "programmatic_tool_calling", "bash_", "text_editor_", "memory_", "web_fetch_",
}

// optionKeys are the top-level keys that can hold options. Each has the function
// that finds those in a value of it.
var optionKeys = []struct {
	key  string
	find func(key string, v rawjson.Value, found func(Option))
}{
	{key: "service_tier", find: findTier},
	{key: "speed", find: findTier},
	{key: "inference_geo", find: findRegion},
	{key: "modalities", find: findOutputs},
	{key: "fallbacks", find: findFallbacks},
	{key: "tools", find: findTools},
	{key: "web_search_options", find: findUncountedSearch},
	{key: "search_parameters", find: findService},
	{key: "enable_search", find: findService},
	{key: "plugins", find: findService},
	{key: "container", find: findService},
}

// Options yields the options in the body of a request, as it is sent to a
// provider. It reads every copy of a repeated key, since providers differ in
// which copy counts.
func Options(upstream Protocol, body rawjson.Object) iter.Seq[Option] {
	return func(yield func(Option) bool) {
		wanted := true
		found := func(option Option) { wanted = wanted && yield(option) }
		upstream.Layout().shape().FindOptions(body, found)

		// An item of the conversation can offer tools too.
		layout := upstream.Layout()
		history := body.Get(layout.History)
		if layout.ToolList == "" || !body.Mentions(layout.History, layout.ToolList) {
			return
		}
		for item := range history.Items() {
			if item.Kind() == layout.ToolList {
				findTools("tools", item.Get("tools"), found)
			}
		}
	}
}

func (usualShape) FindOptions(body rawjson.Object, found func(Option)) {
	for _, row := range optionKeys {
		for _, v := range body.Lookalikes(row.key) {
			row.find(row.key, v, found)
		}
	}

	// Gemini's Chat endpoint has its own options one level further down.
	for _, extra := range body.Lookalikes(extraKey) {
		findExtraOptions(extra, found)
		findExtraOptions(extra.Get("google"), found)
	}
}

func findExtraOptions(extra rawjson.Value, found func(Option)) {
	for key, v := range extra.Fields() {
		if key == "model" {
			found(Option{Kind: ModelOption, Name: v.Str()})
		}
		for _, row := range optionKeys {
			if key == row.key {
				row.find(row.key, v, found)
			}
		}
	}
}

func findTier(_ string, v rawjson.Value, found func(Option)) { FindTier(v, found) }

// FindTier finds the tier that a value names, if it names one.
func FindTier(v rawjson.Value, found func(Option)) {
	if tier := tierOf(v); tier != "" {
		found(Option{Kind: TierOption, Name: tier})
	}
}

func findRegion(_ string, v rawjson.Value, found func(Option)) {
	if v.Text() != "" {
		found(Option{Kind: RegionOption, Name: v.Str()})
	}
}

func findOutputs(_ string, modalities rawjson.Value, found func(Option)) {
	for modality := range modalities.Items() {
		if name := strings.ToLower(modality.Str()); name != "text" {
			found(Option{Kind: OutputOption, Name: name})
		}
	}
}

func findFallbacks(_ string, fallbacks rawjson.Value, found func(Option)) {
	for fallback := range fallbacks.Items() {
		if model := fallback.Get("model"); model != "" {
			found(Option{Kind: ModelOption, Name: model.Str()})
		}
	}
}

func findUncountedSearch(key string, v rawjson.Value, found func(Option)) {
	if v != "" && v != "null" { // An empty object turns it on.
		found(Option{Kind: UncountedSearchOption, Name: key})
	}
}

func findService(key string, v rawjson.Value, found func(Option)) {
	if v.IsSet() && v != "null" {
		found(Option{Kind: ServiceOption, Name: key})
	}
}

func findTools(_ string, tools rawjson.Value, found func(Option)) {
	for tool := range tools.Items() {
		if option, costs := optionOfTool(tool); costs {
			found(option)
		}
		for member := range tool.Get("tools").Items() { // The tool is a namespace.
			if option, costs := optionOfTool(member); costs {
				found(option)
			}
		}
	}
}

// optionOfUntypedTool returns false for a function. Any other tool with no type is in
// Gemini's form, such as {"google_search": {}}, which proxies take in any protocol.
func optionOfUntypedTool(tool rawjson.Value) (Option, bool) {
	if tool.Get("name") != "" {
		return Option{}, false
	}
	for key, v := range tool.Fields() {
		if v.IsObject() && key != "function" && key != "custom" && key != "cache_control" {
			return Option{Kind: ServiceOption, Name: key}, true
		}
	}
	return Option{}, false
}

// optionOfTool returns false for a tool that costs only tokens.
func optionOfTool(tool rawjson.Value) (Option, bool) {
	kind := tool.Kind()
	begins := func(prefix string) bool { return strings.HasPrefix(kind, prefix) }
	switch {
	case kind == "":
		return optionOfUntypedTool(tool)
	case slices.ContainsFunc(tokenOnlyTools, begins):
		return Option{}, false
	case kind == "shell":
		inContainer := strings.HasPrefix(tool.Get("environment").Kind(), "container")
		return Option{Kind: ServiceOption, Name: kind}, inContainer
	case begins("web_search"):
		return Option{Kind: WebSearchOption, Name: kind}, true
	case kind == "file_search":
		return Option{Kind: FileSearchOption, Name: kind}, true
	case kind == "image_generation":
		return Option{Kind: ImageToolOption, Name: tool.Get("model").Str()}, true
	case begins("advisor_"):
		return Option{Kind: ModelOption, Name: tool.Get("model").Str()}, true
	default:
		return Option{Kind: ServiceOption, Name: kind}, true
	}
}

// RunsInBackground reports whether any copy of the body's background key may be on.
// Lenient servers take "true" and 1 for true. An image has a background of another kind.
func RunsInBackground(op *Operation, body rawjson.Object) bool {
	mayBeOn := func(v rawjson.Value) bool { return v != "" && v != "null" && v != "false" }
	return op.Generates && slices.ContainsFunc(body.Lookalikes("background"), mayBeOn)
}
