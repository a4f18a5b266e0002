package ir

import (
	"github.com/caddycombo/caddy-combo/module/internal/rawjson"
)

// MoveFiles is for a protocol whose tool results cannot hold files. It appends the files of
// the call's result to attached, which is for the next user message to show. They come
// under a heading that has the label by which the model knows the call.
//
// The note is to follow the result's text, and says where the files are. It is nil if
// there are none.
func (c *Call) MoveFiles(attached Parts, label string) (_, note Parts) {
	if !c.Result.HasFile() {
		return attached, nil
	}
	attached = append(attached, Part{Text: "Attached to the result of " + rawjson.Escape(label) + ":"})
	for _, p := range c.Result {
		if p.File != nil {
			attached = append(attached, p)
		}
	}
	return attached, Parts{{Text: "See the attachment in the next user message."}}
}
