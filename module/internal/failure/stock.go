package failure

import (
	"slices"
	"strings"
)

// A long conversation has nearly every word that an error has. So if each such word
// were hidden, nothing would be left of the errors that operators meet most. This file
// lists the text that providers write whatever the request holds, which may be shown.

// stockMessages are shown if they are the whole message. They are so short that many
// requests have them by chance.
var stockMessages = []string{
	"Bad Gateway", "Forbidden", "Insufficient Balance", "Internal Server Error", "Internal server error",
	"Not Found", "Overloaded", "Service Unavailable", "Too Many Requests", "Unauthorized", "invalid x-api-key",
}

// headerNames are always shown. Clients send them too, but they tell nothing of a request.
var headerNames = []string{"anthropic-beta", "anthropic-version", "x-api-key", "x-goog-api-key"}

// stockPhrases are shown unless the request has the whole phrase, which may then be a
// quotation. A phrase stops where its message has a name or a number.
var stockPhrases = []string{
	// Several providers say these.
	"Invalid API Key",
	"Please try again in",
	"Please try again later",
	"Rate limit exceeded",
	"requests per minute",
	"tokens per minute",

	// These are from Anthropic.
	"x-api-key header is required",
	"Your credit balance is too low to access the Anthropic API",
	"Please go to Plans & Billing to upgrade or purchase credits",
	"You have reached your specified API usage limits",
	"You have reached your specified workspace API usage limits",
	"This request would exceed the rate limit for your organization",
	"prompt is too long",

	// These are from OpenAI, and from those who copy its errors.
	"Incorrect API key provided",
	"You can find your API key at https://platform.openai.com/account/api-keys",
	"You exceeded your current quota, please check your plan and billing details",
	"For more information on this error",
	"Rate limit reached for",
	"Request too large for",
	"on requests per min",
	"on tokens per min",
	"does not exist or you do not have access to it",
	"This model's maximum context length is",
	"Your input exceeds the context window of this model",
	"Please reduce the length of the messages",
	"The server had an error while processing your request",
	"Sorry about that!",
	"Country, region, or territory not supported",
	"Your organization must be verified to",

	// These are from Azure.
	"Access denied due to invalid subscription key or wrong API endpoint",
	"Make sure to provide a valid key for an active subscription and use a correct regional API endpoint for your resource",
	"The API deployment for this resource does not exist",
	"have exceeded rate limit",

	// These are from Google.
	"API key not valid. Please pass a valid API key",
	"The caller does not have permission",
	"Resource has been exhausted (e.g. check quota)",
	"The model is overloaded",
	"is not found for API version",
	"or is not supported for generateContent",
	"exceeds the maximum number of tokens allowed",

	// These are from Bedrock.
	"The security token included in the request is",
	"The provided model identifier is invalid",
	"Too many requests, please wait before trying again",
	"Too many tokens, please wait before trying again",
	"Input is too long for requested model",

	// These are from OpenRouter.
	"Missing Authentication header",
	"Insufficient credits. Add more using",
	"This request requires more credits, or fewer max_tokens",
	"No endpoints found",
	"Provider returned error",

	// These are from DeepSeek, Perplexity and xAI.
	"Authentication Fails, Your api key",
	"Model Not Exist",
	"Invalid API key provided. Ensure your API key is correct and active",
	"You can obtain an API key from https://console.x.ai",
	"used all available credits",
}

// stockText marks the bytes of a message that are a provider's stock text.
func (r *Request) stockText(message string) []bool {
	shown := []string{message}
	if !slices.Contains(stockMessages, message) {
		shown = append(r.unquotedPhrases(message), headerNames...)
	}

	isStock := make([]bool, len(message))
	for _, text := range shown {
		before, after, found := strings.Cut(message, text)
		if !found {
			continue
		}
		// The punctuation on each side goes with it, or that alone would be redacted.
		const punctuation = ".,: "
		start := len(strings.TrimRight(before, punctuation))
		end := len(message) - len(strings.TrimLeft(after, punctuation))
		for i := start; i < end; i++ {
			isStock[i] = true
		}
	}
	return isStock
}

// unquotedPhrases returns the stock phrases that a message has, and the request does not.
func (r *Request) unquotedPhrases(message string) []string {
	var phrases, needles []string
	for _, phrase := range stockPhrases {
		if strings.Contains(message, phrase) {
			phrases = append(phrases, phrase)
			needles = append(needles, fold(phrase))
		}
	}
	if len(phrases) == 0 {
		return nil
	}
	found := r.searchAcrossFields(needles)
	return slices.DeleteFunc(phrases, func(phrase string) bool { return found.has(fold(phrase)) })
}
