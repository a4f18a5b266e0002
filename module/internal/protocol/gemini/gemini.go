package gemini

import (
	"net/http"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/protocol"
	"github.com/caddycombo/caddy-combo/module/internal/protocol/chat"
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// Protocol is Gemini.
var Protocol protocol.Protocol = gemini{}

type gemini struct{}

// These are the endpoints.
const (
	generatePath = modelsPath + protocol.ModelInPath + ":generateContent"
	StreamPath   = modelsPath + protocol.ModelInPath + ":streamGenerateContent"
	CountPath    = modelsPath + protocol.ModelInPath + ":countTokens"

	modelsPath = "/models/"
)

// These are the top-level keys that several files read.
const (
	historyKey      = "contents"
	instructionsKey = "systemInstruction"
	configKey       = "generationConfig"
	toolsKey        = "tools"
	toolConfigKey   = "toolConfig"
)

// layout says where a Gemini request keeps things.
var layout = protocol.Layout{
	Path:       generatePath,
	BaseSuffix: "beta",
	SentAs:     chat.Protocol,
	Shape:      shape{},

	History:      historyKey,
	Instructions: []string{instructionsKey},
	State:        []string{"cachedContent"},
	Tools:        []string{toolsKey},
	Limits:       []string{configKey + ".maxOutputTokens"},
	Answers:      configKey + ".candidateCount",
	Stops:        configKey + ".stopSequences",
	CallOptions:  toolConfigKey + ".functionCallingConfig",
	FinalOnly:    []string{toolConfigKey, configKey + ".candidateCount"},
	Binding:      []string{"cachedContent", "modelArmorConfig"},
	NoSystemRole: true,

	FormatTakesAnyRoot: true,

	// Google also serves Chat, where its models sign their calls in the same way.
	TakesSealsOf: chat.Protocol,

	Words: strings.Fields(`safetySettings labels serviceTier store topK seed presencePenalty frequencyPenalty
		mediaResolution routingConfig modelSelectionConfig enableEnhancedCivicAnswers audioTimestamp speechConfig imageConfig
		googleSearch googleSearchRetrieval enterpriseWebSearch googleMaps retrieval fileSearch urlContext codeExecution
		computerUse mcpServers retrievalConfig IMAGE AUDIO`),

	Choices:   "candidates",
	Tally:     "candidatesTokenCount",
	Noise:     []string{"totalTokenCount", "tokenCount", "createTime"},
	KeepAlive: endOfEvent,
}

// endOfEvent is how Google ends an event, and so how we do. Its Go SDK misreads a
// stream in which an event that ends in LF follows one that ends in CRLF.
//
// Alone it is the keep-alive, since Google's SDKs raise an error on a comment.
const endOfEvent = "\r\n\r\n"

// CountedKeys are the keys of a request to count tokens that an operator may set.
var CountedKeys = []string{historyKey, instructionsKey, toolsKey}

// IsCount reports whether a reply of countTokens holds a count.
func IsCount(_ *protocol.Request, _ http.Header, reply []byte) bool {
	return rawjson.Valid(reply) && rawjson.ValueOf(reply).Lookalike("totalTokens") != ""
}

func (gemini) Name() string             { return "gemini" }
func (gemini) Layout() *protocol.Layout { return &layout }

// IsToolResult implements protocol.Protocol.
func (gemini) IsToolResult(turn rawjson.Value) bool {
	for p := range partsOf(turn) {
		if p.result != "" {
			return true
		}
	}
	return false
}
