package strict

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/caddycombo/caddy-combo/integration/script"
)

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always marshals
	return string(quoted)
}

func orNull(text string) string {
	if text == "" {
		return "null"
	}
	return quote(text)
}

func list(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }

// pieces returns a text as a stream gives it: in two deltas, or none if it is empty.
func pieces(text string) []string {
	if text == "" {
		return nil
	}
	half := (len([]rune(text)) + 1) / 2
	return []string{string([]rune(text)[:half]), string([]rune(text)[half:])}
}

// reply returns the form of the answer that was asked for.
func (p *Prompt) reply(whole string, events []string) script.Reply {
	if p.get("stream").Bool() {
		return script.Stream(script.Say(events...))
	}
	return script.JSON(http.StatusOK, whole)
}
