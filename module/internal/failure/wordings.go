package failure

import "regexp"

// This file has the ways in which providers word a refusal that a repair can act on.

// A Wording is a kind of thing that an error says, in any provider's words.
type Wording struct{ pattern *regexp.Regexp }

// These are the wordings that a Refusal can be asked for.
var (
	// StaleReasoning says that the target cannot read earlier reasoning, or does not want it.
	StaleReasoning = Wording{pattern: staleReasoning}

	// MissingReasoning says that earlier answers need reasoning. Kimi wants that even
	// on the answers of another model.
	MissingReasoning = Wording{pattern: missingReasoning}

	// LoopWithoutThinking says that thinking cannot begin midway through a tool loop.
	LoopWithoutThinking = Wording{pattern: anyOf(loopWithoutThinking)}

	// Unsupported says that the target lacks something, as opposed to finding it malformed.
	Unsupported = Wording{pattern: unsupported}

	// Exclusive says that the target takes either of two things, but not both.
	Exclusive = Wording{pattern: anyOf(exclusive)}

	// OfValue says that the fault is in a field's value, and not in its being there.
	OfValue = Wording{pattern: anyOf(restricted, `\b(value|level|variant)s?\b`, "invalid", `support (the )?['"`+"`]")}

	// OfFlags is about the flags that turn on features in beta.
	OfFlags = Wording{pattern: anyOf(`\bbetas?\b`)}

	// SomeFlag refuses a flag, perhaps without saying which.
	SomeFlag = Wording{pattern: anyOf(someFlag)}

	// NamesFlag has a word that looks like such a flag, which ends in a date.
	NamesFlag = Wording{pattern: anyOf(`[a-z0-9]-20\d\d-\d\d-\d\d\b`)}

	// OfTools is about the tools or their schemas.
	OfTools = Wording{pattern: anyOf(`\b(tools?|functions?|schemas?)\b`)}

	// OfOutputFormat is about the schema of the answer, which is never loosened.
	OfOutputFormat = Wording{pattern: anyOf(`\b(response|text|output|output config)[ .]format`)}

	// BadSchema says that a schema is wrong, without calling any of it unsupported.
	BadSchema = Wording{pattern: anyOf(badSchema)}

	// BadRegex says that a regular expression does not compile.
	BadRegex = Wording{pattern: anyOf(`\bregexp?\b|regular expression`)}

	// AtTopLevel is about only the root of a schema.
	AtTopLevel = Wording{pattern: anyOf(`(top|root)[ -]level|at the root`)}

	// Lacking says that something must be added, so that taking it out cannot help.
	Lacking = Wording{pattern: anyOf(`is required|field required|\bmissing\b|must be (explicitly )?(set|false|specified)`)}

	// OfGeneration says that what the model wrote does not fit a schema, which is itself in order.
	OfGeneration = Wording{pattern: anyOf(`tool call validation|did not match (the )?schema|failed generation`)}

	// MustReason says that the model cannot be told not to reason.
	MustReason = Wording{pattern: anyOf(mustReason)}

	// BadLabel says that a string is too long, or has characters that are not taken.
	BadLabel = Wording{pattern: anyOf(badLabel)}

	// OfOrder is about which role may stand at a place in the conversation.
	OfOrder = Wording{pattern: anyOf(`\b(last|final|alternate|alternating)\b`)}

	// OfOneTurn is about something that only some conversations have.
	OfOneTurn = Wording{pattern: anyOf(`prefill|assistant (message|turn|response)|thinking\W+(cache control|blocks?)|tool result|empty text`)}

	// NeedsJSONWord says that JSON is given only if the conversation asks for it too.
	NeedsJSONWord = Wording{pattern: anyOf(needsJSONWord)}

	// OfNull refuses a null, without saying which.
	OfNull = Wording{pattern: anyOf(nullValue)}

	// TooMany says that a list is longer than the endpoint takes.
	TooMany = Wording{pattern: anyOf(tooMany)}

	// OfRole is about a message's role.
	OfRole = Wording{pattern: anyOf(`\broles?\b|(developer|system) (message|instruction|prompt|turn)`)}

	// MisplacedRole says that instructions may only lead the conversation.
	MisplacedRole = Wording{pattern: misplacedRole}

	// UnknownRole is a chat template's refusal of a role, which it may not name.
	UnknownRole = Wording{pattern: unknownRole}

	// OutOfTurn says that the user and the assistant must take turns, beginning with the user.
	OutOfTurn = Wording{pattern: outOfTurn}

	// NeedsUserLast says that the conversation must end with the user's turn.
	NeedsUserLast = Wording{pattern: needsUserLast}

	// NeedsObjectRoot says that a schema must be that of an object.
	NeedsObjectRoot = Wording{pattern: anyOf(`must (be|have) (an? |of )?(json schema of )?\W*(type\W+)?object`)}

	// OtherEndpoint says that the request belongs at another of the provider's endpoints.
	OtherEndpoint = Wording{pattern: anyOf(otherEndpoint)}

	// NoImages says that the model cannot see.
	NoImages = Wording{pattern: noImages}
)

// unsupportedWording is how providers say that they do not know a field.
const unsupportedWording = "unsupported|not (currently |yet )?support|n't support|unrecognized|" +
	"extra inputs|extra forbidden|(unknown|unexpected) (parameter|name|field|argument|keyword|key)"

const (
	loopWithoutThinking = "expected .thinking. or .redacted thinking."

	someFlag = `(invalid|unsupported|unknown|unrecognized) (anthropic.)?beta|` +
		`beta\W? (flag|header|feature)s? (is |are )?(invalid|unsupported|not (supported|available|allowed))`

	tooMany = "array too long|array above max length|maximum number of items"

	mustReason = `(reasoning|thinking) (is (mandatory|required)|can ?not be (disabled|turned off))|always (reasons|thinks)`

	badLabel = "string too long|above max length|should have at most \\d+ char|(does not|should) match pattern"

	needsJSONWord = `must contain the word \W*json`

	nullValue = `value is not an? (string|struct|list): null`

	exclusive = "cannot both be|mutually exclusive|at the same time|only one of|but not both"

	restricted = `(must be|expected|should be) one of|input should be|must be|should be|does not match|out of range|` +
		`\b(supported|valid|allowed|accepted) (values|levels|options)|\brange\b|expected a value`

	badSchema = "invalid (json )?schema|schema is invalid|invalid function parameters|schema conversion failed|is not a (valid|.regex)"

	otherEndpoint = `\b(use|(only (supported|available)|(supported|available) only) (in|on|via|through|with))` +
		` (the )?\W?(/?v1/\w+|/(responses|chat|messages)|(responses|chat completions|messages) (api|endpoint))`
)

// These patterns are looked for in an error's subject.
var (
	staleReasoning = anyOf(
		// These are from servers of the Responses protocol.
		"invalid encrypted content",
		"could not decrypt the provided encrypted content",
		`array above max length.*input\[\d+\]\.content`,
		`item with id .rs \S* not found`,
		"of type .reasoning. was provided without",

		// These are from Anthropic.
		"invalid .?signature.? in .?thinking.? block",
		"bound to a different conversation",
		"invalid .?data.? in .?redacted thinking",
		`thinking\.(signature|thinking): field required`,
		"blocks in the latest assistant message cannot be modified",

		// These are from Gemini.
		"(corrupted|invalid) thought signature",
		"thought signature is not valid",

		// These are from Chat servers that take no reasoning in a message.
		`(reasoning (content|details|text)|messages\W+\d+\W+(assistant\W+)?reasoning)\b.{0,40}(`+unsupportedWording+`)`,
		`(`+unsupportedWording+`).{0,60}\b(reasoning (content|details|text)|messages\W+\d+\W+reasoning)`,
	)

	missingReasoning = anyOf(
		"reasoning content is missing",
		"missing .?reasoning content",
		"reasoning content.{0,40}must be passed back",
	)

	unsupported = anyOf(
		unsupportedWording,
		exclusive,
		loopWithoutThinking,
		"is deprecated",
		"no longer supported",
		`not (be )?(enabled|allowed|permitted|available|accepted|implemented|recogni[sz]ed|compatible)`,
		"incompatible with",
		"unrecognised",
		"(unknown|unexpected) (value|variant|role|beta|flag|property|option)",
		"no endpoints found that support",
		"may only be set to 1",
		"must be 1 when",
		"only allowed for",
		`only \S+ (\S+ ){0,2}(is|are) (allowed|supported)`,
		"only the default",
		"must be verified to generate",
	)

	misplacedRole = anyOf(
		`system\W? (message|role|turn|prompt)s? (must|can only|should) (only )?(be|come|appear) (at )?(the )?(first|beginning|start)`,
		`(only|at most) (one|a single) system (message|prompt)`,
		`multiple (non-consecutive )?system (message|prompt)s`,
		`role \W?system\W? must (precede|follow)`,
	)

	unknownRole = anyOf(
		`\b(system|developer) role (is )?not supported`,
		`only (system, )?user(, | and )[a-z, ]{0,40}roles are supported`,
		`unexpected message role`,
	)

	outOfTurn = anyOf(
		`\b(roles?|messages?|message\(s\)|conversation|turns) (must|should) (be )?alternat`,
		`(successive|consecutive) \W?(user|assistant)\W? (or assistant )?(message|turn|role)s`,
		`unexpected role \W?(user|assistant|system)\W? after role`,
		`(conversation|messages) must (start|begin) with (a |the )?\W?user`,
		`first (non-system )?message (\(except the system message\) of \S+ )?(must|should) (be|use|have) (a |the |from the )?\W?user`,
	)

	needsUserLast = anyOf(
		`expected last role user`,
		`last message (role |of \S+ )?(must|should) (be|have) (a |the |from the |role )?\W?user`,
	)

	// ofTemplate are the complaints of a chat template, which local servers report as their own errors.
	ofTemplate = anyOf(misplacedRole.String(), unknownRole.String(), outOfTurn.String(), needsUserLast.String())

	noImages = anyOf(
		`\b(image( url| input| content)?|vision|multi-?modal( input)?)s?\W? (is |are )?(not (currently |yet )?supported|unsupported|only supported by)`,
		`(not|n't|that) support (images?|vision|multi-?modal)( input| content| url)?s?( (for|in|with|on) |\s*([^\w\s]|$|invalid request|bad ?request))`,
		"not a (multi-?modal|vision) model",
		"unknown variant .(image url|input image)",
		"required for image input",
		`messages\.content\.type.{0,60}\['text'\]`,
	)

	// selfContained are the complaints that cause a repair without naming a field.
	selfContained = anyOf(
		staleReasoning.String(), missingReasoning.String(), loopWithoutThinking,
		ofTemplate.String(), someFlag, otherEndpoint, needsJSONWord, nullValue, noImages.String(),
	)

	anyComplaint = anyOf(unsupported.String(), restricted, badSchema, tooMany, mustReason, badLabel, "invalid", "too large", "is the maximum")
)

// These patterns take a message apart. They are looked for in its words, underscores and all.
var (
	// adviceStart begins a clause that names what the provider does take.
	adviceStart = anyOf(
		`([.;,:(] ?|\b(please|to|or) )(use|try|set|consider|specify) `,
		"did you mean",
		"(must be|expected|should be) one of|input should be|expected tags",
		`\b(supported|valid|allowed|accepted|known) (string )?(values|levels|options|roles)( are|:)`,
		`\b(supported|valid|allowed|accepted|known) (param(eter)?s|fields|arguments|keywords|keys|betas|(beta )?flags)\b`,
		`\b(supported|allowed|accepted):`,
	)

	// sentenceEnd also finds the next key of an error that is written as an object.
	sentenceEnd = anyOf(`\.(\s|$)|[\n;}]|["'], ?["']\w+["']:`)

	conditionStart = anyOf(`\b(when|while|if|unless|with|without|alongside) `)
	clauseEnd      = anyOf(sentenceEnd.String(), "[,:]")

	// allowedStart and allowedEnd enclose the values that the provider takes.
	allowedStart = anyOf(`one of|(should|must) be|\bexpected\b|\bonly\b|\buse\b|\b(supported|valid|allowed|accepted)( (string )?(values|levels|options|roles)|:)`)
	allowedEnd   = anyOf(sentenceEnd.String(), `\b(got|received|input_value)\b`)

	// beforeInnerName is a path into a list of the request, dotted or as pydantic writes it.
	beforeInnerName = anyOf(
		`\b(messages|input|tools|contents|system)(\[\d+\]|\.\d+)[\w.\[\]]*$`,
		`\b(messages|input|tools)["'], ?\d+(, ?["']?\w+["']?)*, ?["']$`,
	)

	// onlyThese lists the values that the provider takes, in the middle of a complaint.
	onlyThese = anyOf(`\bonly ['"` + "`" + `][^.;\n]{0,200}? (is|are) (supported|allowed)`)

	// place says where in a schema the fault is. The keywords on the way there are not at fault.
	place = anyOf(`context=\([^)]*\)`, `\bat (path )?['"]?[#$\w]*[./\[][^\s'"]*`)

	// beforeFurtherStep follows a name in a path that goes on below it.
	beforeFurtherStep = anyOf(`^(\[\d|[./][\w$]|['"], ?['"]?\d)`)

	// beforeOwnName comes before a name that the client gave to a tool or to a property.
	beforeOwnName = anyOf(`\bproperties(\.|/|\[["']?|["'], ?["'])$`, "\\b(function|tool) ['\"`]$")
)

// A bound is a way in which an error gives the lowest or the highest value of a number.
type bound struct {
	pattern *regexp.Regexp // its group is the number
	isUpper bool

	// margin keeps a value off a bound that is itself refused.
	margin float64
}

const (
	anyNumber  = `-?\d+(?:\.\d+)?`
	theNumber  = `(` + anyNumber + `)`
	openMargin = 0.01
)

var bounds = []bound{
	{pattern: anyOf(`(?:<=|less than or equal to|at most|maximum (?:value )?(?:of|is)) ?\W??` + theNumber), isUpper: true},
	{pattern: anyOf(`(?:>=|greater than or equal to|at least|minimum (?:value )?(?:of|is)) ?` + theNumber)},
	{pattern: anyOf(`be (?:<|less than) ` + theNumber), isUpper: true, margin: openMargin},
	{pattern: anyOf(`be (?:>|greater than) ` + theNumber), margin: openMargin},

	{pattern: anyOf(`> ` + theNumber + `, which is the maximum`), isUpper: true},

	// These are the two ends of Google's ranges, as in "from 1 (inclusive) to 41 (exclusive)".
	{pattern: anyOf(`from ` + theNumber + `(?: \(inclusive\))? to ` + anyNumber)},
	{pattern: anyOf(`from ` + anyNumber + `(?: \(\w+\))? to ` + theNumber), isUpper: true},
	{pattern: anyOf(` to ` + theNumber + ` \(exclusive\)`), isUpper: true, margin: openMargin},

	// These are the two ends of a range, as in "between 0 and 1", "0..1" and "(0, 1]".
	{pattern: anyOf(`(?:between |range: |\[)` + theNumber + `(?: and |\.\.|, ?)` + anyNumber)},
	{pattern: anyOf(`\(` + theNumber + `, ?` + anyNumber), margin: openMargin},
	{pattern: anyOf(`(?:between |range: )` + anyNumber + `(?: and |\.\.)` + theNumber), isUpper: true},
	{pattern: anyOf(anyNumber + `, ?` + theNumber + `\]`), isUpper: true},
	{pattern: anyOf(anyNumber + `, ?` + theNumber + `\)`), isUpper: true, margin: openMargin},
}
