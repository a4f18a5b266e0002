package protocols

import "github.com/caddycombo/caddy-combo/module/internal/protocol/responses"

// These are the forms of the operation Storing, for the code that keeps its conversations.
type (
	// A Reply is a finished response as the client saw it.
	Reply = responses.Reply

	// A Transcript learns the Reply from a stream.
	Transcript = responses.Transcript
)

var (
	// ReadReply learns the Reply from a whole response.
	ReadReply = responses.ReadReply

	// Portable returns a response's output as any target may be sent it.
	Portable = responses.Portable

	// ItemIDs returns the ids of the items that a reply about a stored response shows.
	ItemIDs = responses.ItemIDs

	// IsLastEvent reports whether an event of that type shows a response that is over.
	IsLastEvent = responses.IsLastEvent

	// EndsResponse reports whether an event is such a last one, or an error.
	EndsResponse = responses.EndsResponse

	// ListItems returns a page of a response's input items.
	ListItems = responses.ListItems

	// Deleted returns the reply to the deletion of a response.
	Deleted = responses.Deleted
)
